"""The equations of short cycles as one setting varies, in the form that continuation needs.

A point is the setting's coordinate (see `Axis`), followed by the unknowns divided by their `units`.
"""

from abc import ABC, abstractmethod
from contextlib import suppress

import numpy as np

from verify.engine.antipodal import Reduced, find_orbits
from verify.engine.continuation import COLLAPSED, Axis
from verify.engine.iterate import Iterate
from verify.engine.kernels.kernel import Ensemble
from verify.engine.periodic import defects, shoot, shooting_matrix
from verify.engine.starts import scattered
from verify.engine.system import System
from verify.model.errors import Undecided
from verify.model.progress import tick

STARTS = 16


class Equation(ABC):
    """The equation for the fixed points of `step`, as the setting `axis` varies."""

    def __init__(self, step: Iterate, axis: Axis, unit: float) -> None:
        self.step, self.axis, self.unit = step, axis, unit

    @abstractmethod
    def residual(self, system: System, unknowns: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def jacobian(self, system: System, unknowns: np.ndarray) -> np.ndarray: ...

    @abstractmethod
    def states(self, point: np.ndarray) -> np.ndarray:
        """The cycle's states under G."""

    @abstractmethod
    def amplitude(self, point: np.ndarray) -> float:
        """How far the cycle is from collapsing onto a shorter one."""

    def system(self, coordinate: float) -> System:
        return self.step.system.replace(**{self.axis.name: self.axis.value(coordinate)})

    def point(self, coordinate: float, unknowns: np.ndarray) -> np.ndarray:
        return np.append(coordinate, unknowns / self.units(coordinate))

    def unknowns(self, point: np.ndarray) -> np.ndarray:
        return self.units(point[0]) * point[1:]

    def units(self, coordinate: float) -> float:
        """The unit of the unknowns at this setting. On a formula it is the weights, and not the
        normalized state, that keep their size as the learning rate varies."""
        if self.step.system.loss.scale_free:
            return self.unit
        return self.unit / self.system(coordinate).scale

    def multipliers(self, point: np.ndarray) -> np.ndarray:
        """The multipliers of `step`, largest first."""
        step = self.step.at(**self.system(point[0]).settings)
        values = np.linalg.eigvals(step.jacobian(self.states(point)[0])).astype(complex)
        return values[np.argsort(-np.abs(values), kind="stable")]

    def _linearize(self, point: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The residual, and its derivative by the point."""

        def defect(coordinate: float) -> np.ndarray:
            unit = self.units(coordinate)
            return self.residual(self.system(coordinate), unit * point[1:]) / unit

        residual = defect(point[0])
        # An inexact slope costs Newton's method a little speed and no accuracy.
        slope = (defect(point[0] + 1e-8) - residual) / 1e-8
        jacobian = self.jacobian(self.system(point[0]), self.unknowns(point))
        return residual, np.column_stack([slope, jacobian])

    def orientation(self, point: np.ndarray, direction: np.ndarray) -> float:
        """A sign that stays the same along a curve, folds included, except at a branch point."""
        return np.linalg.slogdet(np.vstack([self._linearize(point)[1], direction])).sign

    @np.errstate(all="ignore")
    def correct(self, guess: np.ndarray, normal: np.ndarray) -> np.ndarray:
        """Newton's method, within the hyperplane through `guess` that has this `normal`."""
        point = guess
        with suppress(np.linalg.LinAlgError):
            for _ in range(10):
                tick()
                residual, rows = self._linearize(point)
                scale = max(1, np.abs(point[1:]).max())
                if np.abs(residual).max() <= 1e-16 * scale:
                    return point
                change = np.linalg.solve(np.vstack([rows, normal]), np.append(residual, 0))
                point = point - change
                if np.abs(change).max() < 1e-11 * scale:
                    return point
        raise Undecided("Newton's method did not converge")


class Antipodal(Equation):
    """Fixed points of T∘G, by their positions: unlike the memory, these cross zero smoothly."""

    def __init__(self, system: System, axis: Axis) -> None:
        super().__init__(Iterate(system, mirrored=True), axis, 2 * Reduced(system).corner)

    def residual(self, system: System, unknowns: np.ndarray) -> np.ndarray:
        return Reduced(system).residual(unknowns)

    def jacobian(self, system: System, unknowns: np.ndarray) -> np.ndarray:
        return Reduced(system).jacobian(unknowns)

    def states(self, point: np.ndarray) -> np.ndarray:
        system = self.system(point[0])
        state = Reduced(system).state(self.unknowns(point))
        return np.stack([state, system.signs * state])

    def amplitude(self, point: np.ndarray) -> float:
        return float(np.abs(point[1:]).max())


class Cycle(Equation):
    """Cycles of G of one period, by all their states."""

    def residual(self, system: System, unknowns: np.ndarray) -> np.ndarray:
        return defects(Iterate(system), unknowns.reshape(-1, system.size)).ravel()

    def jacobian(self, system: System, unknowns: np.ndarray) -> np.ndarray:
        states = unknowns.reshape(-1, system.size)
        return shooting_matrix(Iterate(system).jacobian(states)).toarray()

    def states(self, point: np.ndarray) -> np.ndarray:
        return self.unknowns(point).reshape(self.step.steps, -1)

    def amplitude(self, point: np.ndarray) -> float:
        states = self.states(point)
        unit = 1.0 if self.step.system.rule.adaptive else self.unit
        return float(np.abs(states[1:] - states[0]).max(axis=1).min(initial=unit) / unit)


def seeds(system: System, axis: Axis, period: int) -> list[tuple[Equation, np.ndarray]]:
    """Cycles found at the system's own settings, with periods that divide `period`."""
    coordinate = axis.coordinate(system.settings[axis.name])
    if system.problem.mirrored and system.rule.adaptive:
        equation = Antipodal(system, axis)
        return [(equation, equation.point(coordinate, X)) for X in find_orbits(system)]
    found: list[tuple[Equation, np.ndarray]] = []
    for guess in _guesses(system, period):
        tick()
        with suppress(Undecided):
            states = shoot(system, guess).states
            unit = max(1.0, system.scale * np.abs(states).max())
            cycle = Cycle(Iterate(system, len(states)), axis, unit)
            if cycle.amplitude(point := cycle.point(coordinate, states)) > COLLAPSED:
                found.append((cycle, point))
    return sorted(found, key=lambda seed: seed[0].step.steps)


def _guesses(system: System, period: int) -> list[np.ndarray]:
    """The starts as fixed points, and pieces of the runs from them, both early and late."""
    starts = scattered(system, STARTS)
    ensemble = Ensemble(system, starts, vectors=0)
    early = ensemble.record(period)
    ensemble.advance(10_000)
    late = ensemble.record(period)
    pieces = [*late.mean(axis=1, keepdims=True), *starts[:, None], *late, *early]
    distinct = {np.round(piece, 6).tobytes(): piece for piece in pieces}
    return [piece for piece in distinct.values() if np.isfinite(piece).all()]
