"""`basin`: every state within a radius of an attractor converges to it, and errors do little.

The argument is in docs/claims/basin.md.
"""

from dataclasses import dataclass, field

import numpy as np
from flint import arb, fmpq
from pydantic import Field

from verify.checker.runs import limits, work
from verify.checker.runs.matrices import Box
from verify.checker.runs.steps import Steps
from verify.checker.runs.traps import BITS, Trap
from verify.core.arb_balls import largest
from verify.core.arithmetic import require
from verify.core.conclusions import Detail
from verify.core.values import at_least, at_most
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach, Undecided
from verify.model.problem import Problem

PRECISIONS = (BITS,)


class Witness(Model):
    """A normalized state near the orbit, and the numbers that are claimed. Bias correction is
    covered once the optimizer has made `age` steps."""

    point: list[Exact]
    period: int = Field(ge=1, le=work.MAX_PERIOD)
    radius: Exact
    tolerance: Exact
    spread: Exact
    age: int = Field(0, ge=0, lt=2**53)


@dataclass(frozen=True, kw_only=True)
class Basin(limits.Limit):
    """Distances are the greatest over the weights and the buffers, in PyTorch's units,
    with the memory as the rule's W has it. Bias correction is covered from `step` on."""

    radius: fmpq
    tolerance: fmpq
    spread: fmpq
    step: int | None = field(default=None)
    cycle: Detail[list[Box]]

    attracts = True

    @property
    def points(self) -> list[Box]:
        return self.cycle

    def scope(self, given: Problem) -> str:
        if self.step is None:
            return given.scope_with()
        late = f"if the run is that near after {self.step - 1:,} steps or more"
        return given.scope_with(f"with bias correction {late}")

    @property
    def statement(self) -> str:
        centered = "centered" in self.problem.rule.options
        memory = "√(v − a²), for the mean gradient a" if centered else "√v"
        return (
            f"Runs converge to {self.named}, from every state whose weights and buffers are all "
            f"within {at_least(self.radius)} of one state of it (in PyTorch's units, and any "
            f"memory as {memory}). "
            "If in each step every entry of the gradient and of the new state is off by at most "
            f"{at_least(self.tolerance)}, such a run stays within {at_most(self.spread)} of it."
        )

    @property
    def plain(self) -> str:
        moment = "variance" if "centered" in self.problem.rule.options else "mean square"
        root = f" (taking the root of the gradient's {moment})" * self.problem.rule.adaptive
        return (
            f"Runs converge to {self.named}, from every state within {at_least(self.radius, 3)} of "
            f"one state of it, in each weight and buffer{root}."
        )


def check(problem: Problem, witness: Witness) -> Basin:
    if len(witness.point) != problem.size or min(witness.radius, witness.tolerance) <= 0:
        raise OutOfReach("the witness needs a whole state, and a positive radius and tolerance")
    for balls in work.arithmetics(problem, witness.period * work.STEPS_PER_POINT, BITS):
        try:
            with np.errstate(all="ignore"):
                trap = Trap(Steps(problem, balls), list(map(arb, witness.point)), witness.period)
                return _basin(problem, trap, witness)
        except Undecided as error:
            reason = str(error)
    raise OutOfReach(reason)


def _basin(problem: Problem, trap: Trap, witness: Witness) -> Basin:
    # The balls are about the trap's centres, and the claim about the orbit, up to `aside` away.
    near = witness.radius * per_distance(trap)
    aside = near / 1024
    radius = (near + aside).upper()
    cycle = trap.orbit(
        radius, witness.age, noise(trap, radius, arb(witness.tolerance), witness.age)
    )
    require(trap.offset(cycle) < aside, "the orbit is not located well enough")
    require((radius + aside) * extent(trap) < witness.spread, "runs could stray further than that")
    return Basin(
        problem,
        radius=witness.radius,
        tolerance=witness.tolerance,
        spread=witness.spread,
        step=witness.age + 1 if problem.rule.corrected else None,
        cycle=cycle,
        assumed=[limits.CONTRACTION, *trap.steps.balls.trusted],
        **limits.described(trap, radius, cycle),
    )


def per_distance(trap: Trap) -> arb:
    """Bounds the norm of a vector with entries of at most 1, in the optimizer's units."""
    box = [arb(0, (1 / unit).upper()) for unit in trap.steps.units]
    return largest(link.before(box) for link in trap.links)


def extent(trap: Trap) -> arb:
    """Bounds the entries of a vector of norm 1, in the optimizer's units."""
    return largest(x * unit for box in trap.radii(arb(1)) for x, unit in zip(box, trap.steps.units))


def noise(trap: Trap, radius: arb, tolerance: arb, age: int) -> arb:
    """Bounds the norm of what errors in the gradient and in the new state add to one step."""
    steps, sizes = trap.steps, []
    for link, centre, radii in zip(trap.links, trap.centres, trap.radii(radius)):
        moves = steps.by_gradient(centre, radii, tolerance / steps.map.scale, age)
        errors = (move + tolerance / unit for move, unit in zip(moves, steps.units, strict=True))
        sizes.append(link.after([arb(0, error.upper()) for error in errors]))
    return largest(sizes)
