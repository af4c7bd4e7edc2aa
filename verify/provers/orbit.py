"""From a guess at an orbit of period one or two to the checker's result about it."""

from collections.abc import Sequence
from typing import Any

from verify.checker.adaptive.orbit_families import Transverse
from verify.core.equations import Pair, Reduced, Rest
from verify.core.maps import Map
from verify.core.results import Result, decide, undecided
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.provers.refine import isolate, polish, stability_frame


def prove_antipodal(problem: Problem, guess: Sequence[Any]) -> Result:
    """The orbit that Newton's method reaches from a position, with its stability if possible."""
    return _prove_zero(problem, Transverse if problem.singular else Reduced, guess)


def prove_cycle(problem: Problem, guess: Sequence[Any]) -> Result:
    """As `prove_antipodal`, for any two-cycle, from its two positions laid end to end."""
    return _prove_zero(problem, Pair, guess)


def prove_rest(problem: Problem, guess: Sequence[Any]) -> Result:
    """As `prove_antipodal`, for the point at which a decoupled decay balances the step."""
    return _prove_zero(problem, Rest, guess)


def _prove_zero(problem: Problem, kind: type[Reduced], guess: Sequence[Any]) -> Result:
    claim, witness, reason = "periodic" if kind is Rest else "period-two", None, ""
    for bits in (128, 256, 1024) if problem.dimension <= 20 else (128, 256):
        try:
            with precision(bits):
                equation = kind(Map(problem))
                point = polish(equation.residual, equation.jacobian, guess)
                centre, radius, zero = isolate(equation.residual, equation.jacobian, point)
                frame = stability_frame(equation.monodromy(zero))
        except Undecided as error:
            reason = str(error)
            if isinstance(error, OutOfReach):
                break
            continue
        witness = {"point": centre, "radius": radius, "frame": frame}
        if frame:
            break
    if witness is None:
        return undecided(claim, problem, reason)
    return decide(claim, problem, {"rest": witness} if kind is Rest else witness)
