"""The loss ½xᵀAx for a singular semidefinite A, whose minima fill a subspace.

It is not `quadratic`, so it inherits no theorem about those. See docs/claims/singular.md.
"""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from flint import arb_mat, fmpq, fmpq_mat, fmpz, nmod_mat

from verify.core.arithmetic import BallArithmetic, Matrix
from verify.core.inertia import inertia
from verify.losses.quadratic import (
    Rows,
    Semidefinite,
    definite,
    require_dimension,
    symmetric,
)
from verify.losses.spectrum import Indefinite, NotDefinite, greatest_eigenvalue
from verify.model.errors import InputError, Undecided
from verify.model.exact import LARGEST, SMALLEST, Interval, precision, rational, store
from verify.model.progress import counted
from verify.model.real_roots import has_short_entries

PRIME_BITS = 59


@dataclass(frozen=True)
class Singular(Semidefinite):
    """`basis` has independent rows that span the range of A. A is `whole`, or else basisᵀ·basis."""

    basis: Rows
    whole: Rows | None
    sharpness: Interval = field(compare=False)
    minimum: tuple[fmpq, ...] = ()  # one of them
    decay: fmpq | int = field(default=0, compare=False)
    symmetrized: bool = field(default=False, compare=False)
    rounded: bool = field(default=False, compare=False)

    def __post_init__(self) -> None:
        if not SMALLEST <= self.sharpness.high <= LARGEST * self.dimension * 2:
            raise InputError("the Hessian's greatest eigenvalue must be from 1e-40 to 1e40")

    @property
    def dimension(self) -> int:
        return len(self.basis[0])

    @property
    def rank(self) -> int:
        return len(self.basis)

    @property
    def greatest(self) -> Interval:
        return self.sharpness

    @property
    def singular(self) -> "Singular":
        return self

    @cached_property
    def rows(self) -> Rows:  # type: ignore[override]
        factor = fmpq_mat(self.basis)
        return self.whole or tuple(map(tuple, (factor.transpose() * factor).tolist()))

    @cached_property
    def floats(self) -> np.ndarray:
        factor = np.array(self.whole or self.basis, dtype=float)
        return factor if self.whole else factor.T @ factor

    @cached_property
    def float_projection(self) -> np.ndarray:
        """`null_projection` for the engine."""
        spanning = np.linalg.qr(np.array(self.basis, dtype=float).T).Q
        return np.eye(self.dimension) - spanning @ spanning.T

    def null_projection(self, balls: BallArithmetic) -> Matrix:
        """The orthogonal projection on the null space."""
        basis = balls.constant(self.basis)
        across = balls.transposed(basis)
        onto_range = balls.product(across, balls.inverse(balls.product(basis, across)), basis)
        return balls.identity(self.dimension) - onto_range

    def _stored_matrix(self) -> dict[str, Any]:
        if self.whole:
            return super()._stored_matrix()
        return {"factor": [list(map(store, row)) for row in self.basis]}

    def _named_matrix(self) -> str:
        if self.whole:
            return f"{super()._named_matrix()}, of rank {self.rank}"
        size = f"{self.dimension}×{self.dimension}"
        return f"the {size} Hessian A = FᵀF, of rank {self.rank}"


def stored_hessian(entries: Sequence[Sequence[Any]]) -> Semidefinite:
    """The loss with exactly this Hessian. A certificate's numbers are never rounded."""
    rows, symmetrized, _ = symmetric(entries)
    if symmetrized:
        raise InputError("the Hessian of a certificate must be exactly symmetric")
    return exactly(rows)


def factored(entries: Sequence[Sequence[Any]]) -> Singular:
    """A = FᵀF. Its nonzero eigenvalues are those of FFᵀ, which must be positive definite."""
    if not entries or {*map(len, entries)} != {len(entries[0])} or len(entries) >= len(entries[0]):
        raise InputError("a factor must be a matrix with fewer rows than columns")
    require_dimension(len(entries[0]))
    basis = tuple(tuple(map(rational, row)) for row in entries)
    factor = fmpq_mat(basis)
    if any(abs(x) > LARGEST for row in basis for x in row) or not has_short_entries(factor):
        raise InputError("the numbers of a factor are too large or too long")
    gram = factor * factor.transpose()
    if not _is_definite(gram):
        raise InputError("the rows of a factor must be provably independent")
    return Singular(basis, None, greatest_eigenvalue(gram), rounded=True)


def exactly(rows: Rows, floats: np.ndarray | None = None) -> Semidefinite:
    """By interlacing, a matrix of rank r is semidefinite if an r×r principal part is definite."""
    try:
        return definite(rows, floats)
    except Indefinite:
        raise
    except NotDefinite:
        matrix = fmpq_mat(rows)
        kept = _pivots(matrix) if has_short_entries(matrix) else range(len(rows))
        if not kept:
            raise InputError("the Hessian is zero") from None
        if len(kept) == len(rows) or not _is_definite(
            fmpq_mat([[rows[i][j] for j in kept] for i in kept])
        ):
            raise
        return Singular(tuple(rows[i] for i in kept), rows, greatest_eigenvalue(matrix))


def _pivots(matrix: fmpq_mat) -> Sequence[int]:
    """Independent columns that span all the others, by elimination modulo one prime after another.

    If the rank is at most r modulo each, their product divides every minor of r + 1 rows. Once it
    passes Hadamard's bound on those minors, they are zero.
    """
    whole, size = matrix.numer_denom()[0], matrix.nrows()
    top, modulus = max(map(abs, whole.entries())), 1
    primes = (p for p in range(2**PRIME_BITS - 1, 2, -2) if fmpz(p).is_prime())
    kept: list[int] = []
    for prime in counted(primes, "Finding the rank", "primes"):
        echelon, rank = nmod_mat(whole, prime).rref()
        if rank > len(kept):
            kept = [next(j for j in range(i, size) if int(echelon[i, j])) for i in range(rank)]
        modulus, rows = modulus * prime, len(kept) + 1
        if rows > size or modulus**2 > (rows * top**2) ** rows:
            return kept
    raise AssertionError("the primes ran out")


def _is_definite(matrix: fmpq_mat) -> bool:
    for bits in (128, 512):
        with suppress(Undecided), precision(bits):
            return bool(inertia(arb_mat(matrix))[1] == 0)
    return False
