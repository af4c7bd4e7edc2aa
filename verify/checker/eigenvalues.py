"""The greatest eigenvalue of a symmetric matrix: a Rayleigh quotient is below it, and t is above
it if tI − A is definite."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from operator import mul

import numpy as np
from flint import arb

from verify.core import hints
from verify.core.arb_balls import ARB
from verify.core.arithmetic import BallArithmetic, Matrix, Vector
from verify.core.inertia import require_definite
from verify.model.errors import Undecided

NOT_ENCLOSED = "the sharpness could not be enclosed"


def rayleigh_quotients(hint: np.ndarray, times: Callable[[Vector], Vector]) -> Iterator[arb]:
    """Those of the matrix that `times` multiplies by, each better than the last. They are close
    if `hint` is near a positive multiple of it."""
    for guess in hints.top_vectors(np.nan_to_num(hint)):
        v = list(map(arb, guess.tolist()))
        yield sum(map(mul, v, times(v))) / sum(map(mul, v, v))


def first_enclosure(matrix: Matrix, guesses: Iterable[arb], balls: BallArithmetic = ARB) -> arb:
    """The first of these balls that holds the eigenvalue. Each must hold a Rayleigh quotient."""
    for guess in guesses:
        with suppress(Undecided):
            end = guess.mid() + guess.rad()  # `upper` would round past it
            above = balls.identity(balls.size(matrix)) * balls.number(end)
            require_definite(above - matrix, "", balls)
            return guess
    raise Undecided(NOT_ENCLOSED)
