"""A learning rate below which Adam, or a variant of RMSProp, converges from every start.

The argument is in docs/claims/safe-rate.md.
"""

from collections.abc import Iterator, Sequence
from itertools import product
from typing import Any

from flint import arb, arb_mat, fmpq

from verify.checker.adaptive.energy import Step, e, last_pivot, quadratic, s, times, y, y_next
from verify.core.arb_balls import require
from verify.core.conclusions import Theorem
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.rules import Argument

SAFE_RATE = Theorem("every start converges at a small rate", "docs/claims/safe-rate.md")
SIZE = 5


def damped(problem: Problem) -> bool:
    """Whether the rate has a closed form, and needs no energy."""
    return Argument.DAMPING in problem.rule.arguments and _momentum(problem) < 1


def _momentum(problem: Problem) -> fmpq:
    return problem.ends("momentum").high if "momentum" in problem.settings else fmpq(0)


def reach(problem: Problem) -> arb:
    """e/L: the rate at which the least divisor c equals the greatest eigenvalue."""
    if (model := problem.quadratic) is None:
        raise OutOfReach("a safe rate is proved only for a definite quadratic, at rest at 0")
    eps = arb(problem.ends("eps").low)
    return (eps.sqrt() if "eps_inside" in problem.rule.options else eps) / model.greatest.ball()


def least_kept(problem: Problem, rate: arb) -> arb:
    """r = 1 − hω at this learning rate h, for the greatest decoupled decay ω."""
    decay = problem.ends("weight_decay").high if "weight_decay" in problem.settings else 0
    return 1 - rate * decay


def forms(step: Step, energy: Sequence[Any], kept: arb) -> Iterator[arb_mat]:
    """F, the fall of the energy, as a form in (M, q, q′), at each corner of (ρ, β₁, r).

    The `energy` lists ℓ, λ and the coefficients of P. The term e² only fills an unused variable.
    """
    level, weight, *P = map(arb, energy)
    M, q, q_next = s, y, y_next
    for rho, carry, r in product((0, arb(step.beta.low).rsqrt()), {*step.carry}, (1, kept)):
        change, plain = q_next - q * r, q_next - q
        yield (
            times(M, (q_next + q * r) * (weight / 2) + change)
            + times(plain * level, change * 2 - plain)
            + quadratic(P, M, q)
            - quadratic(P, M * carry + q_next * (1 - carry), q_next) * rho
            + times(e, e)
        )


def safe_rate(problem: Problem, energy: Sequence[fmpq]) -> arb:
    """Every start converges at each rate below this, at all the other settings' values."""
    if not energy and damped(problem):
        mu = _momentum(problem)
        return reach(problem) * (2 * (1 - mu) ** 2 / (1 + mu))
    step = Step.of(problem)
    if not (step.averaged and len(energy) == SIZE and min(energy[:3]) > 0):
        raise OutOfReach("the witness gives no energy for a safe rate")
    rate = reach(problem) / energy[0]
    require((kept := least_kept(problem, rate)) > 0, "the decay may overshoot at the safe rate")
    falls = all(last_pivot(form) > 0 for form in forms(step, energy, kept))
    require(falls, "the energy could not be shown to fall")
    return rate
