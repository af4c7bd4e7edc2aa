"""Circles and tori as one setting varies."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from typing import Any, TypeVar

import numpy as np

from verify.engine import continuation
from verify.engine.continuation import Axis
from verify.engine.iterate import Iterate
from verify.engine.system import System
from verify.engine.tori.fourier import grid_size, profile, resample, shifted
from verify.engine.tori.lattice import approximate_inverse, fraction
from verify.engine.tori.newton import Invariance, Point, natural_units
from verify.engine.tori.torus import Circle, Torus
from verify.model.errors import InputError, Undecided
from verify.model.exact import excerpt, rational
from verify.model.problem import DOMAINS, Problem
from verify.model.progress import counted, watched
from verify.model.rules import Argument, rule

T = TypeVar("T", bound=Torus)

TOLERANCES = {1: 1e-12, 2: 1e-9}  # along the way, by the number of angles
LONGEST_STEP = 0.05
MAX_POINTS = 500
SMALLEST = 1e-3  # below this amplitude, the tolerance no longer pins the setting down


class _Family:
    """The family of tori through `start`, heading for one value of one setting."""

    def __init__(self, start: Torus, target: dict[str, Any]) -> None:
        if len(target) != 1:
            raise InputError('name one setting and its value, such as lr="1e-6"')
        [name] = target
        if name not in start.system.settings:
            known = ", ".join(start.system.settings)
            raise InputError(f"cannot vary {excerpt(name)}; the settings are {known}")
        self.axis, self.target = Axis(name), float(start.problem.replace(**target)[name])
        self.end, self.kind = self.axis.coordinate(self.target), type(start)
        self.units = natural_units(start.values, start.system.dimension)
        self.equation = Invariance(start.step, self.units, TOLERANCES[len(start.grid)], self.axis)
        coordinate = self.axis.coordinate(start.system.settings[name])
        self.start = self.equation.trimmed(
            Point(coordinate, start.rotation, start.values / self.units)
        )
        sign = math.copysign(1, self.end - coordinate)
        self.heading = Point(sign, 0 * start.rotation, 0 * self.start.values)

    def correct(self, guess: Point, normal: Point) -> Point:
        return self.equation.correct(self.equation.trimmed(guess), normal)

    def points(self, direction: Point) -> Iterator[Point]:
        """Up to the target, the edge of the setting's domain, or the end of the curve."""
        found = continuation.points_along(
            self.correct, self.start, direction, lambda _: LONGEST_STEP, _amplitude
        )
        _, allowed = DOMAINS[self.axis.name]
        before = self.start
        for point in counted(itertools.islice(found, MAX_POINTS), "Following", "members"):
            if self._passes_end(before, point):
                yield self._at_end(before, point)
                return
            if not allowed(rational(self.axis.value(point[0]))):
                return
            yield point
            if _amplitude(point) < SMALLEST:
                return
            before = point

    def torus(self, point: Point) -> Any:
        value = self.target if point[0] == self.end else self.axis.value(point[0])
        step = self.equation.step.at(**{self.axis.name: value})
        return self.kind(step, point.rotation, point.values * self.units)

    def _passes_end(self, before: Point, after: Point) -> bool:
        return before[0] != self.end and (before[0] - self.end) * (after[0] - self.end) <= 0

    def _at_end(self, before: Point, after: Point) -> Point:
        near = continuation.crossing(self.correct, before, after, self.end, 1e-2)
        return self.equation.correct(replace(near, coordinate=self.end))


def _amplitude(point: Point) -> float:
    """The least spread along an angle. It vanishes where a circle meets a cycle, and where a torus
    meets a circle."""
    spreads = (point.values.var(axis=a).sum(axis=-1).mean() for a in range(len(point.rotation)))
    return math.sqrt(min(spreads))


@watched
def follow(start: T, away: bool = False, **target: Any) -> list[T]:
    """The family from `start` to a value of one setting, as in `follow(circle, lr="1e-6")`.

    It passes folds and changes of stability, and stops short if it shrinks onto something
    simpler or can no longer be resolved. With `away` it sets out in the other direction, to come
    back round a fold; if the target is the start's own value, `away` means downwards.
    """
    family = _Family(start, target)
    if family.start[0] == family.end and not away:
        return [start]
    found = [start, *map(family.torus, family.points(family.heading * (-1 if away else 1)))]
    if found[-1].system.settings[family.axis.name] == family.target:
        found[-1] = found[-1].refined()
    return found


