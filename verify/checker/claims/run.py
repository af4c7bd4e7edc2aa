"""`run`: from the problem's own start, the exact optimizer converges to this limit.

The argument is in docs/claims/run.md. The checker follows the run itself, and now and then tries
to show that it has entered a region from which every run converges.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from operator import sub
from typing import Any

import numpy as np
from flint import arb
from pydantic import Field

from verify.checker.claims import threshold
from verify.checker.runs import limits, work
from verify.checker.runs.matrices import Box, Matrices
from verify.checker.runs.steps import Steps, around, middle
from verify.checker.runs.tracking import Tracker
from verify.checker.runs.traps import BITS, Trap, size_of
from verify.checker.runs.valleys import Valley, valley_of
from verify.core.arb_balls import largest
from verify.core.arithmetic import require
from verify.core.conclusions import Theorem
from verify.core.witness import Model
from verify.losses.network.shifts import free_parameters
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import precision
from verify.model.loss import Squares
from verify.model.problem import Problem
from verify.model.progress import task

PRECISIONS = (BITS,)
# The steps between two looks at the run.
LEAST_STRIDE, MOST_STRIDE = 8, 256
# An orbit is sought once the position returns this near, relative to its size.
RETURN = 1e-4

TRACKING = Theorem("an ellipsoid carries the error of a run", "docs/claims/run.md")
VALLEY = Theorem("residuals that contract lead to a zero", "docs/claims/run.md")


class Witness(Model):
    """The most `steps` to follow, the precision at which to begin, and the longest `period` to
    look for. Where every start converges, none is needed."""

    steps: int = Field(0, ge=0, le=work.MAX_STEPS)
    bits: int = Field(BITS, ge=BITS, le=work.MAX_BITS)
    period: int = Field(2, ge=1, le=work.MAX_PERIOD)


@dataclass(frozen=True, kw_only=True)
class Run(limits.Limit):
    """After at most `steps` steps the run is in a region from which all runs converge.
    On an orbit, it nears `weights` at the steps that are multiples of the period."""

    steps: int

    def scope(self, given: Problem) -> str:
        if given.x0 is None:
            return given.scope
        return given.scope_with(*["with bias correction"] * bool(given.rule.corrected))

    @property
    def statement(self) -> str:
        return f"{self.plain} {self.grounds}"

    @property
    def grounds(self) -> str:
        if TRACKING not in self.assumed:
            return "So does the run from every other start."
        what = "residuals" if VALLEY in self.assumed else "steps"
        region = f"a region in which the {what} contract"
        return f"Within {self.steps:,} steps the exact run enters {region}."

    @property
    def plain(self) -> str:
        start = "the given state" if self.problem.x0 is None else "the given weights"
        start += " and the optimizer's present state" * bool(self.problem.history)
        words = f"The run in exact arithmetic from exactly {start} converges to {self.named}."
        return f"{words} {self.caveat}".rstrip()

    @property
    def caveat(self) -> str:
        return "Rounding can make a run in floats end elsewhere." * (TRACKING in self.assumed)


class Lost(Undecided):
    """The run's enclosure failed, which more precision may mend."""


def check(problem: Problem, witness: Witness) -> Run:
    if problem.start is None and problem.x0 is None:
        raise OutOfReach("a run needs a start: give the weights as x0")
    if theorems := everywhere(problem):
        return Run(problem, steps=0, assumed=theorems, **limits.at_model(problem))
    if (free := free_parameters(problem)) and not valley_of(problem):
        raise OutOfReach(
            f"adding one number to all of {free[0].name} changes no loss, so no limit is isolated: "
            "give it a weight decay, or use `certify`, which proves orbits up to that shift"
        )
    most = witness.steps + witness.period * work.STEPS_PER_POINT
    for balls in work.arithmetics(problem, most, witness.bits):
        try:
            with np.errstate(all="ignore"):
                limit = _at_enough_precision(problem, witness, balls)
            return Run(problem, steps=witness.steps, **limit)
        except Undecided as error:
            reason = str(error)
    raise OutOfReach(reason)


