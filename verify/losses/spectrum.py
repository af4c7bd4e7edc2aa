"""The eigenvalues of an exact symmetric matrix: the extreme ones, and how many pass a level."""

from collections.abc import Sequence
from functools import cached_property
from typing import NamedTuple

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat, fmpq_poly

from verify.core.arb_balls import ARB
from verify.core.float_balls import TINY, Balls, U, require_ieee
from verify.core.inertia import dominance, inertia
from verify.core.results import trust_floats
from verify.losses.separated import floor_in_floats, least_eigenvalue, stands_apart
from verify.losses.triangles import nearest_floats
from verify.model.errors import InputError, OutOfReach, Undecided
from verify.model.exact import SMALLEST, Interval, endpoints, precision
from verify.model.real_roots import MAX_POLYNOMIAL, exact_inertia, has_short_entries, ranked_root

# The characteristic polynomial is the quicker route up to this dimension.
QUICK_POLYNOMIAL = 12
BITS = 128
RELATIVE_WIDTHS = [fmpq(1, 10**k) for k in (22, 17, 12, 8, 4, 1)]

# A large matrix is first tried on this many of its least eigenvectors, which is much quicker.
FIRST_LOOK = 32

INDEFINITE = "the Hessian is not positive definite: it has a negative eigenvalue"
SINGULAR = "the Hessian is not positive definite: it is singular"


class NotDefinite(InputError):
    """The matrix is not shown to be positive definite."""


class Indefinite(NotDefinite):
    """It has a negative eigenvalue."""


class Extremes(NamedTuple):
    least: Interval
    greatest: Interval


def extremes(matrix: fmpq_mat) -> Extremes:
    """Enclose m and L, or refuse a matrix that is not provably positive definite."""
    affordable = matrix.nrows() <= MAX_POLYNOMIAL and has_short_entries(matrix)
    if affordable and matrix.nrows() <= QUICK_POLYNOMIAL:
        return _by_polynomial(matrix)
    with precision(BITS):
        hinted = _Hinted(matrix.tolist())
        if (least := hinted.least()) and (greatest := hinted.greatest()):
            return Extremes(least, greatest)
    if not affordable:
        raise NotDefinite(f"{SINGULAR}, or too nearly so to tell at this size")
    return _by_polynomial(matrix)


def extremes_in_floats(
    rows: Sequence[Sequence[fmpq]], floats: np.ndarray | None
) -> Extremes | None:
    """L as narrowly, but m only roughly. None if float balls may not or cannot prove m positive.

    `floats` are the doubles nearest to the entries, if those are at hand.
    """
    try:
        require_ieee()
        trust_floats()
    except OutOfReach:
        return None
    with precision(BITS):
        hinted = _Hinted(rows, floats)
        near, values = Balls(hinted.floats, abs(hinted.floats) * (2 * U) + TINY), hinted.values
        floor = floor_in_floats(near, values, hinted.vectors, values[0] / 2, spared=0)
        if not (floor > SMALLEST and (greatest := hinted.greatest(near))):
            return None
    return Extremes(Interval(endpoints(floor).low, greatest.high), greatest)


def narrow_least(rows: Sequence[Sequence[fmpq]]) -> Interval | None:
    """m of a large definite matrix, as `extremes` encloses it."""
    with precision(BITS):
        return _Hinted(rows).least()


def greatest_eigenvalue(matrix: fmpq_mat) -> Interval:
    """Enclose L for a semidefinite matrix that is not zero, so that L is at most its trace."""
    if (size := matrix.nrows()) <= QUICK_POLYNOMIAL and has_short_entries(matrix):
        polynomial = matrix.charpoly()
        return ranked_root(polynomial, 1, Interval(fmpq(0), -polynomial[size - 1]), 256)
    with precision(BITS):
        found = _Hinted(matrix.tolist()).greatest()
    if found is None:
        raise InputError("the greatest eigenvalue of the Hessian could not be enclosed")
    return found


def count_above(matrix: fmpq_mat, level: fmpq, too_near: str, power: int = 1) -> tuple[int, int]:
    """How many eigenvalues λ have λ^power above a positive level, and how many equal to it.

    The matrix is semidefinite. With a `power` of 2, λ is compared with a square root.
    """
    try:
        return inertia(arb_mat(matrix) - arb(level).root(power))[0], 0
    except Undecided:
        return exact_count_above(matrix, level, too_near, power)


def exact_count_above(matrix: fmpq_mat, level: fmpq, too_near: str, power: int) -> tuple[int, int]:
    """The same in rational arithmetic, where balls cannot tell. If that is too dear, `too_near`."""
    if matrix.nrows() > MAX_POLYNOMIAL:
        raise OutOfReach(f"{too_near} at this dimension") from None
    above, _, equal = exact_inertia(matrix**power - level * matrix**0)
    return above, equal


