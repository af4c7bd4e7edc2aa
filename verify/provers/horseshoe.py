"""Witnesses of chaos, built around a saddle cycle. The checker's own tests sift the loops."""

from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import islice, repeat
from math import ceil, log
from operator import attrgetter
from typing import Any

import numpy as np
from flint import arb
from scipy.optimize import brentq
from scipy.special import logsumexp

from verify.checker.chains import SLOPE, Chain, Chart, Enclosures, all_doors, in_floats
from verify.checker.claims.chaos import (
    MAX_WORK,
    PRECISIONS,
    Loop,
    Segment,
    loop_chain,
    loops_apart,
    segment_chain,
)
from verify.core.arithmetic import require
from verify.engine.horseshoe.boxes import entrance_frames, loop_frames
from verify.engine.horseshoe.loops import Homoclinic, entrances, homoclinics
from verify.engine.horseshoe.phase_control import Alphabet, Passage, passages
from verify.engine.horseshoe.saddles import Saddle
from verify.engine.starts import start
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.model.progress import counted, task

FRAME_DIGITS, CONTROLLED_DIGITS = 6, 8  # rounding blurs the phase, at each of many links
TRIAL = 12  # loops, to see whether a hub is worth trying
RIVALS = 2  # hubs that are compared
NARROWING, NARROWINGS = 1.3, 8
NARROW = 1e-3
SIFTED = 64  # loops at a time
WAIT = 3  # the least that the cycle must stretch, as a loop
ATTEMPTS = 12  # for each loop wanted
MAX_NUMBERS = 150_000  # in a witness, which keeps it near two megabytes
RADII = 10 ** -np.arange(1, 10.1, 0.5)
# With a controlled phase: a hub is tried on so many excursions, and then sized so that a typical
# one blurs the phase by this part.
PROBE, PROBES, BLUR = 1e-7, 7, 0.03
EXCURSIONS, MAX_EXCURSIONS = 8, 512  # from which words are made: for each loop, and in all
LOOPS_SHARE = 0.85  # of the checker's limit, which leaves the rest to an entrance
FAILURES = 2  # borne for each loop with a controlled phase, before a narrower hub is tried
SPREAD = 1e-3  # how far a segment may lie from the user's weights, relative to them
ENTRANCES = 12  # orbits from there that are tried
IN_BALLS = 6  # the cost of checking an orbit, against that of refining it
_ENTROPY = attrgetter("entropy")


