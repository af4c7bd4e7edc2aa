"""A horseshoe's witness as it grows. The checker's own tests sift the loops."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from itertools import repeat
from typing import Any

import numpy as np
from flint import arb
from scipy.optimize import brentq
from scipy.special import logsumexp

from verify.checker.chains import Chain, Chart, Enclosures, all_doors, in_floats
from verify.checker.claims.chaos import (
    PRECISIONS,
    Loop,
    Segment,
    loop_chain,
    loops_apart,
    segment_chain,
)
from verify.engine.horseshoe.boxes import entrance_frames, loop_frames
from verify.engine.horseshoe.phase_control import Alphabet
from verify.engine.horseshoe.saddles import Saddle
from verify.model.errors import Undecided
from verify.model.exact import precision

FRAME_DIGITS, CONTROLLED_DIGITS = 6, 8  # rounding blurs the phase, at each of many links
NARROW = 1e-3
IN_BALLS = 6  # the cost of checking an orbit, against that of refining it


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
