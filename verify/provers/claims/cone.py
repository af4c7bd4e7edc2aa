"""Choosing the constants of the cone in the paper's Theorem 4.8. See docs/claims/cone.md."""

from flint import arb

from verify.checker.claims.cone import PRECISIONS, rates
from verify.core.results import Result, Verdict, decide, undecided
from verify.core.values import at_least
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.model.problem import Problem


def prove(problem: Problem) -> list[Result]:
    result = decide("cone", problem)
    for bits in PRECISIONS:
        if result.verdict == Verdict.UNDECIDED:
            try:
                with precision(bits):
                    witness = _constants(problem)
            except Undecided as reason:
                result = undecided("cone", problem, reason)
            else:
                result = decide("cone", problem, witness)
    return [result]


def _constants(problem: Problem) -> dict[str, str]:
    """Half the largest η that the paper's (8) allows, and a radius within which the step's
    nonlinear remainder stays below η."""
    L, a, b = rates(problem)
    eta = ((a - 1) / 4).min((a - b) / 8)
    # On the ball of radius r², the checker's bound is at most linear·r + quadratic·r².
    scale, beta = problem["lr"] * L / problem["eps"] ** 2, arb(problem["beta"])
    fresh = (1 - problem["beta"]) * L * L
    linear, quadratic = scale * beta.sqrt(), scale * fresh.sqrt() + fresh
    allowed = eta * 0.98  # room for rounding η down
    r = 2 * allowed / (linear + (linear * linear + 4 * quadratic * allowed).sqrt())
    return {"eta": at_least(eta, 3), "radius": at_least(r * r, 3)}