def everywhere(problem: Problem) -> Sequence[Theorem]:
    """The theorems by which every start converges to the one minimum, if there are any."""
    with suppress(Undecided):
        if problem.quadratic:
            known = threshold.check(problem, threshold.Witness())
            return known.theorems if known.fate == threshold.Fate.CONVERGES else ()
    return ()


def _at_enough_precision(problem: Problem, witness: Witness, balls: Matrices) -> dict[str, Any]:
    bits, landing = witness.bits, Steps(problem, balls)
    while True:
        try:
            with task(f"Following the exact run at {bits:,} bits", "steps", witness.steps) as count:
                for run in _looks(problem, witness, type(balls)(), bits, count):
                    try:
                        return _landed(landing, run, witness)
                    except (Undecided, ZeroDivisionError) as error:
                        reason = str(error)
            raise OutOfReach(
                f"the exact run is not shown to have reached an attractor in {witness.steps:,} "
                f"steps: {reason}. It may be slow or chaotic, or lie on the boundary of a basin"
            )
        except Lost as error:
            bits *= 2
            if bits > work.MAX_BITS or witness.steps > work.affordable_steps(problem, bits):
                raise OutOfReach(
                    f"{error} even at {bits // 2:,} bits. It may be chaotic, lie on the boundary "
                    "of a basin, or meet a point at which the loss is not smooth"
                ) from None


def _looks(
    problem: Problem, witness: Witness, balls: Matrices, bits: int, count: Callable[[], None]
) -> Iterator[Tracker]:
    """The run at its start, at growing intervals, and at the last step."""
    with precision(bits):
        run = Tracker(Steps(problem, balls))
    yield run
    while left := witness.steps - run.count:
        stride = max(min(run.count // 2, MOST_STRIDE), LEAST_STRIDE * witness.period)
        try:
            with precision(bits):
                for _ in range(min(stride, left)):
                    run.advance()
                    count()
        except OutOfReach:
            raise
        except Undecided:
            raise Lost(f"the run could not be followed past step {run.count:,}") from None
        yield run


def _landed(steps: Steps, run: Tracker, witness: Witness) -> dict[str, Any]:
    period = _period(steps, run.centre, witness.period)
    if squares := valley_of(steps.problem):
        with suppress(Undecided):
            return _in_valley(steps, squares, run, last=run.count == witness.steps)
    trap = Trap(steps, run.centre, period)
    radius = trap.distance(run.box).max(4 * trap.defect(run.age) / (1 - trap.gain))
    radius = (radius * 17 / 16 + trap.least_radius).upper()
    cycle = trap.orbit(radius, run.age)
    first = -run.count % len(cycle)
    limit = limits.described(trap, radius, cycle[first:] + cycle[:first])
    return {**limit, "assumed": [TRACKING, limits.CONTRACTION, *steps.balls.trusted]}


def _period(steps: Steps, state: Box, longest: int) -> int:
    """A guess: the first return of the position that is nearly as close as any."""
    d, gaps, later = steps.problem.dimension, [], state
    for _ in range(longest):
        later = middle(steps.step(later, steps.powers(None)))
        gaps.append(largest(map(abs, map(sub, later[:d], state))).mid())
    require(min(gaps) < RETURN * size_of(state[:d]), "it does not repeat")
    return next(k for k, gap in enumerate(gaps, 1) if gap <= 4 * min(gaps))


def _in_valley(steps: Steps, squares: Squares, run: Tracker, last: bool) -> dict[str, Any]:
    """Convergence to a zero of a sum of squares. The limit is known only to within the distance
    left to travel, so before the `last` step this fails until that distance is negligible."""
    valley, position = Valley(steps, squares), run.centre[: steps.problem.dimension]
    reach = largest(valley.limit(run.centre, run.radii, run.age))
    narrowest = limits.NARROWEST * size_of(position)
    require(last or 256 * reach < narrowest, "the run is still moving")
    end = around(position, [limits.rounded_up(reach).max(narrowest)] * len(position))
    D, balls = valley.slopes(end), steps.balls
    sharpness = limits.greatest_eigenvalue(balls.product(D, balls.transposed(D)), balls)
    limit = limits.at_minimum(limits.in_weights(steps.map, end), sharpness)
    return {**limit, "loss": arb(0), "assumed": [TRACKING, VALLEY, *balls.trusted]}
