"""Choosing the energy that gives the least bound on the mean gradient."""

from functools import lru_cache

from verify.checker.adaptive.energy import Step
from verify.core.results import Result, decide
from verify.model.errors import Undecided
from verify.model.problem import Problem
from verify.provers.energies import (
    QUICK_COST,
    QUICK_DIMENSION,
    least_diagonal,
    least_energy,
    may_settle,
    offset_share,
)
from verify.provers.suggestions import proving

MARGINS = (0.015, 0.1)  # the shares of each inequality left spare for the checker, tried in turn
SUGGESTION = f"{proving('mean-gradient')} bounds the long-run gradient from every start."


def prove(problem: Problem) -> list[Result]:
    step, diagonal = Step.of(problem), least_diagonal(problem)
    for margin in MARGINS:
        energy = tightest(step, offset_share(problem, diagonal), margin)
        result = decide("mean-gradient", problem, {"energy": energy, "diagonal": diagonal})
        if result.proved:
            break
    return [result]


@lru_cache(maxsize=64)
def tightest(step: Step, share: float, margin: float) -> list[float]:
    """The energy with the least bound, for this `offset_share`."""
    return least_energy(step, 0, margin, lambda V: V.C + 2 * share * V.m, lambda V: [V.b - 1])


def for_certify(problem: Problem, exploration: object) -> list[Result | str]:
    try:
        Step.of(problem)
        if may_settle(problem):
            return []
        if problem.dimension > QUICK_DIMENSION or problem.loss.cost > QUICK_COST:
            return [SUGGESTION] if problem.loss.semidefinite else []
        return [*prove(problem)]
    except Undecided:
        return []
