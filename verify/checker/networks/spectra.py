"""Eigenvalues of large matrices, bounded by Cholesky factors that are only hints."""

from functools import partial

import numpy as np
from flint import arb

from verify.checker.eigenvalues import NOT_ENCLOSED, rayleigh_quotients
from verify.checker.networks import guesses
from verify.checker.networks.matrices import Exacting
from verify.core.arb_balls import require
from verify.core.arithmetic import Matrix
from verify.core.hints import approximate_cholesky
from verify.model.errors import Undecided
from verify.model.progress import task


def margin(matrix: Matrix, balls: Exacting) -> float:
    """A guess at how far from zero an eigenvalue must be for its sign to be proved."""
    width = balls.norm(matrix - balls.of_floats(balls.floats(matrix)))
    return float(2 * width + balls.norm(matrix) * balls.size(matrix) * 2.0**-48)


def is_definite(matrix: Matrix, balls: Exacting, shift: float | None = None) -> bool:
    """yᵀAy > 0 for all y ≠ 0, if A − sI is within less than s of some LLᵀ."""
    shift = margin(matrix, balls) if shift is None else shift
    shifted = matrix - _multiple(shift, balls.size(matrix), balls)
    root = approximate_cholesky(balls.floats(shifted))
    if not np.isfinite(root).all():
        return False
    factor = balls.of_floats(root)
    return bool(balls.norm(shifted - balls.product(factor, balls.transposed(factor))) < shift)


def _multiple(value: float, size: int, balls: Exacting) -> Matrix:
    return balls.of_floats(np.diag(np.full(size, value)))


@task("Bounding the sharpness")
def greatest_eigenvalue(matrix: Matrix, balls: Exacting) -> arb:
    """Of a symmetric matrix too large for `first_enclosure`."""
    require(balls.norm(matrix).is_finite(), "the Hessian has no finite enclosure")
    shift = 8 * margin(matrix, balls)
    for quotient in rayleigh_quotients(balls.floats(matrix), partial(balls.apply, matrix)):
        above = float(quotient) + 2 * shift
        if is_definite(_multiple(above, balls.size(matrix), balls) - matrix, balls, shift):
            return arb(above).union(quotient)
    raise Undecided(NOT_ENCLOSED)


@task("Counting unstable multipliers")
def unstable_count(matrix: Matrix, balls: Exacting) -> int | None:
    """By Stein's test, with a form that is found here. None if that fails."""
    floats = guesses.falling_form(balls.floats(matrix))
    if not (np.isfinite(floats).all() and (floats == floats.T).all()):
        return None
    form = balls.of_floats(floats)
    if not is_definite(form - balls.congruent(form, matrix), balls):
        return None
    if is_definite(form, balls):
        return 0
    values, vectors = np.linalg.eigh(floats)
    if not (count := int((values < 0).sum())):
        return None
    # The form is negative on the span of these axes, and positive at right angles to them.
    axes = balls.of_floats(vectors[:, :count] * np.sqrt(-2 * values[:count]))
    negative = balls.congruent(balls.of_floats(-floats), axes)
    mended = form + balls.product(axes, balls.transposed(axes))
    return count if is_definite(negative, balls) and is_definite(mended, balls) else None
