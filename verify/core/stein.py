"""Counting the eigenvalues outside the unit circle, by a quadratic form that the matrix lowers."""

from contextlib import suppress

import numpy as np
from flint import ctx
from pydantic import Field

from verify.core import hints
from verify.core.arb_balls import ARB
from verify.core.arithmetic import BallArithmetic, Matrix
from verify.core.batches import FloatBalls
from verify.core.inertia import require_definite
from verify.core.witness import Exact, Model
from verify.model.errors import OutOfReach, Undecided

MARGINAL = "a multiplier could not be separated from the unit circle"
# Rows³ × bits. A frame that fails must not send a large matrix through every precision.
MAX_WORK = 10**11
# A larger matrix is first tried in float balls.
MAX_IN_ARB = 256


class Frame(Model):
    """Coordinates y = rows·z, of which the first `unstable` expand and the others contract."""

    rows: list[list[Exact]]
    unstable: int = Field(ge=0)


def require_lowered(
    before: Matrix, matrix: Matrix, after: Matrix, reason: str, balls: BallArithmetic = ARB
) -> None:
    """Stein's test: after(matrix·y) < before(y) for every y ≠ 0, where both are quadratic forms.

    If the two forms are one, no eigenvalue lies on the unit circle, and as many lie outside it as
    the form has negative eigenvalues.
    """
    require_definite(before - balls.congruent(after, matrix), reason, balls)


def unstable_count(matrix: Matrix, frame: Frame, balls: BallArithmetic = ARB) -> int:
    """Prove that every matrix in the ball has `frame.unstable` eigenvalues outside the unit
    circle, and none on it. In the frame, the form is diag(−1, …, −1, 1, …, 1)."""
    size, unstable = balls.size(matrix), frame.unstable
    if unstable > size or [len(row) for row in frame.rows] != [size] * size:
        raise OutOfReach("the frame does not fit the state")
    if size**3 * ctx.prec > MAX_WORK:
        raise OutOfReach(f"{MARGINAL} at the precision that this size allows")
    if balls is ARB and size > MAX_IN_ARB:
        with suppress(Undecided), np.errstate(all="ignore"):
            floats = FloatBalls(1)
            return unstable_count(floats.number(matrix.tolist()), frame, floats)
    basis, signs = balls.exact(frame.rows), [-1] * unstable + [1] * (size - unstable)
    form = balls.diagonal(balls.vector(list(map(balls.number, signs))))
    try:
        turned = balls.product(basis, matrix, balls.rough_inverse(basis))
    except ZeroDivisionError:
        raise Undecided(MARGINAL) from None
    require_lowered(form, turned, form, MARGINAL, balls)
    return unstable


def require_contracting(matrix: Matrix, balls: BallArithmetic = ARB) -> None:
    """Prove that all eigenvalues lie inside the unit circle, with no witness.

    The form is ‖Ly‖², for a hint L. It has no negative eigenvalue, whatever L is.
    """
    basis = balls.hint(hints.contracting_basis, matrix)
    before, after = (
        balls.product(balls.transposed(m), m) for m in (basis, balls.product(basis, matrix))
    )
    require_definite(before - after, MARGINAL, balls)
