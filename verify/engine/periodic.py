"""Periodic orbits of any period, by multiple shooting at a cost linear in the period."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from scipy import sparse
from scipy.sparse.linalg import SuperLU, splu

from verify.engine.cocycle import birkhoff_weights, generic_frame, qr_iteration
from verify.engine.iterate import Iterate
from verify.engine.kernels.kernel import trajectory
from verify.engine.lengths import require_count, run_length
from verify.engine.newton import converged
from verify.engine.starts import AUTONOMOUS, age_of_start, start
from verify.engine.system import System
from verify.model.errors import InputError, Undecided
from verify.model.problem import Problem
from verify.model.progress import tick, watched

LONGEST = 20_000
MAX_ENTRIES = 5 * 10**7  # in the Jacobians along one orbit
# Two states closer than this, relative to the orbit's size, are the same.
SAME = 1e-9


@dataclass(frozen=True, repr=False)
class Orbit:
    """G maps each of `states` to the next, and the last to the first. The period is least."""

    system: System
    states: np.ndarray

    @property
    def period(self) -> int:
        return len(self.states)

    @property
    def error(self) -> float:
        return float(np.abs(defects(Iterate(self.system), self.states)).max())

    @cached_property
    def exponents(self) -> np.ndarray:
        """log|multiplier| / period, largest first. The multipliers themselves may overflow."""
        laps = max(16, 8192 // self.period)
        jacobians = Iterate(self.system).jacobian(self.states)
        frame = generic_frame(self.system.size)
        rates = [np.log(qr_iteration(jacobians, frame)).mean(axis=0) for _ in range(2 * laps)]
        return np.sort(birkhoff_weights(laps) @ rates[laps:])[::-1]

    def __repr__(self) -> str:
        return (
            f"An orbit of least period {self.period} with leading exponent "
            f"{self.exponents[0]:.4g} a step (observed, with error {self.error:.1e})"
        )


def defects(step: Iterate, states: np.ndarray) -> np.ndarray:
    """By how much each state's image misses the next state, around the cycle."""
    return step(states) - np.roll(states, -1, axis=0)


def shooting_matrix(jacobians: np.ndarray, damping: float = 0.0) -> sparse.csc_array:
    """The matrix of ξ ↦ (Jⱼ ξⱼ − (1 + damping) ξⱼ₊₁), with j around a cycle."""
    count, size, _ = jacobians.shape
    diagonal = sparse.bsr_array((jacobians, np.arange(count), np.arange(count + 1)))
    rows = np.arange(count * size)
    shift = sparse.csc_array((np.full(len(rows), 1 + damping), (rows, np.roll(rows, -size))))
    return diagonal.tocsc() - shift


def factorize(matrix: sparse.csc_array) -> SuperLU:
    try:
        return splu(matrix)
    except RuntimeError:
        raise Undecided("Newton's method met a singular matrix") from None


@np.errstate(all="ignore")
def shoot(system: System, states: np.ndarray) -> Orbit:
    """The periodic orbit near `states`, one row for each step, cut to its least period."""
    if len(states) * system.size**2 > MAX_ENTRIES:
        raise InputError(f"the period times the state's size squared is beyond {MAX_ENTRIES:,}")
    step, previous = Iterate(system), np.inf
    for _ in range(40):
        tick()
        residual = defects(step, states)
        error = np.abs(residual).max() / max(np.abs(states).max(), 1e-30)
        if converged(error, previous, noise=1e-12):
            lap = states[: least_period(states)]
            return Orbit(system, states) if len(lap) == len(states) else shoot(system, lap)
        if not np.isfinite(error):
            break
        solver = factorize(shooting_matrix(step.jacobian(states)))
        states, previous = states - solver.solve(residual.ravel()).reshape(states.shape), error
    raise Undecided(f"Newton's method found no orbit of period {len(states)} near these states")


def least_period(states: np.ndarray) -> int:
    tolerance, count = SAME * max(np.abs(states).max(), 1e-30), len(states)
    divisors = (p for p in range(1, count + 1) if count % p == 0)
    return next(p for p in divisors if np.abs(np.roll(states, p, 0) - states).max() <= tolerance)


def find_orbit(
    system: System,
    state: np.ndarray,
    period: int | None = None,
    discard: int | None = None,
    age: float = AUTONOMOUS,
) -> Orbit:
    """The periodic orbit that `state` approaches within `discard` steps.

    Given a `period`, the orbit near the run's closest return after that many steps. It may repel.
    """
    if period is not None:
        require_count("period", period, 1, LONGEST)
    if discard is None:
        discard = 4 * run_length(system.problem) if system.loss.network else 2**22
    require_count("discard", discard, 0)
    done = 0
    while True:
        more = min(max(3 * done, 2**16), discard - done)
        states = trajectory(system, state, 2 * LONGEST, more, age)
        state, done, age = states[-1], done + more, age + more + len(states)
        if not np.isfinite(states).all():
            raise Undecided("the run diverged, or its formula overflowed")
        if period is not None:
            first = np.abs(states[period:] - states[:-period]).max(axis=1).argmin()
            return shoot(system, states[first : first + period])
        time, gap = closest_return(states)
        if gap < SAME:
            return shoot(system, states[-time:])
        if done >= discard:
            raise Undecided(
                f"after {discard:,} steps the run repeats with no period up to {LONGEST:,}; "
                f"its closest return is {gap:.1e}, after {time} steps"
            )


def closest_return(states: np.ndarray) -> tuple[int, float]:
    """The least time after which the run ends where it was, or else comes closest; and the gap."""
    recent = states[: -LONGEST - 2 : -1]
    gaps = np.abs(recent[1:] - recent[0]).max(axis=1) / max(np.abs(recent).max(), 1e-30)
    time = int(np.maximum(gaps, SAME).argmin())
    return time + 1, float(gaps[time])


@watched
def periodic_orbit(
    problem: Problem, period: int | None = None, discard: int | None = None
) -> Orbit:
    """The periodic orbit that the problem's start approaches, in floats. See `find_orbit`."""
    system = System(problem)
    return find_orbit(system, start(system), period, discard, age_of_start(problem))
