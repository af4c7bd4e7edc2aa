"""A fast approximate inverse of ξ ↦ A(θ)ξ(θ) − ξ(θ + ω), the heart of each Newton step.

A is the Jacobian along the torus, ξ a change in its states, and ω its rotation.

Replace the first angle's rotation by a nearby fraction p/N. It permutes a grid of N points, so
the equation becomes the linearization about one periodic orbit, and is solved in time linear in N.
The phase error at the highest mode is about the least distance between two of the operator's
eigenvalues, so a few steps of GMRES remove it. Nothing here needs the cocycle to be reducible.
"""

from collections.abc import Callable

import numpy as np
from scipy.linalg import lu_factor, lu_solve

from verify.engine.periodic import factorize, shooting_matrix
from verify.engine.tori.fourier import shifted
from verify.model.errors import Undecided
from verify.model.progress import tick

Solve = Callable[[np.ndarray], np.ndarray]


def fraction(rotation: float, least: int) -> tuple[int, int]:
    """p and an odd N ≥ `least`, with no common factor, such that p/N is close to the rotation."""
    lap = min(1 / max(abs(rotation - round(rotation)), 1e-9), 2**14)
    counts = np.arange(least | 1, least + max(3 * least, 2 * int(lap) + 4, 64), 2)
    turns = np.round(counts * rotation).astype(int)
    # A solve costs N, and GMRES needs more of them the further the highest mode is out of phase.
    cost = counts * (1 + np.abs(counts * rotation - turns) * least)
    best = np.where(np.gcd(turns, counts) == 1, cost, np.inf).argmin()
    return int(turns[best]), int(counts[best])


def approximate_inverse(jacobians: np.ndarray, rotation: np.ndarray) -> Solve:
    """`jacobians` are A, on a grid whose first size is a denominator N from `fraction`."""
    count = len(jacobians)
    order = np.arange(count) * round(count * rotation[0]) % count
    jacobians = jacobians[order]
    # Sliding along the torus changes nothing, so without damping the operator is singular.
    damping = 0.01 / count
    if len(rotation) == 1:
        solve = _sparse(jacobians, damping)
    else:
        solve = _marching(jacobians, rotation[1], damping)

    def inverse(residual: np.ndarray) -> np.ndarray:
        solution = np.empty_like(residual)
        solution[order] = solve(residual[order])
        return solution

    return inverse


def _sparse(jacobians: np.ndarray, damping: float) -> Solve:
    factors = factorize(shooting_matrix(jacobians, damping))
    return lambda rows: factors.solve(rows.ravel()).reshape(rows.shape)


def _marching(jacobians: np.ndarray, rotation: float, damping: float) -> Solve:
    """On a two-torus each point of the orbit is a whole loop in the second angle. The blocks are
    then too large to keep, so only their product around the orbit is formed."""
    _, points, size, _ = jacobians.shape
    back = shifted(np.eye(points), np.array([-rotation])) / (1 + damping)

    product = np.eye(points * size).reshape(points, size, -1)
    for jacobian in jacobians:
        tick()
        product = (back @ (jacobian @ product).reshape(points, -1)).reshape(product.shape)
    if not np.abs(product).max() < 1e12:
        raise Undecided("the torus repels too strongly for this method")
    factors = lu_factor(np.eye(points * size) - product.reshape(points * size, -1))

    def march(loop: np.ndarray, rows: np.ndarray) -> np.ndarray:
        loops = np.empty((len(rows) + 1, points, size, 1))
        loops[0, ..., 0] = loop
        for j, (jacobian, row) in enumerate(zip(jacobians, rows)):
            tick()
            np.matmul(back, (jacobian @ loops[j])[..., 0] - row, out=loops[j + 1, ..., 0])
        return loops[..., 0]

    def solve(rows: np.ndarray) -> np.ndarray:
        drift = march(np.zeros((points, size)), rows)[-1]
        return march(lu_solve(factors, drift.ravel()).reshape(points, size), rows)[:-1]

    return solve
