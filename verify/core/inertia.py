"""Counting the positive and negative eigenvalues of a symmetric matrix, with proof."""

from typing import Any

from verify.core.arb_balls import ARB, nonzero
from verify.core.arithmetic import BallArithmetic, Fact, Matrix, Vector
from verify.model.errors import OutOfReach, Undecided
from verify.model.progress import tick


def inertia(matrix: Matrix, balls: BallArithmetic = ARB) -> tuple[Any, Any]:
    """(positive, negative) for every symmetric matrix in the ball; none is singular.

    By Sylvester's law any congruence keeps the counts, so the basis that makes the matrix
    nearly diagonal is only a hint. A bad hint can only lead to `Undecided`.
    """
    for congruent in balls.diagonalized(matrix):
        diagonal, fact = dominance(congruent, balls)
        if balls.settled(fact):
            break
    balls.require(fact, "a symmetric matrix could not be shown to be nonsingular")
    return balls.count(lambda x: x > 0, diagonal), balls.count(lambda x: x < 0, diagonal)


def require_definite(matrix: Matrix, reason: str, balls: BallArithmetic = ARB) -> None:
    """Prove that every symmetric matrix in the ball is positive definite."""
    try:
        _, negative = inertia(matrix, balls)
    except Undecided:
        raise Undecided(reason) from None
    try:
        balls.require(negative == 0, reason)
    except Undecided:  # a negative eigenvalue is proved
        raise OutOfReach(reason) from None


def dominance(matrix: Matrix, balls: BallArithmetic = ARB) -> tuple[Vector, Fact]:
    """The diagonal of a symmetric matrix, and whether its signs are those of the eigenvalues.

    Scaled to have ±1 on its diagonal, the rest must have Frobenius norm below 1. No eigenvalue
    can then cross zero while that rest is switched on.
    """
    rows = balls.rows(matrix)
    diagonal = balls.join([balls.part(row, i, i + 1) for i, row in enumerate(rows)])
    weights, rest = balls.map(lambda x: 1 / x.abs_lower(), diagonal), balls.number(0)
    for i, weight in enumerate(balls.entries(weights)[1:], 1):
        tick()
        left = balls.part(rows[i], 0, i), balls.part(weights, 0, i)
        rest = rest + weight * balls.total(balls.map(lambda x, w: x * x * w, *left))
    return diagonal, balls.every(nonzero, diagonal) & (2 * rest < 1)
