"""`sharp-trapping`: a region of useful size in which every run ends, and its largest loss.

The argument is in docs/claims/sharp-trapping.md.
"""

from dataclasses import dataclass
from functools import reduce

from flint import arb

from verify.checker.adaptive.energy import ENERGY, EveryRun, Step, dominating, verified
from verify.checker.adaptive.regions import Bounds, Regions, definite, sublevel_set
from verify.core.arb_balls import ARB
from verify.core.conclusions import Detail, Theorem
from verify.core.values import at_most
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem

OVER_A_BOX = True
# ln β cancels when β is near 1.
PRECISIONS = (256, 4096)
REGIONS = Theorem("every run enters the trapping regions", "docs/claims/sharp-trapping.md")


class Found(Model):
    """An energy as for `mean-gradient`, whose part in the memory falls at `rate`."""

    energy: list[Exact]
    diagonal: list[Exact]
    rate: Exact


class Witness(Model):
    """Any of three regions: the free constant of the closed-form energy, the radii of a box, and
    an energy that a search found."""

    share: Exact | None = None
    box: list[Exact] | None = None
    found: Found | None = None


@dataclass(frozen=True)
class Trapped(EveryRun):
    C_x: arb
    C_v: arb
    loss: arb
    excess: Detail[arb]  # of the loss over its least value
    searched: Detail[bool]

    bounds = {"loss": "≤"}
    in_weights = True
    grounds = "The first two bounds are at least C_x·h and C_v·h²."

    @property
    def theorems(self) -> list[Theorem]:
        return [REGIONS, *[ENERGY] * self.searched]

    @property
    def distance(self) -> arb:
        return self.C_x * self.problem.ends("lr").high

    @property
    def statement(self) -> str:
        memory = self.C_v * self.problem.ends("lr").high ** 2
        return (
            "From some step on, every run stays in a bounded region about the minimum x*. There "
            f"‖x − x*‖∞ ≤ {at_most(self.distance)}, ‖v‖∞ ≤ {at_most(memory)}, "
            f"and the loss is at most {at_most(self.excess)} above its least value. "
            f"{self.grounds}"
        )

    @property
    def plain(self) -> str:
        return (
            f"From any start, every weight ends up within {at_most(self.distance, 3)} of the "
            f"minimum for good, and the loss within {at_most(self.excess, 3)} of its least value."
        )


def check(problem: Problem, witness: Witness) -> Trapped:
    model, regions = definite(problem), []
    if witness.share is not None:
        regions.append(Regions(problem).energy(witness.share))
    if witness.box is not None:
        regions.append(Regions(problem).box(witness.box))
    if found := witness.found:
        if not found.rate > 0:
            raise OutOfReach("the rate must be positive")
        step, D = Step.of(problem), dominating(problem, found.diagonal)
        V = verified(step, found.energy, found.rate)
        regions.append(sublevel_set(problem, V, D, found.rate))
    if not regions:
        raise OutOfReach("the witness gives no region")
    position, gradient, loss = Bounds(*(reduce(arb.min, each) for each in zip(*regions)))
    excess = loss * problem.ends("lr").high ** 2
    C_v, searched = gradient * gradient, found is not None
    return Trapped(problem, position, C_v, model.least(ARB) + excess, excess, searched)
