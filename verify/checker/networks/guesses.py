"""Untrusted float hints for large matrices. Any answer gives a valid proof."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy import ndarray

from verify.core.hints import approximate_cholesky, approximate_inverse
from verify.model.progress import tick

SIGN_STEPS = 40


def falling_form(matrix: ndarray) -> ndarray:
    """A symmetric P with P − MᵀPM definite, if no eigenvalue of M lies on the unit circle.

    Newton's iteration takes A, the Cayley transform of M, to its sign S. With it I goes to a Q for
    which AᵀQ + QA = Sᵀ + S. So Q serves as soon as Sᵀ + S is negative, and −(QS + SᵀQ) as soon as
    S² is roughly I.
    """
    size, diagonal = len(matrix), np.diag_indices(len(matrix))
    sign, form = -2 * approximate_inverse(matrix + np.eye(size)), None
    sign[diagonal] += 1
    for _ in range(SIGN_STEPS):
        tick()
        inverse = approximate_inverse(sign)
        scale = np.sqrt(_norm(inverse.__matmul__, size) / _norm(sign.__matmul__, size))
        inverse /= scale
        if form is None:
            form = inverse.T @ inverse
            form[diagonal] += 1
        else:
            form += inverse.T @ (form @ inverse)
        form *= scale / 2
        tick()
        sign *= scale
        sign += inverse
        sign /= 2
        if np.isfinite(approximate_cholesky(-(sign + sign.T) - np.eye(size) / 4)).all():
            return form + form.T
        if not _distance_from_sign(sign) > 0.5:
            break
    form = form @ sign
    return -(form + form.T)


def _norm(apply: Callable[[ndarray], ndarray], size: int) -> float:
    """Roughly the greatest eigenvalue in size, by the power method."""
    v, logs = np.random.default_rng(0).normal(size=size), []
    for _ in range(12):
        v = apply(v / np.linalg.norm(v))
        logs.append(np.log(np.linalg.norm(v) + 1e-300))
    return float(np.exp(np.mean(logs[4:])))


def _distance_from_sign(S: ndarray) -> float:
    """Roughly ‖S² − I‖."""

    def squared(v: ndarray) -> ndarray:
        image = S @ (S @ v) - v
        return image @ S @ S - image + 1e-30 * v

    return np.sqrt(_norm(squared, len(S)))


def units(partials: Sequence[Sequence[float]], count: int) -> ndarray:
    """A power of two for each variable and coordinate of the state, in which the variable and the
    position affect each other about equally. The position's is 1."""
    sizes = abs(np.array(partials, dtype=float)).reshape(count, count + 1, -1)
    gain = sizes[0, -1]
    balance = np.sqrt((sizes[0, :-1] + gain / 1000) * gain / (sizes[:, -1] + 1e-6))
    balance[0] = 1
    return np.exp2(np.rint(np.clip(np.nan_to_num(np.log2(balance)), -200, 200)))