@watched
def continued(start: T, away: bool = False, **target: Any) -> T:
    """The member of the family at the target. See `follow`."""
    last, [name] = follow(start, away, **target)[-1], target
    reached = last.system.settings[name]
    if (away and last is start) or reached != float(start.problem.replace(**target)[name]):
        raise Undecided(
            f"the family could be followed only to {name} = {reached:.9g}, "
            f"where its radius is {last.radius:.1e}"
        )
    return last


@watched
def stability_change(start: T, steps: int | None = None, **target: Any) -> T:
    """The first member of the family, on the way to `target`, whose leading normal exponent is
    zero. `steps` is the length of each average."""
    family = _Family(start, target)
    return _critical(family, family.heading, steps)


def _critical(family: _Family, direction: Point, steps: int | None = None) -> Any:
    """The first torus in this direction at which the leading normal exponent changes sign."""

    def leading(point: Point) -> float:
        return family.torus(point).normal_exponents(steps)[0]

    before, stable = family.start, leading(family.start) < 0
    for point in family.points(direction):
        if (leading(point) < 0) != stable:
            return family.torus(continuation.locate(family.correct, before, point, leading, 1e-7))
        before = point
    reached = f"{family.axis.name} = {family.axis.value(before[0]):.9g}"
    raise Undecided(f"the leading normal exponent keeps its sign as far as {reached}")


def doublings(start: Circle, **target: Any) -> Iterator[Circle]:
    """The circle at each doubling of a cascade in turn, each twice as long as the one before.

    It ends at the target, at a bifurcation of another kind, or at the limit of resolution.
    """
    return _cascade(_Family(start, target), target)


def _cascade(family: _Family, target: dict[str, Any]) -> Iterator[Circle]:
    direction = family.heading
    with suppress(Undecided):
        while (critical := _critical(family, direction)).orientable() is False:
            yield critical
            circle, direction = _doubled(_Family(critical, target))
            family = _Family(circle, target)


def _doubled(family: _Family) -> tuple[Circle, Point]:
    """Go round the critical circle twice, and part the two laps along its neutral direction.

    Returns the new circle and that direction.
    """
    point, step, units = family.start, family.equation.step, family.units
    twice = resample(np.tile(point.values, (2, 1)), [grid_size(2 * len(point.values))])
    candidates = []
    # Either half of the rotation will do for the laps, but the direction is neutral for only one.
    for rotation in (point.rotation / 2, point.rotation / 2 + 0.5):
        values = resample(twice, [fraction(rotation[0], len(twice))[1]])
        jacobians = step.jacobian(values * units) * (units / units[:, None])
        inverse = approximate_inverse(jacobians, rotation)
        parting = resample(np.random.default_rng(0).normal(size=(9, len(units))), [len(values)])
        for _ in range(3):  # inverse iteration, on what changes sign from one lap to the next
            parting = inverse(parting - shifted(parting, np.array([0.5])))
        candidates.append((rotation, resample(parting, [len(twice)])))
    rotation, parting = max(candidates, key=lambda pair: np.abs(pair[1]).max())
    normal = Point(0.0, 0 * rotation, parting)
    normal *= 1 / continuation.length(normal)
    # The laps part by less at each doubling: stay well below the distance of the last two.
    distance = np.linalg.norm(profile(point.values, 0)[1::2]) / 100
    guess = Point(point[0], rotation, twice) + normal * distance
    return family.torus(family.correct(guess, normal)), normal


@watched
def lift(found: T) -> T:
    """An RMSProp circle or torus as one of Adam with β₁ = 0, ready to be followed in `beta1`."""
    problem = found.problem
    if Argument.DESCENT not in problem.rule.arguments:
        raise InputError("only plain RMSProp is a special case of Adam")
    settings = {"lr": problem["lr"], "eps": problem["eps"], "beta2": problem["beta"]}
    adam = Problem(
        rule("adam", *problem.rule.options), problem.loss, {**settings, "beta1": 0 * problem["lr"]}
    )
    step = Iterate(System(adam), found.step.steps, found.step.mirrored)
    position, memory = np.split(found.values, 2, axis=-1)
    # At β₁ = 0 a step forgets the old momentum, and writes the right one.
    values = step(np.concatenate([position, 0 * position, memory], axis=-1))
    return type(found)(step, found.rotation, values).refined()
