"""`certify` on a network: continue the user's run, and prove what it settles on or nears."""

from collections.abc import Iterator
from contextlib import suppress

import numpy as np

from verify.certificates.certificate import Certificate
from verify.checker.claims.periodic import require_affordable
from verify.core.results import Result, distinct, undecided
from verify.engine.classify import WINDOW
from verify.engine.exploration import Exploration
from verify.engine.following import Stage, stages
from verify.engine.lengths import run_length
from verify.engine.periodic import find_orbit, shoot
from verify.engine.starts import age_of_start, start
from verify.engine.system import System
from verify.losses.network.idle import active
from verify.model.errors import Undecided
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.model.progress import OutOfTime, task
from verify.provers.claims.periodic import cycling
from verify.provers.claims.run import FOLLOW, after_arrival, limit_of
from verify.provers.networks import prove_network_cycle, prove_network_point
from verify.provers.observed import conditions, observations, whose_run, zigzags
from verify.provers.periodic import prove_orbit
from verify.provers.suggestions import surveying

# A proof is tried once the run repeats to within this share: of the largest weight if it rests, and
# of a step if it cycles. The next try at that period waits for a gap `NEARER` times as small.
RETURN, RETURN_OF_TWO, NEARER = 1e-7, 1e-5, 1000
# A run has arrived within this share of a point's largest weight, or of an orbit's extent.
AT_POINT, AT_ORBIT = 1e-4, 0.02
# The run goes on for this many of the default run lengths, and is then classed over one more.
LENGTHS = 3
SCANNED = 24  # learning rates in the survey that is suggested


def certify_training(problem: Problem) -> Certificate:
    search = None
    try:
        search = _Search(System(problem))
        return _certify(problem, search)
    except OutOfTime as stop:
        proved = [result for result in search.found() if result.proved] if search else []
        return Certificate(problem, [*proved, undecided("run", problem, stop)])


def _certify(problem: Problem, search: "_Search") -> Certificate:
    length = run_length(problem)
    with task("Continuing the run", "steps", (LENGTHS + 1) * length) as advance:
        for stage in stages(search.system, LENGTHS * length, advance):
            if stage.finite and (limit := search.limit(stage.window)):
                return search.arrived(stage, limit)
        exploration = stage.explored(length, advance)
    results, window = search.surroundings(exploration), exploration.seen.window[0]
    near = [
        search.passage(exploration, r) for r in results if r.proved and np.isfinite(window).all()
    ]
    return Certificate(
        problem, results, observations(exploration) + near, [_scan(problem, results)]
    )


