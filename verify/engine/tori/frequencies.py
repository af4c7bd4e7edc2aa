"""The frequencies of a quasi-periodic run, and from them a first guess at its circle or torus.

One FFT gives the weighted Birkhoff averages of z·exp(−2πift) at every f at once. Their peaks lie
at the integer combinations of the rotation numbers. A peak is called a *line*, and its integers are
its *mode*. No angle is read from a projection, so the circle may cross itself in every plane.
"""

import itertools
import math
from dataclasses import dataclass

import numpy as np
from scipy import fft

from verify.engine.cocycle import birkhoff_weights
from verify.engine.tori.fourier import evaluate, grid_size, wrap

# Frequencies this close are equal. A line that changes faster than this is not yet steady.
SAME = 1e-9
FAINTEST = 1e-7  # relative to the strongest line
DECISIVE = 200  # this many of the strongest lines decide the rotation numbers
MAX_COMPONENTS = 64
# By the number of angles: the largest mode that is tried, and the largest n for which a frequency
# is recognized as 1/n of a combination of the rotation numbers.
REACH = {1: (8192, 64), 2: (256, 8)}


@dataclass(frozen=True)
class Lines:
    """z(t) ≈ mean + 2 Re Σ amplitude·exp(2πi·frequency·t), strongest first."""

    mean: np.ndarray
    frequencies: np.ndarray
    amplitudes: np.ndarray


def lines(states: np.ndarray) -> Lines:
    count = len(states) - 1
    weights = birkhoff_weights(count)
    mean = weights @ states[:-1]
    spectrum = fft.rfft(weights[:, None] * (states[:-1] - mean), axis=0)
    power = np.einsum("ij,ij->i", spectrum, spectrum.conj()).real
    padded = np.concatenate([[np.inf], power, [0]])
    peaks = np.flatnonzero((power > padded[:-2]) & (power >= padded[2:]))
    peaks = peaks[power[peaks] > FAINTEST**2 * power.max()]
    peaks = peaks[np.argsort(-power[peaks])]
    # One step later, each line has turned by exactly its frequency.
    later = fft.rfft(weights[:, None] * (states[1:] - mean), axis=0)[peaks]
    turn = np.einsum("ij,ij->i", later, spectrum[peaks].conj()) / power[peaks]
    frequencies = np.abs(np.angle(turn)) / (2 * np.pi)
    offsets = frequencies * count - peaks  # a side lobe has the frequency of a distant peak
    drift = np.linalg.norm(later - np.exp(1j * np.angle(turn))[:, None] * spectrum[peaks], axis=1)
    steady = (np.abs(offsets) < 0.6) & (drift < SAME * np.sqrt(power[peaks]))
    amplitudes = spectrum[peaks[steady]] / _response(offsets[steady], count)[:, None]
    return Lines(mean, frequencies[steady], amplitudes)


def _response(offsets: np.ndarray, count: int) -> np.ndarray:
    """The weighted average of a wave that misses its bin by these offsets."""
    times = (np.arange(128) + 0.5) / 128 - 0.5 / count
    return np.exp(2j * np.pi * np.outer(offsets, times)) @ birkhoff_weights(128)


def components(found: Lines) -> int:
    """The number of pieces that the run visits in turn. They show as rational frequencies."""
    counts = np.arange(1, MAX_COMPONENTS + 1)
    whole = np.abs(wrap(np.outer(found.frequencies[:DECISIVE], counts))) < SAME
    return math.lcm(*counts[whole.argmax(axis=1)].tolist())


