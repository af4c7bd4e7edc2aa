"""A batch of problems at once: the arithmetic of arrays, and that of float balls.

Batch axes come first. A vector has the shape (..., n), a matrix (..., n, n), and a scalar (..., 1).
"""

from abc import abstractmethod
from collections.abc import Callable, Iterator, Sequence
from math import isqrt
from typing import Any

import numpy as np

from verify.core import hints
from verify.core.arithmetic import Arithmetic, BallArithmetic, Fact, Matrix, Scalar, Vector
from verify.core.float_balls import FUNCTIONS, Balls, require_ieee
from verify.core.results import trust_floats
from verify.model.errors import Undecided


class Arrays(Arithmetic):
    @abstractmethod
    def joined(self, arrays: Sequence[Any], axis: int) -> Any:
        """Concatenate along `axis`, and broadcast the other axes."""

    def exact(self, rows: Sequence[Sequence[Any]]) -> Matrix:
        return self.number(rows)

    def every(self, test: Callable[..., Fact], *vectors: Vector) -> Fact:
        return test(*vectors).all(axis=-1, keepdims=True)

    def some(self, test: Callable[..., Fact], *vectors: Vector) -> Fact:
        return test(*vectors).any(axis=-1, keepdims=True)

    def vector(self, entries: Sequence[Scalar]) -> Vector:
        return self.join([x if x.ndim else x[None] for x in entries])

    def entries(self, vector: Vector) -> list[Scalar]:
        return [vector[..., i : i + 1] for i in range(vector.shape[-1])]

    def part(self, vector: Vector, start: int, stop: int) -> Vector:
        return vector[..., start:stop]

    def join(self, vectors: Sequence[Vector]) -> Vector:
        return self.joined(vectors, -1)

    def map(self, function: Callable[..., Scalar], *vectors: Vector) -> Vector:
        return function(*vectors)

    def each(self, function: Callable[..., list[Scalar]], *vectors: Vector) -> list[Vector]:
        length = vectors[0].shape[-1]  # a value that is constant must be repeated
        values = function(*vectors)
        return [x if x.shape[-1:] == (length,) else self.vector([x] * length) for x in values]

    def total(self, vector: Vector) -> Scalar:
        return vector.sum(-1, keepdims=True)

    def matrix(self, rows: Sequence[Sequence[Scalar]]) -> Matrix:
        return self.stacked(list(map(self.vector, rows)))

    def rows(self, matrix: Matrix) -> list[Vector]:
        return [matrix[..., i, :] for i in range(self.size(matrix))]

    def stacked(self, rows: Sequence[Vector]) -> Matrix:
        return self.joined([row[..., None, :] for row in rows], -2)

    def column(self, vector: Vector) -> Matrix:
        return vector[..., None]

    def flat(self, column: Matrix) -> Vector:
        return column[..., 0]

    def identity(self, size: int) -> Matrix:
        return self.number(np.eye(size))

    def blocks(self, rows: Sequence[Sequence[Matrix]]) -> Matrix:
        return self.joined([self.joined(band, -1) for band in rows], -2)

    def scaled(self, factors: Vector, matrix: Matrix) -> Matrix:
        return factors[..., None] * matrix

    def assemble(self, partials: Sequence[Vector], hessian: Matrix) -> Matrix:
        count, bands = isqrt(len(partials)), []
        for first in range(0, len(partials), count + 1):
            by_position, *others = map(self.diagonal, partials[first : first + count])
            bands.append([by_position + self.scaled(partials[first + count], hessian), *others])
        return self.blocks(bands)


class FloatBalls(Arrays, BallArithmetic):
    """Balls in float64, for `count` problems. Use it under `np.errstate(all="ignore")`.

    A failed requirement stops nothing while others may succeed. A test has proved its conclusion
    exactly for the problems at which `holds` is still true.
    """

    functions, unit = FUNCTIONS, Balls(0, 1)

    def __init__(self, count: int) -> None:
        require_ieee()
        trust_floats()
        super().__init__()
        self.holds = np.ones((count, 1), dtype=bool)

    def require(self, fact: Fact, reason: str) -> None:
        self.holds &= fact
        if not self.holds.any():
            raise Undecided(reason)

    def settled(self, fact: Fact) -> bool:
        return bool((fact | ~self.holds).all())

    def number(self, value: Any) -> Balls:
        if isinstance(value, Balls):
            return value
        return Balls.exact(value) if isinstance(value, np.ndarray) else Balls.enclosing(value)

    def joined(self, arrays: Sequence[Balls], axis: int) -> Balls:
        return Balls.concatenate(arrays, axis)

    def diagonal(self, vector: Balls) -> Balls:
        return vector.diagonal_matrix()

    def largest(self, vector: Balls) -> Balls:
        return vector.largest(-1, keepdims=True)

    def count(self, test: Callable[[Balls], Fact], vector: Balls) -> np.ndarray:
        return test(vector).sum(axis=-1, keepdims=True)

    def floats(self, matrix: Balls) -> np.ndarray:
        return matrix.middle

    def of_floats(self, floats: np.ndarray) -> Balls:
        return Balls.exact(floats)

    def approximate_inverse(self, matrix: Balls) -> Balls:
        return self.hint(hints.approximate_inverse, matrix)

    def inverse(self, matrix: Balls) -> Balls:
        """If E = I − C·matrix has norm θ < 1, the inverse is C + E·inverse. In each column that
        remainder is at most θ/(1 − θ) times the greatest entry of C's."""
        near = self.approximate_inverse(matrix)
        theta = self.largest(abs(self.identity(self.size(matrix)) - near @ matrix).sum(-1))
        self.require(theta < 1, "a matrix could not be shown to be invertible")
        return near + (self.unit * theta / (1 - theta) * abs(near).largest(-2))[..., None, :]

    def diagonalized(self, matrix: Balls) -> Iterator[Balls]:
        yield matrix
        yield self.congruent(matrix, self.hint(hints.diagonalizing_basis, matrix))
