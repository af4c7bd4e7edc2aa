"""An invariant circle or two-torus, and what can be measured on it."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
from scipy.spatial import KDTree

from verify.engine.iterate import Iterate, transform
from verify.engine.system import System
from verify.engine.tori import fourier, normal
from verify.engine.tori.newton import Invariance, Point, natural_units
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.problem import Problem

TOLERANCES = {1: 1e-14, 2: 1e-11}  # by the number of angles
# `fold` counts the swings that cover this share of a weight's range. That gives the paper's counts.
LARGE_SWING = 0.4
CANDIDATES = 6  # the nodes from which a nearest point is sought
# The paper's offsets, as shares of the spacing of the grid on which errors are measured.
OFFSETS = (math.sqrt(2) / 10, 0.371, (math.sqrt(5) - 1) / 2)


@dataclass(frozen=True)
class Checks:
    """The accuracy checks of the RMSProp paper's appendix."""

    invariance_error: float  # the largest entry of step(K(θ)) − K(θ + ω), between the nodes
    tail: float  # the share of the squared coefficients in the top quarter of an angle's modes
    least_tangent: float  # the least singular value of DK, with angles in radians
    least_memory: float | None  # the map is smooth where this is positive


@dataclass(frozen=True, repr=False, eq=False)
class Torus:
    """A function K from angles, in turns, to states, with step(K(θ)) = K(θ + rotation).

    `values` holds it on a grid. It is one *component* of an invariant set of G, whose other
    components are its images.
    """

    step: Iterate
    rotation: np.ndarray
    values: np.ndarray

    @property
    def system(self) -> System:
        return self.step.system

    @property
    def problem(self) -> Problem:
        """The problem at this torus's own settings."""
        given, settings = self.system.problem, self.system.settings
        ranged = given.range[0] if given.range else None
        moved = {k: v for k, v in settings.items() if k == ranged or v != float(given[k])}
        return given.replace(**{name: repr(float(value)) for name, value in moved.items()})

    @property
    def grid(self) -> tuple[int, ...]:
        return self.values.shape[:-1]

    @property
    def period(self) -> int:
        """The least even number of steps after which the component is known to return: 2 for a
        period-two circle. Rotation numbers and normal exponents are for this iterate of G."""
        return math.lcm(2, self.step.steps)

    @property
    def rotation_numbers(self) -> np.ndarray:
        return fourier.wrap(self.rotation * (self.period // self.step.steps))

    @property
    def radius(self) -> float:
        """The root mean square distance from the centre."""
        return float(np.sqrt(self.values.reshape(-1, self.system.size).var(axis=0).sum()))

    def __call__(self, *angles: float | np.ndarray) -> np.ndarray:
        """The states at these angles, which broadcast."""
        if len(angles) != len(self.grid):
            raise InputError(f"the number of angles must be {len(self.grid)}, not {len(angles)}")
        points = np.stack(np.broadcast_arrays(*angles), axis=-1)
        states = fourier.evaluate(self.values, points.reshape(-1, len(angles)))
        return states.reshape(*points.shape[:-1], self.system.size)

    def components(self, grid: tuple[int, ...] | None = None) -> np.ndarray:
        """The values on a grid, and their images under G until the component returns."""
        first = fourier.resample(self.values, grid or self.grid)
        return np.array(Iterate(self.system).orbit(first, self.period))

    def refined(self, tolerance: float | None = None) -> Self:
        """The solution that Newton's method finds from this one, to a relative `tolerance`."""
        units = natural_units(self.values, self.system.dimension)
        equation = Invariance(self.step, units, checked_tolerance(tolerance, len(self.grid)))
        point = equation.correct(Point(0.0, self.rotation, self.values / units), again=True)
        return type(self)(self.step, point.rotation, point.values * units)

    @cached_property
    def checks(self) -> Checks:
        rank = len(self.grid)
        dense = [max(2048, 4 * self.grid[0])] if rank == 1 else [2 * n for n in self.grid]
        errors = []
        for offset in OFFSETS:
            shift = offset / np.array(dense)
            states = fourier.resample(self.values, dense, shift)
            ahead = fourier.resample(self.values, dense, shift + self.rotation)
            errors.append(np.abs(self.step(states) - ahead).max())
        energies = [fourier.profile(self.values, axis)[1:] ** 2 for axis in range(rank)]
        tail = max(energy[3 * len(energy) // 4 :].sum() / energy.sum() for energy in energies)
        slopes = [fourier.derivative(self.values, axis) for axis in range(rank)]
        tangents = np.stack([fourier.resample(slope, dense) for slope in slopes], axis=-2)
        squares = np.linalg.eigvalsh(tangents @ tangents.swapaxes(-1, -2))
        memory = states[..., -self.system.dimension :].min()
        return Checks(
            float(max(errors)),
            float(tail),
            math.sqrt(max(squares.min(), 0)),
            float(memory) if self.system.rule.adaptive else None,
        )

    @property
    def invariance_error(self) -> float:
        return self.checks.invariance_error

    def normal_exponents(
        self, steps: int | None = None, weighted: bool = True, angle: float = 0.0
    ) -> np.ndarray:
        """Growth rates across the torus for each iterate G^period, largest first.

        They are averaged over `steps` applications of `step`, after half as many that are
        discarded, along the orbit that begins at `angle`. The default is at least 64 laps.
        """
        if steps is None:
            slowest = np.abs(fourier.wrap(self.rotation)).min()
            least = 2**17 if self.system.size <= 12 else 2**15
            steps = int(np.clip(64 / max(slowest, 1e-9), least, 2**21))
        rates = normal.exponents(self.step, self.values, self.rotation, steps, weighted, angle)
        return rates * (self.period // self.step.steps)

    def distance(self, states: np.ndarray) -> np.ndarray:
        """The Euclidean distance from each state to the nearest component."""
        states = np.asarray(states, dtype=float)
        if states.shape[-1:] != (self.system.size,) or not np.isfinite(states).all():
            raise InputError(f"a state needs {self.system.size} finite numbers")
        rows = states.reshape(-1, self.system.size)
        images = self.components(tuple(fourier.grid_size(1.3 * n) for n in self.grid))
        return np.min([_distance(image, rows) for image in images], 0).reshape(states.shape[:-1])

    def section(self, index: int, level: float) -> np.ndarray:
        """The states at which entry `index` rises through `level`, along the first angle."""
        states = fourier.resample(self.values, [16 * self.grid[0], 301][: len(self.grid)])
        following = np.roll(states, -1, axis=0)
        rising = (states[..., index] <= level) & (following[..., index] > level)
        below, above = states[rising], following[rising]
        share = (level - below[:, index]) / (above - below)[:, index]
        return below + share[:, None] * (above - below)

    def __repr__(self) -> str:
        numbers = " and ".join(f"{number:.12g}" for number in self.rotation_numbers)
        grid = " × ".join(map(str, self.grid))
        return f"A two-torus of period {self.period} with rotation numbers {numbers} ({grid} modes)"


class Circle(Torus):
    """A torus with one angle."""

    @property
    def rotation_number(self) -> float:
        return float(self.rotation_numbers[0])

    @property
    def coefficients(self) -> np.ndarray:
        """Row k is cₖ in K(θ) = c₀ + 2 Re Σ cₖ exp(2πikθ)."""
        return fourier.modes_of(self.values, 0)

    @property
    def fold(self) -> int:
        """The q of a q-fold circle: the number of large swings of its widest weight."""
        positions = fourier.resample(self.values, [4 * self.grid[0]])[:, : self.system.dimension]
        widest = positions[:, np.ptp(positions, axis=0).argmax()]
        least, extreme, direction, turns = LARGE_SWING * np.ptp(widest), widest.min(), 1, 0
        for value in np.roll(widest, -widest.argmin()).tolist():
            if direction * (extreme - value) > least:
                direction, turns = -direction, turns + 1
            if direction * (value - extreme) > 0:
                extreme = value
        return (turns + 1) // 2

    def orientable(self) -> bool | None:
        """Whether the leading normal bundle is a cylinder, and not a Möbius strip. None if no
        line leads, as when a complex pair does. A circle doubles in length along a strip."""
        return normal.orientable(self.step, self.values, self.rotation)

    def __repr__(self) -> str:
        return (
            f"A {self.fold}-fold circle of period {self.period} with rotation number "
            f"{self.rotation_number:.12g} ({self.grid[0]} modes)"
        )


def checked_tolerance(tolerance: float | None, rank: int) -> float:
    if tolerance is None:
        return TOLERANCES[rank]
    if not (isinstance(tolerance, float) and 1e-15 <= tolerance <= 1e-3):
        raise InputError(f"tolerance must be from 1e-15 to 1e-3, not {excerpt(tolerance)}")
    return tolerance


def _distance(values: np.ndarray, states: np.ndarray) -> np.ndarray:
    """Gauss–Newton from several of the nearest nodes, since strands may run close together."""
    rank, size = values.ndim - 1, values.shape[-1]
    nearest = KDTree(values.reshape(-1, size)).query(states, CANDIDATES)[1].ravel()
    angles = np.column_stack(np.unravel_index(nearest, values.shape[:-1])) / values.shape[:-1]
    jet = fourier.jet(values)
    targets, best = np.repeat(states, CANDIDATES, axis=0), np.full(len(nearest), np.inf)
    for _ in range(8):
        found = fourier.evaluate(jet, angles).reshape(len(angles), rank + 1, size)
        gaps = targets - found[:, 0]
        best = np.minimum(best, np.linalg.norm(gaps, axis=1))
        move = transform(np.linalg.pinv(found[:, 1:].swapaxes(1, 2)), gaps) / (2 * np.pi)
        angles += np.clip(move, -1 / np.array(values.shape[:-1]), 1 / np.array(values.shape[:-1]))
    return best.reshape(-1, CANDIDATES).min(axis=1)
