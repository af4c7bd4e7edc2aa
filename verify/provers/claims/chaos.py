"""Finding a horseshoe near a run that is chaotic, if only for a while."""

from itertools import islice

from verify.checker.claims.chaos import MAX_LOOPS, MAX_SIZE
from verify.core.results import Result, Verdict, decide
from verify.engine.exploration import Exploration, explore
from verify.model.errors import InputError, Undecided
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.provers.suggestions import proving

SADDLES = 3  # tried in each view of the run
BUDGET = 15 * 10**7  # about twice what the most loops with a controlled phase take


def prove(problem: Problem, loops: int | None = None) -> list[Result]:
    """More `loops` give more entropy and a larger witness.

    By default it seeks 96, or fewer if they are costly, or 4 that have a controlled phase.
    Given `x0`, it also looks for chaotic runs from weights near those.
    """
    from verify.engine.horseshoe.runs import Budget, long_run, transients, views
    from verify.engine.horseshoe.saddles import saddles
    from verify.provers.horseshoe.controlled import controlled_draft
    from verify.provers.horseshoe.plain import plain_draft
    from verify.provers.horseshoe.segments import add_segment

    if loops is not None and not (isinstance(loops, int) and 2 <= loops <= MAX_LOOPS):
        raise InputError(f"loops must be a whole number from 2 to {MAX_LOOPS}")
    bare = decide("chaos", problem)
    if bare.verdict == Verdict.REFUTED:
        return [bare]
    if problem.size > MAX_SIZE:
        raise Undecided(f"chaos is proved for states of up to {MAX_SIZE} numbers")
    exploration = explore(problem)
    chaotic = exploration.seen.motion == Motion.CHAOTIC
    system, seen, first = exploration.system, exploration.seen, chaotic.argmax()
    if chaotic.any():
        states, exponent = long_run(system, seen.final[first]), seen.exponent[first]
    else:
        states, exponent = transients(system)
    budget = Budget(BUDGET)
    for run in views(system, states, exponent, budget):
        tried = islice(saddles(run), SADDLES)
        try:
            draft = (
                controlled_draft(tried, loops) if run.flows else plain_draft(tried, budget, loops)
            )
            if _starts_fresh(problem) and draft.saddle.rates.exits == 1:
                add_segment(draft)
            return [decide("chaos", problem, draft.witness())]
        except Undecided as failure:
            reason = str(failure)
        if budget.left <= 0:
            reason = "the search reached its limit"
            break
    raise Undecided(f"no horseshoe was found: {reason}; try another start or lr")


def _starts_fresh(problem: Problem) -> bool:
    """Whether the user's run is an orbit of the map, from weights other than the loss's origin."""
    if problem.x0 is None or problem.history:
        return False
    return list(problem.x0) != list(problem.loss.origin)


def for_certify(problem: Problem, exploration: Exploration) -> list[str]:
    if problem.size > MAX_SIZE or not len(exploration.ends(Motion.CHAOTIC)):
        return []
    return [f"{proving('chaos')} looks for a proof of the chaos."]
