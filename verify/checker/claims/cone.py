"""`cone`: explicit constants for the expanding cone of Theorem 4.8 of the RMSProp paper.

The argument is in docs/claims/cone.md.
"""

from dataclasses import dataclass

from flint import arb, fmpq

from verify.checker.adaptive.paper import SPECTRUM_PRECISIONS, paper_loss, top_of_spectrum
from verify.checker.sharpness import side
from verify.core.arb_balls import largest, require
from verify.core.conclusions import PAPER, Conclusion, Refuted, Theorem
from verify.core.values import at_least
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem

ON_QUADRATICS = True
PRECISIONS = SPECTRUM_PRECISIONS


class Witness(Model):
    """The paper's η and ϱ₀. A refutation needs neither."""

    eta: Exact | None = None
    radius: Exact | None = None


@dataclass(frozen=True)
class Cone(Conclusion):
    a: arb
    b: arb
    eta: fmpq
    radius: fmpq
    growth: arb

    theorems = (Theorem("Theorem 4.8", PAPER), Theorem("its remainder", "docs/claims/cone.md"))
    grounds = f"This is Theorem 4.8 of {PAPER}, with explicit constants."
    plain = "The minimum is unstable: near it, a cone about the sharpest directions expands."

    @property
    def statement(self) -> str:
        return (
            "Write a state z = (x, v) as u + w, with u in the top eigenspace of the Hessian and w "
            f"orthogonal to it. While ‖z‖₂ ≤ {at_least(self.radius)}, each step keeps the cone "
            f"‖w‖₂ ≤ ‖u‖₂ and multiplies ‖u‖₂ in it by at least 1 + {at_least(self.growth - 1)}. "
            f"So every orbit that starts in the cone with u ≠ 0 leaves that ball. {self.grounds}"
        )


def check(problem: Problem, witness: Witness) -> Cone:
    paper_loss(problem)
    if side(problem) != "above":
        raise Refuted(
            "The learning rate is not above the threshold h*, so the derivative of a step at the "
            "minimum does not expand the top eigenspace of the Hessian."
        )
    eta, radius = witness.eta, witness.radius
    if eta is None or radius is None or not radius > 0:
        raise OutOfReach("the witness needs eta and a positive radius")
    L, a, b = rates(problem)
    h, eps, beta = problem["lr"], problem["eps"], problem["beta"]
    fresh = (1 - beta) * L * L * radius
    remainder = h * L / eps**2 * ((beta + fresh) * radius).sqrt() + fresh
    require(remainder <= eta, "the remainder could not be bounded by eta on this ball")
    growth = a - 2 * eta
    require(growth > 1, "eta leaves no expansion")
    require(growth > b + 2 * eta, "eta is too large for the cone to be invariant")
    return Cone(problem, a, b, eta, radius, growth)


def rates(problem: Problem) -> tuple[arb, arb, arb]:
    """L, and the norms a and b of the relative derivative on the top eigenspace and off it."""
    loss = paper_loss(problem)
    top = top_of_spectrum(loss)
    # |1 − hλ/ε| is convex in λ, so it is greatest at an end of the remaining spectrum.
    others = [top.second.ball(), loss.flattest.ball()] if top.second else []
    ratio = problem["lr"] / problem["eps"]
    b = largest([arb(problem["beta"]), *(abs(1 - ratio * value) for value in others)])
    return top.greatest, ratio * top.greatest - 1, b