class Draft:
    """A hub, and the loops through it that have passed so far."""

    def __init__(self, saddle: Saddle, width: float) -> None:
        self.alphabet: Alphabet | None = None  # if the phase is controlled
        self.segment: dict[str, Any] | None = None
        self.saddle, self.width, self.radius = saddle, width, width * saddle.run.units.max()
        self.hub = self._chart(saddle.hub, self.radius * saddle.frame)
        self.stride = saddle.stride * saddle.run.step.steps
        self.loops: list[dict[str, Any]] = []
        self.doors: list[list[list[arb]]] = []
        self.crowded = False  # whether a loop has closed, but too near another

    def sift(self, orbits: Iterable[tuple[np.ndarray, int]]) -> Iterator[bool]:
        """Add each orbit, from its half of the hub, that the checker would accept as a loop."""
        offers = list(self.chains(orbits))
        # On wide boxes float balls can be the tighter, and the witness must hold in Arb alone too.
        passes = in_floats([chain for _, chain in offers] if self.width < NARROW else [])
        for (loop, chain), known in zip(offers, next(passes, repeat(()))):
            yield self._add(loop, chain, known)

    def chains(
        self, orbits: Iterable[tuple[np.ndarray, int]]
    ) -> Iterator[tuple[dict[str, Any], Chain]]:
        problem, exits = self.saddle.run.step.system.problem, self.saddle.rates.exits
        hub = Chart.model_validate(self.hub)
        for states, half in orbits:
            self.saddle.run.budget.spend(IN_BALLS * states.size)
            with suppress(ValueError):  # the directions along it could not be told apart
                loop = self._boxed(states) | {"half": half}
                with precision(PRECISIONS[0]):
                    chain = loop_chain(problem, hub, exits, self.stride, Loop.model_validate(loop))
                yield loop, chain

    def _add(self, loop: dict[str, Any], chain: Chain, known: Enclosures) -> bool:
        with suppress(Undecided, ZeroDivisionError), precision(PRECISIONS[0]):
            doors = chain.doors(known)
            rivals = (
                d for d, other in zip(self.doors, self.loops) if other["half"] == loop["half"]
            )
            if all(loops_apart(doors, other) for other in rivals):
                self.loops.append(loop)
                self.doors.append(doors)
                return True
            self.crowded = True
        return False

    def enter(self, states: np.ndarray, direction: np.ndarray) -> None:
        """Add the segment about the start of this orbit, if the checker would accept it."""
        system = self.saddle.run.step.system
        matrices, sizes = self.saddle.run.derivatives(states, self.saddle.stride, age=0)
        with suppress(Undecided, ValueError, ZeroDivisionError), precision(PRECISIONS[0]):
            hub = self.saddle.frame / sizes[-1]
            frames = entrance_frames(matrices, self.saddle.groups, direction, hub)
            frames = self.radius * sizes[:-1] * frames
            origin = np.array(system.problem.loss.origin, dtype=float)
            ends = origin + system.weights(states[0] + np.outer([-1, 1], frames[0, :, 0]))
            found = {"ends": [list(map(repr, end)) for end in ends.tolist()]} | self._chain(
                states, frames[1:]
            )
            hub, segment = Chart.model_validate(self.hub), Segment.model_validate(found)
            chain = segment_chain(system.problem, hub, self.stride, segment, bool(self.alphabet))
            all_doors([chain], floats=True)
            self.segment = found

    def _boxed(self, states: np.ndarray) -> dict[str, Any]:
        matrices, sizes = self.saddle.run.derivatives(states, self.saddle.stride)
        frames = loop_frames(matrices, self.saddle.groups, self.saddle.frame / sizes[0])
        return self._chain(states, self.radius * sizes[1:-1] * frames)

    def _chain(self, states: np.ndarray, frames: np.ndarray) -> dict[str, Any]:
        stride, steps = self.saddle.stride, self.saddle.run.step.steps
        boxes = list(map(self._chart, states[stride:-1:stride], frames))
        return {"length": (len(states) - 1) * steps, "boxes": boxes}

    def _chart(self, centre: np.ndarray, frame: np.ndarray) -> dict[str, Any]:
        digits = CONTROLLED_DIGITS if self.saddle.run.flows else FRAME_DIGITS
        rounded = [[float(f"{x:.{digits}g}") for x in row] for row in frame.tolist()]
        return {"centre": centre.tolist(), "frame": rounded}

    @property
    def work(self) -> int:
        return len(self.saddle.hub) * sum(loop["length"] for loop in self.loops)

    @property
    def entropy(self) -> float:
        halves = {loop["half"] for loop in self.loops}
        groups = [[x["length"] for x in self.loops if x["half"] == half] for half in halves]
        return min(map(_entropy, groups), default=0.0)

    def witness(self) -> dict[str, Any]:
        return {
            "hub": self.hub,
            "exits": self.saddle.rates.exits,
            "stride": self.stride,
            "loops": self.loops,
            "entropy": f"{0.999 * self.entropy:.4g}",
        } | ({"segment": self.segment} if self.segment else {})


def _entropy(lengths: list[int]) -> float:
    if len(lengths) < 2:
        return 0.0
    return brentq(lambda eta: logsumexp(-eta * np.array(lengths)), 0, 10, xtol=1e-14)


def plain_draft(saddles: Iterable[Saddle], loops: int) -> Draft:
    """The shortest loops through the hub that does best in a small trial."""
    trials = []
    for saddle in saddles:
        orbits = _distinct(saddle, ATTEMPTS * max(loops, TRIAL))
        found = list(islice(orbits, 3 * TRIAL))
        wide = next((r for r in RADII if _fill(saddle, r, found[:TRIAL], 2).entropy), None)
        if wide:
            trials.append(
                (_narrowed(saddle, 2 * wide, found, min(loops, 2 * TRIAL)), found, orbits)
            )
        if len(trials) == RIVALS:
            break
    if not trials:
        raise Undecided("fewer than two loops of boxes could be closed")
    best, found, orbits = max(trials, key=lambda trial: trial[0].entropy)
    if loops > 2 * TRIAL:
        found += islice(orbits, 3 * loops - len(found))
        best = max(best, _narrowed(best.saddle, best.width, found, loops), key=_ENTROPY)
    return best


def _distinct(saddle: Saddle, attempts: int) -> Iterator[Homoclinic]:
    seen, period = set(), round(saddle.period)
    for orbit in homoclinics(saddle, attempts):
        # Copies of one orbit may differ by turns of the cycle, which add nothing to this sum.
        loop = orbit.states[round(orbit.first) : round(orbit.last)] / saddle.run.units
        kind = len(loop) % period, round(np.square(loop[period:] - loop[:-period]).sum(), 4)
        if kind not in seen:
            seen.add(kind)
            yield orbit


def _narrowed(saddle: Saddle, width: float, orbits: list[Homoclinic], loops: int) -> Draft:
    """Shrink the hub while that helps. A wide hub shortens loops, but fewer of them close."""
    best = Draft(saddle, width)
    for step in range(NARROWINGS):
        draft = _fill(saddle, width / NARROWING**step, orbits, loops)
        if best.entropy and draft.entropy < 1.01 * best.entropy:
            return max(best, draft, key=_ENTROPY)
        best = draft
    return best


