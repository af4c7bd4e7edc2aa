"""Retiring trajectories that have reached an attracting fixed point or period-two orbit."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from verify.engine.batch import Batch
from verify.engine.classify import recurrence
from verify.engine.kernels.kernel import Ensemble
from verify.engine.multipliers import two_step_moduli

# A trajectory retires within this distance of an orbit whose multipliers are this far inside
# the unit circle. Small steps alone prove nothing: trajectories linger near saddles.
DISTANCE = 1e-8
MARGIN = 1e-6
# Multipliers are dear, so they are computed only after a return this close.
RETURN = 1e-10
FIRST_LOOK = 1024
# The multipliers of a network with a larger state cost more than the rest of its run.
MAX_RETIRED = 1500


@dataclass(frozen=True)
class Settled:
    """The trajectories that retired at one look."""

    numbers: np.ndarray  # their rows in the ensemble as it was at first
    steps: int  # even
    orbit: np.ndarray  # (trajectory, the states after steps − 2, steps − 1 and steps, state)
    exponents: np.ndarray  # from the multipliers, largest first
    recurrence: np.ndarray


def settle(ensemble: Ensemble, steps: int, retire: bool = True) -> Iterator[Settled]:
    """Advance by `steps`, taking settled trajectories out of the ensemble along the way."""
    numbers, done = np.arange(len(ensemble)), 0
    retire &= not ensemble.network or ensemble.batch.size <= MAX_RETIRED
    while (look := done + FIRST_LOOK * max(1, done // (2 * FIRST_LOOK))) <= steps:
        ensemble.advance(look - done - 3)
        orbit, done = ensemble.record(3), look
        if not (retire and len(ensemble)):
            continue
        found, exponents, returns = _attracted(ensemble.batch, orbit)
        if len(found):
            yield Settled(numbers[found], done, orbit[found], exponents, returns)
            others = np.delete(np.arange(len(numbers)), found)
            numbers = numbers[others]
            ensemble.keep(others)
    ensemble.advance(steps - done)


def _attracted(batch: Batch, orbit: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The rows that can retire, with their exponents and their recurrence errors."""
    returns = recurrence(batch.comparable(orbit))
    near = np.flatnonzero((returns[:, 1] <= RETURN) & ~batch.correcting)
    moduli = two_step_moduli(batch.take(near), orbit[near])
    gap = 1 - moduli[:, 0]
    attracted = (gap >= MARGIN) & (returns[near, 1] <= DISTANCE * gap)
    with np.errstate(divide="ignore"):
        return near[attracted], np.log(moduli[attracted]) / 2, returns[near[attracted]]
