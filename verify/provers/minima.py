"""Proving the threshold at the minima of a formula."""

from collections.abc import Sequence
from contextlib import suppress
from fractions import Fraction
from functools import partial
from typing import Any

from verify.core.arb_balls import Arb
from verify.core.results import Result, decide, undecided
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.provers.refine import isolate, polish

NO_MINIMUM = (
    "the search found no minimum with a positive definite Hessian; give an x0 near one, "
    "or add weight decay if the minima are not isolated"
)


def prove_minimum(problem: Problem, guess: Sequence[float]) -> Result:
    """The threshold at the minimum that Newton's method reaches from the weights `guess`."""
    for bits in (128, 512):
        with suppress(Undecided), precision(bits):
            return decide("threshold", problem, _witness(problem, guess))
    return undecided("threshold", problem, NO_MINIMUM)


def _witness(problem: Problem, guess: Sequence[float]) -> dict[str, Any]:
    gradient, hessian = (partial(f, Arb()) for f in (problem.loss.gradient, problem.loss.hessian))
    # At a minimum that is exactly 0 no digit would ever settle, so start a tiny weight at 0.
    point = polish(gradient, hessian, [x if abs(x) > 1e-25 else 0 for x in guess])
    centre, radius, _ = isolate(gradient, hessian, point)
    return {"point": list(map(_simplified, centre)), "radius": radius}


def _simplified(decimal: str) -> str:
    """1/3 for 0.333…3: only at an exact minimum can the checker decide that h = h*."""
    value = Fraction(decimal)
    simple = value.limit_denominator(10**9)
    return str(simple) if abs(simple - value) * 10**30 <= abs(value) else decimal
