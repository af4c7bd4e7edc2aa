"""Horseshoes with a controlled phase."""

from collections import Counter
from collections.abc import Iterable
from contextlib import suppress
from itertools import islice, repeat

import numpy as np

from verify.checker.chains import SLOPE, in_floats
from verify.checker.claims.chaos import MAX_WORK
from verify.core.arithmetic import require
from verify.engine.horseshoe.phase_control import Alphabet, Passage, passages
from verify.engine.horseshoe.saddles import Saddle
from verify.model.errors import Undecided
from verify.model.progress import task
from verify.provers.horseshoe.drafts import Draft

LOOPS = 4  # by default
# With a controlled phase: a hub is tried on so many excursions, and then sized so that a typical
# one blurs the phase by this part.
PROBE, PROBES, BLUR = 1e-7, 7, 0.03
EXCURSIONS, MAX_EXCURSIONS = 8, 512  # from which words are made: for each loop, and in all
LOOPS_SHARE = 0.85  # of the checker's limit, which leaves the rest to an entrance
FAILURES = 2  # borne for each loop with a controlled phase, before a narrower hub is tried


def controlled_draft(saddles: Iterable[Saddle], wanted: int | None) -> Draft:
    """Loops with a controlled phase, from each half of the widest hub for which they close."""
    loops = wanted or LOOPS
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