def _by_polynomial(matrix: fmpq_mat) -> Extremes:
    _, negative, zero = exact_inertia(matrix)
    if negative or zero:
        raise Indefinite(INDEFINITE) if negative else NotDefinite(SINGULAR)
    polynomial, size = matrix.charpoly(), matrix.nrows()
    distinct = size - polynomial.gcd(polynomial.derivative()).degree()
    floats = np.linalg.eigvalsh(np.array(matrix.tolist(), dtype=float))
    if (np.diff(floats) > 1e-12 * floats[-1]).sum() + 1 < distinct:
        return _by_bisection(polynomial)  # Arb would labour to separate a close pair
    with precision(256):
        roots = [endpoints(root.real) for root, _ in polynomial.complex_roots()]
    lows, highs = zip(*roots)
    return Extremes(Interval(min(lows), min(highs)), Interval(max(lows), max(highs)))


def _by_bisection(polynomial: fmpq_poly) -> Extremes:
    """The traces of A and of A⁻¹ place L and 1/m within a factor d ≤ MAX_POLYNOMIAL < 2⁸."""
    size = polynomial.degree()
    bits = 256 if size <= QUICK_POLYNOMIAL else 96

    def root(rank: int, near: fmpq) -> Interval:
        power = fmpq(2) ** (near.p.bit_length() - near.q.bit_length())
        return ranked_root(polynomial, rank, Interval(power / 2**9, power * 2**9), bits)

    return Extremes(root(size, -polynomial[0] / polynomial[1]), root(1, -polynomial[size - 1]))


class _Hinted:
    """A matrix in Arb, with its float eigenpairs. Use it at `BITS` of precision.

    In a basis V of eigenvectors, A − tI becomes the nearly diagonal VᵀAV − tVᵀV. For a large
    matrix Temple's inequality is quicker, and is tried first.
    """

    def __init__(self, rows: Sequence[Sequence[fmpq]], floats: np.ndarray | None = None) -> None:
        self.floats = nearest_floats(rows) if floats is None else floats
        self.values, self.vectors = np.linalg.eigh(self.floats)
        self.rows, self.large = rows, len(rows) > MAX_POLYNOMIAL

    @cached_property
    def matrix(self) -> arb_mat:
        return arb_mat(self.rows)

    def least(self) -> Interval | None:
        """None unless it is positive."""
        if self.large and self.values[0] > 0 and stands_apart(self.values):
            found = least_eigenvalue(self.matrix, self.values, self.vectors)
            if found and found.low > 0:
                return found
        # What fails on some of the vectors fails on all of them.
        if self.large and not _least(*self._forms(FIRST_LOOK)):
            return None
        return _least(*self._all_forms)

    def greatest(self, near: Balls | None = None) -> Interval | None:
        """L is minus the least eigenvalue of −A. `near` holds A in float balls."""
        values, vectors = -self.values[::-1], self.vectors[:, ::-1]
        if self.large and stands_apart(values):
            negated = None if near is None else -near
            if found := least_eigenvalue(-self.matrix, values, vectors, negated):
                return Interval(-found.high, -found.low)
        return _bracket(*self._all_forms, upward=True)

    @cached_property
    def _all_forms(self) -> tuple[arb_mat, arb_mat]:
        return self._forms(len(self.values))

    def _forms(self, count: int) -> tuple[arb_mat, arb_mat]:
        basis = arb_mat(self.vectors[:, :count].tolist())
        return ARB.congruent(self.matrix, basis), ARB.product(basis.transpose(), basis)


def _least(form: arb_mat, gram: arb_mat) -> Interval | None:
    if form[0, 0] < 0:
        raise Indefinite(INDEFINITE)
    return _bracket(form, gram, upward=False)


def _bracket(form: arb_mat, gram: arb_mat, upward: bool) -> Interval | None:
    """A Rayleigh quotient bounds the eigenvalue from inside, a definite shift from outside."""
    size = form.nrows()
    k = size - 1 if upward else 0
    if not (form[k, k] > 0 and gram[k, k] > 0):
        return None
    quotient = endpoints(form[k, k] / gram[k, k])
    inner = quotient.low if upward else quotient.high
    for width in RELATIVE_WIDTHS:
        outer = inner * (1 + width if upward else 1 - width)
        diagonal, dominant = dominance(form - gram * arb(outer))
        if dominant and all(x < 0 if upward else x > 0 for x in diagonal):
            return Interval(min(inner, outer), max(inner, outer))
    return None
