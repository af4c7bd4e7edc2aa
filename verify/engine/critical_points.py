"""Finding a loss's minima, and an optimizer's points of rest and two-cycles, in floats."""

import math
from functools import lru_cache

import numpy as np

from verify.core.equations import Pair, Rest
from verify.engine.classify import RECURRENCE
from verify.engine.exploration import Exploration
from verify.engine.newton import max_norm, newton
from verify.engine.starts import scattered
from verify.engine.system import System
from verify.model.motion import Motion
from verify.model.progress import tick

STARTS = 32
ITERATIONS = 80
SETTLED = 1e-10  # Newton's method has converged at this relative step
# Relative to a point's size, nearer than this is the same point.
SAME = 1e-7
# A cycle can be far smaller than its distance from the origin, down to the size of rounding.
ROUNDING = 1e-13
NEAR_ZERO = 1e-13  # weights that stall this near zero are taken to be zero
# The distances from a minimum at which cycles are sought, and around how many minima.
AMPLITUDES = np.logspace(-7, 2, 19)
MINIMA = 4


@np.errstate(all="ignore")
def find_minima(system: System, seen: np.ndarray | None = None) -> np.ndarray:
    """Positions of strict minima: first those downhill from `seen`, and then from the start."""
    starts = _starts(system)
    points = starts if seen is None else np.vstack([seen, starts])
    resting = []
    order, last = np.arange(len(points)), np.full(len(points), np.inf)
    for _ in range(3 * ITERATIONS):
        tick()
        levels = system.value(points)
        slopes, bends = system.gradient(points), system.hessian(points)
        usable = np.isfinite(levels) & _finite(slopes) & _finite(bends)
        points, order, levels = points[usable], order[usable], levels[usable]
        if not len(points):
            break
        step, convex = _descent(slopes[usable], bends[usable])
        done = max_norm(step) <= SETTLED * max_norm(points) + 1e-30
        # Near zero a gradient such as exp(x) − 1 is all rounding, and steps stop shrinking.
        small = system.scale * max_norm(points) <= NEAR_ZERO
        small &= system.scale * max_norm(step) <= NEAR_ZERO
        stalled = small & ~done & (max_norm(step) >= last[order])
        points[stalled], last[order] = 0, max_norm(step)
        done |= stalled
        resting += [(k, x) for k, x in zip(order[done & convex], points[done & convex])]
        points = _line_search(system, points[~done], levels[~done], step[~done])
        order = order[~done]
    found = np.array([x for _, x in sorted(resting, key=lambda pair: pair[0])])
    found = found.reshape(-1, system.dimension)
    return _different(found, SAME * max_norm(found))


@lru_cache(maxsize=1)
def explored_minima(exploration: Exploration) -> np.ndarray:
    """The minima found from an exploration's runs. They are cached, since several claims ask."""
    return find_minima(exploration.system, midpoints(exploration))


def _starts(system: System) -> np.ndarray:
    """The exploration's starts, others farther out, some with positive weights, and the origin."""
    near = scattered(system, STARTS)[:, : system.dimension]
    return np.vstack([near, 8 * near[1:], 40 * np.abs(near[1:8]), 0 * near[:1]])


