"""The curves of one run in floats: its loss and its sharpness against the step."""

from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np
from scipy.sparse.linalg import LinearOperator, eigsh
from sympy import Expr

from verify.engine.batch import slices
from verify.engine.kernels.kernel import Ensemble, step_cost
from verify.engine.lengths import run_length
from verify.engine.starts import age_of_start, start
from verify.engine.system import System
from verify.model.motion import Motion
from verify.model.progress import counted, task
from verify.model.rules import POWERS, Argument, Rule, W, q, rule
from verify.symbolic.steady import antipodal

# A run is followed in stages, each half as long as all before it, until it has settled.
FIRST_STAGE, STAGES = 48, 20
# It has settled when a stage moves it by this share: of one step, or of its way from the start.
ON_ORBIT, AT_REST = 1e-2, 1e-5
STEADY = 1e-3  # how nearly the divisors, and the steps of an alternation, must repeat
ROUNDING = 1e-12  # a step of this share of the largest weight counts as none
# The last steps that are kept: of a run that alternates, and of one that keeps moving.
FEW, MANY = 16, 2000
WORK = 10**9  # multiplications, about a second, for the losses and again for the sharpness
ENTRIES = 4 * 10**6  # in all the states that are kept
FEWEST_SAMPLES, MOST_EIGENVALUES = 80, 2000
DENSE = 100  # above this dimension no Hessian is formed
LANCZOS_STEPS = 40  # products with the Hessian, for one eigenvalue
CALL = 10**5  # Python's overhead in each, counted in multiplications