class _Lattice:
    """The integer combinations of some rotation numbers, sorted for look-up."""

    def __init__(self, rotation: np.ndarray, reach: list[int]) -> None:
        grid = np.meshgrid(*(np.arange(-r, r + 1) for r in reach), indexing="ij")
        modes = np.stack(grid, axis=-1).reshape(-1, len(reach))
        table = wrap(modes @ rotation)
        order = np.argsort(table)
        self.modes, self.table = modes[order], table[order]

    def nearest(self, frequencies: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each frequency the closest mode, and the gap."""
        above = np.searchsorted(self.table, wrap(frequencies))
        sides = np.stack([above - 1, above % len(self.table)])
        gaps = np.abs(wrap(self.table[sides] - frequencies))
        return self.modes[np.choose(gaps.argmin(axis=0), sides)], gaps.min(axis=0)


def rotation_numbers(found: Lines) -> np.ndarray:
    """The fewest frequencies that generate the strong lines. It gives up at three."""
    frequencies = found.frequencies[:DECISIVE]
    rotation = frequencies[:1]
    for _ in range(12):
        if len(rotation) not in REACH:
            break
        reach, most = REACH[len(rotation)]
        lattice = _Lattice(rotation, [reach] * len(rotation))
        modes, gaps = lattice.nearest(frequencies)
        if (gaps < SAME).all():
            return _compact(rotation, modes)
        stray, indices = frequencies[(gaps >= SAME).argmax()], np.arange(2, most + 1)
        modes, gaps = lattice.nearest(indices * stray)
        related = (gaps < SAME) & (np.abs(modes).max(axis=1) <= 64 * indices)
        if related.any():
            rotation = _finer(rotation, stray, indices[related][0], modes[related][0])
        else:
            rotation = np.append(rotation, stray)
    return rotation


def _finer(rotation: np.ndarray, stray: float, index: int, mode: np.ndarray) -> np.ndarray:
    """Generators of `rotation` and `stray` together, given index·stray = mode·rotation.

    Euclid's algorithm on the generators' integer coordinates, with their frequencies alongside.
    """
    rank = len(rotation)
    rows = np.column_stack([np.vstack([index * np.eye(rank), mode]), np.append(rotation, stray)])
    for i, j in itertools.combinations(range(rank + 1), 2):
        while rows[j, i]:
            rows[[i, j]] = rows[j], rows[i] - rows[i, i] // rows[j, i] * rows[j]
    return wrap(rows[:rank, -1])


def _compact(rotation: np.ndarray, modes: np.ndarray) -> np.ndarray:
    """The generators in which the modes are smallest, by Gauss's reduction; widest angle first."""
    if len(rotation) == 1:
        return rotation
    (a, b), (long, short) = rotation, modes.T
    while True:
        if long @ long < short @ short:
            a, b, long, short = b, a, short, long
        times = round(long @ short / (short @ short))
        if times == 0:
            return wrap(np.array([a, b]))
        long, b = long - times * short, b + times * a


def first_guess(found: Lines, rotation: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rotation numbers, refined, and values on a grid: each line is one Fourier coefficient."""
    lattice = _Lattice(rotation, [REACH[1][0]] if len(rotation) == 1 else [1024, 32])
    modes, gaps = lattice.nearest(found.frequencies)
    sizes = np.linalg.norm(found.amplitudes, axis=1)
    # A chance match shows as a mode far beyond those of all the stronger lines.
    reached = np.maximum.accumulate(np.abs(modes) * (gaps < SAME / 100)[:, None])
    kept = (gaps < SAME) & (np.abs(modes) <= 2 * reached + 8).all(axis=1)
    modes, amplitudes, weights = modes[kept], found.amplitudes[kept], sizes[kept]
    misses = wrap(found.frequencies[kept] - modes @ rotation)
    rotation = rotation + np.linalg.lstsq(modes * weights[:, None], misses * weights)[0]
    shape = [grid_size(2 * reach + 3) for reach in np.abs(modes).max(axis=0, initial=0)]
    spectrum = np.zeros((*shape, len(found.mean)), complex)
    spectrum[tuple(modes.T)] = 2 * amplitudes
    axes = range(len(shape))
    return rotation, found.mean + fft.ifftn(spectrum, axes=axes, norm="forward").real


def misfit(values: np.ndarray, rotation: np.ndarray, states: np.ndarray) -> float:
    """How far the run is from the guess, relative to its own spread."""
    times = np.linspace(0, len(states) - 1, 64).astype(int)
    gaps = evaluate(values, np.outer(times, rotation) % 1) - states[times]
    return float(np.abs(gaps).max() / np.ptp(states[times], axis=0).max())
