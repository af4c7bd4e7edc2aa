"""Matrices in either kind of balls, acting on vectors that stay in Arb.

The errors of a run are far too small for floats, and its Jacobians far too many for Arb.
"""

from abc import abstractmethod
from collections.abc import Sequence

import numpy as np
from flint import arb, arb_mat

from verify.core.arb_balls import Arb, largest
from verify.core.arithmetic import BallArithmetic, Fact, Matrix, Vector, require
from verify.core.batches import FloatBalls
from verify.core.conclusions import FLOAT_BALLS, Theorem
from verify.core.float_balls import Balls

Box = list[arb]


class Matrices(BallArithmetic):
    least = arb(0)  # the least ratio of two entries of a vector that products can resolve
    trusted: Sequence[Theorem] = ()

    @abstractmethod
    def taken(self, vector: Sequence[arb]) -> Vector:
        """A vector of Arb's, in this arithmetic."""

    @abstractmethod
    def times(self, matrix: Matrix, vector: Box) -> Box: ...

    @abstractmethod
    def main_diagonal(self, matrix: Matrix) -> Box: ...

    def reach(self, matrix: Matrix, radii: Box) -> Box:
        """Upper bounds on |matrix|·radii."""
        return [x.abs_upper() for x in self.times(matrix, [arb(0, r) for r in radii])]

    def without_rows(self, matrix: Matrix, dropped: Sequence[bool]) -> Matrix:
        kept = [arb(0 if drop else 1) for drop in dropped]
        return self.scaled(self.taken(kept), matrix) if any(dropped) else matrix


class InArb(Arb, Matrices):
    def taken(self, vector: Sequence[arb]) -> Box:
        return list(vector)

    def times(self, matrix: arb_mat, vector: Box) -> Box:
        return self.apply(matrix, vector)

    def main_diagonal(self, matrix: arb_mat) -> Box:
        return [matrix[i, i] for i in range(matrix.nrows())]


class InFloats(FloatBalls, Matrices):
    """For one problem, so that a failed requirement stops the test."""

    least = arb(2) ** -200
    trusted = (FLOAT_BALLS,)

    def __init__(self) -> None:
        super().__init__(1)

    def require(self, fact: Fact, reason: str) -> None:
        require(bool(np.all(fact)), reason)

    def taken(self, vector: Sequence[arb]) -> Balls:
        return Balls.enclosing(list(vector))

    def times(self, matrix: Balls, vector: Box) -> Box:
        size = largest(map(arb.abs_upper, vector))
        unit = size if size > 0 else arb(1)
        image = self.apply(matrix, self.taken([x / unit for x in vector]))
        return [x * size for x in image.to_arb()]

    def main_diagonal(self, matrix: Balls) -> Box:
        return matrix[np.diag_indices(self.size(matrix))].to_arb().tolist()
