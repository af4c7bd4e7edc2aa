"""Saddle cycles that a chaotic run passes.

If the map is nearly that of a flow, a cycle's period is fractional, and so are times along it.
"""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from itertools import accumulate

import numpy as np
from scipy.ndimage import maximum_filter1d
from scipy.spatial import KDTree

from verify.engine.horseshoe.boxes import hub_frame
from verify.engine.horseshoe.runs import Run
from verify.engine.horseshoe.shadowing import crossing, sample, strides
from verify.model.errors import Undecided
from verify.model.progress import counted, tick

RETURNS = 200
# The loops follow a cycle until they are within exp(−PADDING) of it.
PADDING = 17
MAX_PADDING = 40_000  # steps
NEAR = 0.3  # in the units of a run
ROUGH = 0.03  # a fourth difference over the first, above which a hub's phase is hard to read


@dataclass(frozen=True)
class Rates:
    """A saddle's number of unstable directions, and the weakest rate on either side."""

    exits: int
    expansion: float
    contraction: float

    @property
    def slowness(self) -> float:
        return 1 / self.expansion + 1 / self.contraction


@dataclass(frozen=True)
class Saddle:
    """A cycle, as the orbit `states` that winds around it. Its time 0 is the index `origin`."""

    run: Run
    states: np.ndarray
    origin: int
    period: float
    rates: Rates

    @property
    def hub(self) -> np.ndarray:
        return self.states[self.origin]

    @property
    def groups(self) -> list[int]:
        """Where the unstable directions end, and the neutral one if there is one."""
        return [1, 2] if self.run.flows else [self.rates.exits]

    @property
    def stride(self) -> int:
        return self.run.stride(max(self.run.exponent, self.rates.expansion / 2))

    @cached_property
    @np.errstate(all="ignore")
    def frame(self) -> np.ndarray:
        """The hub's axes: the unstable ones, the neutral one if any, the stable ones."""
        index, skipped = divmod(self.origin, self.stride)
        matrices, sizes = self.run.derivatives(self.states[skipped:], self.stride)
        return sizes[index] * hub_frame(matrices, self.groups, index)

    @cached_property
    def tree(self) -> KDTree:
        """The points of a cycle of whole period, in the run's units."""
        return KDTree(self.at(np.arange(self.period)) / self.run.units)

    def nearness(self, states: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """For each state of some orbits, its distance from the cycle, and the cycle's time there.

        A flow is only looked at as it crosses the hub's section, and is infinitely far elsewhere.
        """
        if not self.run.flows:
            states = np.where(np.abs(states) < 1e100, states, 1e100) / self.run.units
            return self.tree.query(states, distance_upper_bound=NEAR)
        neutral = np.linalg.inv(self.frame)[1] * np.sign(self.speed)
        phases = states @ neutral - self.hub @ neutral
        orbit, time = np.nonzero((phases[:, :-1] < 0) & (phases[:, 1:] >= 0))
        before, after = states[orbit, time], states[orbit, time + 1]
        late = phases[orbit, time + 1] / (phases[orbit, time + 1] - phases[orbit, time])
        offsets = after + late[:, None] * (before - after) - self.hub
        distances, times = np.full(phases.shape, np.inf), np.zeros(phases.shape)
        distances[orbit, time + 1] = np.linalg.norm(offsets / self.run.units_at(self.hub), axis=1)
        times[orbit, time + 1] = late
        return distances, times

    @cached_property
    def speed(self) -> float:
        """Of a flow's neutral coordinate at the hub."""
        around = sample(self.states, self.origin + np.array([-0.01, 0.01]))
        return np.linalg.solve(self.frame, around[1] - around[0])[1] / 0.02

    def at(self, times: np.ndarray) -> np.ndarray:
        return sample(self.states, self.origin + times % self.period)

    def turns(self, rate: float) -> float:
        """The steps, rounded up to whole turns, in which this rate shrinks a gap by e^PADDING."""
        return float(np.ceil(PADDING / rate / self.period) * self.period)


def saddles(run: Run) -> Iterator[Saddle]:
    """Cycles near the run, those first that an orbit can approach and leave the soonest."""
    found = []
    for start, period in counted(_returns(run), "Cycles", "tried"):
        with suppress(Undecided):
            turn = run.states[int(start) - 8 : int(start + period) + 16]
            half = int(2 * period + 2 / run.exponent) + 16
            found.append(_wind(run, turn, 8 + start % 1, period, half))
    seen = set()
    for rough in sorted(found, key=_cost):
        with suppress(Undecided, np.linalg.LinAlgError):
            weakest = min(rough.rates.expansion, rough.rates.contraction)
            half = int(1.5 * PADDING / weakest + 3 * rough.period) + 16
            saddle = _wind(run, rough.states, rough.origin, rough.period, half)
            kind = round(saddle.period, 2), round(saddle.rates.expansion * saddle.period)
            if kind not in seen and np.isfinite(saddle.frame).all():
                seen.add(kind)
                yield saddle


def _cost(saddle: Saddle) -> float:
    # Shots cover an unstable manifold of several dimensions only thinly.
    return (saddle.rates.slowness + saddle.period / 5) * saddle.rates.exits**2


def _returns(run: Run) -> list[tuple[float, float]]:
    """The closest returns after each number of visits to a section: when, and after how long."""
    times = np.arange(8.0, len(run.states) - 16)
    if run.flows:
        height = run.states[:-16, -1]
        peaks = np.flatnonzero((height[9:-1] > height[8:-2]) & (height[9:-1] >= height[10:])) + 9
        before, peak, after = (height[peaks + i] for i in (-1, 0, 1))
        times = peaks + (after - before) / (4 * peak - 2 * before - 2 * after)
    if len(times) < 2:
        return []
    points = sample(run.states, times) / run.units
    longest = np.clip(6 / run.exponent, 12, 600) * len(times) / (times[-1] - times[0])
    visits = range(1, min(int(longest) + 2, len(times)))
    found, sums = [], np.cumsum(np.abs(points), axis=0)
    for count in visits:
        tick()
        miss = np.linalg.norm(points[count:] - points[:-count], axis=1)
        periods = times[count:] - times[:-count]
        close = np.flatnonzero(miss < NEAR)
        close = close[miss[close].argsort()][:4096]
        # One for each period and region, since the closest would all be near the same cycle.
        means = (sums[close + count] - sums[close]) / count
        kinds = np.column_stack([periods[close] // 2, means // NEAR])
        firsts = np.sort(np.unique(kinds, axis=0, return_index=True)[1])
        found += [(times[i], periods[i]) for i in close[firsts[: 1 + RETURNS // len(visits)]]]
    return found


def _wind(run: Run, turn: np.ndarray, start: float, period: float, half: int) -> Saddle:
    """The saddle in the middle of an orbit of 2·half steps, near a repeated turn."""
    states = run.shadow(sample(turn, start + np.arange(2 * half) % period))
    origin = half + _hub_time(run, states[half - 2 : half + int(period) + 3]) % round(period)
    if run.flows:
        origin -= round(period) * (origin > half + period / 2)  # away from the loose end
        first = crossing(states, states[origin], origin)
        period = crossing(states, states[origin], origin + period) - first
    else:
        period = _least_period(states[half:] / run.units, round(period))
    return Saddle(run, states, origin, period, _rates(run, states[origin:], period))


def _hub_time(run: Run, states: np.ndarray) -> int:
    """When, after the first two states, to measure the phase: where it moves fastest or, if the
    motion is rough there, as shortly before as it is smooth."""
    fastest = int(np.linalg.norm(np.diff(states[2:-2], axis=0), axis=1).argmax())
    if not run.flows:
        return fastest
    units = run.units_at(states[2:-2])
    first, fourth = np.diff(states, axis=0)[2:-1] / units, np.diff(states, 4, axis=0) / units
    roughness = np.linalg.norm(fourth, axis=1) / np.linalg.norm(first, axis=1)
    roughness = maximum_filter1d(roughness, 9, mode="wrap")
    return fastest - int((np.roll(roughness[::-1], fastest + 1) < ROUGH).argmax())


def _rates(run: Run, states: np.ndarray, period: float) -> Rates:
    """A cycle's rates, from the multipliers of one turn. `Undecided` if it is no saddle."""
    steps = int(period)
    if run.flows:  # the turn ends between two steps
        if steps < 3:
            raise Undecided("a turn is too short for a flow")
        [monodromy] = strides(run.step, states[: steps - 1], steps - 2)
        last = accumulate(
            run.step.jacobian(states[steps - 2 : steps + 3]), _then, initial=monodromy
        )
        [between] = sample(np.reshape(list(last), (6, -1)), np.array([2 + period % 1]))
        monodromy = between.reshape(monodromy.shape)
    else:
        [monodromy] = strides(run.step, states[: steps + 1], steps)
    if not np.isfinite(monodromy).all():
        raise Undecided("the map is not smooth along a cycle")
    moduli = np.sort(np.abs(np.linalg.eigvals(monodromy)))[::-1]
    exponents = np.log(np.maximum([*moduli, 0, 0], 1e-300)) / steps
    neutral = abs(exponents[1]) < min(exponents[0], -exponents[2]) / 3
    exits = 1 if run.flows else int(np.sum(exponents > 0))
    expansion, contraction = exponents[exits - 1], -exponents[exits + run.flows]
    if (run.flows and not neutral) or not min(expansion, contraction) > 0:
        raise Undecided("a cycle is not the right kind of saddle")
    rates = Rates(exits, expansion, min(contraction, 10.0))
    if not PADDING * rates.slowness < MAX_PADDING:
        raise Undecided("a cycle is too nearly neutral, as along a curve of minima")
    return rates


def _then(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return second @ first


def _least_period(states: np.ndarray, period: int) -> int:
    returns = np.linalg.norm(states[1 : period + 1] - states[0], axis=1) < 1e-8
    return int(returns.argmax()) + 1 if returns.any() else period
