"""Small semidefinite programs, by Mehrotra's primal-dual interior-point method."""

import numpy as np

from verify.model.progress import tick

GAP = 1e-3


@np.errstate(all="ignore")
def minimize(cost: np.ndarray, pencil: np.ndarray) -> np.ndarray | None:
    """An x within the relative `GAP` of the least cost·x, which must be positive, at which each
    matrix of the stack pencil[0] + Σ xᵢ·pencil[i + 1] is positive definite. None if the
    method finds no such x."""
    x, best = np.zeros(len(cost)), None
    slack = dual = np.broadcast_to(1e6 * np.eye(pencil.shape[-1]), pencil[0].shape)
    try:
        for _ in range(120):
            tick()
            matrices = pencil[0] + np.tensordot(x, pencil[1:], 1)
            if np.linalg.eigvalsh(matrices).min() > 0:
                best = x
                if np.vdot(slack, dual) < GAP * (cost @ x):
                    break
            if not dual.max() < 1e14:  # as when there is no such x
                break
            step, slack, dual = _advance(cost, pencil[1:], matrices - slack, slack, dual)
            x = x + step
    except np.linalg.LinAlgError:  # rounding has reached the boundary
        pass
    return best


def _advance(
    cost: np.ndarray, axes: np.ndarray, miss: np.ndarray, slack: np.ndarray, dual: np.ndarray
) -> tuple[np.ndarray, ...]:
    """One predictor-corrector step. Returns the change in x, and the new slack and dual matrices.

    `miss` is by how much the slack differs from the pencil at x.
    """
    inverse, flat = np.linalg.inv(slack), axes.reshape(len(cost), -1)
    normal = flat @ (dual @ axes @ inverse).reshape(len(cost), -1).T

    def newton(product: np.ndarray) -> tuple[np.ndarray, ...]:
        step = np.linalg.solve(normal, flat @ ((product - dual @ miss) @ inverse).ravel() - cost)
        by_slack = miss + np.tensordot(step, axes, 1)
        by_dual = (product - dual @ by_slack) @ inverse - dual
        return step, by_slack, (by_dual + by_dual.mT) / 2

    _, by_slack, by_dual = newton(0 * slack)
    reach = min(_reach(slack, by_slack), _reach(dual, by_dual))
    aim = max(0.05, (1 - reach) ** 2) * np.vdot(slack, dual) / slack[..., 0].size
    step, by_slack, by_dual = newton(aim * np.eye(slack.shape[-1]) - reach * by_dual @ by_slack)
    first, second = _reach(slack, by_slack), _reach(dual, by_dual)
    return first * step, slack + first * by_slack, dual + second * by_dual


def _reach(matrices: np.ndarray, change: np.ndarray) -> float:
    """The share of a change that keeps the matrices well within the definite ones."""
    root = np.linalg.inv(np.linalg.cholesky(matrices))
    return float(0.85 / max(0.85, -np.linalg.eigvalsh(root @ change @ root.mT).min()))
