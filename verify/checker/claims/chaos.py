"""`chaos`: a horseshoe, and a lower bound on the topological entropy.

The theorems and their proofs are in docs/claims/chaos.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Literal

from flint import arb, arb_mat, fmpq
from pydantic import Field

from verify.checker.chains import SLOPE, Chain, Chart, all_doors
from verify.checker.sharpness import DESCENT, side
from verify.core.aged import decays, with_correction
from verify.core.arb_balls import apart, column, require
from verify.core.conclusions import Conclusion, Detail, Refuted, Theorem
from verify.core.covering import Box
from verify.core.maps import Map
from verify.core.results import ARB_ONLY
from verify.core.values import at_least
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.rules import Argument

# The witness is in doubles, so more precision would not help.
PRECISIONS = (128,)
MAX_STRIDE = 128
MAX_SIZE = 30
MAX_LOOPS = 512
MAX_WORK = 4 * 10**6  # steps times the size of a state: some minutes
MAX_COST = 10**11  # steps times the cost of the loss, which only a network can reach


class Loop(Model):
    """From the hub, or the `half` of it on that side, through a box every `stride` steps."""

    length: int = Field(ge=1)
    boxes: list[Chart]
    half: Literal[-1, 0, 1] = 0


class Segment(Model):
    """From a fresh optimizer at the weights between two `ends`, through boxes to the hub."""

    ends: list[list[Exact]] = Field(min_length=2, max_length=2)
    length: int = Field(ge=1)
    boxes: list[Chart]


class Witness(Model):
    """Loops through a hub, whose first `exits` coordinates expand. A refutation needs none."""

    hub: Chart | None = None
    exits: int = Field(1, ge=1)
    stride: int = Field(1, ge=1, le=MAX_STRIDE)
    loops: list[Loop] = Field([], max_length=MAX_LOOPS)
    entropy: Exact | None = None
    segment: Segment | None = None


@dataclass(frozen=True)
class Chaotic(Conclusion):
    entropy: fmpq
    loops: int
    lengths: Detail[list[int]]
    halved: Detail[bool]

    bounds = {"entropy": "≥"}

    @property
    def theorems(self) -> list[Theorem]:
        return [Theorem(f"Theorem {2 if self.halved else 1} on horseshoes", "docs/claims/chaos.md")]

    @property
    def grounds(self) -> str:
        odd = self.problem.mirrored and any(length % 2 for length in self.lengths)
        return (
            f"It is a horseshoe{' with a controlled phase' * self.halved}: {self.loops} loops of "
            f"covering relations, of {min(self.lengths)} to {max(self.lengths)} steps, leave one "
            f"box and return to it{', or after an odd number of steps to its mirror image' * odd}."
        )

    @property
    def statement(self) -> str:
        limit = "The optimizer's limit without bias correction"
        return (
            f"{limit if self.problem.rule.corrected else 'The map'} has a compact invariant set "
            f"on which its topological entropy is at least {at_least(self.entropy)} a step. "
            f"The set need not attract. {self.grounds}"
        )

    @property
    def plain(self) -> str:
        return (
            "Some states move chaotically for ever, with topological entropy at least "
            f"{at_least(self.entropy, 3)} a step. They need not be typical, or be reached by a run."
        )


@dataclass(frozen=True)
class ChaoticRuns(Chaotic):
    """A horseshoe that real runs reach, from the weights between the two ends of a `segment`."""

    segment: list[list[fmpq]]

    in_weights = True

    @property
    def theorems(self) -> list[Theorem]:
        return [*super().theorems, Theorem("Theorem 3 on initial weights", "docs/claims/chaos.md")]

    def scope(self, given: Problem) -> str:
        return given.scope_with(*["with bias correction"] * bool(given.rule.corrected))

    @property
    def statement(self) -> str:
        return (
            f"{super().statement} A segment holds a Cantor set of initial weights from "
            "which the runs of a fresh optimizer, in exact arithmetic, stay bounded and never "
            "settle on a point or a cycle. The states of any two of these runs are at some step "
            "at least a fixed distance apart."
        )

    @property
    def plain(self) -> str:
        faded = ", once the bias correction has faded," * bool(self.problem.rule.corrected)
        return (
            "In exact arithmetic, uncountably many initial weights give runs of a fresh optimizer "
            "that stay bounded and never settle. They follow the loops of a horseshoe whose "
            f"topological entropy{faded} is at least {at_least(self.entropy, 3)} a step. "
            "They need not be typical."
        )


def check(problem: Problem, witness: Witness) -> Chaotic:
    if _always_converges(problem):
        raise Refuted(
            "There is no chaos: the learning rate is not above the threshold h*, "
            "so every start converges to the minimum.",
            DESCENT,
        )
    if witness.hub is None or witness.entropy is None:
        raise OutOfReach("the witness gives no horseshoe")
    _require_shapes(problem, witness.hub, witness)
    entropy, loops = witness.entropy, witness.loops
    require(entropy > 0, "the entropy claimed is not positive")
    halved = any(loop.half for loop in loops)
    for half in (-1, 1) if halved else (0,):
        weight = sum((arb(-entropy * x.length).exp() for x in loops if x.half == half), arb(0))
        require(weight >= 1, "the loops are too few or too long for the entropy claimed")
    chains = [loop_chain(problem, witness.hub, witness.exits, witness.stride, x) for x in loops]
    if segment := witness.segment:
        entrance = segment_chain(problem, witness.hub, witness.stride, segment, halved)
        # A run takes the loops at any age after the entrance, and the map takes them at no power.
        later = [(x**segment.length).union(0) for x in decays(Map(problem))]
        chains = [*(replace(chain, powers=later) for chain in chains), entrance]
    doors = all_doors(chains, floats=not ARB_ONLY.get())
    for (first, mine), (second, others) in combinations(zip(loops, doors), 2):
        require(first.half != second.half or loops_apart(mine, others), "two loops may coincide")

    lengths = [loop.length for loop in loops]
    if segment:
        return ChaoticRuns(problem, entropy, len(loops), lengths, halved, segment.ends)
    return Chaotic(problem, entropy, len(loops), lengths, halved)


def loop_chain(problem: Problem, hub: Chart, exits: int, stride: int, loop: Loop) -> Chain:
    start, charts = _start(hub, loop.half), [*loop.boxes, hub]
    return Chain(problem, exits, stride, start, charts, loop.length, coned=loop.half != 0)


def segment_chain(
    problem: Problem, hub: Chart, stride: int, segment: Segment, coned: bool
) -> Chain:
    start, charts = _fresh(problem, segment.ends), [*segment.boxes, hub]
    powers = [arb(1) for _ in decays(Map(problem))]
    return Chain(problem, 1, stride, start, charts, segment.length, coned, powers)


def loops_apart(first: Sequence[Sequence[arb]], second: Sequence[Sequence[arb]]) -> bool:
    """Whether two loops are in disjoint sets at one time."""
    return any(map(apart, first, second))


def _start(hub: Chart, half: int) -> Box:
    centre, frame, radii = column(hub.centre), arb_mat(hub.frame), [arb(1)] * len(hub.centre)
    if half:
        centre += column([row[1] * half * (1 - SLOPE) / 2 for row in hub.frame])
        radii[1] = arb((1 + SLOPE) / 2)
    return Box(centre, frame, radii)


def _fresh(problem: Problem, ends: list[list[fmpq]]) -> Box:
    """The states of a fresh optimizer on a segment of weights, as a box with no thickness."""
    scale, rest = problem.scale, problem.size - problem.dimension
    centre = [((a + b) / 2 - o) / scale for a, b, o in zip(*ends, problem.loss.origin)] + [0] * rest
    along = [(b - a) / 2 / scale for a, b in zip(*ends)] + [0] * rest
    frame = arb_mat([[x] + [0] * (problem.size - 1) for x in along])
    return Box(column(centre), frame, [arb(1)] * problem.size)


def _always_converges(problem: Problem) -> bool:
    descends = Argument.DESCENT in problem.rule.arguments and problem.quadratic is not None
    return descends and side(problem) != "above"


def _require_shapes(problem: Problem, hub: Chart, witness: Witness) -> None:
    size, loops, segment = problem.size, witness.loops, witness.segment
    chains: list[Loop | Segment] = [*loops, segment] if segment else [*loops]
    steps = sum(chain.length for chain in chains)
    if size > MAX_SIZE or size * steps > MAX_WORK or problem.loss.cost * steps > MAX_COST:
        raise OutOfReach("the state is too large, or the loops too long, to check")
    for chart in [hub, *(chart for chain in chains for chart in chain.boxes)]:
        if [len(chart.centre), *map(len, chart.frame)] != [size] * (size + 1):
            raise OutOfReach("a box does not fit the state")
    if any(len(x.boxes) != (x.length - 1) // witness.stride for x in chains):
        raise OutOfReach("a loop does not have one box for each stride")
    if witness.exits > size:
        raise OutOfReach("there are more exits than coordinates")
    if segment and (witness.exits > 1 or {*map(len, segment.ends)} != {problem.dimension}):
        raise OutOfReach("a segment needs one exit, and ends that fit the weights")
    if segment and problem.mirrored and not with_correction(problem.rule).odd:
        raise OutOfReach("the bias correction may not commute with the mirror")
    if any(loop.half for loop in loops):
        require(all(loop.half for loop in loops), "only some loops start from a half")
        require(witness.exits == 1 < size, "a controlled phase needs one exit and a phase")
