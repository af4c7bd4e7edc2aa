"""Segments of initial weights whose runs enter a horseshoe."""

from contextlib import suppress
from itertools import islice

import numpy as np

from verify.engine.horseshoe.loops import entrances
from verify.engine.starts import start
from verify.model.errors import Undecided
from verify.model.progress import counted
from verify.provers.horseshoe.drafts import Draft

SPREAD = 1e-3  # how far a segment's middle may lie from the user's weights, relative to them
ENTRANCES, WORDS = 12, 2  # orbits from there that are tried, and ways to correct the phase of each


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
            for states in islice(ways, WORDS):
                draft.enter(states, direction)
                if draft.segment:
                    return
