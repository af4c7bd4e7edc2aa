"""Chains of links that end in the hub of a horseshoe. The argument is in docs/claims/chaos.md."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any, TypeAlias

import numpy as np
from flint import arb, arb_mat, fmpq

from verify.core.aged import decays
from verify.core.arb_balls import ARB, column, require
from verify.core.batches import FloatBalls
from verify.core.covering import (
    Box,
    Link,
    door,
    enclose_link,
    entry_radii,
    image_slopes,
    require_exit,
)
from verify.core.float_balls import Balls
from verify.core.maps import Map
from verify.core.witness import Exact, Model
from verify.model.errors import Undecided
from verify.model.problem import Problem
from verify.model.progress import tick

# σ: the overlap of the hub's halves, and the slope of the curves in it.
SLOPE = fmpq(1, 5)
FEWEST_LANES = 40  # below which Arb is the quicker
BATCH = 40_000  # entries of frames, which bounds the memory
# Each pass adds this part to the radii that it guesses, and of what would widen a box by SPILL.
ROOMS, SPILL = (0.7, 0.02), 0.12

# The first links of a chain, each with the radii on which it has been enclosed.
Enclosures: TypeAlias = Sequence[tuple[list[float], Link]]


class Chart(Model):
    """The coordinates y of the states centre + frame·y."""

    centre: list[Exact]
    frame: list[list[Exact]]


@dataclass(frozen=True)
class Chain:
    """`length` steps from `start`, through a chart every `stride` steps. The last is the hub.

    If there are `powers`, which hold β₁ᵗ and β₂ᵗ, the steps have the bias correction of an
    optimizer that has already made t steps.
    """

    problem: Problem
    exits: int
    stride: int
    start: Box
    charts: list[Chart]
    length: int
    coned: bool
    powers: Sequence[arb] = ()

    def doors(self, known: Enclosures = ()) -> list[list[arb]]:
        """Prove that each link covers. Returns where an orbit can be as each begins: at the start
        its exit coordinates, and after that its state."""
        G, exits, box, passed = Map(self.problem), self.exits, self.start, []
        slopes, powers = [arb(SLOPE)] * (self.problem.size - 1), self.powers_at_boxes()
        for j, chart in enumerate(self.charts):
            centre, frame = column(chart.centre), arb_mat(chart.frame)
            if j < len(known) and all(r <= limit for r, limit in zip(box.radii, known[j][0])):
                link = known[j][1]
            else:
                steps = min(self.stride, self.length - j * self.stride)
                tick()
                link = enclose_link(G, self.mirrored(steps), box, steps, centre, frame, powers[j])
            passed.append((box, link, require_exit(link, box, exits)))
            if self.coned:
                slopes = image_slopes(link, slopes)
            box = Box(centre, frame, [arb(1)] * exits + entry_radii(link, box, exits))
        require(all(r <= 1 for r in box.radii), "a loop does not end inside the hub")
        if self.coned:
            require(all(k <= SLOPE for k in slopes), "a loop does not keep the cone")
        (box, link, first), *later = passed
        for _ in range(2):
            first = door(link, box.within(first), later[0][2] if later else [ARB.unit] * exits)
        return [first, *(box.hull(box.within(way)) for box, _, way in later)]

    def powers_at_boxes(self) -> list[list[arb]]:
        factors = decays(Map(self.problem))
        ages = range(0, self.length, self.stride)
        return [[power * x**age for power, x in zip(self.powers, factors)] for age in ages]

    def mirrored(self, steps: int) -> bool:
        return self.problem.mirrored and steps % 2 == 1


def all_doors(chains: Sequence[Chain], floats: bool) -> list[list[list[arb]]]:
    """The doors of chains of one witness. Arb decides whatever float balls do not."""
    found: dict[int, list[list[arb]]] = {}
    for enclosures in in_floats(chains) if floats else ():
        for i in set(range(len(chains))) - found.keys():
            with suppress(Undecided):
                found[i] = chains[i].doors(enclosures[i])
        if len(found) == len(chains):
            break
    return [found.get(i) or chain.doors() for i, chain in enumerate(chains)]


def in_floats(chains: Sequence[Chain]) -> Iterator[list[Enclosures]]:
    """Every link but the last of each chain, all enclosed at once, and then again more tightly.

    A box's radii follow from the link before it, so each pass guesses them for the next.
    """
    counts = [len(chain.charts) - 1 for chain in chains]
    if sum(counts) < FEWEST_LANES:
        return
    exits = chains[0].exits
    boxes: list[tuple[Any, Any, Any]] = []
    sources: list[int] = []
    for chain, count in zip(chains, counts):
        sources += range(len(boxes), len(boxes) + count)
        places = [(chain.start.centre.entries(), chain.start.frame.tolist())]
        places += [(chart.centre, chart.frame) for chart in chain.charts[:-1]]
        boxes += [(*place, x) for place, x in zip(places, chain.powers_at_boxes(), strict=True)]
    centres, frames, powers = map(Balls.enclosing, zip(*boxes))
    starts = np.cumsum([0, *counts[:-1]]) + np.arange(len(chains))
    least = np.zeros(centres.shape)
    least[:, :exits] = 1
    least[starts] = [[float(r) * (1 + 1e-8) for r in chain.start.radii] for chain in chains]

    enclosed = partial(_enclosed, chains[0], centres, frames, powers, np.array(sources))
    with suppress(Undecided):
        link = enclosed(least)
        for room in ROOMS:
            radii = _guessed(link, least, frames.middle, sources, exits, room)
            link = enclosed(radii)
            offsets, derivatives = (
                map(arb_mat, x.to_arb().tolist()) for x in (link.offset, link.derivative)
            )
            found = zip(radii[sources].tolist(), map(Link, offsets, derivatives))
            yield [list(islice(found, count)) for count in counts]


@np.errstate(all="ignore")
def _guessed(
    link: Link, least: np.ndarray, frames: np.ndarray, sources: list[int], exits: int, room: float
) -> np.ndarray:
    """The radii that these links lead to, with room. Nothing depends on their being right."""
    radii = least.copy()
    for i, e, D in zip(sources, link.offset.abs_upper().middle, link.derivative.abs_upper().middle):
        radii[i + 1, exits:] = (e[:, 0] + D @ radii[i])[exits:]
    spill = SPILL * np.fmin.reduce(np.abs(frames) @ radii[..., None] / np.abs(frames), axis=1)
    return np.where(radii == least, least, radii + room * (radii + spill))


@np.errstate(all="ignore")
def _enclosed(
    chain: Chain,
    centres: Balls,
    frames: Balls,
    powers: Balls,
    sources: np.ndarray,
    radii: np.ndarray,
) -> Link:
    """The links from these boxes to the next. NaN where unknown."""
    offsets, derivatives, steps = [], [], chain.stride
    for lanes in np.array_split(sources, 1 + len(sources) * chain.problem.size**2 // BATCH):
        tick()
        balls = FloatBalls(len(lanes))
        box = Box(balls.column(centres[lanes]), frames[lanes], Balls.exact(radii[lanes]), balls)
        target = balls.column(centres[lanes + 1]), frames[lanes + 1]
        G, before = Map(chain.problem, balls), balls.entries(powers[lanes])
        link = enclose_link(G, chain.mirrored(steps), box, steps, *target, before)
        kept = Balls.exact(np.where(balls.holds, 1.0, np.nan))[..., None]
        offsets.append(link.offset * kept)
        derivatives.append(link.derivative * kept)
    return Link(Balls.concatenate(offsets, 0), Balls.concatenate(derivatives, 0))
