"""A run in floats tells the checker how far to follow the exact one, and at what precision."""

import numpy as np

from verify.checker.claims.run import everywhere
from verify.checker.runs import work
from verify.checker.runs.traps import BITS
from verify.core.results import Result, decide
from verify.engine.arrival import arrival
from verify.engine.exploration import Exploration
from verify.engine.kernels.kernel import trajectory
from verify.engine.lengths import require_count
from verify.engine.starts import age_of_start, start, start_is_given
from verify.engine.system import System
from verify.model.errors import Undecided
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.provers.observed import conditions
from verify.provers.suggestions import proving

# The work that `certify` spends, in the units of `work.MAX_WORK`.
CHEAP, CHEAP_ON_A_NETWORK = 400_000, 5_000_000
# After a chaotic transient, the exact run may take this many times as long as the float run.
PATIENCE = 4
FOLLOW = f"{proving('run')} tries to prove where the exact run from this start ends."


def prove(problem: Problem, steps: int | None = None) -> list[Result]:
    """The exact run is followed for at most `steps` steps. By default a float run chooses that."""
    if problem.x0 is None and problem.start is None or everywhere(problem):
        return [decide("run", problem)]
    if steps is None:
        return [decide("run", problem, _witness(problem, work.MAX_WORK))]
    require_count("steps", steps, 0, work.MAX_STEPS)
    return [decide("run", problem, {"steps": int(steps), "period": 8})]


def for_certify(problem: Problem, exploration: Exploration) -> list[Result | str]:
    """Only for a start that the user gave, and only if that is quick."""
    if problem.x0 is None and not start_is_given(problem):
        return []
    if everywhere(problem):
        return [decide("run", problem)]
    if exploration.motion not in (Motion.FIXED_POINT, Motion.PERIOD_TWO):
        return []
    try:
        result = decide("run", problem, _witness(problem, CHEAP))
    except Undecided:
        return [FOLLOW]
    return [result if result.proved else FOLLOW]


def after_arrival(problem: Problem, steps: int, period: int) -> Result | None:
    """The proof for a network whose float run has arrived in so many steps, if that is quick."""
    period = max(period, 2)
    affordable = work.affordable_steps(problem, BITS, CHEAP_ON_A_NETWORK)
    most = min(PATIENCE * steps, affordable - period * work.STEPS_PER_POINT)
    if most < steps:
        return None
    result = decide("run", problem, {"steps": most, "period": period})
    return result if result.proved else None


def limit_of(result: Result) -> np.ndarray:
    """The weights at one point of a proved run's limit."""
    return np.array([float(x) for x in result.values.get("minimum") or result.values["weights"]])


def _witness(problem: Problem, budget: float) -> dict[str, int]:
    system, most = System(problem), work.affordable_steps(problem, BITS, budget)
    if most < 4 * work.STEPS_PER_POINT:
        raise Undecided("a problem of this size passes the limit on work")
    longest = min(work.MAX_PERIOD, most // (4 * work.STEPS_PER_POINT))
    seen = arrival(system, start(system), age_of_start(problem), most, longest)
    bits, period = min(BITS + 64 * int(seen.bits / 40), work.MAX_BITS), max(seen.period, 2)
    affordable = work.affordable_steps(problem, bits, budget) - period * work.STEPS_PER_POINT
    steps = max(0, min(PATIENCE * seen.steps, affordable))
    return {"steps": steps, "bits": bits, "period": period}


def ended_elsewhere(results: list[Result], exploration: Exploration) -> list[str]:
    """A sentence, if the float run did not end where the exact one is proved to."""
    system, sentences = exploration.system, []
    for result in (r for r in results if r.claim == "run" and r.proved):
        limit, values = limit_of(result), result.values
        states = trajectory(
            system, exploration.seen.final[0], values["period"], age=exploration.ages[0]
        )
        ends = system.weights(states) + np.array(system.loss.origin, dtype=float)
        size = float(values.get("amplitude", 0)) or 1 + np.abs(limit).max()
        if not np.abs(ends - limit).max(axis=1).min() < 1e-3 * size:
            sentences.append(
                f"After {exploration.steps:,} steps the run in floats was not at the limit of the "
                f"exact run ({conditions(system.problem, exploration.ages[0])})."
            )
    return sentences
