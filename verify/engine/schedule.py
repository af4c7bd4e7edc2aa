"""The loss-triggered schedule of section 9.1 of the RMSProp paper."""

from dataclasses import dataclass
from numbers import Real

import numpy as np

from verify.engine.kernels.kernel import trajectory
from verify.engine.lengths import require_count
from verify.engine.starts import age_of_start, rescaled, start
from verify.engine.system import System
from verify.model.errors import InputError
from verify.model.problem import Problem, require_problem
from verify.model.progress import watched
from verify.surveys.grid import MAX_NUMBERS

PIECE = 4096
LEAST_LR = 1e-100  # not far below this, the squares of normalized states overflow


@dataclass(frozen=True, repr=False, eq=False)
class Schedule:
    """Entry k of each array is for the state after k steps."""

    weights: np.ndarray
    loss: np.ndarray
    lr: np.ndarray
    reductions: list[int]  # the steps after which the learning rate fell
    window: int

    def __repr__(self) -> str:
        return (
            f"<schedule: reductions after steps {self.reductions}, last loss {self.loss[-1]:.3g}>"
        )


@watched
def schedule(
    problem: Problem,
    steps: int = 12_000,
    *,
    reductions: int = 4,
    factor: float = 10,
    window: int = 300,
    tolerance: float = 0.1,
) -> Schedule:
    """Run the optimizer, dividing its learning rate by `factor` whenever the loss has stalled.

    It has stalled when, for `window` steps in a row, its mean over the last `window` steps is
    within the fraction `tolerance` of its mean over the `window` steps before those.
    """
    require_problem(problem)
    require_count("steps", steps, 1, MAX_NUMBERS // (10 * problem.size))
    require_count("reductions", reductions, 0)
    require_count("window", window, 1, 10**4)
    numbers = isinstance(factor, Real) and isinstance(tolerance, Real)
    if not (numbers and factor > 1 and 0 < tolerance < 1):
        raise InputError("the factor must be a number above 1, and the tolerance between 0 and 1")
    system, d = System(problem), problem.dimension
    weights, loss, lr = np.empty((steps + 1, d)), np.empty(steps + 1), np.empty(steps + 1)
    state, done, cuts = start(system), 0, list[int]()
    origin = np.array(problem.loss.origin, dtype=float)
    while done < steps:
        count, age = min(PIECE, steps - done), age_of_start(problem) + done
        states = np.vstack([state, trajectory(system, state, count, age=age)])
        span, since = slice(done, done + len(states)), cuts[-1] if cuts else 0
        with np.errstate(all="ignore"):
            weights[span], loss[span] = system.weights(states) + origin, system.value(states)
        lr[span] = system.settings["lr"]
        first, watching = max(since, done - 3 * window), len(cuts) < reductions
        stall = _stall(loss[first : span.stop], window, tolerance) if watching else None
        if stall is None:
            state, done = states[-1], span.stop - 1
        elif system.settings["lr"] / factor < LEAST_LR:
            raise InputError(f"lr would fall below {LEAST_LR}: lower the factor or the reductions")
        else:
            state, done = rescaled(system, states[first + stall - done], 1 / factor), first + stall
            system = system.replace(lr=system.settings["lr"] / factor)
            cuts.append(done)
    return Schedule(weights, loss, lr, cuts, window)


def moving_mean(values: np.ndarray, window: int) -> np.ndarray:
    """Entry k is the mean of values[k : k + window]. Running sums would lose a loss that falls
    by many orders of magnitude."""
    if len(values) < window:
        return np.empty(0)
    return np.convolve(values, np.ones(window) / window, mode="valid")


@np.errstate(all="ignore")
def _stall(loss: np.ndarray, window: int, tolerance: float) -> int | None:
    """The first index at which the loss has stalled, as `schedule` defines that."""
    means = moving_mean(loss, window)
    now, before = means[window:], means[:-window]
    flat = np.abs(now - before) <= tolerance * np.maximum(np.abs(now), np.abs(before))
    runs = np.flatnonzero(moving_mean(~flat, window) == 0)
    return int(runs[0]) + 3 * window - 2 if len(runs) else None
