"""Finding periodic orbits of any period, and proving each."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import TYPE_CHECKING

import numpy as np

from verify.checker.cells import rests_at_minima
from verify.checker.claims.periodic import MAX_SIZE, require_affordable
from verify.checker.isolation import MAX_DIMENSION
from verify.core.results import Result, undecided
from verify.engine.critical_points import find_rests, midpoints
from verify.engine.doubts import Doubt
from verify.engine.exploration import Exploration, explore
from verify.engine.kernels.kernel import trajectory
from verify.engine.lengths import require_count
from verify.engine.starts import age_of_start, ages_of_scattered, scattered, start
from verify.engine.system import System
from verify.model.errors import Undecided
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.model.progress import keeping
from verify.model.rules import Argument
from verify.provers.orbit import prove_rest
from verify.provers.selection import collect
from verify.provers.suggestions import proving

if TYPE_CHECKING:
    from verify.engine.periodic import Orbit

LIMIT = 4
# `certify` proves an orbit while period × size² is at most this.
CHEAP = 8000
# A long cycle that attracts weakly is classed as a torus.
MAY_CYCLE = (Motion.UNCLASSIFIED, Motion.TORUS)


def prove(problem: Problem, period: int | None = None) -> list[Result]:
    """The orbit that the start approaches, and the longer cycles that other starts approach;
    if there is none, an unstable one. Given a `period`, orbits of that least period."""
    from verify.engine.periodic import LONGEST
    from verify.provers.periodic import prove_orbit

    if period is not None:
        require_count("period", period, 1, LONGEST)
    if problem.loss.network and period in (None, 1, 2):
        short = _on_network(problem, period)
        if short.proved or period or problem.size > MAX_SIZE:
            return [short]
    elif period in (None, 1) and not rests_at_minima(problem):
        exploration = explore(problem)
        if period == 1 or exploration.motion == Motion.FIXED_POINT or problem.size > MAX_SIZE:
            return _rests(problem, exploration)
    require_affordable(problem, period or 1)
    orbits = _attracting(problem) if period is None else _of_period(System(problem), period)
    return collect((prove_orbit(problem, orbit) for orbit in _new(orbits)), LIMIT)


def _on_network(problem: Problem, period: int | None) -> Result:
    """A two-cycle or a point of rest. These proofs take larger networks than longer cycles do."""
    from verify.provers import networks

    if period != 1:
        cycle = networks.as_periodic(networks.search_cycle(problem))
        if cycle.proved or period:
            return cycle
    return networks.search_rest(problem)


def for_certify(problem: Problem, exploration: Exploration) -> list[Result | str]:
    """What `threshold` and `period-two` omit: a fixed point off the minimum, and a long cycle."""
    try:
        rests = [] if rests_at_minima(problem) else _rests(problem, exploration)
    except Undecided as reason:
        rests = [undecided("periodic", problem, reason)]
    with keeping(rests):
        return [*rests, *(_cycle(problem, exploration) if problem.size <= MAX_SIZE else [])]


def reduces_to_positions(problem: Problem) -> bool:
    """Whether `period-two` has an equation for the two-cycles. If not, they are proved here."""
    antipodal = problem.rule.adaptive and problem.quadratic
    return bool(antipodal) or Argument.ALTERNATION in problem.rule.arguments


def _rests(problem: Problem, exploration: Exploration) -> list[Result]:
    if problem.dimension > MAX_DIMENSION:
        raise Undecided(f"a point of rest is checked up to dimension {MAX_DIMENSION}")
    guesses = find_rests(exploration.system, midpoints(exploration)).tolist()
    found = collect((prove_rest(problem, guess) for guess in guesses), LIMIT)
    return found or [undecided("periodic", problem, "the search found no point of rest")]


def _cycle(problem: Problem, exploration: Exploration) -> list[Result | str]:
    shortest = 3 if reduces_to_positions(problem) else 2
    ends = cycling(exploration)[:2]
    if shortest == 2:
        ends = np.vstack([exploration.ends(Motion.PERIOD_TWO)[:1], ends])
    for orbit in _settled(exploration.system, ends, discard=0):
        if orbit.period < shortest:
            continue
        if orbit.period * problem.size**2 > CHEAP:
            return [f"{proving('periodic')} tries to prove a cycle of period {orbit.period}."]
        from verify.provers.periodic import prove_orbit

        return [prove_orbit(problem, orbit)]
    return []


def cycling(exploration: Exploration) -> np.ndarray:
    """The ends of the runs that contract, but not onto a period of one or two."""
    seen = exploration.seen
    contracting = (seen.exponent < -2 / exploration.steps) & (seen.doubt == Doubt.NONE)
    return seen.final[np.isin(seen.motion, MAY_CYCLE) & contracting]


def _settled(system: System, states: Iterable[np.ndarray], discard: int) -> Iterator["Orbit"]:
    for state in states:
        from verify.engine.periodic import find_orbit

        with suppress(Undecided):
            yield find_orbit(system, state, discard=discard)


def _attracting(problem: Problem) -> Iterator["Orbit"]:
    from verify.engine.periodic import find_orbit

    exploration = explore(problem)
    system = exploration.system
    others = [*_settled(system, cycling(exploration)[:8], discard=2**18)]
    try:
        own = [find_orbit(system, start(system), age=age_of_start(problem))]
    except Undecided:
        own = [] if others else [*_shadowed(system, exploration.seen.final[0])][:1]
        if not own and not others:
            raise
    yield from own + others


def _shadowed(system: System, state: np.ndarray) -> Iterator["Orbit"]:
    """Orbits, usually unstable, that a run passes near."""
    from verify.engine.periodic import shoot

    states = trajectory(system, state, 20_000)
    if not np.isfinite(states).all():
        return
    gaps = {p: np.abs(states[p:] - states[:-p]).max(axis=1) for p in range(1, 65)}
    for p in sorted(gaps, key=lambda p: gaps[p].min())[:8]:
        with suppress(Undecided):
            yield shoot(system, states[gaps[p].argmin() :][:p])


def _of_period(system: System, period: int) -> Iterator["Orbit"]:
    """Orbits of this least period: near where each of several runs most nearly repeats, and then
    near the first steps of each."""
    from verify.engine.periodic import find_orbit, shoot

    starts = scattered(system, 16)
    for late in (True, False):
        for state, age in zip(starts, ages_of_scattered(system.problem, len(starts))):
            with suppress(Undecided):
                if late:
                    orbit = find_orbit(system, state, period, age=age)
                else:
                    orbit = shoot(system, trajectory(system, state, period, age=age))
                if orbit.period == period:
                    yield orbit


def _new(orbits: Iterable["Orbit"]) -> Iterator["Orbit"]:
    """Leave out the orbits already seen, and those that differ from one only in signs."""
    seen: list[np.ndarray] = []
    for orbit in orbits:
        sizes = np.abs(orbit.states)
        if not any(
            np.abs(other - sizes[0]).max(axis=1).min() <= 1e-8 * sizes.max() for other in seen
        ):
            seen.append(sizes)
            yield orbit
