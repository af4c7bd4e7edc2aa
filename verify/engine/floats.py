"""Plain floats as an arithmetic, with states along the last axis. They prove nothing."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from verify.core.arrays import diagonal_matrix
from verify.core.batches import Arrays
from verify.engine.stable import StableProgram
from verify.losses.quadratic import Semidefinite
from verify.symbolic.program import FUNCTIONS


class Floats(Arrays):
    functions = {
        **{name: getattr(np, name) for name in (*FUNCTIONS, "sqrt", "square", "logaddexp")},
        "number": lambda p, q: np.float64(p / q),
        "pi": lambda: np.float64(math.pi),
    }
    program = StableProgram

    def __init__(self, model: Semidefinite | None = None) -> None:
        """A quadratic `model` has its Hessian in floats already, which spares converting it."""
        self._constants = {id(model.rows): (model.rows, model.floats)} if model else {}

    def number(self, value: Any) -> np.ndarray:
        return np.asarray(value, dtype=float)

    def require(self, *_: Any) -> None:
        """Where the map is not smooth, floats give NaN."""

    def require_finite(self, *_: Any) -> None:
        pass

    def diagonal(self, vector: np.ndarray) -> np.ndarray:
        return diagonal_matrix(vector)

    def vector(self, entries: Sequence[Any]) -> np.ndarray:
        return np.concatenate(np.broadcast_arrays(*map(np.atleast_1d, entries)), axis=-1)

    def joined(self, arrays: Sequence[np.ndarray], axis: int) -> np.ndarray:
        alike = len({array.shape for array in arrays}) == 1
        return np.concatenate(arrays if alike else np.broadcast_arrays(*arrays), axis)

    def each(self, function: Callable[..., list[Any]], *vectors: np.ndarray) -> list[np.ndarray]:
        shape = vectors[-1].shape
        return [
            x if np.shape(x) == shape else np.broadcast_to(x, shape) for x in function(*vectors)
        ]

    def apply(self, matrix: np.ndarray, vector: np.ndarray) -> np.ndarray:
        return vector @ matrix.T if matrix.ndim == 2 else super().apply(matrix, vector)

    def assemble(self, partials: Sequence[np.ndarray], hessian: np.ndarray) -> np.ndarray:
        """The step's Jacobian, as in the base class, but filled in place, which is much faster."""
        *batch, d = partials[0].shape
        count = math.isqrt(len(partials))
        blocks, i = np.zeros((*batch, count * d, count * d)), np.arange(d)
        for new in range(count):
            *by_state, by_gradient = partials[new * (count + 1) : (new + 1) * (count + 1)]
            blocks[..., new * d : (new + 1) * d, :d] = by_gradient[..., None] * hessian
            for old, value in enumerate(by_state):
                blocks[..., new * d + i, old * d + i] += value
        return blocks


def aligned(shape: tuple[int, ...]) -> np.ndarray:
    """Zeros that start on a cache line, so that no vector load straddles two."""
    size = int(np.prod(shape))
    memory = np.zeros(size + 8)
    skip = -memory.ctypes.data % 64 // 8
    return memory[skip : skip + size].reshape(shape)
