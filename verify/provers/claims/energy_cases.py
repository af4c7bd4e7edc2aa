"""The cases of the paper's Lemma 4.12 need no search."""

from typing import Any

from verify.core.results import Result, decide
from verify.model.exact import rational, show
from verify.model.problem import Problem


def prove(problem: Problem, gamma: Any = None) -> list[Result]:
    """With the paper's γ, unless another is given."""
    witness = {} if gamma is None else {"gamma": show(rational(gamma))}
    return [decide("energy-cases", problem, witness)]
