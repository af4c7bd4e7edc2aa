"""The parts of a kernel that do not depend on the optimizer.

A block is one flat array that holds `lanes` trajectories: row r of lane l is at r·lanes + l.
These functions are inlined into generated kernels, where every size is a constant.
"""

from typing import Any

import numpy as np
from numba import njit

inlined = njit(inline="always", error_model="numpy")

# A decaying state is held above these floors. Left alone, W² would underflow, which is slow
# and makes the tangent step 0/0. The position's floor is the lower, so that the memory
# dominates there and its rate ½ ln β is measured.
MEMORY_FLOOR = 1e-80
FLOOR = 1e-110


@inlined
def square(x: float) -> float:
    return x * x


@inlined
def lift(block: np.ndarray, start: int, stop: int) -> None:
    """Raise tiny entries to the floor. An exact zero stays, since it may be invariant."""
    for i in range(start, stop):
        x = block[i]
        block[i] = np.copysign(FLOOR, x) if (abs(x) < FLOOR) & (x != 0) else x


@inlined
def lift_memory(block: np.ndarray, start: int, stop: int) -> None:
    for i in range(start, stop):
        block[i] = MEMORY_FLOOR if block[i] < MEMORY_FLOOR else block[i]


@njit(fastmath={"reassoc", "contract"}, error_model="numpy")
def multiply(block: np.ndarray, matrix: int, vector: int, out: int, d: int) -> None:
    """Four rows at a time, which share their loads and their loop. The last four may overlap."""
    x, A = block[vector:], block[matrix:]
    for first in range(0, d, 4):
        i = min(first, d - 4)
        a, b, c, e = A[i * d :], A[(i + 1) * d :], A[(i + 2) * d :], A[(i + 3) * d :]
        s = t = u = v = 0.0
        for j in range(d):
            s, t, u, v = s + a[j] * x[j], t + b[j] * x[j], u + c[j] * x[j], v + e[j] * x[j]
        block[out + i], block[out + i + 1], block[out + i + 2], block[out + i + 3] = s, t, u, v


@inlined
def evaluate(
    function: Any, memory: np.ndarray, at: int, x: np.ndarray, out: np.ndarray, d: int, unit: float
) -> None:
    """One pass of a network's kernel, whose argument is `at` in its memory, in other units."""
    argument, result = memory[at:], memory[at + d :]
    for i in range(d):
        argument[i] = x[i] * unit
    function(memory.ctypes, memory.ctypes.data)
    for i in range(d):
        out[i] = result[i] / unit


# Below, lanes are the outer loop, and slices keep indices from being negative. Both are needed
# for LLVM to vectorize.


@inlined
def dot(x: np.ndarray, y: np.ndarray, lane: int, size: int, lanes: int) -> float:
    total = 0.0
    for row in range(size):
        total += x[row * lanes + lane] * y[row * lanes + lane]
    return total


@inlined
def orthogonalize(x: np.ndarray, unit: np.ndarray, size: int, lanes: int) -> None:
    for lane in range(lanes):
        overlap = dot(x, unit, lane, size, lanes)
        for row in range(size):
            x[row * lanes + lane] -= overlap * unit[row * lanes + lane]


@inlined
def remove(x: np.ndarray, projection: np.ndarray, scratch: np.ndarray, d: int, lanes: int) -> None:
    """Subtract from a vector's first d entries their projection."""
    for row in range(d):
        for lane in range(lanes):
            scratch[row * lanes + lane] = dot(projection[row * d * lanes :], x, lane, d, lanes)
    for i in range(d * lanes):
        x[i] -= scratch[i]


@inlined
def normalize(x: np.ndarray, size: int, lanes: int) -> None:
    """Scale a vector to length 1, and multiply its growth by its length.

    Growth is a product and a logarithm, in the two rows after the vector: logarithms are slow.
    """
    growth, extreme = size * lanes, False
    for lane in range(lanes):
        norm = np.sqrt(dot(x, x, lane, size, lanes))
        factor = 1 / norm if norm > 0 else 0.0
        for row in range(size):
            x[row * lanes + lane] *= factor
        x[growth + lane] *= norm
        extreme |= (x[growth + lane] > 1e100) | (x[growth + lane] < 1e-100)
    if extreme:
        for lane in range(lanes):
            if not 1e-100 <= x[growth + lane] <= 1e100:
                x[growth + lanes + lane] += np.log(x[growth + lane])
                x[growth + lane] = 1.0
