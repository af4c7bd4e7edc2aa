"""True orbits near pieces of orbits that were glued together, and the directions along them."""

from collections.abc import Callable
from itertools import islice

import numpy as np
from scipy.linalg import solveh_banded

from verify.core.aged import decays, later_steps
from verify.engine.cocycle import generic_frame
from verify.engine.iterate import Iterate, transform
from verify.engine.kernels.kernel import Ensemble
from verify.engine.newton import converged
from verify.engine.starts import AUTONOMOUS
from verify.model.errors import Undecided

NEIGHBOURS = np.arange(-2, 4)
LONGEST_CORRECTION = 0.3
STALLED = 4  # rounds of Newton's method in which no correction is the shortest yet
NUDGE = 1e-7  # of a finite difference


def sample(states: np.ndarray, times: np.ndarray) -> np.ndarray:
    """An orbit at fractional times, by local interpolation. At whole times it is exact."""
    base = np.clip(np.floor(times).astype(int), -NEIGHBOURS[0], len(states) - 1 - NEIGHBOURS[-1])
    total = np.zeros((len(times), states.shape[1]))
    for i in NEIGHBOURS:
        others = NEIGHBOURS[i != NEIGHBOURS]
        weight = np.prod(((times - base)[:, None] - others) / (i - others), axis=1)
        total += weight[:, None] * states[base + i]
    return total


