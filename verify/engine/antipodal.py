"""Finding antipodal period-two orbits of an adaptive optimizer on a quadratic, in floats.

Their positions all lie in one cube about 0, and are the critical points of the paper's potential Φ.
"""

import itertools
from functools import cached_property

import numpy as np

from verify.core import equations
from verify.engine.newton import max_norm, newton
from verify.engine.system import System
from verify.model.progress import tick

# Up to this dimension every face of the cube is tried; beyond it, a sample of the corners.
ALL_FACES = 5
SAMPLED_CORNERS = 16
# Random seeds, at most this many and with this many entries in their Jacobians.
SEEDS, SEED_ENTRIES = 2000, 10**5


class Reduced(equations.Reduced):
    """The reduced equation in floats, with the ways to find its zeros."""

    @cached_property
    def hessian(self) -> np.ndarray:
        return self.map.hessian(np.zeros(self.dimension))

    @cached_property
    def corner(self) -> float:
        """The half-width of the cube that holds every orbit: ½ for RMSProp."""
        return float(self.image(np.float64(1e100)))

    def ascend(self, X: np.ndarray, steps: int = 300) -> np.ndarray:
        """Iterate X ↦ q·gain(|q|), which raises the potential Φ as A is positive definite."""
        for _ in range(steps):
            tick()
            X = self.image(X @ self.hessian)
        return X

    @np.errstate(all="ignore")
    def newton(self, X: np.ndarray, steps: int = 60) -> np.ndarray:
        """Newton's method from each row. Returns only those that converge to a nonzero orbit."""
        X, _ = newton(self, X, lambda X, step: step <= 1e-14 * max_norm(X), steps, self.corner)
        noise = 1e-13 * max_norm(X) * np.abs(self.jacobian(X)).sum(axis=-1).max(axis=-1, initial=1)
        return X[(max_norm(self.residual(X)) <= noise) & (max_norm(X) > 1e-15 * self.corner)]

    def faces(self) -> np.ndarray:
        """Where orbits tend as h grows: each coordinate is at ±corner or has no gradient."""
        d = len(self.hessian)
        if d > ALL_FACES:
            signs = np.random.default_rng(0).choice([-1.0, 1.0], (SAMPLED_CORNERS, d))
            return self.ascend(self.corner * signs)
        patterns = np.array(list(itertools.product([1.0, 0.0, -1.0], repeat=d))[: 3**d // 2])
        patterns = patterns[np.argsort((patterns == 0).sum(axis=1), kind="stable")]
        systems = np.where((patterns == 0)[..., None], self.hessian, np.eye(d))
        regular = np.linalg.slogdet(systems).sign != 0  # all are, unless the Hessian is singular
        return np.linalg.solve(systems[regular], self.corner * patterns[regular, :, None])[..., 0]


def find_orbits(system: System, seen: np.ndarray | None = None) -> np.ndarray:
    """One position of each orbit found: near the states `seen`, by maximizing Φ from the
    eigenvectors (section 6.4.1 of the RMSProp paper), and from the cube's faces (6.4.2)."""
    equation, d = Reduced(system), system.dimension
    vectors = np.linalg.eigh(equation.hessian).eigenvectors.T[::-1][:ALL_FACES]
    outer = equation.corner * vectors / max_norm(vectors)[:, None]
    seeds = [equation.ascend(outer), equation.faces(), outer]
    if seen is not None:
        seeds.insert(0, seen[:, :d])
    return without_repeats(equation.newton(np.vstack(seeds)))


def further_orbits(system: System, known: np.ndarray) -> np.ndarray:
    """Positions of other orbits than the `known` ones, from seeds of all sizes.

    Near a threshold the orbits are far from the cube's faces, and lie in the span of the
    unstable eigenvectors. If their eigenvalues are close, they may point anywhere in it.
    """
    equation, d, random = Reduced(system), system.dimension, np.random.default_rng(0)
    count = min(SEEDS, SEED_ENTRIES // d**2)
    if not count or len(known) >= 3**d // 2:  # one for each face of the cube
        return known[:0]
    values, vectors = np.linalg.eigh(equation.hessian)
    unstable = vectors[:, values * equation.gain(0 * values) > 1]
    seeds = random.normal(size=(count, d))
    seeds[::2] = seeds[::2] @ unstable @ unstable.T
    sizes = equation.corner * 10 ** random.uniform(-2, 0, (count, 1))
    seeds *= sizes / np.maximum(max_norm(seeds), 1e-300)[:, None]
    return without_repeats(np.vstack([known, equation.newton(seeds)]))[len(known) :]


def without_repeats(positions: np.ndarray) -> np.ndarray:
    """One of each ±X, with its first sizeable coordinate positive."""
    kept = []
    while len(positions):
        tick()
        X = positions[0]
        kept.append(X * np.sign(X[np.abs(X) > 1e-6 * max_norm(X)][0]))
        gaps = np.minimum(max_norm(positions - X), max_norm(positions + X))
        positions = positions[gaps >= 1e-7 * max_norm(X)]
    return np.reshape(kept, (-1, positions.shape[1]))
