"""Loops that return to the hub at a chosen phase, for maps that are nearly those of flows.

An excursion takes a fractional time, so it shifts the phase. Among the sums of a few such times,
some are whole numbers to ten digits. Meeting in the middle finds them. A word is a list of passages
from the hub to the hub, and becomes one loop.
"""

from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import cache

import numpy as np

from verify.engine.horseshoe.loops import CLOSE, START, Homoclinic, homoclinics
from verify.engine.horseshoe.saddles import NEAR, PADDING, Saddle
from verify.engine.horseshoe.shadowing import crossing, sample, smoothed
from verify.engine.starts import AUTONOMOUS
from verify.engine.tori.fourier import wrap
from verify.model.errors import Undecided
from verify.model.progress import counted, task

HARMONICS = (0, 2, 5)
TIMING = 5e-8  # the error allowed in a duration
FEWEST = 16  # excursions
ATTEMPTS = 12  # for each that is wanted
MISSES = 24  # words in a row whose orbits do not land as their durations said
MAX_HALF_WORDS = 4 * 10**6


@dataclass(frozen=True)
class Passage:
    """An orbit from the hub, which it passes at the time `first`, to the hub."""

    states: np.ndarray
    first: float
    series: np.ndarray  # of its duration, as a function of the time at which it begins

    def duration(self, times: np.ndarray) -> np.ndarray:
        return _waves(times, len(self.series) // 2) @ self.series

    def advance(self, phases: np.ndarray) -> np.ndarray:
        return (phases + self.duration(phases)) % 1

    def retreat(self, phases: np.ndarray) -> np.ndarray:
        """The inverse of `advance`, read off a table and then corrected."""
        grid = np.linspace(0, 1, 4097)
        earlier = np.interp(phases, self.advance(grid), self.duration(grid), period=1)
        return (phases - self.duration(phases - earlier)) % 1

    def trimmed(self, turn: "Passage", early: int, late: int) -> "Passage":
        """Without so many turns of the cycle at its beginning and at its end."""
        first = np.arange(16) / 16
        last, period = first + self.duration(first), turn.series[0]
        for _ in range(early):
            first = first + turn.duration(first)
        for _ in range(late):
            last = last - turn.duration(last - period)
        waves = _waves(first, max(len(self.series), len(turn.series)) // 2)
        series = np.linalg.lstsq(waves, last - first)[0]
        return Passage(self.states, self.first + early * period, series)


def _waves(times: np.ndarray, harmonics: int) -> np.ndarray:
    angles = 2 * np.pi * np.multiply.outer(times % 1, np.arange(harmonics + 1))
    return np.concatenate([np.cos(angles), np.sin(angles[..., 1:])], axis=-1)


def _passage(saddle: Saddle, orbit: Homoclinic) -> Passage:
    """Time the orbit from more and more fractions of a step, until a Fourier series fits."""
    run, states, steps = saddle.run, orbit.states, np.arange(len(orbit.states) - 1)

    @cache
    def timed(shift: float) -> list[float]:
        shifted = run.shadow(sample(states, steps + shift)) if shift else states
        return [crossing(shifted, saddle.hub, time - shift) for time in (orbit.first, orbit.last)]

    for harmonics in HARMONICS:
        count = 2 * harmonics + 2
        first, last = np.array([timed(i / count) for i in range(count)]).T
        waves = _waves(first, harmonics)
        series = np.linalg.lstsq(waves, last - first)[0]
        if np.abs(waves @ series - last + first).max() < TIMING:
            return Passage(states, crossing(states, saddle.hub, orbit.first), series)
    raise Undecided("the duration of an excursion depends too sharply on its phase")


def _lands(word: list[Passage], phase: float, target: float, reach: float) -> bool:
    """Whether a word takes `phase` to within `reach` of `target`, and spreads it only a little."""
    phases = phase + np.array([0, reach])
    for passage in word:
        phases = passage.advance(phases)
    miss, neighbour = wrap(phases - target)
    return bool(abs(miss) <= reach and abs(neighbour - miss) < 1.1 * reach)


def passages(saddle: Saddle, count: int) -> list[Passage]:
    """One turn of a cycle, and then up to `count` excursions from it of different durations."""
    turn = Homoclinic(saddle.states, saddle.origin, saddle.origin + saddle.period)
    found, seen = [_passage(saddle, turn)], np.zeros(1)
    with task("Excursions from a cycle", "timed", count) as advance:
        for orbit in homoclinics(saddle, ATTEMPTS * count):
            with suppress(Undecided):
                first, last = (
                    crossing(orbit.states, saddle.hub, t) for t in (orbit.first, orbit.last)
                )
                # Durations that differ by whole turns add nothing.
                if np.all(np.abs(np.sin(np.pi * (seen - last + first) / saddle.period)) > 1e-6):
                    seen = np.append(seen, last - first)
                    found.append(_passage(saddle, orbit))
                    advance()
            if len(found) > count:
                break
    if len(found) <= FEWEST:
        raise Undecided("too few different orbits return to a cycle")
    return found


class Alphabet:
    """The passages, cut down to what a hub of one radius needs."""

    def __init__(self, saddle: Saddle, passages: list[Passage], radius: float) -> None:
        self.saddle, self.radius, self.turn = saddle, radius, passages[0]
        self.excursions = list(map(self._trimmed, passages[1:]))
        self.centre = self.turn.first - saddle.origin  # when the hub's centre is passed

    def _trimmed(self, passage: Passage) -> Passage:
        saddle, rates, period = self.saddle, self.saddle.rates, self.saddle.period
        turns = period * np.arange(passage.series[0] // period)
        times = passage.first + np.array([turns, passage.series[0] - turns])
        centre, _ = smoothed(saddle.states, np.array(self.turn.first))
        offsets = (smoothed(passage.states, times)[0] - centre) @ np.linalg.inv(saddle.frame).T
        close = np.abs(offsets) < self.radius * CLOSE / 2  # the rest is room for a box
        inside = close[0, :, 0], close[1, :, 2:].all(axis=1)
        early, late = (max(0, int(side.argmin()) - 1) for side in inside)
        # Durations add up only if each passage has faded out before the next one matters.
        leaves = np.log(NEAR / START) / rates.expansion
        arrives = saddle.turns(rates.contraction) - late * period
        spare = leaves + arrives - PADDING / min(rates.expansion, rates.contraction)
        return passage.trimmed(self.turn, int(np.clip(spare // period, 0, early)), late)

    def loops(self, offset: float, tolerance: float) -> Iterator[np.ndarray]:
        """Orbits that take the neutral coordinate from `offset` to within `tolerance` of 0."""
        lead = self.saddle.hub + offset * self.saddle.frame[:, 1]
        time = self.centre - offset / self.saddle.speed
        return self._continued(lead[None], time, self.saddle.frame[:, 0], tolerance)

    def single_letters(self) -> Iterator[np.ndarray]:
        """An orbit from the hub's centre along each excursion, at whatever phase it ends."""
        for passage in self.excursions:
            yield self._orbit(
                self.saddle.hub[None], self.centre, [passage], self.saddle.frame[:, 0]
            )

    def entrances(
        self, orbit: Homoclinic, free: np.ndarray, tolerance: float
    ) -> Iterator[np.ndarray]:
        """The same for an orbit that comes from afar, and whose start may move along `free`."""
        time = crossing(orbit.states, self.saddle.hub, orbit.last)
        return self._continued(orbit.states[: round(time)], time, free, tolerance, age=0)

    def _continued(
        self,
        lead: np.ndarray,
        time: float,
        free: np.ndarray,
        tolerance: float,
        age: float = AUTONOMOUS,
    ) -> Iterator[np.ndarray]:
        saddle, misses = self.saddle, 0
        for word in self._words(time, tolerance):
            with suppress(Undecided):
                states = self._orbit(lead, time, word, free, age)
                if abs(np.linalg.solve(saddle.frame, states[-1] - saddle.hub)[1]) < 1.2 * tolerance:
                    misses = -1
                    yield states
            if (misses := misses + 1) > MISSES:
                return

    def _words(self, time: float, tolerance: float) -> Iterator[list[Passage]]:
        """Passages that begin at this time, and end with a neutral coordinate below `tolerance`."""
        ahead = np.array([time])
        behind = [np.array([self.centre % 1])]
        while len(behind) * self.saddle.period < self.excursions[0].series[0]:
            behind.append(self.turn.retreat(behind[-1]))
        early, late = _Words(ahead), _Words(np.concatenate(behind))
        while True:
            if len(early.phases) <= len(late.phases):
                early.extend([passage.advance for passage in self.excursions])
            else:
                late.extend([passage.retreat for passage in self.excursions])
            order = late.phases.argsort()
            reach = tolerance / abs(self.saddle.speed)
            low, high = (
                np.searchsorted(late.phases[order], early.phases + x) for x in (-reach, reach)
            )
            words = {}
            for i in np.flatnonzero(low < high)[:1000]:
                (_, head), (waits, tail) = early.spell(i), late.spell(order[low[i]])
                word = [self.excursions[k] for k in (*head, *tail[::-1])] + [self.turn] * waits
                if _lands(word, ahead[0], self.centre, reach):
                    words[*head, *tail] = word
            yield from sorted(words.values(), key=lambda word: sum(x.series[0] for x in word))
            if min(len(early.phases), len(late.phases)) * len(self.excursions) > MAX_HALF_WORDS:
                return

    def _orbit(
        self,
        lead: np.ndarray,
        time: float,
        word: list[Passage],
        free: np.ndarray,
        age: float = AUTONOMOUS,
    ) -> np.ndarray:
        """The orbit that begins like `lead`, passes the hub at this time, and follows the word."""
        saddle, pieces = self.saddle, [lead]
        done, turns = len(lead), round(saddle.turns(saddle.rates.expansion) / saddle.period)
        for count, passage in enumerate([*word, *[self.turn] * turns], 1):
            later = time + float(passage.duration(np.array(time)))
            steps = np.arange(done, round(later))
            pieces.append(sample(passage.states, passage.first + steps - time))
            time, done = later, round(later)
            if count == len(word):
                length = round(time - self.centre)
        return saddle.run.shadow(np.concatenate(pieces), free, age)[: length + 1]


class _Words:
    """The phases after all words of one length, from each of some roots."""

    def __init__(self, roots: np.ndarray) -> None:
        self.phases, self.shape = roots, [len(roots)]

    def extend(self, maps: list[Callable[[np.ndarray], np.ndarray]]) -> None:
        self.phases = np.stack(
            [move(self.phases) for move in counted(maps, "Words", "letters")], axis=1
        ).ravel()
        self.shape.append(len(maps))

    def spell(self, index: int) -> tuple[int, list[int]]:
        root, *letters = map(int, np.unravel_index(index, self.shape))
        return root, letters
