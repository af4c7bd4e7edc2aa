"""Finding attractors in floats, and about each the largest basin that the checker accepts."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Any

import numpy as np
from flint import arb

from verify.checker.claims.basin import extent, noise, per_distance
from verify.checker.runs import work
from verify.checker.runs.steps import Steps
from verify.checker.runs.traps import BITS, Trap
from verify.core.results import Result, decide, undecided
from verify.core.values import at_least, at_most
from verify.engine.arrival import Arrival, arrival
from verify.engine.starts import ages_of_scattered, scattered
from verify.engine.system import System
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.provers.refine import text
from verify.provers.selection import collect

# The most attractors that are proved, the starts tried, the steps from each, the longest period.
LIMIT, STARTS, STEPS, LONGEST = 8, 16, 200_000, 256
# At most so many radii are tried.
TRIES = 60


def prove(problem: Problem) -> list[Result]:
    """One result for each attractor found, first the one that the start approaches."""
    return collect(_attempts(problem), LIMIT)


def _attempts(problem: Problem) -> Iterator[Result]:
    system, count = System(problem), 1 if work.prefers_floats(problem) else STARTS
    met: list[np.ndarray] = []
    for state, age in zip(scattered(system, count), ages_of_scattered(problem, count)):
        try:
            end = arrival(system, state, age, STEPS, LONGEST)
            position = system.position(end.state)
            if not any(np.allclose(position, other, rtol=1e-6, atol=1e-6) for other in met):
                met.append(position)
                yield decide("basin", problem, _witness(problem, end))
        except Undecided as reason:
            yield undecided("basin", problem, reason)


@np.errstate(all="ignore")
def _witness(problem: Problem, end: Arrival) -> dict[str, Any]:
    with precision(BITS):
        balls = next(work.arithmetics(problem, end.period * work.STEPS_PER_POINT, BITS))
        trap = Trap(Steps(problem, balls), list(map(arb, end.state.tolist())), end.period)
        radius, gap = _widest(trap)
        age = _earliest(trap, radius, gap) if problem.rule.corrected else 0
        spare = (1 - trap.rate(radius, age)) * radius - trap.defect(age)
        tolerance = spare / per_distance(trap) / 2
        while noise(trap, radius, tolerance, age) > spare / 2:
            tolerance /= 2
        return {
            "point": [text(x, 20) for x in trap.centres[0]],
            "period": len(trap.centres),
            "radius": at_least(radius / per_distance(trap), 2),
            "tolerance": at_least(tolerance, 2),
            "spread": at_most(1.01 * radius * extent(trap), 2),
            "age": age,
        }


def _widest(trap: Trap) -> tuple[arb, arb]:
    """The widest ball on which 1 − rate keeps a quarter of its value at the orbit, where `rate` is
    the factor by which a step contracts. Returns the radius, and 1 − rate there."""
    best = 1 - trap.rate(trap.least_radius, None)
    radius = (1 / extent(trap)).mid()
    for _ in range(TRIES):
        tick()
        with suppress(Undecided):
            if (gap := 1 - trap.rate(radius, None)) > best / 4:
                return radius, gap
        radius /= 2 if trap.steps.problem.size <= work.SMALL else 8
    raise Undecided("the steps could not be shown to contract on any ball")


def _earliest(trap: Trap, radius: arb, gap: arb) -> int:
    """A step count from which on bias correction uses up at most a quarter of the `gap`."""
    age = 1
    while age < 2**52:
        tick()
        with suppress(Undecided):
            if trap.defect(age) < gap * radius / 4 and 1 - trap.rate(radius, age) > gap * 3 / 4:
                return age
        age += 1 + age // 4
    raise Undecided("the bias correction dies away too slowly")
