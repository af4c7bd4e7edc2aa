"""Finding an invariant circle, and proving it."""

from contextlib import suppress
from typing import TYPE_CHECKING

from verify.checker.dynamics.circles import MAX_SIZE
from verify.core.results import Result
from verify.engine.exploration import Exploration, explore
from verify.model.errors import OutOfReach, Undecided
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.provers.suggestions import proving

if TYPE_CHECKING:
    from verify.engine.tori.torus import Circle

# The prover polishes the curve itself, so a rough one will do.
TOLERANCE = 1e-9


def prove(problem: Problem) -> list[Result]:
    """The circle that the start approaches; or else, one that a random start does."""
    from verify.provers.circles import prove_circle

    if problem.size > MAX_SIZE:
        raise OutOfReach(f"circles are checked for states of up to {MAX_SIZE} numbers")
    return [prove_circle(problem, _find(problem))]


def _find(problem: Problem) -> "Circle":
    from verify.engine.tori.finding import circle, find_circle

    try:
        return circle(problem, TOLERANCE)
    except Undecided:
        exploration = explore(problem)
        for state in exploration.ends(Motion.TORUS)[-3:]:
            with suppress(Undecided):
                return find_circle(exploration.system, state, TOLERANCE, patience=2**19)
        raise


def for_certify(problem: Problem, exploration: Exploration) -> list[str]:
    if Motion.TORUS not in exploration.seen.motion or not 2 <= problem.size <= MAX_SIZE:
        return []
    return [f"{proving('circle')} tries to prove that an invariant circle attracts."]
