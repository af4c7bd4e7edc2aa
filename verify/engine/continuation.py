"""Pseudo-arclength continuation, for orbits, circles and tori alike.

A point is anything that adds, scales and has the inner product `@`, and whose entry 0 is the
coordinate of the setting that varies. A corrector takes a guess and a normal, and returns the
solution on the hyperplane that they define, or raises `Undecided`.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any, TypeAlias

from scipy.optimize import brentq

from verify.model.errors import InputError, Undecided
from verify.model.problem import Problem, require_problem
from verify.model.progress import tick

Point: TypeAlias = Any
Corrector = Callable[[Point, Point], Point]

FIRST_STEP = 1e-6
SHORTEST_STEP = 1e-9
COLLAPSED = 1e-5  # at this amplitude a solution has shrunk onto a simpler one
# A step is taken again, shorter, if the correction is more than this share of it.
SHARPEST_TURN = 0.25
# Newton's method stops at this value of a setting: past all allowed ones, but short of overflow.
FARTHEST = 1e50


@dataclass(frozen=True)
class Axis:
    """A setting as a coordinate: the logarithm of a scale, or else the value itself."""

    name: str

    @property
    def logarithmic(self) -> bool:
        return self.name in ("lr", "eps")

    def coordinate(self, value: float) -> float:
        return math.log(value) if self.logarithmic else value

    def value(self, coordinate: float) -> float:
        if not abs(coordinate) < self.coordinate(FARTHEST):
            raise Undecided(f"Newton's method left the values that {self.name} can take")
        return math.exp(coordinate) if self.logarithmic else float(coordinate)

    def slope(self, coordinate: float) -> float:
        """The derivative of the value by the coordinate."""
        return self.value(coordinate) if self.logarithmic else 1.0


def span(problem: Problem) -> tuple[Axis, float, float]:
    """The setting that is a range, and the values at its ends."""
    require_problem(problem)
    if problem.range is None:
        raise InputError("this needs a range LOW:HIGH of one setting, such as lr or beta1")
    name, interval = problem.range
    return Axis(name), float(interval.low), float(interval.high)


def length(vector: Point) -> float:
    return math.sqrt(vector @ vector)


def points_along(
    correct: Corrector,
    start: Point,
    direction: Point,
    longest: Callable[[Point], float],
    amplitude: Callable[[Point], float],
) -> Iterator[Point]:
    """The points after `start` on its curve, until no step succeeds or the solution collapses.

    `direction` only picks the way to go. No step from a point is longer than `longest(point)`.
    `amplitude` vanishes where the curve meets a simpler solution, which steps must not jump to.
    """
    point, tangent, step = start, direction * (1 / length(direction)), FIRST_STEP
    planned = step
    while step >= SHORTEST_STEP and amplitude(point) > COLLAPSED:
        tick()
        guess = point + tangent * step
        try:
            following = correct(guess, tangent)
        except Undecided:
            step /= 4
            continue
        chord, loss = following - point, 1 - amplitude(following) / amplitude(point)
        turn = 0.0 if point is start else length(following - guess) / step
        # Shorter steps do not mend a last chord that was itself off the tangent.
        allowed = SHARPEST_TURN if step > planned / 20 else 1.0
        if turn > allowed or loss > 0.9 or length(chord) > 2 * longest(point):
            step /= 2
            continue
        yield following
        point, tangent = following, chord * (1 / length(chord))
        growth = min(8.0, 0.4 * SHARPEST_TURN / max(turn, 1e-9))
        if loss > 0:  # go at most half of the way to zero
            growth = min(growth, (1 - loss) / loss / 2)
        step = planned = min(length(chord) * growth, longest(point))


def locate(
    correct: Corrector,
    before: Point,
    after: Point,
    function: Callable[[Point], float],
    accuracy: float = 1e-14,
) -> Point:
    """The point of the curve, between two neighbours, at which `function` changes sign."""
    chord, known = after - before, {0.0: before, 1.0: after}
    normal = chord * (1 / length(chord))

    def at(share: float) -> Point:
        if share not in known:
            low, high = max(s for s in known if s < share), min(s for s in known if s > share)
            guess = known[low] + (known[high] - known[low]) * ((share - low) / (high - low))
            known[share] = correct(guess, normal)
        return known[share]

    return at(brentq(lambda share: function(at(share)), 0, 1, xtol=accuracy, disp=False))


def crossing(
    correct: Corrector, before: Point, after: Point, coordinate: float, accuracy: float = 1e-14
) -> Point:
    """The point between two neighbours at which the setting has this coordinate."""
    return locate(correct, before, after, lambda point: point[0] - coordinate, accuracy)
