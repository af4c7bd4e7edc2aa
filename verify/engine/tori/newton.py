"""Newton's method for f(K(θ)) = K(θ + ω), on a grid that grows until it resolves K.

K takes angles to the states of the torus, f is the `step` that maps it to itself, and ω is its
rotation.
"""

from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
from scipy.sparse.linalg import LinearOperator, gmres

from verify.engine.continuation import Axis
from verify.engine.iterate import Iterate, transform
from verify.engine.periodic import MAX_ENTRIES
from verify.engine.tori.fourier import derivative, grid_size, profile, resample, shifted
from verify.engine.tori.lattice import approximate_inverse, fraction
from verify.model.errors import Undecided
from verify.model.progress import tick

MAX_POINTS = (2**17, 160)  # along each angle
MAX_STEPS = 30
MAX_KRYLOV = 150
ROUNDING = 1e-12  # can explain a stall below this error


@dataclass(frozen=True)
class Point:
    """The unknowns, as a vector for continuation. Those on different grids can be combined."""

    coordinate: float  # of the setting that varies
    rotation: np.ndarray
    values: np.ndarray

    def __getitem__(self, index: int) -> float:
        return (self.coordinate,)[index]

    def _common(self, other: "Point") -> tuple[np.ndarray, np.ndarray]:
        shape = np.maximum(self.values.shape, other.values.shape)[:-1].tolist()
        return resample(self.values, shape), resample(other.values, shape)

    def __add__(self, other: "Point") -> "Point":
        values = np.add(*self._common(other))
        return Point(self.coordinate + other.coordinate, self.rotation + other.rotation, values)

    def __mul__(self, factor: float) -> "Point":
        return Point(self.coordinate * factor, self.rotation * factor, self.values * factor)

    def __sub__(self, other: "Point") -> "Point":
        return self + other * -1

    def __matmul__(self, other: "Point") -> float:
        mean = np.multiply(*self._common(other)).sum(axis=-1).mean()
        return float(self.coordinate * other.coordinate + self.rotation @ other.rotation + mean)


