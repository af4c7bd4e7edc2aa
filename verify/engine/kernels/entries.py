"""What a network's kernel calls. Unlike the C library's, this exp and tanh vectorize."""

import math

import numpy as np
from llvmlite.binding import add_symbol  # type: ignore[import-untyped]
from numba import njit, types
from numba.extending import get_cython_function_address

# Stated here, since a caller's licence to reassociate would undo the argument reduction.
entry = njit(forceinline=True, fastmath={"contract"}, error_model="numpy")

add_symbol("verify_dgemm", get_cython_function_address("scipy.linalg.cython_blas", "dgemm"))
dgemm = types.ExternalFunction("verify_dgemm", types.void(*[types.intp] * 13))

LN2, LN2_HIGH, LN2_LOW = math.log(2), 6.93147180369123816490e-01, 1.90821492927058770002e-10
# Adding this rounds to a whole number, which is then the low bits of the sum.
ROUNDER = 1.5 * 2.0**52


@entry
def larger(a: float, b: float) -> float:
    return a if a > b else b


@entry
def smaller(a: float, b: float) -> float:
    return a if a < b else b


@entry
def _power(x: float, bias: int) -> tuple[float, float]:
    """The whole number k nearest to x, and the double whose exponent field is k + bias."""
    shifted = x + (ROUNDER + bias)
    bits = np.float64(shifted).view(np.int64) << 52
    return shifted - (ROUNDER + bias), np.int64(bits).view(np.float64)


@entry
def _pade(r: float) -> tuple[float, float]:
    """P and Q with P/Q = tanh r, to within 10⁻¹⁸ for |r| ≤ ¼ ln 2."""
    r2 = r * r
    return r * (10395 + r2 * (1260 + r2 * 21)), 10395 + r2 * (4725 + r2 * (210 + r2))


@entry
def exp(x: float) -> float:
    k, power = _power(x * (1 / LN2), 1023)
    P, Q = _pade((x - k * LN2_HIGH - k * LN2_LOW) / 2)
    return 0.0 if x < -708 else np.inf if x > 709 else power + power * (2 * P / (Q - P))


@entry
def tanh(x: float) -> float:
    """(e²ˣ − 1)/(e²ˣ + 1), in one division. It is too flat far out to feel the error in k·ln 2."""
    x = larger(-20.0, smaller(20.0, x))
    k, half = _power(x * (2 / LN2), 1022)
    P, Q = _pade(x - k * (LN2 / 2))
    return ((half - 0.5) * (P + Q) + P) / ((half - 0.5) * (P + Q) + Q)
