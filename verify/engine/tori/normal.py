"""Growth across a circle or torus, as in Appendix A of the RMSProp paper."""

from collections.abc import Iterator

import numpy as np

from verify.engine.batch import slices
from verify.engine.cocycle import birkhoff_weights, generic_frame, qr_iteration
from verify.engine.iterate import Iterate
from verify.engine.lengths import require_count
from verify.engine.tori.fourier import derivative, evaluate, jet, resample
from verify.engine.tori.lattice import fraction
from verify.model.progress import tick

# The orbit is put back on the torus this often, so that it cannot leave one that repels.
LEG = 32
MAX_EXPONENTS = 16
MAX_STEPS = 2**24


def exponents(
    step: Iterate,
    values: np.ndarray,
    rotation: np.ndarray,
    steps: int,
    weighted: bool,
    angle: float,
) -> np.ndarray:
    """The Lyapunov exponents across the torus, by the QR iteration. The first vectors are the
    torus's tangents, so the others measure only the growth across them."""
    require_count("steps", steps, 2 * LEG, MAX_STEPS)
    rank, legs = len(rotation), steps // LEG
    weights = birkhoff_weights(legs * LEG) if weighted else np.full(legs * LEG, 1 / (legs * LEG))
    weights = np.pad(weights.reshape(legs, LEG), ((legs // 2, 0), (0, 0)))
    frame = generic_frame(values.shape[-1])[: rank + MAX_EXPONENTS]
    rates, identity = np.zeros(len(frame) - rank), np.eye(frame.shape[1])[None]
    for shares, (tangents, jacobians) in zip(
        weights, _legs(step, values, rotation, angle, len(weights))
    ):
        frame[:rank] = tangents
        qr_iteration(identity, frame)  # orthonormal again
        rates += shares @ np.log(qr_iteration(jacobians, frame)[:, rank:])
    return np.sort(rates)[::-1]


def _legs(
    step: Iterate, values: np.ndarray, rotation: np.ndarray, angle: float, count: int
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """For each leg of the orbit, the tangents at its start and the Jacobians along it."""
    rank, size = len(rotation), values.shape[-1]
    angles = (angle + np.outer(LEG * np.arange(count), rotation)) % 1
    starts = evaluate(jet(values), angles).reshape(count, rank + 1, size)
    for piece in slices(count, LEG * size**2):
        tick()
        states = np.stack(step.orbit(starts[piece, 0], LEG), axis=1)
        yield from zip(starts[piece, 1:], step.jacobian(states))


def orientable(step: Iterate, values: np.ndarray, rotation: np.ndarray) -> bool | None:
    """Whether the leading normal direction returns with its own sign after a lap of the circle.

    It is found at every point of a fine grid. None if it jumps from one point to the next.
    """
    turns, count = fraction(rotation[0], 4 * len(values))
    order = np.arange(count) * turns % count
    tangents = resample(derivative(values, 0), [count])[order]
    tangents /= np.linalg.norm(tangents, axis=1, keepdims=True)
    jacobians = step.jacobian(resample(values, [count])[order])
    ahead = np.roll(tangents, -1, axis=0)
    jacobians -= ahead[:, :, None] * (ahead[:, None] @ jacobians)  # keep what lies across
    lines, vector = np.empty_like(tangents), generic_frame(values.shape[-1])[0]
    for _ in range(3 + 2**16 // count):
        tick()
        for place, jacobian in zip(order, jacobians):
            lines[place] = vector = vector / np.sqrt(vector @ vector)
            vector = jacobian @ vector
    cosines = np.sum(lines * np.roll(lines, 1, axis=0), axis=1)
    return bool(np.prod(np.sign(cosines)) > 0) if np.abs(cosines).min() > 0.9 else None