@dataclass(frozen=True)
class Curve:
    """Some states of a run, each after so many `steps`."""

    system: System
    steps: np.ndarray
    states: np.ndarray

    @property
    def weights(self) -> np.ndarray:
        return self.system.weights(self.states) + np.array(self.system.loss.origin, dtype=float)

    @cached_property
    @np.errstate(all="ignore")
    def losses(self) -> np.ndarray:
        parts = np.array_split(self.states, 1 + len(self.states) // 64)
        return np.concatenate([self.system.value(part) for part in parts])

    def thinned(self, count: int) -> "Curve":
        """About `count` states, densest at the beginning, and in pairs to show an alternation."""
        if count >= len(self.steps):
            return self
        places = np.geomspace(self.steps[0] + 1, self.steps[-1] + 1, count // 2) - 1
        firsts = np.searchsorted(self.steps, places)
        kept = np.union1d(firsts, firsts + 1)
        kept = kept[kept < len(self.steps)]
        return Curve(self.system, self.steps[kept], self.states[kept])

    @np.errstate(all="ignore")
    def divisors(self) -> np.ndarray:
        """What the optimizer divides each weight's step by: PyTorch's √v̂ + ε, or else 1."""
        system, d = self.system, self.system.dimension
        if not system.rule.adaptive:
            return np.ones((len(self.steps), d))
        ages = (age_of_start(system.problem) + self.steps)[:, None]
        powers = [system.settings.get(name, 0) ** ages for name in ("beta1", "beta2")]
        gain = system.bound((_gain(system.rule),), *POWERS, W)
        ratio = gain(0.0, 0.0, 0.0)[0] / gain(*powers, self.states[:, -d:])[0]
        return np.asarray(system.least_divisor * ratio)

    def sharpness(self) -> tuple[np.ndarray, np.ndarray]:
        """Some steps, and at each the greatest eigenvalue of the Hessian over the divisors."""
        system, d = self.system, self.system.dimension
        dense, product = d <= DENSE, _cost(system)
        cost = d * (product + d * d) if dense else LANCZOS_STEPS * (product + CALL)
        curve = self.thinned(int(np.clip(2 * WORK // cost, FEWEST_SAMPLES, MOST_EIGENVALUES)))
        greatest, scales = _dense if dense else _lanczos, curve.divisors() ** -0.5
        parts = list(slices(len(scales), cost, WORK // 100))
        batches = counted(parts, "Finding the sharpness", "batches")
        values = np.concatenate([greatest(system, curve.states[p], scales[p]) for p in batches])
        # A fresh optimizer has no divisor before its first step.
        known = (age_of_start(system.problem) + curve.steps > 0) | (not system.rule.adaptive)
        return curve.steps[known], values[known]


@dataclass(frozen=True)
class Run:
    """`motion` is unclassified unless the run rests, alternates or diverges."""

    whole: Curve
    end: Curve
    motion: Motion


def threshold(system: System) -> float | None:
    """The sharpness, as `Curve` has it, above which a minimum repels if the divisors stay put."""
    # A decay that differs between parameter groups is taken as acting fully on all of them.
    # That moves the threshold by the fraction lr·decay/2 at most.
    alike = rule(system.rule.name, *(name for name in system.rule.options if name != "grouped"))
    if Argument.THRESHOLD not in alike.arguments:
        return None
    critical = system.bound((antipodal(alike).critical_sharpness,))()[0]
    return float(critical / system.least_divisor)


def follow(system: System) -> Run:
    """From the problem's start, until the run settles or has had the default number of steps."""
    loss, first = system.problem.loss, start(system)[None]
    samples = max(4 * FEWEST_SAMPLES, min(WORK // _cost(system), ENTRIES // system.size) // 4)
    most = min(run_length(system.problem), max(MANY, 10 * WORK // step_cost(loss)))
    ensemble = Ensemble(system, first, vectors=0, ages=age_of_start(system.problem))
    stages, motion = [Curve(system, np.zeros(1, int), first)], Motion.UNCLASSIFIED
    with task("Following the run"):
        while motion == Motion.UNCLASSIFIED and ensemble.steps < most:
            length = min(max(FIRST_STAGE, ensemble.steps // 4 * 2), most - ensemble.steps)
            stride = length * STAGES // (4 * samples) | 1
            stages.append(_record(ensemble, system, 2 * -(-length // (2 * stride)), stride))
            stages.append(end := _record(ensemble, system, FEW, 1))
            motion = _motion(stages[0], stages[-3], end)
        if motion == Motion.UNCLASSIFIED and _alternates(end):  # though it may still drift
            motion = Motion.PERIOD_TWO
        if motion == Motion.UNCLASSIFIED:
            stages.append(end := _record(ensemble, system, min(MANY, samples), 1))
    steps, states = (np.concatenate(p) for p in zip(*((c.steps, c.states) for c in stages)))
    bounded = np.logical_and.accumulate((np.abs(states) < 1e100).all(axis=1))
    return Run(Curve(system, steps[bounded], states[bounded]), end, motion)


def _cost(system: System) -> int:
    """The multiplications that one gradient is worth in NumPy, where a network is far slower."""
    cost = step_cost(system.problem.loss)
    return 20 * cost + CALL if system.loss.network else cost


def _record(ensemble: Ensemble, system: System, count: int, stride: int) -> Curve:
    steps = ensemble.steps + stride * np.arange(1, count + 1)
    return Curve(system, steps, ensemble.record_alone(count, stride))


@np.errstate(all="ignore")
def _motion(first: Curve, before: Curve, end: Curve) -> Motion:
    """An even number of steps lie between the last states of `before` and of `end`."""
    if not (np.abs(end.states) < 1e100).all():
        return Motion.DIVERGED
    # Between its spikes an adaptive run can seem to rest, while its divisors still fall.
    if not np.allclose(before.divisors()[-1], end.divisors()[-1], rtol=STEADY, atol=0):
        return Motion.UNCLASSIFIED
    last = end.weights[-1]
    moved, step = (np.abs(last - x).max() for x in (before.weights[-1], end.weights[-2]))
    if moved < ON_ORBIT * step and _alternates(end):
        return Motion.PERIOD_TWO
    rests = max(moved, step) <= AT_REST * np.abs(last - first.weights[0]).max()
    settles = step <= max(moved, ROUNDING * np.abs(last).max())
    return Motion.FIXED_POINT if rests and settles else Motion.UNCLASSIFIED


def _alternates(end: Curve) -> bool:
    weights = end.weights
    step, gap = (np.abs(weights[-1] - x).max() for x in (weights[-2], weights[1::2]))
    return bool(gap < STEADY * step and step > ROUNDING * np.abs(weights).max())


@cache
def _gain(step: Rule) -> Expr:
    """How far a small gradient moves a weight, given the memory W after the step."""
    quiet = dict.fromkeys((q, *step.state[:-1]), 0)
    slope = (step.corrected or step.update)[0].diff(q).subs(quiet)
    return slope.subs(W, W**2 / step.update[-1].subs(quiet))


@np.errstate(all="ignore")
def _dense(system: System, states: np.ndarray, scales: np.ndarray) -> np.ndarray:
    matrices = scales[:, :, None] * system.hessian(states) * scales[:, None]
    finite = np.isfinite(matrices).all(axis=(1, 2))
    matrices[~finite] = 0
    return np.where(finite, np.linalg.eigvalsh(matrices)[:, -1], np.nan)


def _lanczos(system: System, states: np.ndarray, scales: np.ndarray) -> np.ndarray:
    guess = np.random.default_rng(0).normal(size=system.dimension)

    @np.errstate(all="ignore")
    def greatest(weights: np.ndarray, scale: np.ndarray) -> float:
        def times(v: np.ndarray) -> np.ndarray:
            bent = system.loss.curvature(system.numbers, weights, (scale * v.ravel())[:, None])
            return np.asarray(scale * bent[:, 0])

        if not 0 < np.abs(times(guess)).max() < 1e100:
            return np.nan
        operator = LinearOperator((len(guess), len(guess)), times, dtype=float)
        return float(eigsh(operator, 1, which="LA", v0=guess, tol=1e-4)[0][0])

    return np.array(list(map(greatest, system.weights(states), scales)))
