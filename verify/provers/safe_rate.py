"""The energy that gives the greatest safe learning rate, below which every start converges.

That rate is `reach(problem)` over the energy's first coefficient, its *level* ℓ, so the search is
for the least level. See docs/claims/safe-rate.md.
"""

from collections.abc import Sequence

import numpy as np
from flint import arb

from verify.checker.adaptive.energy import Step
from verify.checker.adaptive.safe_rate import SIZE, damped, forms, least_kept, reach, safe_rate
from verify.model.errors import Undecided
from verify.model.exact import precision, rational
from verify.model.problem import Problem
from verify.model.rules import Argument
from verify.provers.energies import cheapest, pencil, positive, symmetric


def safe_witness(problem: Problem) -> dict[str, list[float]]:
    """The `safe` part of a witness for `threshold`. It is empty if no safe rate is found, and for
    plain RMSProp, whose threshold is safe already."""
    if Argument.DESCENT in problem.rule.arguments:
        return {}
    try:
        with precision(128):
            energy = [] if damped(problem) else _search(problem)
            safe_rate(problem, list(map(rational, energy)))
    except Undecided:
        return {}
    return {"safe": energy}


def _search(problem: Problem) -> list[float]:
    """A decay matters more at a greater rate, so the rate found without it bounds its effect."""
    step = Step.of(problem)
    energy = _least_level(step, arb(1), 0)
    if step.kept.low == 1:
        return energy
    level = max(energy[0], 2 * float(1 - least_kept(problem, reach(problem))))
    return _least_level(step, least_kept(problem, reach(problem) / level), level)


def _least_level(step: Step, kept: arb, floor: float) -> list[float]:
    def matrices(x: Sequence[float]) -> list[np.ndarray]:
        return [*map(symmetric, forms(step, x, kept)), *positive([x[0] - floor, x[1], x[2]])]

    return cheapest(np.eye(SIZE)[0], pencil(matrices, SIZE))
