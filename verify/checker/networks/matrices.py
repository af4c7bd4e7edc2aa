"""Two arithmetics for large matrices. In both, scalars and vectors are Arb's.

`Large` keeps a matrix as floats with one bound on its error, so a product costs one of BLAS's.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from operator import matmul

import numpy as np
from flint import arb, arb_mat
from numpy import ndarray

from verify.checker.dynamics.orbits import norm
from verify.core import hints
from verify.core.arb_balls import Arb, ball, largest, require
from verify.core.arithmetic import Matrix, Vector
from verify.core.batches import Arrays, FloatBalls
from verify.core.float_balls import TINY, Balls, U, require_ieee, roundings
from verify.core.results import trust_floats
from verify.losses.network.loss import Network
from verify.losses.network.tensors import Tensors
from verify.model.progress import tick


@dataclass(frozen=True, eq=False)
class Near:
    """Every matrix within `error` of `middle` in the 2-norm.

    `rows`, if known, bounds the sum of the errors in each row.
    """

    middle: ndarray
    error: arb = arb(0)
    rows: Sequence[arb] = ()

    @cached_property
    def size(self) -> arb:
        """Bounds the 2-norm of B = |middle| + τ, since ‖B‖² ≤ max (BᵀBv)ᵢ/vᵢ for any v > 0."""
        B, image = abs(self.middle), np.ones(self.middle.shape[1])
        B += TINY
        for _ in range(3):
            v = np.maximum(image / image.max(), 1e-20)
            image = (B @ v) @ B
        top = float((image / v).max())
        return (
            (arb(top) * (1 + arb(roundings(sum(B.shape) + 3)))).sqrt() if top < 1e200 else arb.nan()
        )

    def __add__(self, other: "Near") -> "Near":
        return self._summed(self.middle + other.middle, other)

    def __sub__(self, other: "Near") -> "Near":
        return self._summed(self.middle - other.middle, other)

    def _summed(self, middle: ndarray, other: "Near") -> "Near":
        return Near(middle, self.error + other.error + (self.size + other.size) * U)

    def __matmul__(self, other: "Near") -> "Near":
        tick()
        a, b, rounding = self.size, other.size, roundings(len(other.middle))
        error = (
            a * (b * rounding + other.error) + self.error * (b + other.error) + (a + b + 1) * TINY
        )
        return Near(self.middle @ other.middle, error)


class Exacting(Arb):
    """Arb throughout. Floats give only hints."""

    def norm(self, matrix: Matrix) -> arb:
        """Bounds the 2-norm from above."""
        return norm(matrix)

    def hint(self, search: Callable[[ndarray], ndarray], matrix: Matrix) -> Matrix:
        found = search(self.floats(matrix))
        require(bool(np.isfinite(found).all()), "a matrix is singular, or nearly so")
        return self.of_floats(found)

    def approximate_inverse(self, matrix: Matrix) -> Matrix:
        return self.hint(hints.approximate_inverse, matrix)

    def hessian(self, network: Network, x: Vector, kept: ndarray) -> Matrix:
        """The rows and columns that are `kept`."""
        return arb_mat(network.hessian_on(network.tape(self, x))[np.ix_(kept, kept)].tolist())


class Large(Exacting):
    """Use it under `np.errstate(all="ignore")`. Whatever overflows has no finite norm."""

    assemble = Arrays.assemble

    def __init__(self) -> None:
        require_ieee()
        trust_floats()
        super().__init__()

    def norm(self, matrix: Near) -> arb:
        return (matrix.size + matrix.error).upper()

    def floats(self, matrix: Near) -> ndarray:
        return matrix.middle

    def of_floats(self, floats: ndarray) -> Near:
        return Near(floats)

    def size(self, matrix: Near) -> int:
        return len(matrix.middle)

    def identity(self, size: int) -> Near:  # type: ignore[override]
        return Near(np.eye(size))

    def transposed(self, matrix: Near) -> Near:
        return Near(matrix.middle.T, matrix.error)

    def product(self, *matrices: Near) -> Near:
        return reduce(matmul, matrices)

    def diagonal(self, vector: Vector) -> Near:
        entries = Balls.enclosing(list(vector))
        return Near(np.diag(entries.middle), arb(entries.radius.max()))

    def scaled(self, factors: Vector, matrix: Near) -> Near:
        near, sizes = Balls.enclosing(list(factors)), [x.abs_upper() for x in factors]
        error = largest(sizes) * matrix.error
        if matrix.rows:
            error = error.min(norm([x * row for x, row in zip(sizes, matrix.rows, strict=True)]))
        middle = near.middle[:, None] * matrix.middle
        rounding = Near(middle).size * U + arb(near.radius.max()) * matrix.size + TINY
        return Near(middle, error + rounding)

    def blocks(self, rows: Sequence[Sequence[Near]]) -> Near:
        middle = np.block([[part.middle for part in row] for row in rows])
        return Near(middle, norm([part.error for row in rows for part in row]))

    def apply(self, matrix: Near, vector: Vector) -> Vector:
        spread, entries = matrix.error * norm(vector), Balls.enclosing(list(vector))
        return [ball(x, spread) for x in (Balls.exact(matrix.middle) @ entries).to_arb()]

    def hessian(self, network: Network, x: Vector, kept: ndarray) -> Near:
        """Computed in plain floats. One more pass in float balls bounds the sum of the errors in
        each row: see "The Hessian" in docs/claims/networks.md."""
        tape = network.tape(FloatBalls(1), Balls.enclosing(x))
        plain = tape.recast(Tensors(self), lambda factor: np.array(factor.middle, order="C"))
        middle = network.hessian_on(plain)[np.ix_(kept, kept)]
        sizes, ones = tape.recast(tape.t, abs), Balls.exact(np.ones((1, network.dimension)))
        sums = sizes.joined(sizes.curvature(sizes.split(ones)))[0][kept]
        require(bool(sums.is_finite().all()), "the Hessian has no finite enclosure")
        rows = [2 * arb(radius) for radius in sums.radius.tolist()]
        # The true Hessian is symmetric, so a column's errors are a row's plus those of the skew.
        skew = arb(abs(middle - middle.T).sum(1).max())
        return Near(middle, largest(rows) + 2 * skew, rows)