class _Search:
    """The proofs tried along one run, by period. A `window` is some successive states of it."""

    def __init__(self, system: System) -> None:
        assert system.loss.network
        self.system, self.problem = system, system.problem
        self.kept, self.free = active(system.loss.network), system.free
        self.results: dict[int, Result] = {}
        self.tolerances = {2: RETURN_OF_TWO} | dict.fromkeys([1, *range(3, WINDOW // 2)], RETURN)

    def limit(self, window: np.ndarray) -> Result | None:
        """The proved attractor at which these states have arrived, if there is one."""
        if not any(self._reached(window)):
            for period, gap in self._returns(window):
                if gap < self.tolerances[period]:
                    self.tolerances[period] = gap / NEARER
                    self._attempt(period, window[-period:])
                break
        return next(self._reached(window), None)

    def surroundings(self, exploration: Exploration) -> list[Result]:
        """The orbit that a run follows or swings about, and the point that lies in its midst."""
        window, tried = exploration.seen.window[0], self.results.keys()
        if not np.isfinite(window).all():
            self._attempt(1, start(self.system)[None])
            return [self.results[1]]
        if len(cycling(exploration)) and max(tried, default=0) <= 2:
            with suppress(Undecided):
                require_affordable(self.problem, 3)
                states = find_orbit(self.system, window[-1], discard=0).states
                self._attempt(len(states), states)
        swings = zigzags(self._weights(window))
        if swings and exploration.motion != Motion.FIXED_POINT and 2 not in tried:
            self._attempt(2, window[::2].mean(axis=0, keepdims=True))
        if 1 not in tried:
            self._attempt(1, window.mean(axis=0, keepdims=True))
        return self.found()

    def found(self) -> list[Result]:
        """The results so far, one for each object, the longest period first."""
        found = [self.results[period] for period in sorted(self.results, reverse=True)]
        return [r for k, r in enumerate(found) if all(distinct(other, r) for other in found[:k])]

    def arrived(self, stage: Stage, limit: Result) -> Certificate:
        """The attractor, and if it is quick to prove, where the exact run ends."""
        seen = [self._arrival(stage, limit)]
        run = after_arrival(self.problem, stage.steps, len(_points(limit)))
        if run is None:
            return Certificate(self.problem, [limit], seen, [FOLLOW] * (not self.free))
        apart = np.abs(self._essential(_points(limit) - limit_of(run))).max(axis=1).min()
        if apart > self._near(limit):
            seen.append(
                self._sentence(f"The run in floats ended {apart:.2g} from the exact run's limit")
            )
        return Certificate(self.problem, [run, limit], seen)

    def _arrival(self, stage: Stage, limit: Result) -> str:
        distance = self._distances(stage.window[-1:], limit)[0]
        motion = {1: "came to rest", 2: "alternated"}.get(len(_points(limit)), "cycled")
        return self._sentence(
            f"Over {stage.steps:,} steps {whose_run(self.problem)} {motion}, and it ended within "
            f"{max(1.05 * distance, 1e-15):.2g} of the proved {_name(limit)}"
        )

    def passage(self, exploration: Exploration, result: Result) -> str:
        """A sentence on how near the run's last steps came to a proved object."""
        distances = self._distances(exploration.seen.window[0], result)
        return self._sentence(
            f"In the last {WINDOW} of {exploration.steps:,} steps {whose_run(self.problem)} kept "
            f"about {distances.min():.2g} to {distances.max():.2g} from the proved {_name(result)}"
        )

    def _sentence(self, text: str) -> str:
        which = " that affects the loss" * (len(self.kept) < self.problem.dimension)
        if self.free:
            which += f", up to a shift of {' and '.join(own.name for own in self.free)}"
        assumed = conditions(self.problem, age_of_start(self.problem))
        return f"{text}, by the farthest weight{which} ({assumed})."

    def _attempt(self, period: int, states: np.ndarray) -> None:
        with task(f"Trying a proof at period {period}"):
            result = self._prove(period, states)
        # A cycle may turn out shorter than it seemed. It is then left to the proof of that period.
        if result:
            self.results[len(_points(result)) if result.proved else period] = result

    def _prove(self, period: int, states: np.ndarray) -> Result | None:
        problem = self.problem
        if period == 1:
            return prove_network_point(problem, states[-1])
        if period == 2:
            return prove_network_cycle(problem, states[-1])
        try:
            require_affordable(problem, period)
            orbit = shoot(self.system, states)
        except Undecided as reason:
            seen = f"the run nearly repeats after {period} steps, but {reason}"
            return undecided("periodic", problem, seen)
        return prove_orbit(problem, orbit) if orbit.period > 2 else None

    def _returns(self, window: np.ndarray) -> Iterator[tuple[int, float]]:
        """The periods after which the run nearly repeats, each with its relative gap."""
        X = self._weights(window)
        gaps = np.abs(X[::-1] - X[-1]).max(axis=1, initial=0)
        for period in self.tolerances:
            scale = np.abs(X).max(initial=1e-3) if period == 1 else gaps[1]
            moves = period == 1 or gaps[1] > 1e-12 * np.abs(X).max(initial=0)
            if moves and gaps[period] < (RETURN_OF_TWO if period == 2 else RETURN) * scale:
                yield period, gaps[period] / scale

    def _reached(self, window: np.ndarray) -> Iterator[Result]:
        for result in self.results.values():
            attracts = result.proved and result.conclusion.attracts
            if attracts and self._distances(window[-2:], result).max() <= self._near(result):
                yield result

    def _near(self, result: Result) -> float:
        X = self._essential(_points(result))
        return float(AT_ORBIT * np.ptp(X, axis=0).max() or AT_POINT * np.abs(X).max(initial=1e-3))

    def _weights(self, states: np.ndarray) -> np.ndarray:
        return self._essential(self.system.weights(states))

    def _essential(self, weights: np.ndarray) -> np.ndarray:
        """Without the idle weights, and without the shifts of the free parameters."""
        return self.system.transverse(weights)[:, self.kept]

    def _distances(self, states: np.ndarray, result: Result) -> np.ndarray:
        X = self._weights(states)
        return np.min([np.abs(X - x).max(axis=1) for x in self._essential(_points(result))], axis=0)


def _points(result: Result) -> np.ndarray:
    """The weights at each point of a proved orbit or minimum."""
    if result.claim == "threshold":
        return np.array([list(map(float, result.values["minimum"]))])
    states = np.array(vars(result.conclusion)["cycle"], dtype=float)
    return System(result.problem).weights(states)


def _name(result: Result) -> str:
    period = len(_points(result))
    if period == 1:
        return "minimum" if result.claim == "threshold" else "point of rest"
    return "period-two orbit" if period == 2 else f"orbit of period {period}"


def _scan(problem: Problem, results: list[Result]) -> str:
    """Suggest a survey of lr from this rate towards the minimum's threshold, if that is known."""
    lr = float(problem["lr"])
    known = (r.values.get("lr_critical") for r in results if r.proved)
    critical = next((float(value) for value in known if value), lr / 15)
    low, high = max(min(lr, critical) / 2, lr / 1000), 2 * critical if critical > lr else lr
    axis = f"lr={low:.2g}:{high:.3g}:{SCANNED}" + ":log" * (high > 10 * low)
    return f"{surveying(axis)} tries other rates, and proves any at which the run settles."
