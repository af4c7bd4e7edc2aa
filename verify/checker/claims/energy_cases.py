"""`energy-cases`: the three cases of Lemma 4.12 of the RMSProp paper, each with its margin.

The argument is in docs/claims/energy-cases.md.
"""

from dataclasses import dataclass

from flint import arb

from verify.checker.adaptive.paper import paper_loss
from verify.checker.claims import trapping
from verify.core.arb_balls import require
from verify.core.conclusions import PAPER, Conclusion, Theorem
from verify.core.values import at_least, at_most
from verify.core.witness import Exact, Model
from verify.model.problem import Problem

ON_QUADRATICS = True
PRECISIONS = trapping.PRECISIONS


class Witness(Model):
    """A rate of decrease to prove in place of the paper's γ."""

    gamma: Exact | None = None


@dataclass(frozen=True)
class Margins(Conclusion):
    gamma: arb
    memory_margin: arb
    gradient_margin: arb
    H_0: arb
    H: arb

    theorems = (
        Theorem("Lemma 4.11", PAPER),
        Theorem("the three cases", "docs/claims/energy-cases.md"),
    )
    plain = "Far from the minimum, every step lowers an energy of the weights and the memory."

    @property
    def statement(self) -> str:
        return (
            "Let α = 1/(8M√(1−β)), where M = K√β + √(1−β) and K = max(1, 4√(1−β)/(1−√β)). Every "
            f"step changes the energy ½XᵀAX + α‖W‖₁ by at most {at_most(self.H)} − "
            f"{at_least(self.gamma)}·(‖AX‖₁ + ‖W‖₁). {self.grounds}"
        )

    @property
    def grounds(self) -> str:
        return (
            f"With B as in Lemma 4.11 of {PAPER}, and g, w ≥ 0, the excess B + γ(g + w) "
            f"is at most −{at_least(self.memory_margin)}·w if w ≥ Kg; otherwise at most "
            f"−{at_least(self.gradient_margin)}·g if g ≥ L/(2M); and otherwise at most "
            f"{at_most(self.H_0)}. So the change is at most H − γ(‖AX‖₁ + ‖W‖₁)."
        )


def check(problem: Problem, witness: Witness) -> Margins:
    loss = paper_loss(problem)
    paper, beta = trapping.check(problem), problem["beta"]
    K, M, alpha = paper.K, paper.M, paper.alpha
    gamma = paper.gamma if witness.gamma is None else arb(witness.gamma)
    require(gamma > 0, "gamma must be positive")

    L, d = loss.extremes.greatest.ball(), loss.dimension
    gain = alpha * arb(1 - beta).sqrt() + gamma  # the coefficient of g in B + γ(g + w)
    memory_margin = alpha * (1 - arb(beta).sqrt()) - gamma - gain / K
    gradient_margin = 1 / (2 * M) - gain - gamma * K
    require(memory_margin.min(gradient_margin) > 0, "gamma is too large for cases 1 and 2")
    H_0 = L / (2 * M) * (gain + gamma * K)
    H = L * d / (2 * (1 - beta)) + d * H_0
    return Margins(problem, gamma, memory_margin, gradient_margin, H_0, H)