def smoothed(states: np.ndarray, times: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """An orbit under a Gaussian blur, and its velocity. They are analytic functions of the orbit,
    whichever steps the times fall between."""
    near = np.rint(times).astype(int)[..., None] + np.arange(-10, 11)
    if near.min() < 0 or near.max() >= len(states):
        raise Undecided("an orbit does not pass the hub where it should")
    lags = (near - times[..., None])[..., None]
    weights = np.exp(-(lags**2) / 3)
    weights /= weights.sum(-2, keepdims=True)
    points = (weights * states[near]).sum(-2)
    return points, (weights * lags / 1.5 * (states[near] - points[..., None, :])).sum(-2)


def crossing(states: np.ndarray, point: np.ndarray, time: float) -> float:
    """The fractional time, near `time`, at which the smoothed orbit is closest to `point`."""
    for _ in range(40):
        position, velocity = smoothed(states, np.array(time))
        change = (position - point) @ velocity / (velocity @ velocity)
        if abs(change) < 1e-11:
            return float(time - change)
        time -= np.clip(np.nan_to_num(change), -2, 2)
    raise Undecided("an orbit does not pass the hub where it should")


def record(
    step: Iterate,
    starts: np.ndarray,
    count: int,
    every: int = 1,
    discard: int = 0,
    ages: np.ndarray | float = AUTONOMOUS,
) -> np.ndarray:
    """Every so many states of the orbits from `starts`, after some: (orbit, time, state)."""
    ensemble = Ensemble(step.system, starts, vectors=0, ages=ages)
    ensemble.advance(discard * step.steps)
    states = ensemble.record(count, every * step.steps)
    if step.mirrored:
        states *= step.signs ** (discard + every * np.arange(1, count + 1))[:, None]
    return states


@np.errstate(all="ignore")
def shadow(
    step: Iterate,
    states: np.ndarray,
    units: Callable[[np.ndarray], np.ndarray],
    leap: int,
    free: np.ndarray | None = None,
    age: float = AUTONOMOUS,
) -> np.ndarray:
    """An orbit near `states`, by Newton's method on those that are a `leap` apart, with the
    correction that is least in the `units` at each.

    Its ends are loose, except that the first state moves only along `free`, if that is given.
    """
    nodes, previous, lengths = states[::leap], np.inf, []
    ages = age + leap * step.steps * np.arange(len(nodes))
    for done in range(18):
        scales = units(nodes)
        images, jacobians = _linearized(step, nodes[:-1], scales, leap, ages[:-1])
        residual = (images - nodes[1:]) / scales[1:]
        error = np.abs(residual).max() / np.abs(nodes / scales).max()
        if converged(error / leap, previous / leap, noise=1e-13):
            between = record(step, nodes, leap - 1, ages=ages)
            return np.hstack([nodes[:, None], between]).reshape(-1, states.shape[1])[: len(states)]
        if not np.isfinite(error):
            break
        if free is not None:
            jacobians[0] = jacobians[0] @ _projector(free / scales[0])
        try:
            correction = _least_correction(jacobians, residual)
        except np.linalg.LinAlgError:
            break
        lengths.append(length := np.abs(correction).max())
        if not length < (24 - done) * LONGEST_CORRECTION or done - np.argmin(lengths) >= STALLED:
            break
        damping = min(1, LONGEST_CORRECTION / length)
        nodes, previous = nodes - damping * scales * correction, error
    raise Undecided("Newton's method found no orbit near the glued pieces")


def _linearized(
    step: Iterate, nodes: np.ndarray, scales: np.ndarray, leap: int, ages: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Where each node is after a leap, and the derivative of that, from its scales to the next.

    Differences of compiled runs cost far less than products of Jacobians.
    """
    count, size = nodes.shape
    starts = nodes[:, None] + NUDGE * np.eye(size + 1, size, -1) * scales[:-1, None]
    ends = record(step, starts.reshape(-1, size), 1, leap, ages=ages.repeat(size + 1))
    ends = ends.reshape(count, size + 1, size)
    return ends[:, 0], ((ends[:, 1:] - ends[:, :1]) / (NUDGE * scales[1:, None])).mT


def _projector(direction: np.ndarray) -> np.ndarray:
    return np.outer(direction, direction) / (direction @ direction)


def _least_correction(jacobians: np.ndarray, residual: np.ndarray) -> np.ndarray:
    """The least ξ with Jⱼξⱼ − ξⱼ₊₁ = residualⱼ. Its normal equations are block tridiagonal."""
    count, size = residual.shape
    transposed = jacobians.transpose(0, 2, 1)
    rows = np.zeros((count, size, 3 * size))
    rows[..., :size] = jacobians @ transposed + np.eye(size)
    rows[:-1, :, size : 2 * size] = -transposed[1:]
    bands = np.stack([rows[:, i, i : i + 2 * size] for i in range(size)], axis=1)
    weights = solveh_banded(
        bands.reshape(-1, 2 * size).T,
        residual.ravel(),
        overwrite_ab=True,
        lower=True,
        check_finite=False,
    ).reshape(count, size)
    correction = np.zeros((count + 1, size))
    correction[:-1] = transform(transposed, weights)
    correction[1:] -= weights
    return correction


def strides(step: Iterate, states: np.ndarray, stride: int, age: float = AUTONOMOUS) -> np.ndarray:
    """The derivative over each `stride` steps from the first of `states` to the last."""
    jacobians, size = _jacobians(step, states[:-1], age), states.shape[1]
    padding = np.broadcast_to(np.eye(size), (-len(jacobians) % stride, size, size))
    factors = np.concatenate([jacobians, padding]).reshape(-1, stride, size, size)
    while factors.shape[1] > 1:  # in pairs, since each call of NumPy costs more than its products
        even = factors.shape[1] // 2 * 2
        factors = np.hstack([factors[:, 1::2] @ factors[:, :even:2], factors[:, even:]])
    return factors[:, 0]


def _jacobians(step: Iterate, states: np.ndarray, age: float) -> np.ndarray:
    if age == AUTONOMOUS or not step.system.rule.corrected:
        return step.jacobian(states)
    ages, product = age + step.steps * np.arange(len(states))[:, None], np.eye(states.shape[1])
    powers = [decay**ages for decay in decays(step.system)]
    for G in islice(later_steps(step.system, powers), step.steps):
        product = step.signs[:, None] * G.jacobian(states) @ product
        states = step.signs * G.step(states)
    return product


def splitting(
    matrices: np.ndarray,
    groups: list[int],
    ends: np.ndarray | None,
    first: np.ndarray | None = None,
) -> np.ndarray:
    """Frames before, between and after `matrices`, which map each group of columns to itself.

    A group ends at each index of `groups`, and the last one holds the most contracted directions.
    The splitting agrees with the frame `ends` as far as it can. Without one, it is wrong near them.
    If `first` is given, it begins with that frame instead.
    """
    ends = generic_frame(matrices.shape[1]) if ends is None else ends
    forward = _flags(matrices, ends if first is None else first)
    backward = _flags(matrices[::-1].transpose(0, 2, 1), np.linalg.inv(ends).T)[::-1]
    frames = backward.copy()
    for low, high in zip([0, *groups], groups):
        # What grows at least this fast in the past, and no faster in the future.
        faster, group = forward[..., :low], forward[..., low:high]
        dual = backward[..., :low].transpose(0, 2, 1)
        group = group - faster @ np.linalg.solve(dual @ faster, dual @ group)
        frames[..., low:high] = group / np.linalg.norm(group, axis=1, keepdims=True)
    return frames


def _flags(matrices: np.ndarray, frame: np.ndarray) -> np.ndarray:
    frames = [np.linalg.qr(frame).Q]
    for matrix in matrices:
        frames.append(np.linalg.qr(matrix @ frames[-1]).Q)
    return np.array(frames)
