"""Orbits that leave a saddle cycle along its unstable manifold, and return to it."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from typing import TypeAlias

import numpy as np
from scipy.ndimage import minimum_filter1d

from verify.core.aged import decays
from verify.engine.batch import slices
from verify.engine.horseshoe.saddles import NEAR, Saddle
from verify.engine.horseshoe.shadowing import record
from verify.engine.starts import AUTONOMOUS
from verify.model.errors import Undecided

# A shot is a run from the unstable manifold. It begins within this distance of the hub, and is
# watched once it may be e¹³ times as far.
START = 1e-9
UNWATCHED = 13
SAMPLES = 2**21
REACH = 1.0  # the widest gap that is closed in a flow
MAX_SHOTS = 2**14
SHOTS_EACH = 8  # in a flow, for each orbit that may be refined
PATIENCE = 40  # shots in a row that lead to nothing
ENTRANCES, ENTRANCE_PATIENCE = 512, 2  # shots from a segment, and how much longer they are watched
FADED = 1e-13  # a bias correction that no longer matters
# A loop begins and ends this close to the hub's centre, in radii.
CLOSE = 0.95

# A start, the steps after which its run is near the cycle, and the cycle's time there.
Shot: TypeAlias = tuple[np.ndarray, int, float]


@dataclass(frozen=True)
class Homoclinic:
    """An orbit from a cycle back to it. It passes the hub at about the times `first` and `last`,
    and winds around the cycle for a good while before the one and after the other."""

    states: np.ndarray
    first: float
    last: float

    def cuts(self, saddle: Saddle, radius: float, turns: int) -> list[np.ndarray]:
        """The shortest part that runs from the hub of this radius to it, and those that begin
        fewer than `turns` turns earlier."""
        inside, period = self._inside(saddle, radius), round(saddle.period)
        start, stop = round(self.first), round(self.last)
        if not (inside[start] and inside[stop]):
            return []
        while start + period < stop and inside[start + period]:
            start += period
        while start + period < stop and inside[stop - period]:
            stop -= period
        return [self.states[i : stop + 1] for i in range(start, -1, -period)[:turns]]

    def until(self, saddle: Saddle, radius: float) -> np.ndarray:
        """The part from its very beginning to the hub of this radius."""
        inside, period = self._inside(saddle, radius), round(saddle.period)
        stop = round(self.last)
        while stop > period and inside[stop - period]:
            stop -= period
        return self.states[: stop + 1]

    def _inside(self, saddle: Saddle, radius: float) -> np.ndarray:
        offsets = np.abs(np.linalg.solve(saddle.frame, (self.states - saddle.hub).T)) / radius
        offsets[saddle.rates.exits :] *= 2  # the entries must leave room for a whole box
        return offsets.max(axis=0) < CLOSE


def entrances(saddle: Saddle, state: np.ndarray, direction: np.ndarray) -> Iterator[Homoclinic]:
    """True runs of a fresh optimizer that end on the cycle, from between `state` ± `direction`.

    They outlast the bias correction, so that they can go on as orbits of the map.
    """
    step = saddle.run.step
    slowest = max(decays(step.system), default=0)
    unwatched = int(np.log(FADED) / np.log(slowest) / step.steps) if slowest else 0
    starts = state + np.linspace(-1, 1, ENTRANCES)[:, None] * direction
    shots = _returning(saddle, starts, np.zeros(len(starts)), unwatched, ENTRANCE_PATIENCE, age=0)
    for start, steps, rejoins in islice(shots, PATIENCE):
        with suppress(Undecided):
            yield _glued(saddle, start[None], steps, rejoins, direction, age=0)


def homoclinics(saddle: Saddle, attempts: int) -> Iterator[Homoclinic]:
    """True orbits near the shots that come back, the most promising first. Some may repeat."""
    failures = 0
    before = saddle.at(np.arange(-int(saddle.turns(saddle.rates.contraction)) - 16.0, 0))
    for start, steps, rejoins in islice(_shots(saddle, attempts), attempts):
        if (failures := failures + 1) > PATIENCE:
            return
        try:
            orbit = _glued(saddle, np.vstack([before, start]), steps, rejoins)
        except Undecided:
            continue
        away = orbit.states[None, len(before) : len(before) + steps]
        if saddle.run.flows or saddle.nearness(away)[0].max() > NEAR / 2:
            failures = 0
            yield orbit


def _glued(
    saddle: Saddle,
    lead: np.ndarray,
    steps: int,
    rejoins: float,
    free: np.ndarray | None = None,
    age: float = AUTONOMOUS,
) -> Homoclinic:
    """The orbit near `lead`, then so many steps of a shot, and then the cycle from a time on."""
    run, rates, first = saddle.run, saddle.rates, len(lead) - 1
    leave, arrive = saddle.turns(rates.expansion), saddle.turns(rates.contraction)
    [away] = record(run.step, lead[-1:], steps, ages=age)
    after = saddle.at(rejoins + np.arange(1, int(arrive + leave + saddle.period) + 16))
    states = run.shadow(np.vstack([lead, away, after]), free, age)
    waits = -rejoins if run.flows else -rejoins % saddle.period
    return Homoclinic(states, first, first + steps + waits + arrive)


def _watched(saddle: Saddle) -> int:
    """For how many steps to look at a shot."""
    return int(saddle.period + 4 * saddle.rates.slowness + 12 / saddle.run.exponent) + 8


def _shots(saddle: Saddle, attempts: int) -> Iterator[Shot]:
    """Starts on the unstable manifold that come back near the cycle, and after how many steps."""
    run, rates = saddle.run, saddle.rates
    # Their distances from the hub span what one turn of the cycle multiplies them by.
    count = SHOTS_EACH * attempts if run.flows else SAMPLES // _watched(saddle)
    count = min(MAX_SHOTS, count)
    delays = np.tile(np.linspace(0, saddle.period, count // 2), 2)
    mixes = np.random.default_rng(0).normal(size=(len(delays), rates.exits))
    mixes[:, 0] = np.abs(mixes[:, 0]) * np.repeat([1, -1], count // 2)
    directions = mixes @ saddle.frame[:, : rates.exits].T
    sizes = START * np.exp(-rates.expansion * delays)
    sizes /= np.linalg.norm(directions / run.units_at(saddle.hub), axis=1)
    starts = saddle.hub + sizes[:, None] * directions
    unwatched = np.log(NEAR / START) if run.flows else UNWATCHED
    return _returning(saddle, starts, delays, int(unwatched / rates.expansion))


def _returning(
    saddle: Saddle,
    starts: np.ndarray,
    delays: np.ndarray,
    unwatched: int,
    patience: int = 1,
    age: float = AUTONOMOUS,
) -> Iterator[Shot]:
    """Those of a row of starts that come near the cycle, the best first."""
    run, watched = saddle.run, patience * _watched(saddle)
    distance, times = np.empty((2, len(starts), watched), np.float32)
    for rows in slices(len(starts), watched * starts.shape[1], SAMPLES):
        with np.errstate(over="ignore", invalid="ignore"):
            states = record(run.step, starts[rows], watched, 1, unwatched, age)
            distance[rows], times[rows] = saddle.nearness(states)
    if run.flows:  # most distances are not seen, so the rate says when a shot has left
        left = np.arange(watched) >= delays[:, None]
    else:
        left = np.maximum.accumulate(distance, axis=1) >= NEAR
    back = left & (distance < (REACH if run.flows else NEAR))
    # Neighbouring shots follow one path, so only the one that comes closest counts.
    around = minimum_filter1d(distance, 5) if run.flows else distance
    back &= (distance < np.roll(around, 1, 0)) & (distance < np.roll(around, -1, 0))
    shots, moments = np.nonzero(back)
    gaps, steps = distance[back] + 1e-12, unwatched + moments + 1
    lengths = steps - delays[shots] + np.log(gaps) / saddle.rates.contraction
    # Short loops matter most. The length of an entrance does not, and a wide gap is hard to close.
    order = (gaps if run.flows and age != AUTONOMOUS else lengths).argsort(kind="stable")
    for i in order[np.sort(np.unique(shots[order], return_index=True)[1])]:
        yield starts[shots[i]], int(steps[i]), float(times[shots[i], moments[i]])
