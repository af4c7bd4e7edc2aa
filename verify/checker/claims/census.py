"""`census`: the exact number of period-two orbits of RMSProp or Adam on a quadratic.

The argument is in docs/claims/census.md.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import pairwise
from math import prod
from operator import mul

from flint import arb, arb_mat, fmpq, fmpq_mat
from pydantic import Field

from verify.checker.adaptive.blocks import blocks, spectrum_above
from verify.checker.adaptive.orthants import Cell, Equation, Orthant, cut, orthants
from verify.checker.adaptive.saturation import Saturation, saturation
from verify.checker.sharpness import ALTERNATION, hessian_of
from verify.core.arb_balls import require
from verify.core.conclusions import KRAWCZYK, Conclusion, Theorem
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.progress import counted, tick

ON_QUADRATICS = True
# The cells depend on the precision, so a witness is made at one of these.
PRECISIONS = (256, 1024)
MAX_BLOCK = 14
MAX_STEPS = 500_000


class Box(Model):
    """Holds exactly one solution u = q/c."""

    centre: list[Exact]
    radii: list[Exact]


class Subdivision(Model):
    """`steps` says what to do with each cell, depth first: `x0`, `x1`, … cut it along that axis;
    `n` narrows it; `e` finds it empty; `o` finds it near the origin; and `b0`, `b1`, … find it
    in that box. The block has no eigenvalue between the critical sharpness and `gap`."""

    gap: Exact
    boxes: list[Box] = Field(max_length=MAX_STEPS)
    steps: str = Field(max_length=6 * MAX_STEPS)


class Witness(Model):
    """One subdivision for each block that has several eigenvalues past the critical sharpness."""

    subdivisions: list[Subdivision] = []


@dataclass(frozen=True)
class Counted(Conclusion):
    count: int

    theorems = (ALTERNATION, Theorem("the count of solutions", "docs/claims/census.md"), KRAWCZYK)

    @property
    def statement(self) -> str:
        return f"{self._orbits} of least period two in the whole state space, stable or not."

    @property
    def plain(self) -> str:
        return f"{self._orbits} of period two, stable or not."

    @property
    def minor(self) -> bool:
        return not self.count

    @property
    def _orbits(self) -> str:
        few = {0: "There is no orbit", 1: "There is exactly 1 orbit"}
        return few.get(self.count, f"There are exactly {self.count} orbits")


def check(problem: Problem, witness: Witness) -> Counted:
    form, subdivisions = saturation(problem), iter(witness.subdivisions)
    if sum(len(plan.steps.split()) for plan in witness.subdivisions) > MAX_STEPS:
        raise OutOfReach(f"a census has at most {MAX_STEPS:,} steps")
    counts = []
    for block in blocks(hessian_of(problem).rows):
        above, _ = spectrum_above(block, form.squared_sharpness)
        counts.append(above if above <= 1 else _count(form, block, above, next(subdivisions, None)))
    # Each block is at rest or at either point of one of its orbits.
    return Counted(problem, (prod(2 * n + 1 for n in counts) - 1) // 2)


def require_small(block: fmpq_mat) -> None:
    if block.nrows() > MAX_BLOCK:
        raise OutOfReach(
            f"with several eigenvalues past the threshold, a census reaches {MAX_BLOCK} coupled "
            f"coordinates, and here are {block.nrows()}; `period-two` proves single orbits"
        )


def _count(form: Saturation, block: fmpq_mat, above: int, plan: Subdivision | None) -> int:
    require_small(block)
    if plan is None:
        raise OutOfReach("the witness lacks the subdivision of a block")
    clear = plan.gap > 0 and spectrum_above(block, plan.gap**2)[0] >= above
    require(clear, "an eigenvalue lies between the critical sharpness and the witness's gap")
    ratio = arb_mat(block) / form.sharpness
    _require_different_orbits(Equation(form, ratio), plan.boxes)
    steps = iter(plan.steps.split())
    boxes = {f"b{i}": box for i, box in enumerate(plan.boxes)}
    for orthant in counted(orthants(form, ratio), "Following the cuts", "orthants"):
        _require_no_others(orthant, plan.gap, boxes, steps)
    return len(plan.boxes)


def _require_different_orbits(equation: Equation, boxes: list[Box]) -> None:
    size = equation.ratio.nrows()
    fitting = all(len(box.centre) == len(box.radii) == size for box in boxes)
    require(fitting, "a box has the wrong dimension")
    # Solutions with different values of |w·u| are neither equal nor opposite. Any w is sound.
    weights = [(arb(i) / size).exp() for i in range(size)]
    zeros = (
        equation.isolate(box.centre, box.radii) for box in counted(boxes, "Isolating", "orbits")
    )
    keys = sorted((abs(sum(map(mul, weights, u))) for u in zeros), key=arb.mid)
    rising = all(a < b for a, b in pairwise([arb(0), *keys]))
    require(rising, "a box may hold the minimum, or the same orbit as another box")


def _require_no_others(
    orthant: Orthant, gap: fmpq, boxes: dict[str, Box], steps: Iterator[str]
) -> None:
    """Every solution in the orthant that is not yet accounted for lies in a pending cell."""
    pending: list[Cell | None] = [orthant.whole()]
    axes = {f"x{i}": i for i in range(len(orthant.signs))}
    while pending:
        tick()
        cell, step = pending.pop(), next(steps, "")
        if step in axes:
            pending += cut(cell, axes[step]) if cell else [None, None]
        elif step == "n":
            pending.append(cell and orthant.narrow(cell))
        elif step == "e":
            require(not (cell and orthant.narrow(cell)), "a cell could not be shown to be empty")
        elif step == "o":
            require(not cell or orthant.around_origin(cell, gap), "a cell is not near 0")
        elif step in boxes:
            inside = not cell or orthant.within(cell, boxes[step].centre, boxes[step].radii)
            require(inside, "a cell does not lie in its box")
        else:
            raise OutOfReach("the steps of the subdivision are malformed, or leave a cell open")
