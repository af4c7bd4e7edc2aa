"""The least eigenvalue of a large symmetric matrix, if it stands apart from the others.

The float eigenpairs are only hints. The argument is in docs/claims/threshold.md.
"""

from math import prod

import numpy as np
from flint import arb, arb_mat, fmpz_mat

from verify.core.arb_balls import ball, column, largest, tiles
from verify.core.float_balls import Balls
from verify.model.exact import Interval, endpoints
from verify.model.progress import tick

# A gap below this fraction of the norm, times the dimension, would be lost in rounding.
GAP = 1e-13
FACTOR_BITS = 50


def stands_apart(values: np.ndarray) -> bool:
    """Whether it is worth trying, given the eigenvalues in floats, in rising order."""
    return bool(values[1] - values[0] > GAP * len(values) * abs(values).max())


def least_eigenvalue(
    matrix: arb_mat, values: np.ndarray, vectors: np.ndarray, near: Balls | None = None
) -> Interval | None:
    """By Temple's inequality, from a bound on the second eigenvalue.

    That bound may be rough, so it is first sought in the float balls `near`, which hold the matrix.
    """
    level = (values[0] + values[1]) / 2
    second = arb.nan() if near is None else floor_in_floats(near, values, vectors, level, spared=1)
    if not second > (values[0] + level) / 2:
        second = _below_second(matrix, values, vectors, level)
    v = column(vectors[:, 0].tolist())
    # One step of Newton's method makes the enclosure as narrow as the precision allows.
    residual = np.array(_rayleigh(matrix, v)[1].entries(), dtype=float)
    correction = vectors[:, 1:] @ (residual @ vectors[:, 1:] / (values[1:] - values[0]))
    v = (v - column(correction.tolist())).mid()
    quotient, defect = _rayleigh(matrix, v)
    if not quotient < second:
        return None
    slack = _dot(defect, defect) / _dot(v, v) / (second - quotient)
    return Interval(endpoints(quotient - slack).low, endpoints(quotient).high)


@np.errstate(all="ignore")
def floor_in_floats(
    matrix: Balls, values: np.ndarray, vectors: np.ndarray, level: float, spared: int
) -> arb:
    """At most `spared` eigenvalues of a symmetric matrix in the balls lie below this, or it is NaN.

    A − level·I is near ZᵀJZ, where J is diagonal, with −1 in so many places and 1 in the others.
    """
    factor, size = _factor(values, vectors, level), len(values)
    signs = np.where(np.arange(size) < spared, -1.0, 1.0)
    product = Balls.exact(factor.T * signs) @ Balls.exact(factor)
    error = matrix - np.diag(np.full(size, level)) - product
    return arb(level) - largest(abs(error).sum(0).to_arb())


def _below_second(matrix: arb_mat, values: np.ndarray, vectors: np.ndarray, level: float) -> arb:
    """As `floor_in_floats` with `spared` = 1, but exactly: Z is rounded to scaled integers."""
    factor, size = _factor(values, vectors, level), len(values)
    unit = 2.0 ** (np.frexp(abs(factor).max())[1] - FACTOR_BITS)
    whole, cuts = np.round(factor / unit).astype(np.int64), tiles(size)
    strips = [fmpz_mat(whole[:, cut].tolist()) for cut in cuts]
    whole[0] *= -1
    shifted, allowed = (matrix - arb(level)).tolist(), ball(0, (level - values[0]) / (2 * size))
    for k, cut in enumerate(cuts):
        band = fmpz_mat(whole[:, cut].T.tolist())
        for across, strip in zip(cuts[k:], strips[k:]):  # the error is symmetric
            tick()
            product = arb_mat(band * strip) * arb(unit) ** 2
            error = arb_mat([row[across] for row in shifted[cut]]) - product
            shape = error.nrows(), error.ncols()
            if not arb_mat(*shape, [allowed] * prod(shape)).contains(error):
                return arb.nan()
    return arb(level) - size * allowed.abs_upper()


def _factor(values: np.ndarray, vectors: np.ndarray, level: float) -> np.ndarray:
    return (vectors * np.sqrt(abs(values - level))).T


def _rayleigh(matrix: arb_mat, v: arb_mat) -> tuple[arb, arb_mat]:
    image = matrix * v
    quotient = _dot(v, image) / _dot(v, v)
    return quotient, image - v * quotient


def _dot(x: arb_mat, y: arb_mat) -> arb:
    return (x.transpose() * y)[0, 0]
