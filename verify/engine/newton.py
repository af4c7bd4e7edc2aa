"""Newton's method on many points at once, and when to stop it on the states of one orbit."""

from collections.abc import Callable

import numpy as np

from verify.core.equations import Reduced
from verify.model.progress import tick


def max_norm(rows: np.ndarray) -> np.ndarray:
    return np.abs(rows).max(axis=-1, initial=0)


def converged(error: float, previous: float, noise: float) -> bool:
    """Whether a relative error is negligible, or is below `noise` and no longer halves."""
    return error < 1e-15 or previous / 2 <= error < noise


@np.errstate(all="ignore")
def newton(
    equation: Reduced,
    points: np.ndarray,
    finished: Callable[[np.ndarray, np.ndarray], np.ndarray],
    steps: int,
    bound: float = np.inf,
) -> tuple[np.ndarray, np.ndarray]:
    """Move each row, within ±bound, until it is `finished`, given the size of its last step.

    Returns the rows and those sizes. A row whose Jacobian is singular stops, with a size of NaN.
    """
    points, last, moving = points.copy(), np.full(len(points), np.nan), np.arange(len(points))
    for _ in range(steps):
        tick()
        residuals, jacobians = equation.residual(points[moving]), equation.jacobian(points[moving])
        usable = np.isfinite(np.linalg.slogdet(jacobians).logabsdet + max_norm(residuals))
        last[moving[~usable]], moving = np.nan, moving[usable]
        step = np.linalg.solve(jacobians[usable], residuals[usable, :, None])[..., 0]
        points[moving], last[moving] = np.clip(points[moving] - step, -bound, bound), max_norm(step)
        moving = moving[~finished(points[moving], last[moving])]
        if not len(moving):
            break
    return points, last
