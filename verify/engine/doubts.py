"""Doubts about a run's class. A run can pass the test for rest, say, by drifting very slowly."""

from contextlib import suppress
from enum import IntEnum
from typing import NamedTuple

import numpy as np

from verify.core.equations import Rest
from verify.engine.batch import Batch, slices
from verify.engine.kernels.kernel import Ensemble
from verify.engine.multipliers import MAX_SIZE, moduli, two_step_moduli
from verify.model.errors import Undecided
from verify.model.progress import tick

# As shares of a weight's `_unit`: how near a critical point it has arrived, and how little it may
# move and count as still.
ARRIVED, STILL = 1e-5, 1e-6
# An oscillation that changes by less than this fraction of its size is steady.
STEADY = 0.01
# A multiplier beyond 1 by more than this is not so by rounding.
REPELLING = 1e-7
# A drift is confirmed if the last steps keep its pace, to within this factor.
PACE = 2
# Otherwise it is confirmed by running again, over this many stretches of so many samples.
STRETCHES, SAMPLES = 8, 128
# Weights that got beyond the limit on a start have diverged, whatever overflowed first.
FAR = 1e40


class Doubt(IntEnum):
    NONE = 0
    DRIFTING = 1
    STUCK = 2
    HELD = 3
    LINGERING = 4
    UNSTABLE_ORBIT = 5
    OVERFLOW = 6
    SPIRALLING = 7


REASONS = {
    Doubt.DRIFTING: "kept drifting one way, and had not yet settled",
    Doubt.SPIRALLING: "oscillated with a slowly changing amplitude, and had not yet settled",
    Doubt.STUCK: "stopped short of a minimum, with steps lost in rounding",
    Doubt.HELD: "stayed at an unstable point, held by rounding or by an exact hit",
    Doubt.LINGERING: "lingered near an unstable point, and had not yet settled",
    Doubt.UNSTABLE_ORBIT: "stayed near a period-two orbit that is unstable",
    Doubt.OVERFLOW: "reached weights where the formula overflows or is undefined in floats",
}


class Path(NamedTuple):
    """Snapshots of the runs, each a batch and its states. They are an even `spacing` apart."""

    stops: list[tuple[Batch, np.ndarray]]
    spacing: int


@np.errstate(all="ignore")
def unsettled(
    batch: Batch,
    window: np.ndarray,
    resting: np.ndarray,
    alternating: np.ndarray,
    growing: np.ndarray,
) -> np.ndarray:
    """The doubt about each run that seems to rest or alternate. Small steps alone prove nothing.

    `growing` is whether its measured exponent is clearly positive.
    """
    doubt = np.zeros(len(window), np.int8)
    rows = np.flatnonzero(alternating & growing)
    if batch.size <= MAX_SIZE:
        rows = rows[two_step_moduli(batch.take(rows), window[rows, -2:])[:, 0] > 1 + REPELLING]
    doubt[rows] = Doubt.UNSTABLE_ORBIT
    candidates = np.flatnonzero(resting)
    for piece in slices(len(candidates), batch.size**2):
        tick()
        rows = candidates[piece]
        doubt[rows] = _false_rest(batch.take(rows), window[rows], growing[rows])
    return doubt


def _false_rest(batch: Batch, window: np.ndarray, growing: np.ndarray) -> np.ndarray:
    """The doubt about each run that seems to rest: it is `short` of a minimum, or that repels."""
    states, positions = window[:, -1], window[..., : batch.dimension]
    reach = batch.reach(states, _unit(batch, states))
    steep = np.abs(batch.gradient(states)) > ARRIVED * reach
    # A decay can balance the gradient of each weight that has a share of it.
    undecayed = batch.own[0] == 0 if batch.own else batch.rule.translates
    critical, short = ~steep.any(axis=1), (steep & undecayed).any(axis=1)
    if batch.size <= MAX_SIZE:  # a memory that is still fading can hide that the point repels
        repelling = moduli(batch.resting_jacobian(states))[:, 0] > 1 + REPELLING
        growing = np.where(critical, repelling, growing | _balance_repels(batch, states))
    frozen = (positions == positions[:, :1]).all(axis=(1, 2))
    return np.select(
        [short & frozen, short, growing & frozen, growing],
        [Doubt.STUCK, Doubt.DRIFTING, Doubt.HELD, Doubt.LINGERING],
    )


def _balance_repels(batch: Batch, states: np.ndarray) -> np.ndarray | bool:
    """Whether a rest at which a decay balances the step is unstable, once the memory settles."""
    if not batch.rule.translates:
        with suppress(Undecided):  # a centered rule has no derivative there
            jacobians = Rest(batch).monodromy(states[:, : batch.dimension])
            return moduli(jacobians)[:, 0] > 1 + REPELLING
    return False


def _unit(batch: Batch, states: np.ndarray) -> np.ndarray:
    """The scale of each weight. An adaptive step is about 1, however far from zero it is taken."""
    size = np.abs(states[:, : batch.dimension])
    return np.maximum(1, 1e-6 * size if batch.rule.adaptive else size)


