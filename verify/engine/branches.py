"""Branches of short cycles over a range of one setting, with their stability and bifurcations."""

import itertools
import math
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from verify.engine.continuation import Axis, crossing, locate, points_along, span
from verify.engine.cycles import Cycle, Equation, seeds
from verify.engine.iterate import Iterate
from verify.engine.lengths import require_count
from verify.engine.system import System
from verify.model.errors import InputError, Undecided
from verify.model.problem import Problem
from verify.model.progress import counted, watched

MAX_SIZE = 120
MAX_PERIOD = 64
MAX_POINTS = 4000
MAX_BRANCHES = 200
SEARCHES = 5  # values of the setting at which cycles are sought
LONGEST_STEP = 0.04
NEAR_MISS = 1e-4  # branches that come closer than this are taken to cross
# Heavy ball without friction keeps multipliers on the unit circle, where rounding would cross it.
MARGIN = 1e-12


@dataclass(frozen=True, repr=False)
class Bifurcation:
    """`state` is fixed by `step`, whose Jacobian there has `multiplier` on the unit circle."""

    kind: str  # fold, flip, neimark-sacker or branch-point
    name: str
    value: float
    step: Iterate
    state: np.ndarray
    multiplier: complex

    def __repr__(self) -> str:
        return f"{self.kind} at {self.name} = {self.value:.12g}"


@dataclass(frozen=True, repr=False)
class Branch:
    """One curve of cycles. The arrays run along it, and hold its bifurcation points too."""

    name: str
    values: np.ndarray
    cycles: np.ndarray  # (point, step of the cycle, state)
    multipliers: np.ndarray  # of G^period, largest first
    bifurcations: tuple[Bifurcation, ...]

    @property
    def period(self) -> int:
        return self.cycles.shape[1]

    @property
    def unstable(self) -> np.ndarray:
        """At each point, the number of multipliers outside the unit circle."""
        return (np.abs(self.multipliers) > 1 + 1e-9).sum(axis=1)

    def __repr__(self) -> str:
        reach = f"{self.name} from {self.values.min():.6g} to {self.values.max():.6g}"
        return "; ".join([f"Period {self.period}, {reach}", *map(repr, self.bifurcations)])


@watched
def branches(problem: Problem, period: int = 2) -> list[Branch]:
    """The branches found over the problem's range, of cycles whose period divides `period`.

    For RMSProp and Adam on a Hessian these are the orbits of period two.
    """
    return list(each_branch(problem, period))


@watched
def bifurcations(problem: Problem, period: int = 2) -> list[Bifurcation]:
    """The bifurcations on all of `branches`, in order of the setting."""
    found = [point for branch in each_branch(problem, period) for point in branch.bifurcations]
    return sorted(found, key=lambda point: point.value)


def each_branch(problem: Problem, period: int = 2) -> Iterator[Branch]:
    axis, low, high = span(problem)
    if problem.size > MAX_SIZE:
        raise InputError(f"continuation takes states of up to {MAX_SIZE} numbers")
    require_count("period", period, 1, MAX_PERIOD)
    system = System(problem, **{axis.name: high})
    return itertools.islice(_Search(axis, low, high, period).run(system), MAX_BRANCHES)


