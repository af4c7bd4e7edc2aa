"""Untrusted float guesses for stacks of matrices (..., n, n). Any guess gives a valid proof.

LAPACK costs too much for each tiny matrix, so those are eliminated all at once. A matrix that has
no answer gives entries that are huge or not finite, and spoils no other.
"""

from collections.abc import Callable, Iterator

import numpy as np
from numpy import ndarray

from verify.core.arrays import product

_TINY_SIZE = 8
_DOUBLINGS = 40
_LANCZOS_STEPS = 60


@np.errstate(all="ignore")
def approximate_inverse(matrices: ndarray) -> ndarray:
    n = matrices.shape[-1]
    if n > _TINY_SIZE or matrices.ndim == 2:
        return _by_lapack(np.linalg.inv, matrices)
    a = np.array(matrices, dtype=float, order="F")
    needs_pivoting = np.zeros(a.shape[:-2], dtype=bool)
    for k in range(n):  # Gauss–Jordan elimination, in place
        pivot = a[..., k, k].copy()
        a[..., k, k] = 1
        a[..., k, :] /= pivot[..., None]
        limit = 1000 * abs(pivot)
        for i in (*range(k), *range(k + 1, n)):
            if i > k:
                needs_pivoting |= abs(a[..., i, k]) > limit
            change = a[..., i, k, None] * a[..., k, :]
            a[..., i, k] = 0
            a[..., i, :] -= change
    if needs_pivoting.any():
        a[needs_pivoting] = _by_lapack(np.linalg.inv, matrices[needs_pivoting])
    return a


@np.errstate(all="ignore")
def approximate_cholesky(matrices: ndarray) -> ndarray:
    """A lower triangular L with L·Lᵀ near the matrix, of which the lower triangle is read."""
    n = matrices.shape[-1]
    if n > _TINY_SIZE or matrices.ndim == 2:
        return _by_lapack(np.linalg.cholesky, matrices)
    factor = np.zeros(matrices.shape, order="F")
    for k in range(n):
        column = np.array(matrices[..., k:, k], dtype=float, order="F")
        for j in range(k):
            column -= factor[..., k:, j] * factor[..., k, j, None]
        factor[..., k:, k] = column / np.sqrt(column[..., :1])
    return factor


def _by_lapack(solve: Callable[[ndarray], ndarray], matrices: ndarray) -> ndarray:
    try:
        return solve(matrices)
    except np.linalg.LinAlgError:
        if matrices.ndim == 2:
            return np.full(matrices.shape, np.nan)
        return np.stack([_by_lapack(solve, matrix) for matrix in matrices])


@np.errstate(all="ignore")
def contracting_basis(matrices: ndarray) -> ndarray:
    """L with ‖L·M·y‖ < ‖L·y‖, if M's eigenvalues lie inside the unit circle.

    LᵀL is the sum of (Mᵏ)ᵀMᵏ until Mᵏ is small, which doubling reaches in few products.
    """
    n = matrices.shape[-1]
    stack = np.asfortranarray(matrices.reshape(-1, n, n))
    units = _balancing(stack)
    power = stack * (units[:, :, None] / units[:, None, :])
    forms = np.full(stack.shape, np.nan, order="F")
    form, left = np.asfortranarray(np.broadcast_to(np.eye(n), stack.shape)), np.arange(len(stack))
    for _ in range(_DOUBLINGS):
        form = form + product(power.mT, product(form, power))
        power = product(power, power)
        size = np.einsum("nij,nij->n", power, power)
        done = ~((size > 0.25) & (size < 1e200))
        if 4 * done.sum() >= len(done):  # removing fewer would cost more than it saves
            forms[left[done]] = form[done]
            form, power, left = (np.asfortranarray(x[~done]) for x in (form, power, left))
        if not len(left):
            break
    forms[left] = form
    return (approximate_cholesky(forms).mT * units[:, None, :]).reshape(matrices.shape)


def _balancing(matrices: ndarray) -> ndarray:
    """Units for the coordinates in which rows and columns have about the same size."""
    sizes = abs(matrices) * (1 - np.eye(matrices.shape[-1]))
    units = np.ones(matrices.shape[:-1], order="F")
    for _ in range(3):
        rows = np.einsum("nij,nj->ni", sizes, 1 / units, order="F") * units
        columns = np.einsum("nij,ni->nj", sizes, units, order="F") / units
        units *= np.sqrt(np.sqrt((columns + 0.01) / (rows + 0.01)))
    return units


@np.errstate(all="ignore")
def diagonalizing_basis(matrices: ndarray) -> ndarray:
    """V with VᵀMV nearly diagonal, for a symmetric M."""
    scales = np.nan_to_num(abs(np.einsum("...ii->...i", matrices)) ** -0.5, nan=1, posinf=1)
    balanced = np.nan_to_num(
        matrices * scales[..., None] * scales[..., None, :], posinf=0, neginf=0
    )
    return scales[..., None] * np.linalg.eigh(balanced).eigenvectors


def top_vectors(matrix: ndarray) -> Iterator[ndarray]:
    """The greatest eigenvector of a symmetric matrix: by Lanczos's method, and then by LAPACK."""
    if len(matrix) > 4 * _LANCZOS_STEPS:
        basis = np.zeros((_LANCZOS_STEPS, len(matrix)))
        v = np.random.default_rng(0).normal(size=len(matrix))
        for row in basis:
            for _ in range(2):
                v -= (basis @ v) @ basis
            row[:] = v / (np.linalg.norm(v) or 1)
            v = matrix @ row
        yield np.linalg.eigh(basis @ matrix @ basis.T).eigenvectors[:, -1] @ basis
    yield np.linalg.eigh(matrix).eigenvectors[:, -1]