def _fill(saddle: Saddle, width: float, orbits: list[Homoclinic], loops: int) -> Draft:
    draft = Draft(saddle, width)
    # The cycle is a loop too. It takes the middle of the hub, and must leave room for the others.
    turns = ceil(log(WAIT) / saddle.rates.expansion / saddle.period)
    pieces = sorted(
        (x for orbit in orbits for x in orbit.cuts(saddle, draft.radius, turns)), key=len
    )
    _take(draft, [saddle.at(np.arange(turns * saddle.period + 1)), *pieces], loops)
    if draft.crowded and not draft.entropy:  # it has left none
        _take(draft := Draft(saddle, width), pieces, loops)
    return draft


def _take(draft: Draft, pieces: list[np.ndarray], loops: int) -> None:
    size = len(draft.saddle.hub)
    for first in range(0, len(pieces), SIFTED):
        for _ in draft.sift(zip(pieces[first : first + SIFTED], repeat(0))):
            numbers = size * (size + 2) * sum(len(loop["boxes"]) for loop in draft.loops)
            if len(draft.loops) >= (loops if numbers < MAX_NUMBERS else 2):
                return


def controlled_draft(saddles: Iterable[Saddle], loops: int) -> Draft:
    """Loops with a controlled phase, from each half of the widest hub for which they close."""
    for saddle in saddles:
        with suppress(Undecided):
            found = passages(saddle, min(EXCURSIONS * max(loops, 4), MAX_EXCURSIONS))
            for width in _widest(saddle, found[: 1 + PROBES]) / 3.0 ** np.arange(3):
                draft = Draft(saddle, width)
                draft.alphabet = Alphabet(saddle, found, draft.radius)
                if _close(draft, draft.alphabet, max(2, loops // 2)):
                    return draft
    raise Undecided("no loops return to a hub at the right phase")


def _widest(saddle: Saddle, some: list[Passage]) -> float:
    """The error of an enclosure is in proportion to the hub's width, so one trial sizes the hub."""
    draft, blurs = Draft(saddle, PROBE), []
    orbits = Alphabet(saddle, some, draft.radius).single_letters()
    chains = [chain for _, chain in draft.chains(zip(orbits, repeat(0)))]
    for links in next(in_floats(chains), ()):
        radii, true = np.ones(len(saddle.hub)), 1.0
        for _, link in links:
            sizes = [[float(x.abs_upper()) for x in row] for row in link.derivative.tolist()]
            radii[1:] = (sizes @ radii)[1:]
            true *= abs(float(link.derivative[1, 1]))
        blurs.append(radii[1] / true - 1)
    typical = float(np.median(np.nan_to_num(blurs, nan=np.inf))) if blurs else np.inf
    require(0 < typical < 1, "even small boxes do not stay small along an excursion")
    return PROBE * BLUR / typical


def _close(draft: Draft, alphabet: Alphabet, loops: int) -> bool:
    """Add so many loops from each half of the hub. Returns whether each half has at least two."""
    # A half is 1 + σ wide, which leaves its image (1 − σ)/2 of room on either side.
    room = draft.radius * float(1 - SLOPE) / 2
    offers = {half: alphabet.loops(half * room, room / 2) for half in (-1, 1)}
    closed, tried = Counter[int](), 0
    with task("Loops", "closed", 2 * loops) as advance:
        while tried <= FAILURES * (closed.total() + 2):
            # Each round at most doubles the loops, so a hub that is too wide is soon given up.
            wanted = {half: min(loops - closed[half], max(2, closed[half])) for half in offers}
            batch = [(x, half) for half, n in wanted.items() for x in islice(offers[half], n)]
            work = sum(x.size for x, _ in batch) * draft.saddle.run.step.steps
            if not batch or draft.work + work > MAX_WORK * LOOPS_SHARE:
                break
            advance(sum(draft.sift(batch)))
            closed, tried = Counter(loop["half"] for loop in draft.loops), tried + len(batch)
    return min(closed[-1], closed[1]) >= 2


def add_segment(draft: Draft) -> None:
    """Look for a segment near the problem's own weights, along the ray from the loss's origin."""
    saddle, alphabet = draft.saddle, draft.alphabet
    state = start(saddle.run.step.system)
    direction = state / np.linalg.norm(state)
    orbits = islice(entrances(saddle, state, SPREAD * state), ENTRANCES)
    for orbit in counted(orbits, "Runs from the initial weights", "tried"):
        with suppress(Undecided):
            ways = (
                alphabet.entrances(orbit, direction, draft.radius / 2)
                if alphabet
                else [orbit.until(saddle, draft.radius)]
            )
            for states in islice(ways, FAILURES):
                draft.enter(states, direction)
                if draft.segment:
                    return
