"""`collision`: the bound of Theorem 5.4 of the RMSProp paper on all period-two orbits.

The argument, and that for the sharper bound, is in docs/claims/collision.md.
"""

from dataclasses import dataclass

from flint import arb

from verify.checker.adaptive.paper import paper_loss
from verify.checker.sharpness import side
from verify.core.conclusions import PAPER, Conclusion, Theorem
from verify.core.values import at_most
from verify.core.witness import Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem

ON_QUADRATICS = True


class Witness(Model):
    """None is needed."""


@dataclass(frozen=True)
class Confined(Conclusion):
    bound: arb
    sharper_bound: arb

    theorems = (
        Theorem("Theorem 5.4", PAPER),
        Theorem("its sharper form", "docs/claims/collision.md"),
    )
    grounds = f"The first bound is Theorem 5.4 of {PAPER}."

    @property
    def statement(self) -> str:
        return (
            "Let Λ be the greatest eigenvalue of the d×d Hessian, and c = ε/h. Every period-two "
            f"orbit has ‖X‖∞ ≤ B = d(Λ − 2c)/(4c) ≤ {at_most(self.bound)}, and indeed "
            f"‖X‖∞ ≤ B/(1 + 2B) ≤ {at_most(self.sharper_bound)}. {self.grounds}"
        )

    @property
    def plain(self) -> str:
        swing = at_most(self.sharper_bound * self.problem["lr"], 3)
        return f"On every period-two orbit, each weight stays within {swing} of the minimum."


def check(problem: Problem, witness: Witness) -> Confined:
    loss = paper_loss(problem)
    if side(problem) != "above":
        raise OutOfReach(
            "there is no period-two orbit to bound unless the learning rate is above h*"
        )
    L, c = loss.extremes.greatest.ball(), problem["eps"] / problem["lr"]
    bound = loss.dimension * (L - 2 * c) / (4 * c)
    return Confined(problem, bound, bound / (1 + 2 * bound))
