"""`trapping`: the region of Theorem 4.13 of the RMSProp paper, which every orbit ends in.

The argument is in docs/claims/trapping.md.
"""

from dataclasses import dataclass

from flint import arb

from verify.checker.sharpness import hessian_of, require_argued, side
from verify.core.conclusions import PAPER, Conclusion, Theorem
from verify.core.values import at_most, enclose
from verify.core.witness import Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.rules import Argument

ON_QUADRATICS = True
# 1 − √β cancels when β is near 1.
PRECISIONS = (256, 4096)


class Witness(Model):
    """None is needed."""


@dataclass(frozen=True)
class Trapped(Conclusion):
    """The constants of Lemmas 4.11 and 4.12 and of Theorem 4.13."""

    K: arb
    M: arb
    alpha: arb
    gamma: arb
    H: arb
    C: arb
    C_x: arb
    C_v: arb

    theorems = (Theorem("Theorem 4.13", PAPER),)
    plain = "No start diverges."
    grounds = f"These bounds are C_x·h and C_v·h², in Theorem 4.13 of {PAPER}."

    @property
    def statement(self) -> str:
        h = self.problem["lr"]
        return (
            f"For some α ∈ {enclose(self.alpha, 8)} and C ∈ {enclose(self.C, 8)}, every orbit "
            "enters the set ½XᵀAX + α‖W‖₁ ≤ C and stays in it. From then on "
            f"‖x‖∞ ≤ {at_most(self.C_x * h)} and ‖v‖∞ ≤ {at_most(self.C_v * h * h)}. {self.grounds}"
        )


def check(problem: Problem, witness: Witness | None = None) -> Trapped:
    require_argued(problem, Argument.DESCENT, "the trapping theorem is about plain RMSProp")
    if side(problem) == "below":
        raise OutOfReach(
            "the trapping theorem needs a learning rate of at least h*; "
            "below it, `threshold` proves that every start converges"
        )
    loss = hessian_of(problem)
    d, m, L = loss.dimension, loss.flattest.ball(), loss.extremes.greatest.ball()
    beta = problem["beta"]
    kept, fresh = arb(beta).sqrt(), arb(1 - beta).sqrt()
    K = (4 * fresh / (1 - kept)).max(arb(1))
    M = K * kept + fresh
    alpha = 1 / (8 * M * fresh)
    gamma = (alpha * (1 - kept) / 8).min(1 / (8 * M * (1 + K)))
    H_0 = L / (2 * M) * (alpha * fresh + gamma * (1 + K))
    H = L * d / (2 * (1 - beta)) + d * H_0
    R = 2 * H / gamma
    C = L * R * R / (2 * m * m) + alpha * R + 2 * H
    C_x, C_v = (2 * C / m).sqrt(), (C / alpha) * (C / alpha)
    return Trapped(problem, K, M, alpha, gamma, H, C, C_x, C_v)