def _descent(gradients: np.ndarray, hessians: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Newton's step with each curvature made positive, and whether all were so already."""
    curvatures, axes = np.linalg.eigh(hessians)
    floor = 1e-14 * max_norm(curvatures)[:, None] + 1e-300
    slopes = np.einsum("nij,ni->nj", axes, gradients)
    step = np.einsum("nij,nj->ni", axes, slopes / np.maximum(np.abs(curvatures), floor))
    return step, (curvatures > floor).all(axis=1)


def _line_search(
    system: System, points: np.ndarray, level: np.ndarray, step: np.ndarray
) -> np.ndarray:
    """The longest of several fractions of the step that does not go uphill; NaN if none."""
    reach = np.minimum(1, (max_norm(points) + 1 / system.scale) / max_norm(step))[:, None]
    trials = points - 0.25 ** np.arange(12)[:, None, None] * reach * step
    downhill = system.value(trials) <= level + 1e-13 * (1 + np.abs(level))
    chosen = trials[downhill.argmax(axis=0), np.arange(len(points))]
    return np.where(downhill.any(axis=0)[:, None], chosen, np.nan)


def find_rests(system: System, seen: np.ndarray) -> np.ndarray:
    """Positions at which a decoupled decay balances the step: near `seen`, and near minima.

    Where gradients are far above ε the step hardly depends on them, and Newton's method can leap
    about. Such a seed is tried again with a huge ε, which is then halved down to the true one.
    """
    model = system.problem.loss.semidefinite
    minima = np.array([model.origin], float) / system.scale if model else find_minima(system, seen)
    seeds = np.vstack([seen, minima])
    points, found = _rests(system, seeds, ITERATIONS)
    if not found.all():
        eps, lost = system.settings["eps"], seeds[~found]
        for power in range(max(0, math.ceil(math.log2(1e8 / eps))), 0, -1):
            tick()
            lost, _ = _rests(system.replace(eps=eps * 2.0**power), lost, 4)
        points[~found], found[~found] = _rests(system, lost, ITERATIONS)
    return _different(points[found], SAME * max_norm(points[found]))


def _rests(system: System, seeds: np.ndarray, steps: int) -> tuple[np.ndarray, np.ndarray]:
    """Where Newton's method takes each seed, and whether it converged."""
    equation = Rest(system)
    points, last = newton(equation, seeds, lambda X, step: step <= 1e-15 * max_norm(X), steps)
    return points, last <= SETTLED * max_norm(points) + 1e-30


def _completed(equation: Pair, positions: np.ndarray) -> np.ndarray:
    """Each position, with the one that would follow it on a two-cycle."""
    return np.hstack([positions, positions - 2 * equation.image(equation.gradient(positions))])


def _cycles(equation: Pair, seeds: np.ndarray) -> np.ndarray:
    """The two-cycles that Newton's method reaches from the seeds (x, x′), in their order."""

    def moves(pairs: np.ndarray) -> np.ndarray:
        return max_norm(_jumps(pairs)) > ROUNDING * max_norm(pairs) + 1e-30

    def settled(pairs: np.ndarray, step: np.ndarray) -> np.ndarray:
        return step <= np.minimum(SETTLED * max_norm(pairs), max_norm(_jumps(pairs)) / 1000)

    pairs, last = newton(equation, seeds, lambda x, step: ~moves(x) | settled(x, step), ITERATIONS)
    return pairs[moves(pairs) & settled(pairs, last)]


@np.errstate(all="ignore")
def find_cycles(exploration: Exploration) -> np.ndarray:
    """Rows (x, x′) of two-cycles: first those that runs settled on, then the one at the start."""
    system = exploration.system
    equation, d = Pair(system), system.dimension
    last_two = exploration.seen.window[:, -2:, :d].reshape(-1, 2 * d)
    seeds = [last_two[exploration.seen.motion == Motion.PERIOD_TWO]]
    seeds.append(_completed(equation, _starts(system)[:1]))
    for centre in explored_minima(exploration)[:MINIMA]:
        swings = _swings(system, centre)
        seeds.append(np.hstack([centre + swings, centre - swings]))
    far = np.random.default_rng(0).normal(size=(4 * STARTS, 2 * d)) * 2 / system.scale
    seeds += [last_two, _completed(equation, _starts(system)), far]
    pairs = _greater_first(_cycles(equation, np.vstack(seeds)))
    return _different(pairs, np.minimum(SAME * max_norm(pairs), max_norm(_jumps(pairs)) / 100))


def midpoints(exploration: Exploration) -> np.ndarray:
    """The mean position of each run that stayed at a point or on a two-cycle."""
    window = exploration.seen.window[exploration.seen.recurrence[:, 1] <= RECURRENCE]
    return window[..., : exploration.system.dimension].mean(axis=1)


def _swings(system: System, centre: np.ndarray) -> np.ndarray:
    """Displacements along the sharpest axes of a minimum, where cycles are born."""
    axes = np.linalg.eigh(system.hessian(centre)).eigenvectors.T[::-1][:3]
    swings = (axes[:, None] * AMPLITUDES[:, None]).reshape(-1, system.dimension)
    # An adaptive optimizer far past its threshold steps by about 1 in every coordinate.
    return np.vstack([np.sign(axes) / 2, swings]) if system.rule.adaptive else swings


def _greater_first(pairs: np.ndarray) -> np.ndarray:
    """Begin each cycle at the point that is greater in the first coordinate that moves."""
    jumps = _jumps(pairs)
    leading = (np.abs(jumps) > 1e-6 * max_norm(jumps)[:, None]).argmax(axis=1)
    forward = jumps[np.arange(len(pairs)), leading] > 0
    return np.where(forward[:, None], pairs, np.roll(pairs, jumps.shape[1], axis=1))


def _jumps(pairs: np.ndarray) -> np.ndarray:
    """x − x′, for each row (x, x′)."""
    return np.subtract(*np.hsplit(pairs, 2))


def _different(points: np.ndarray, tolerances: np.ndarray) -> np.ndarray:
    kept = []
    while len(points):
        tick()
        kept.append(points[0])
        others = max_norm(points - points[0]) > tolerances[0] + 1e-20
        points, tolerances = points[others], tolerances[others]
    return np.array(kept).reshape(-1, points.shape[1])


def _finite(batch: np.ndarray) -> np.ndarray:
    return np.isfinite(batch).all(axis=tuple(range(1, batch.ndim)))
