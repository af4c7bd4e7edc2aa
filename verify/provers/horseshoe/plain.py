"""Horseshoes whose every direction expands or contracts."""

from collections.abc import Iterable, Iterator
from itertools import islice, repeat
from math import ceil, log
from operator import attrgetter

import numpy as np

from verify.engine.horseshoe.loops import Homoclinic, homoclinics
from verify.engine.horseshoe.runs import Budget
from verify.engine.horseshoe.saddles import Saddle
from verify.model.errors import Undecided
from verify.provers.horseshoe.drafts import Draft

LOOPS = 96  # by default
ENOUGH = 2 * 10**7  # of the budget, after which a horseshoe is by default not improved
TRIAL = 12  # loops, to see whether a hub is worth trying
RIVALS = 2  # hubs that are compared
NARROWING, NARROWINGS = 1.3, 8
SIFTED = 64  # loops at a time
WAIT = 3  # the least that the cycle must stretch, as a loop
ATTEMPTS = 12  # for each loop wanted
MAX_NUMBERS = 150_000  # in a witness, which keeps it near two megabytes
RADII = 10 ** -np.arange(1, 10.1, 0.5)
_ENTROPY = attrgetter("entropy")


def plain_draft(saddles: Iterable[Saddle], budget: Budget, wanted: int | None) -> Draft:
    """The shortest loops through the hub that does best in a small trial."""
    trials, loops, at_first = [], wanted or LOOPS, budget.left

    def costly() -> bool:
        return not wanted and at_first - budget.left > ENOUGH

    for saddle in saddles:
        orbits = _distinct(saddle, ATTEMPTS * max(loops, TRIAL))
        found = list(islice(orbits, 3 * TRIAL))
        wide = next((r for r in RADII if _fill(saddle, r, found[:TRIAL], 2).entropy), None)
        if wide:
            trials.append(
                (_narrowed(saddle, 2 * wide, found, min(loops, 2 * TRIAL)), found, orbits)
            )
        if len(trials) == RIVALS or (trials and costly()):
            break
    if not trials:
        raise Undecided("fewer than two loops of boxes could be closed")
    best, found, orbits = max(trials, key=lambda trial: trial[0].entropy)
    if loops > 2 * TRIAL and not costly():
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
