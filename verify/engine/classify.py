"""The classifier of section 6.3 of the RMSProp paper. A class is a finite-window observation."""

from dataclasses import dataclass

import numpy as np

from verify.engine.batch import Batch, slices
from verify.engine.doubts import Doubt, Path, drifting, overflowed, spiralling, still, unsettled
from verify.engine.kernels.kernel import EVERY, Ensemble
from verify.engine.lengths import STEPS
from verify.engine.multipliers import MAX_SIZE, quiet, two_step_moduli
from verify.model.motion import Motion
from verify.model.progress import tick
from verify.model.rules import Argument

WINDOW = 128  # the last states, which are kept and tested for repeats
RECURRENCE = 1e-6  # a run repeats if its `recurrence` is at most this
NEUTRAL = 2e-4  # an exponent this small counts as zero
# The measurement is cut into this many parts, whose scatter estimates its error.
PARTS = 10
CACHED_ENTRIES = 2**16


@dataclass(frozen=True)
class Observations:
    """What was seen of each trajectory."""

    motion: np.ndarray
    doubt: np.ndarray  # why the paper's class was withheld, if it was
    exponents: np.ndarray  # one for each tangent, largest first
    errors: np.ndarray  # their standard errors
    recurrence: np.ndarray  # how nearly it repeats after one step, and after two
    window: np.ndarray  # the last states: (trajectory, time, state)

    @property
    def exponent(self) -> np.ndarray:
        return self.exponents[:, 0]

    @property
    def final(self) -> np.ndarray:
        return self.window[:, -1]


def observe(ensemble: Ensemble, discard: int = STEPS, measure: int = STEPS) -> Observations:
    """Skip `discard` steps, take the exponents over `measure` more, and class each trajectory."""
    ensemble.advance(discard)
    exponents, errors, path = _exponents(ensemble, measure)
    window, batch = ensemble.record(WINDOW), ensemble.batch
    returns, across = recurrence(batch.comparable(window)), batch.transverse(window)
    motion = classify(returns, exponents[:, 0])
    if batch.problem.semidefinite and Argument.LINEAR in batch.rule.arguments:
        motion[motion == Motion.CHAOTIC] = Motion.DIVERGED  # a linear map can only grow
    if batch.loss.network:  # its runs are short by default, and a tangent grows a little on a torus
        brief = exponents[:, 0] * measure <= NEUTRAL * STEPS
        motion[(motion == Motion.CHAOTIC) & brief] = Motion.UNCLASSIFIED
    if batch.rule.adaptive:
        slow = np.isin(motion, (Motion.TORUS, Motion.UNCLASSIFIED))
        motion[still(path, across, slow)] = Motion.FIXED_POINT
    _mend_exponents(batch, window, motion <= Motion.PERIOD_TWO, exponents, errors)
    doubt = _doubts(ensemble, path, across, motion, exponents[:, 0] > 2 * errors[:, 0])
    motion[doubt != Doubt.NONE] = Motion.UNCLASSIFIED
    return Observations(motion, doubt, exponents, errors, returns, window)


def _doubts(
    ensemble: Ensemble, path: Path, window: np.ndarray, motion: np.ndarray, growing: np.ndarray
) -> np.ndarray:
    batch, d, diverged = ensemble.batch, ensemble.batch.dimension, motion == Motion.DIVERGED
    # A run that begins at zero and stays there is at rest, even if no other run would be.
    moved = ensemble.first_states[:, :d].any(axis=1) | window[:, -1, :d].any(axis=1)
    resting = (motion == Motion.FIXED_POINT) & moved
    doubt = unsettled(batch, window, resting, motion == Motion.PERIOD_TWO, growing)
    if not batch.rule.adaptive:
        doubt[spiralling(path, motion == Motion.TORUS)] = Doubt.SPIRALLING
    doubt[drifting(path, window, ~diverged, motion <= Motion.PERIOD_TWO)] = Doubt.DRIFTING
    doubt[overflowed(ensemble, diverged)] = Doubt.OVERFLOW
    return doubt


@np.errstate(divide="ignore")
def _mend_exponents(
    batch: Batch, window: np.ndarray, settled: np.ndarray, exponents: np.ndarray, errors: np.ndarray
) -> None:
    """Take a settled run's exponents from its multipliers, in place, where measuring fails: floats
    cannot follow a memory that has died away, and a transient can outweigh the contraction."""
    suspect = quiet(batch, window[:, -1]).any(axis=1) | (exponents[:, 0] > 0)
    rows = np.flatnonzero(settled & suspect & ~batch.correcting & (batch.size <= MAX_SIZE))
    exact = np.log(two_step_moduli(batch.take(rows), window[rows, -2:])) / 2
    known = ~np.isnan(exact[:, 0])
    exponents[rows[known]], errors[rows[known]] = exact[known, : exponents.shape[1]], 0


@np.errstate(invalid="ignore", divide="ignore")
def _exponents(ensemble: Ensemble, steps: int) -> tuple[np.ndarray, np.ndarray, Path]:
    """Finite-time exponents by Benettin's method, their standard errors by batch means, and
    where the trajectories were in the later parts."""
    part = EVERY * max(1, -(-steps // (EVERY * PARTS)))
    lengths = np.diff([*range(0, steps, part), steps])
    parts, path = [], []
    for length in lengths:
        path.append((ensemble.batch, ensemble.batch.transverse(ensemble.states)))
        parts.append(ensemble.measure(int(length)))
    if steps % 2 == 0:
        path.append((ensemble.batch, ensemble.batch.transverse(ensemble.states)))
    growths = np.stack(parts, axis=-1)
    exponents = growths.sum(axis=-1) / steps
    scatter = ((growths - exponents[..., None] * lengths) ** 2 / lengths).sum(axis=-1)
    errors = np.sqrt(scatter / (steps * (len(lengths) - 1)))
    order = np.argsort(-exponents, axis=1, kind="stable")
    exponents, errors = (np.take_along_axis(each, order, 1) for each in (exponents, errors))
    return exponents, errors, Path(path[len(lengths) // 2 :], part)


@np.errstate(over="ignore", invalid="ignore")
def recurrence(window: np.ndarray) -> np.ndarray:
    """For each trajectory, the median relative distance between states one step apart, and
    between states two steps apart. These are e₁ and e₂ of the paper's equation (56)."""
    errors = np.empty((len(window), 2))
    for rows in slices(len(window), window.shape[1] * window.shape[2], CACHED_ENTRIES):
        tick()
        some = window[rows]
        size = np.sqrt(np.maximum(1, _squares(some).max(axis=1)))
        for p in (1, 2):
            squares = np.sort(_squares(some[:, p:] - some[:, :-p]))  # quicker than np.median
            middle = squares[:, [(squares.shape[1] - 1) // 2, squares.shape[1] // 2]]
            errors[rows, p - 1] = np.sqrt(middle).mean(axis=1) / size
    return errors


def _squares(vectors: np.ndarray) -> np.ndarray:
    return np.einsum("ntk,ntk->nt", vectors, vectors)


def classify(errors: np.ndarray, exponent: np.ndarray) -> np.ndarray:
    tests = {
        Motion.DIVERGED: ~np.isfinite(errors).all(axis=1),
        Motion.FIXED_POINT: errors[:, 0] <= RECURRENCE,
        Motion.PERIOD_TWO: errors[:, 1] <= RECURRENCE,
        Motion.TORUS: np.abs(exponent) <= NEUTRAL,
        Motion.CHAOTIC: exponent > NEUTRAL,
    }
    return np.select(list(tests.values()), list(tests), Motion.UNCLASSIFIED).astype(np.int8)