@dataclass(frozen=True)
class Invariance:
    """The equation, with states in `units`, to be met within `tolerance`."""

    step: Iterate
    units: np.ndarray
    tolerance: float
    axis: Axis | None = None

    def step_at(self, point: Point) -> Iterate:
        if self.axis is None:
            return self.step
        return self.step.at(**{self.axis.name: self.axis.value(point.coordinate)})

    @np.errstate(all="ignore")
    def correct(self, guess: Point, normal: Point | None = None, again: bool = False) -> Point:
        """The solution near `guess`. With a `normal` the setting is free, on that hyperplane.

        A stall near the tolerance is accepted, after one more try on a finer grid if `again`.
        """
        point, before, previous = guess, guess, np.inf
        for _ in range(MAX_STEPS):
            tick()
            residual, missed = self._residual(point)
            error = float(np.abs(residual).max())
            if error + sum(missed) <= self.tolerance:
                return point
            stalled, coarse = not error < 0.7 * previous, max(missed) > self.tolerance / 4
            if stalled and coarse and error < min(1e-3, 30 * max(missed)):
                # The step stirred up a near-resonant mode just off the grid: take it again.
                point, previous = self._refined(before, missed), np.inf
            elif not stalled and coarse and max(missed) > error:
                point, previous = self._refined(point, missed), np.inf
            elif not stalled:
                before, previous = point, error
                point = point - self._change(point, residual, normal)
            elif error < 30 * self.tolerance:
                return self._last_try(point, missed) if again and error > ROUNDING else point
            else:
                break
        raise Undecided(f"Newton's method stalled at an invariance error of {error:.1e}")

    def _last_try(self, point: Point, missed: list[float]) -> Point:
        """A near-resonant mode just off the grid can stall the method, however small it is."""
        with suppress(Undecided):
            return self.correct(self._refined(point, missed))
        return point

    def _residual(self, point: Point) -> tuple[np.ndarray, list[float]]:
        """The residual's modes that the grid holds, and for each angle the size of the others."""
        shape = point.values.shape[:-1]
        finer = [2 * size for size in shape]
        image = self.step_at(point)(resample(point.values, finer) * self.units) / self.units
        residual, missed = image - resample(point.values, finer, point.rotation), []
        for axis in range(len(shape)):
            kept = resample(residual, shape[: axis + 1])
            missed.append(float(np.abs(residual - resample(kept, residual.shape[:-1])).max()))
            residual = kept
        return residual, missed

    def _refined(self, point: Point, missed: list[float]) -> Point:
        *shape, size = point.values.shape
        axis = int(np.argmax(missed))
        shape[axis] = grid_size(1.3 * shape[axis])
        if shape[axis] > MAX_POINTS[axis] or np.prod(shape) * size**2 > MAX_ENTRIES:
            raise Undecided(
                f"a grid of {' × '.join(map(str, point.values.shape[:-1]))} points leaves an "
                f"invariance error of {max(missed):.1e}, and a finer one is beyond the limit"
            )
        return replace(point, values=resample(point.values, shape))

    def trimmed(self, point: Point) -> Point:
        """The point on a smaller grid, without the modes that are too small to matter."""
        shape = []
        for axis, size in enumerate(point.values.shape[:-1]):
            tails = np.cumsum(profile(point.values, axis)[::-1])
            shape.append(min(size, grid_size(2 * (tails > self.tolerance / 30).sum())))
        return replace(point, values=resample(point.values, shape))

    def _change(self, point: Point, residual: np.ndarray, normal: Point | None) -> Point:
        """One Newton step, by GMRES on a bordered system. The extra columns are for the rotation
        and the setting. The extra rows forbid sliding along the torus, and leaving the hyperplane.
        """
        step, rotation = self.step_at(point), point.rotation
        # On other grids the rotation's phase jumps at the highest mode, and breeds false solutions.
        count = fraction(rotation[0], len(point.values))[1]
        values, residual = resample(point.values, [count]), resample(residual, [count])
        states, rank, cells = values * self.units, len(rotation), values[..., 0].size
        jacobians = step.jacobian(states) * (self.units / self.units[:, None])
        tangents = [derivative(values, axis) for axis in range(rank)]
        columns = [-2 * np.pi * shifted(tangent, rotation) for tangent in tangents]
        rows = [tangent / np.linalg.norm(tangent) for tangent in tangents]
        corner = np.zeros((rank, rank))
        if normal is not None and self.axis is not None:
            slope = self.axis.slope(point.coordinate) / self.units
            columns.append(step.derivative(states, self.axis.name) * slope)
            rows.append(resample(normal.values, values.shape[:-1]) / cells**0.5)
            corner = np.pad(corner, (0, 1))
            corner[-1] = np.append(normal.rotation, normal.coordinate) * cells**0.5
        inverse = approximate_inverse(jacobians, rotation)
        right, below = (np.reshape(part, (len(corner), -1)) for part in (columns, rows))
        solved = np.array([inverse(column).ravel() for column in columns])
        complement = np.linalg.pinv(corner - below @ solved.T, rcond=1e-30)

        def precondition(vector: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
            inner = inverse(vector[: values.size].reshape(values.shape)).ravel()
            border = complement @ (vector[values.size :] - below @ inner)
            return (inner - border @ solved).reshape(values.shape), border

        def apply(vector: np.ndarray) -> np.ndarray:
            inner, border = precondition(vector)
            image = (transform(jacobians, inner) - shifted(inner, rotation)).ravel()
            return np.append(image + border @ right, below @ inner.ravel() + corner @ border)

        target = np.append(residual, np.zeros(len(corner)))
        operator = LinearOperator((len(target), len(target)), apply, dtype=float)
        error = np.abs(residual).max()
        accuracy = np.clip(0.03 * self.tolerance / error, 1e-4, 0.1)
        restart = int(np.clip(MAX_ENTRIES // len(target), 20, MAX_KRYLOV))
        inner, border = precondition(
            gmres(operator, target, rtol=accuracy, restart=restart, maxiter=1)[0]
        )
        return Point(border[rank:].sum(), border[:rank], resample(inner, [len(point.values)]))


def natural_units(values: np.ndarray, dimension: int) -> np.ndarray:
    """For each of the rule's variables, a power of two near its largest value."""
    sizes = np.abs(values).reshape(-1, values.shape[-1] // dimension, dimension).max(axis=(0, 2))
    return np.repeat(2.0 ** np.ceil(np.log2(np.maximum(sizes, 1e-100))), dimension)
