"""The operations in which losses, the map and the shared tests are written, each only once.

Scalars have the usual operators. Matrices have + and −, and everything else is a method here.
`Arithmetic` keeps vectors in lists, for scalars of any kind. In its subclass `Arrays` (batches.py)
each scalar is an array, with an entry for each problem of a batch.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import starmap
from math import isqrt
from operator import matmul
from typing import Any, ClassVar, TypeAlias

import numpy as np
from flint import fmpq
from sympy import Expr, Symbol

from verify.model.errors import Undecided
from verify.symbolic.program import Functions, Program, evaluator

Scalar: TypeAlias = Any
Vector: TypeAlias = Any
Matrix: TypeAlias = Any
Fact: TypeAlias = Any  # whether something is proved; in a batch, one answer for each member


def require(fact: bool, reason: str) -> None:
    """Go on only if `fact` is proved. Ask for what is needed: `not a >= b` proves nothing."""
    if not fact:
        raise Undecided(reason)


class Arithmetic(ABC):
    """Make a new one when the precision changes, since it keeps the constants that it has made."""

    functions: ClassVar[Functions]
    program: ClassVar[type[Program]] = Program

    def __init__(self) -> None:
        self._constants: dict[int, tuple[Any, Matrix]] = {}

    @classmethod
    @lru_cache(maxsize=1024)
    def compiled(
        cls, outputs: tuple[Expr, ...], variables: tuple[Symbol, ...], *parameters: Symbol
    ) -> Callable[..., Callable[..., list[Scalar]]]:
        """`compiled(...)(*parameters)(*variables)` is the list of `outputs`."""
        return evaluator(parameters, variables, outputs, cls.functions, cls.program)

    @abstractmethod
    def number(self, value: Any) -> Scalar:
        """An exact number, or a ball that holds it."""

    def constant(self, rows: Sequence[Sequence[fmpq]]) -> Matrix:
        """As `exact`, but converted only once for the same object `rows`."""
        kept = self._constants.get(id(rows))
        if kept is None or kept[0] is not rows:
            kept = self._constants[id(rows)] = rows, self.exact(rows)
        return kept[1]

    def exact(self, rows: Sequence[Sequence[Any]]) -> Matrix:
        return self.matrix([list(map(self.number, row)) for row in rows])

    def leading(self, x: Scalar) -> Scalar:
        """The value about which to ask facts: of a Taylor series, its first coefficient."""
        return x

    def require(self, fact: Fact, reason: str) -> None:
        require(fact, reason)

    def require_finite(self, vectors: Sequence[Vector], reason: str) -> None:
        self.require(self.every(lambda x: self.leading(x).is_finite(), self.join(vectors)), reason)

    def every(self, test: Callable[..., Fact], *vectors: Vector) -> Fact:
        return all(map(test, *vectors))

    def some(self, test: Callable[..., Fact], *vectors: Vector) -> Fact:
        return any(map(test, *vectors))

    def vector(self, entries: Sequence[Scalar]) -> Vector:
        return list(entries)

    def entries(self, vector: Vector) -> list[Scalar]:
        return list(vector)

    def part(self, vector: Vector, start: int, stop: int) -> Vector:
        return vector[start:stop]

    def join(self, vectors: Sequence[Vector]) -> Vector:
        return [x for vector in vectors for x in vector]

    def map(self, function: Callable[..., Scalar], *vectors: Vector) -> Vector:
        if len(vectors) == 1:  # a strict zip costs as much as three operations on balls
            return list(map(function, vectors[0]))
        return list(starmap(function, zip(*vectors, strict=True)))

    def each(self, function: Callable[..., list[Scalar]], *vectors: Vector) -> list[Vector]:
        """As `map`, for a function with several values: one vector for each."""
        return list(zip(*self.map(function, *vectors)))

    def total(self, vector: Vector) -> Scalar:
        return sum(vector)

    def matrix(self, rows: Sequence[Sequence[Scalar]]) -> Matrix:
        entries = np.fromiter((x for row in rows for x in row), object)
        return entries.reshape(len(rows), -1)

    def rows(self, matrix: Matrix) -> list[Vector]:
        return matrix.tolist()

    def size(self, matrix: Matrix) -> int:
        """The number of rows."""
        return matrix.shape[-2]

    def stacked(self, rows: Sequence[Vector]) -> Matrix:
        return self.matrix(rows)

    def column(self, vector: Vector) -> Matrix:
        return self.matrix([[x] for x in vector])

    def flat(self, column: Matrix) -> Vector:
        return column[:, 0].tolist()

    def diagonal(self, vector: Vector) -> Matrix:
        zeros = [self.number(0)] * len(vector)
        return self.matrix([[*zeros[:i], x, *zeros[i + 1 :]] for i, x in enumerate(vector)])

    def identity(self, size: int) -> Matrix:
        return self.diagonal(self.vector([self.number(1)] * size))

    def blocks(self, rows: Sequence[Sequence[Matrix]]) -> Matrix:
        bands = (zip(*map(self.rows, band)) for band in rows)
        return self.stacked([self.join(pieces) for band in bands for pieces in band])

    def transposed(self, matrix: Matrix) -> Matrix:
        return matrix.mT

    def product(self, *matrices: Matrix) -> Matrix:
        return reduce(matmul, matrices)

    def apply(self, matrix: Matrix, vector: Vector) -> Vector:
        return self.flat(self.product(matrix, self.column(vector)))

    def scaled(self, factors: Vector, matrix: Matrix) -> Matrix:
        """diag(factors)·matrix."""
        return self.matrix([[s * x for x in row] for s, row in zip(factors, matrix.tolist())])

    def assemble(self, partials: Sequence[Vector], hessian: Matrix) -> Matrix:
        """The Jacobian of a step, from the rule's `partials` and the Hessian.

        For each new variable in turn, `partials` has its derivative by each old one, and then by q.
        """
        count, rows, hessian = isqrt(len(partials)), [], hessian.tolist()  # n(n + 1) partials
        d, zero = len(hessian), self.number(0)
        for first in range(0, len(partials), count + 1):
            for i, (*by_state, by_gradient) in enumerate(zip(*partials[first : first + count + 1])):
                row = [by_gradient * entry for entry in hessian[i]] + [zero] * (d * (count - 1))
                for old, value in enumerate(by_state):
                    row[old * d + i] += value
                rows.append(row)
        return self.matrix(rows)


class BallArithmetic(Arithmetic):
    """The further operations that proofs need. A hint is an exact matrix, and encloses nothing."""

    unit: ClassVar[Scalar]  # holds [−1, 1]

    @abstractmethod
    def largest(self, vector: Vector) -> Scalar: ...

    @abstractmethod
    def count(self, test: Callable[[Scalar], Fact], vector: Vector) -> Any: ...

    @abstractmethod
    def settled(self, fact: Fact) -> bool:
        """Whether `fact` is proved for every problem that has not failed already."""

    @abstractmethod
    def inverse(self, matrix: Matrix) -> Matrix:
        """Require that every matrix in the ball be invertible, and enclose the inverses."""

    def rough_inverse(self, matrix: Matrix) -> Matrix:
        """The same, where a dozen digits will do."""
        return self.inverse(matrix)

    @abstractmethod
    def approximate_inverse(self, matrix: Matrix) -> Matrix:
        """A hint near the inverse of the midpoint."""

    @abstractmethod
    def floats(self, matrix: Matrix) -> np.ndarray:
        """The midpoint, for hints."""

    @abstractmethod
    def of_floats(self, floats: np.ndarray) -> Matrix: ...

    def hint(self, search: Callable[[np.ndarray], np.ndarray], matrix: Matrix) -> Matrix:
        """Apply `search` to the midpoint in floats, and take its answer as an exact matrix."""
        return self.of_floats(search(self.floats(matrix)))

    @abstractmethod
    def diagonalized(self, matrix: Matrix) -> Iterator[Matrix]:
        """A symmetric matrix, and then congruent ones that may be more nearly diagonal."""

    def congruent(self, matrix: Matrix, basis: Matrix) -> Matrix:
        return self.product(self.transposed(basis), self.product(matrix, basis))
