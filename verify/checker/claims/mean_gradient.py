"""`mean-gradient`: a bound on the long-run mean of ‖∇L‖₁, from every start.

The argument is in docs/claims/mean-gradient.md.
"""

from dataclasses import dataclass

from flint import arb

from verify.checker.adaptive.energy import ENERGY, EveryRun, Step, dominating, offsets, verified
from verify.core.values import at_most
from verify.core.witness import Exact, Model
from verify.model.problem import Problem

OVER_A_BOX = True


class Witness(Model):
    """The coefficients of an energy, and a diagonal matrix above the Hessian."""

    energy: list[Exact]
    diagonal: list[Exact]


@dataclass(frozen=True)
class MeanGradient(EveryRun):
    gradient: arb

    theorems = (ENERGY,)
    bounds = {"gradient": "≤"}
    in_weights = True

    @property
    def statement(self) -> str:
        return (
            "From every start, the mean of ‖∇L‖₁ over the first N steps has a limit superior of at "
            f"most {at_most(self.gradient)} as N grows, where L includes any coupled weight decay."
        )

    @property
    def plain(self) -> str:
        return (
            "From any start, the gradient's 1-norm averages at most "
            f"{at_most(self.gradient, 3)} in the long run, counting any coupled weight decay in it."
        )


def check(problem: Problem, witness: Witness) -> MeanGradient:
    step, D = Step.of(problem), dominating(problem, witness.diagonal)
    V, h = verified(step, witness.energy), problem.ends("lr").high
    divisor = offsets(problem)[1] * problem.ends("lr").low  # the greatest h·c, which is ε or √ε
    return MeanGradient(problem, (V.C * sum(D) * h + 2 * V.m * divisor * len(D)) / V.b)
