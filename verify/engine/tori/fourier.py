"""Trigonometric polynomials on a torus, held as their values on a grid.

The leading axes are the angles, in turns, and the last is the state. Each angle has an odd number
of points, so that values and coefficients determine each other.
"""

import itertools
import math
from collections.abc import Sequence

import numpy as np
from scipy import fft

from verify.engine.batch import slices
from verify.model.progress import tick

SIZES = sorted(3**a * 5**b * 7**c for a, b, c in itertools.product(range(14), range(9), range(4)))


def grid_size(least: float) -> int:
    """An odd number of points, at least `least`, for which the FFT is fast."""
    return next(size for size in SIZES if size >= max(least, 9))


def modes_of(values: np.ndarray, axis: int) -> np.ndarray:
    """Along one angle, the cₖ of c₀ + 2 Re Σ cₖ exp(2πikθ)."""
    return fft.rfft(values, axis=axis, norm="forward")


def values_of(modes: np.ndarray, size: int, axis: int) -> np.ndarray:
    return fft.irfft(modes, size, axis=axis, norm="forward")


def orders(modes: np.ndarray, axis: int) -> np.ndarray:
    """The k of each mode, shaped to multiply them."""
    return np.arange(modes.shape[axis]).reshape(-1, *[1] * (modes.ndim - axis - 1))


def resample(
    values: np.ndarray, shape: Sequence[int], shift: Sequence[float] | np.ndarray = (0, 0)
) -> np.ndarray:
    """The values at θ + shift, for θ on a grid of this shape. A smaller grid drops modes."""
    for axis, (size, by) in enumerate(zip(shape, shift)):
        if by or size != values.shape[axis]:
            modes = modes_of(values, axis)
            values = values_of(modes * np.exp(2j * np.pi * orders(modes, axis) * by), size, axis)
    return values


def shifted(values: np.ndarray, shift: np.ndarray) -> np.ndarray:
    return resample(values, values.shape[:-1], shift)


def derivative(values: np.ndarray, axis: int) -> np.ndarray:
    """The derivative by one angle, measured in radians."""
    modes = modes_of(values, axis)
    return values_of(modes * 1j * orders(modes, axis), values.shape[axis], axis)


def jet(values: np.ndarray) -> np.ndarray:
    """Each state followed by its tangent along each angle, so that one `evaluate` gives all."""
    tangents = [derivative(values, axis) for axis in range(values.ndim - 1)]
    return np.concatenate([values, *tangents], axis=-1)


def profile(values: np.ndarray, axis: int) -> np.ndarray:
    """The root mean square of each harmonic of one angle."""
    spectrum = np.moveaxis(modes_of(values, axis), axis, 0)
    return np.sqrt((np.abs(spectrum) ** 2).sum(axis=-1).reshape(len(spectrum), -1).mean(axis=1))


def evaluate(values: np.ndarray, angles: np.ndarray) -> np.ndarray:
    """The values at any angles: one row for each row of `angles`."""
    axes = tuple(range(values.ndim - 1))
    spectrum = fft.rfftn(values, axes=axes[::-1], norm="forward")  # halved along the first angle
    spectrum[1:] *= 2
    rows = np.empty((len(angles), values.shape[-1]))
    for piece in slices(len(angles), len(spectrum)):
        tick()
        total = np.tensordot(_waves(angles[piece, 0], len(spectrum)), spectrum, 1)
        for axis in axes[1:]:
            modes = fft.fftfreq(values.shape[axis], 1 / values.shape[axis])
            waves = np.exp(2j * np.pi * np.outer(angles[piece, axis], modes))
            total = np.einsum("pk,pk...->p...", waves, total)
        rows[piece] = total.real
    return rows


def _waves(angles: np.ndarray, count: int) -> np.ndarray:
    """exp(2πikθ) for k below `count`, as products, which are far cheaper than exponentials."""
    digits = np.arange(math.isqrt(count) + 1)
    low, high = (np.exp(2j * np.pi * np.outer(angles, digits * unit)) for unit in (1, len(digits)))
    return (high[:, :, None] * low[:, None]).reshape(len(angles), len(digits) ** 2)[:, :count]


def wrap(turns: np.ndarray) -> np.ndarray:
    """The same angle, between −½ and ½."""
    return turns - np.round(turns)