class _Search:
    def __init__(self, axis: Axis, low: float, high: float, period: int) -> None:
        self.axis, self.ends, self.period = axis, (low, high), period
        self.low, self.high = axis.coordinate(low), axis.coordinate(high)
        self.curves: list[tuple[Equation, np.ndarray]] = []
        self.bifurcations: list[Bifurcation] = []

    def run(self, system: System) -> Iterator[Branch]:
        for coordinate in counted(
            np.linspace(self.high, self.low, SEARCHES), "Seeking cycles", "settings"
        ):
            there = system.replace(**{self.axis.name: self.axis.value(coordinate)})
            waiting = seeds(there, self.axis, self.period)
            while waiting:
                equation, seed = waiting.pop(0)
                if self._is_known(equation, seed):
                    continue
                points = [*self._walk(equation, seed, -1)][::-1]
                points += [seed, *self._walk(equation, seed, 1)]
                self.curves.append((equation, np.array(points)))
                branch = self._describe(equation, points)
                yield branch
                for bifurcation in branch.bifurcations:
                    waiting[:0] = self._offshoots(equation, bifurcation)

    def _walk(self, equation: Equation, seed: np.ndarray, sign: int) -> Iterator[np.ndarray]:
        """The points after the seed, setting out up (`sign` 1) or down (−1) in the setting, until
        the range ends, the curve ends, or it comes back to the seed."""
        previous, away = seed, False
        direction = sign * np.eye(len(seed))[0]
        orientation = equation.orientation(seed, direction)

        def correct(guess: np.ndarray, normal: np.ndarray) -> np.ndarray:
            point = equation.correct(guess, normal)
            far = np.linalg.norm(point - previous) > NEAR_MISS
            if far and equation.orientation(point, normal) != orientation:
                raise Undecided("the step may have jumped to a branch that passes close by")
            return point

        points = points_along(correct, seed, direction, _longest, equation.amplitude)
        for point in counted(itertools.islice(points, MAX_POINTS), "Following", "points"):
            if not self.low <= point[0] <= self.high:
                end = self.low if point[0] < self.low else self.high
                if (previous[0] - end) * (point[0] - end) < 0 and abs(previous[0] - end) > 1e-13:
                    with suppress(Undecided):
                        yield crossing(equation.correct, previous, point, end)
                return
            yield point
            near = np.linalg.norm(point - seed) < np.linalg.norm(point - previous) / 1.5
            if (away and near) or np.abs(point[1:]).max() > 1e6:
                return
            if np.linalg.norm(point - previous) <= NEAR_MISS:
                orientation = equation.orientation(point, point - previous)
            previous, away = point, True

    def _is_known(self, equation: Equation, seed: np.ndarray) -> bool:
        cycle = equation.states(seed)
        for other, points in self.curves:
            if other.step.steps != equation.step.steps:
                continue
            for point in _crossings(other, points, seed[0]):
                gaps = np.abs(other.states(point) - cycle[0]).max(axis=1)
                if gaps.min() < 1e-6 * max(np.abs(cycle).max(), 1e-3 * equation.units(seed[0])):
                    return True
        return False

    def _is_new(self, bifurcation: Bifurcation, cycle: np.ndarray) -> bool:
        """Record a bifurcation, unless it is known. Branches can merge, as on a diagonal Hessian,
        and then share their bifurcations."""
        for other in self.bifurcations:
            gap = np.abs(cycle - other.state).max(axis=1).min()
            alike = (other.kind, other.step.steps) == (bifurcation.kind, bifurcation.step.steps)
            close = math.isclose(other.value, bifurcation.value, rel_tol=1e-9)
            if alike and close and gap <= 1e-6 * np.abs(cycle).max():
                return False
        self.bifurcations.append(bifurcation)
        return True

    def _describe(self, equation: Equation, points: list[np.ndarray]) -> Branch:
        spectra = [equation.multipliers(point) for point in points]
        rows, found = [(points[0], spectra[0])], []
        for j in range(1, len(points)):
            for point, bifurcation in _between(
                equation, points[j - 1 : j + 1], spectra[j - 1 : j + 1]
            ):
                if self.low <= point[0] <= self.high:
                    rows.append((point, equation.multipliers(point)))
                    if self._is_new(bifurcation, equation.states(point)):
                        found.append(bifurcation)
            rows.append((points[j], spectra[j]))
        return Branch(
            self.axis.name,
            np.array([self.axis.value(point[0]) for point, _ in rows]).clip(*self.ends),
            np.array([equation.states(point) for point, _ in rows]),
            np.array([spectrum for _, spectrum in rows]) ** (2 if equation.step.mirrored else 1),
            tuple(found),
        )

    def _offshoots(
        self, equation: Equation, bifurcation: Bifurcation
    ) -> Iterator[tuple[Equation, np.ndarray]]:
        """Cycles beside a branch point, and beside a flip if twice the period is wanted."""
        step, laps = bifurcation.step, {"branch-point": 1, "flip": 2}.get(bifurcation.kind)
        if laps is None or step.mirrored or self.period % (laps * step.steps):
            return
        states = np.array(Iterate(step.system).orbit(bifurcation.state, laps * step.steps))
        cycle = Cycle(Iterate(step.system, len(states)), self.axis, equation.unit)
        kernel = np.linalg.svd(cycle.jacobian(step.system, states)).Vh[-1]
        centre = cycle.point(self.axis.coordinate(bifurcation.value), states)
        normal = np.append(0, kernel)
        for distance in (3e-3, -3e-3):
            with suppress(Undecided):
                seed = cycle.correct(centre + distance * normal, normal)
                # On a quadratic, the cycles of a linear method all lie at the flip itself.
                if self.low <= seed[0] <= self.high and abs(seed[0] - centre[0]) > 1e-12:
                    yield cycle, seed


def _longest(point: np.ndarray) -> float:
    return LONGEST_STEP * max(1.0, np.abs(point[1:]).max())


def _crossings(equation: Equation, points: np.ndarray, coordinate: float) -> Iterator[np.ndarray]:
    """The points of a curve at one value of the setting."""
    gaps = points[:, 0] - coordinate
    yield from points[np.abs(gaps) < 1e-12]
    for j in np.flatnonzero(gaps[:-1] * gaps[1:] < 0):
        with suppress(Undecided):
            yield crossing(equation.correct, points[j], points[j + 1], coordinate)


def _between(
    equation: Equation, ends: list[np.ndarray], spectra: list[np.ndarray]
) -> list[tuple[np.ndarray, Bifurcation]]:
    """The bifurcations between two neighbouring points. Multipliers are told apart by their rank,
    since the k-th largest modulus is continuous along the curve."""
    counts = [int((np.abs(spectrum) > 1 + MARGIN).sum()) for spectrum in spectra]
    found, k = [], min(counts)
    while k < max(counts):
        level = max(1.0, min(abs(spectrum[k]) for spectrum in spectra))

        def excess(point: np.ndarray, k: int = k, level: float = level) -> float:
            return abs(equation.multipliers(point)[k]) - level

        with suppress(Undecided):
            point = locate(equation.correct, ends[0], ends[1], excess)
            bifurcation = _classify(equation, point, equation.multipliers(point)[k])
            found.append((point, bifurcation))
            k += bifurcation.kind == "neimark-sacker"
        k += 1
    return sorted(found, key=lambda pair: np.linalg.norm(pair[0] - ends[0]))


def _classify(equation: Equation, point: np.ndarray, multiplier: complex) -> Bifurcation:
    name, value = equation.axis.name, equation.axis.value(point[0])
    step, state = equation.step.at(**{name: value}), equation.states(point)[0]
    if abs(multiplier.imag) > 1e-7:
        kind = "neimark-sacker"
    elif multiplier.real < 0:
        kind = "flip"
    else:
        # At a fold the derivative by the setting is outside the range of the Jacobian less I.
        left = np.linalg.svd(step.jacobian(state) - np.eye(len(state))).U[:, -1]
        push = step.derivative(state, name) * equation.axis.slope(point[0])
        kind = "fold" if abs(left @ push) > 1e-6 * np.abs(state).max() else "branch-point"
    return Bifurcation(
        kind, name, value, step, state, complex(multiplier.real, abs(multiplier.imag))
    )