@np.errstate(all="ignore")
def drifting(path: Path, window: np.ndarray, finite: np.ndarray, settled: np.ndarray) -> np.ndarray:
    """The rows in which a weight still travels one way, and farther than it swings.

    Such a run can have any exponent, since other weights may oscillate meanwhile.
    """
    batch = path.stops[0][0]
    d = batch.dimension
    moves = np.diff([states[:, :d] for _, states in path.stops], axis=0)
    if not len(moves):
        return np.empty(0, dtype=int)
    suspect = _one_way(moves) & (np.abs(moves[-1]) > ARRIVED * _unit(batch, window[:, -1]))
    rows = np.flatnonzero(finite & suspect.any(axis=1))
    positions = window[rows, :, :d]
    swing = np.where(
        settled[rows, None], STEADY * np.ptp(positions, 1), np.ptp(positions[:, ::2], 1)
    )
    suspect = suspect[rows] & (np.abs(moves[:, rows].sum(axis=0)) > swing)
    rows, suspect = rows[suspect.any(axis=1)], suspect[suspect.any(axis=1)]
    # A few stops can fall in order by chance, but hardly with every later step at their pace.
    paces = np.diff(window[rows, ::2, :d], axis=1) * path.spacing / (2 * moves[-1, rows, None])
    drifts = (suspect & ((paces > 1 / PACE) & (paces < PACE)).all(axis=1)).any(axis=1)
    if not drifts.all():
        means, spreads = _again(path, rows[~drifts], 2)
        travels = np.abs(means[-1] - means[0]) > spreads.min(axis=0)
        drifts[~drifts] = (suspect[~drifts] & travels & _one_way(np.diff(means, axis=0))).any(1)
    return rows[drifts]


@np.errstate(all="ignore")
def spiralling(path: Path, turning: np.ndarray) -> np.ndarray:
    """Of the rows marked `turning`, which are classed as tori, those whose swings steadily shrink
    or grow, as with a momentum near 1."""
    rows = np.flatnonzero(turning)
    if not len(rows):
        return rows
    widths = _again(path, rows, 1)[1].max(axis=-1)
    changed = np.abs(widths[-1] - widths[0]) > STEADY * widths[0]
    return rows[changed & _one_way(np.diff(widths, axis=0))]


@np.errstate(all="ignore")
def still(path: Path, window: np.ndarray, chosen: np.ndarray) -> np.ndarray:
    """The `chosen` rows whose weights have stopped, although a long memory may still be fading."""
    batch, rows = path.stops[0][0], np.flatnonzero(chosen)
    stops = np.stack([states[rows] for _, states in path.stops], axis=1)
    positions = np.hstack([stops, window[rows, -2:]])[..., : batch.dimension]
    return rows[(np.ptp(positions, axis=1) <= STILL * _unit(batch, stops[:, -1])).all(axis=1)]


def _again(path: Path, rows: np.ndarray, extra: int) -> tuple[np.ndarray, np.ndarray]:
    """Run these rows along the path again, and sample them closely. Returns each weight's mean and
    range in each stretch: (stretch, row, weight).

    With `extra` 2 the stride is even, and sees one side of an alternation. With 1 it sees both.
    """
    batch, first = path.stops[0]
    ensemble = Ensemble(batch.take(rows), first[rows], vectors=0)
    stride = 2 * ((len(path.stops) - 1) * path.spacing // (2 * STRETCHES * SAMPLES)) + extra
    records = (ensemble.record(SAMPLES, stride) for _ in range(STRETCHES))
    stretches = (batch.transverse(each[..., : batch.dimension]) for each in records)
    means, spreads = zip(*((each.mean(axis=1), np.ptp(each, axis=1)) for each in stretches))
    return np.array(means), np.array(spreads)


def _one_way(moves: np.ndarray) -> np.ndarray:
    return np.asarray((moves > 0).all(axis=0) | (moves < 0).all(axis=0))


@np.errstate(all="ignore")
def overflowed(ensemble: Ensemble, lost: np.ndarray) -> np.ndarray:
    """Of the `lost` rows, which seem to have diverged, those in which the formula overflowed or
    left its domain while the weights were still moderate.

    A gradient that is merely huge throws the weights far, unless the optimizer is adaptive.
    """
    rows = np.flatnonzero(lost & (not ensemble.layout.matrix))
    if not len(rows):
        return rows
    batch, last = ensemble.batch.take(rows), _last_finite(ensemble.restarted(rows), ensemble.steps)
    near = (np.abs(batch.scale * last[:, : batch.dimension]) <= FAR).all(axis=1)
    return rows[near & (batch.rule.adaptive | np.isnan(batch.gradient(last)).any(axis=1))]


def _last_finite(ensemble: Ensemble, steps: int) -> np.ndarray:
    last, rows = ensemble.states, np.arange(len(ensemble))
    while len(rows) and ensemble.steps < steps:
        states = np.concatenate([last[rows, None], ensemble.record(SAMPLES)], axis=1)
        count = np.isfinite(states).all(axis=2).cumprod(axis=1).sum(axis=1)
        last[rows] = states[np.arange(len(rows)), np.maximum(0, count - 1)]
        if not (alive := count > SAMPLES).all():
            rows = rows[alive]
            ensemble.keep(alive)
    return last
