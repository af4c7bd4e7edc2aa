"""Arb as an arithmetic, with its awkward operations wrapped once.

A function gives NaN where it is not smooth.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import lru_cache, reduce
from itertools import chain, starmap
from math import ceil
from operator import add
from typing import Any

import numpy as np
from flint import arb, arb_mat, ctx, fmpq

from verify.core.arithmetic import BallArithmetic, Fact, Scalar, Vector, require
from verify.core.hints import approximate_inverse
from verify.model.errors import Undecided
from verify.model.progress import tick
from verify.symbolic.program import FUNCTIONS

# One change of basis found in floats resolves about this many more bits.
BITS_PER_ROUND = 48
# FLINT heeds neither Ctrl-C nor a time limit, so it is given no larger matrices than this.
TILE = 320


def nonzero(x: Scalar) -> Fact:
    return abs(x) > 0


def apart(first: Iterable[arb], second: Iterable[arb]) -> bool:
    """Whether two boxes are disjoint."""
    return any(a < b or a > b for a, b in zip(first, second))


def ball(centre: Any, radius: Any) -> arb:
    """A ball that contains centre ± radius."""
    return arb(centre) + arb(0, arb(radius).abs_upper())


def largest(vector: Iterable[arb]) -> arb:
    """The maximum. The built-in `max` is wrong on balls."""
    return reduce(arb.max, vector)


def column(vector: Sequence[Any]) -> arb_mat:
    return arb_mat(len(vector), 1, vector)


@lru_cache(maxsize=8)
def identity(size: int) -> arb_mat:
    """It is shared, so change no entry of it."""
    return arb_mat(size, size) + 1


def tiles(size: int) -> list[slice]:
    """Cut so many rows or columns into equal parts of at most `TILE`."""
    step = ceil(size / ceil(size / TILE))
    return [slice(k, k + step) for k in range(0, size, step)]


def _times(left: arb_mat, right: arb_mat) -> arb_mat:
    """The product, tile by tile if it is large."""
    tick()
    if left.nrows() * left.ncols() * right.ncols() <= TILE**3:
        return left * right
    rows, columns = [], list(zip(*_tiled(right), strict=True))
    for band in _tiled(left):
        sums = [reduce(add, starmap(_times, zip(band, strip, strict=True))) for strip in columns]
        rows += [list(chain(*pieces)) for pieces in zip(*map(arb_mat.tolist, sums))]
    return arb_mat(rows)


def _tiled(matrix: arb_mat) -> list[list[arb_mat]]:
    rows, cuts = matrix.tolist(), tiles(matrix.ncols())
    return [[arb_mat([row[cut] for row in rows[i]]) for cut in cuts] for i in tiles(len(rows))]


def square(x: arb) -> arb:
    """x·x, without the negative part that the product of a wide ball with itself has."""
    product = x * x
    if product > 0 or not product.is_finite():
        return product
    low, high = x.abs_lower(), x.abs_upper()
    return (low * low).union(high * high)


def sqrt(x: arb) -> arb:
    return x.sqrt() if x > 0 else arb.nan()


class Arb(BallArithmetic):
    """Balls at the current precision."""

    functions = {
        **{name: getattr(arb, name) for name in FUNCTIONS},
        "sqrt": sqrt,
        "square": square,
        "number": lambda p, q: arb(fmpq(p, q)),
        "pi": arb.pi,
    }
    unit = arb(0, 1)
    number, exact, matrix = arb, arb_mat, arb_mat
    column, identity, largest = staticmethod(column), staticmethod(identity), staticmethod(largest)
    flat, size, transposed = map(staticmethod, (arb_mat.entries, arb_mat.nrows, arb_mat.transpose))

    def product(self, *matrices: arb_mat) -> arb_mat:
        return reduce(_times, matrices)

    def apply(self, matrix: arb_mat, vector: Vector) -> Vector:
        return (matrix * arb_mat(len(vector), 1, vector)).entries()

    def diagonal(self, vector: Vector) -> arb_mat:
        matrix = arb_mat(len(vector), len(vector))
        for i, x in enumerate(vector):
            matrix[i, i] = x
        return matrix

    def scaled(self, factors: Vector, matrix: arb_mat) -> arb_mat:
        small = len(factors) <= 8  # then one product is quicker than a loop in Python
        return self.diagonal(factors) * matrix if small else super().scaled(factors, matrix)

    def count(self, test: Callable[[arb], bool], vector: Vector) -> int:
        return sum(map(test, vector))

    def settled(self, fact: bool) -> bool:
        return fact

    def inverse(self, matrix: arb_mat) -> arb_mat:
        return matrix.inv()

    def rough_inverse(self, matrix: arb_mat) -> arb_mat:
        """If E = I − C·matrix has norm θ < 1, the inverse is C + EC + E²·inverse. In each column
        that remainder is at most θ²/(1 − θ) times the greatest entry of C's."""
        if matrix.nrows() <= TILE:
            return matrix.inv()
        near, size = self.hint(approximate_inverse, matrix), matrix.nrows()
        error = identity(size) - self.product(near, matrix)
        theta = largest(sum(map(abs, row)) for row in error.tolist())
        if not theta < 2.0**-20:  # floats give no good hint
            return matrix.inv()
        tops = (largest(map(abs, column)) for column in near.transpose().tolist())
        rest = [ball(0, top * theta * theta / (1 - theta)) for top in tops]
        return near + self.product(error, near) + arb_mat([rest] * size)

    def approximate_inverse(self, matrix: arb_mat) -> arb_mat:
        try:
            return matrix.solve(identity(matrix.nrows()), algorithm="approx").mid()
        except ZeroDivisionError:
            raise Undecided("a Jacobian is singular, or nearly so") from None

    def floats(self, matrix: arb_mat) -> np.ndarray:
        return np.array(matrix.tolist(), dtype=float)

    def of_floats(self, floats: np.ndarray) -> arb_mat:
        return arb_mat(floats.tolist())

    def hint(self, search: Callable[[np.ndarray], np.ndarray], matrix: arb_mat) -> arb_mat:
        floats = self.floats(matrix)
        require(bool(np.isfinite(floats).all()), "a matrix has no finite enclosure")
        return self.of_floats(search(floats))

    def diagonalized(self, matrix: arb_mat) -> Iterator[arb_mat]:
        yield matrix
        for _ in range(ctx.prec // BITS_PER_ROUND):
            tick()
            sizes = [matrix[i, i].abs_lower() for i in range(matrix.nrows())]
            scales = [size.rsqrt().mid() if size > 0 else arb(1) for size in sizes]
            balanced = self.scaled(scales, self.scaled(scales, matrix).transpose())
            axes = self.hint(lambda floats: np.linalg.eigh(floats).eigenvectors, balanced)
            yield (matrix := self.congruent(matrix, self.scaled(scales, axes).mid()))


ARB = Arb()
