"""A network at one point after another. Its layers for a whole batch might not fit in memory."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np

from verify.core.arithmetic import Arithmetic
from verify.losses.network.loss import Network
from verify.model.loss import Loss


@dataclass(frozen=True)
class Pointwise(Loss):
    whole: Network

    @property
    def network(self) -> Network:
        return self.whole

    @property
    def dimension(self) -> int:
        return self.whole.dimension

    @property
    def cost(self) -> int:
        return self.whole.cost

    def value(self, numbers: Arithmetic, x: np.ndarray) -> np.ndarray:
        return _each(self.whole.value, numbers, x, (1,))

    def gradient(self, numbers: Arithmetic, x: np.ndarray) -> np.ndarray:
        return _each(self.whole.gradient, numbers, x, (self.dimension,))

    def curvature(self, numbers: Arithmetic, x: np.ndarray, directions: np.ndarray) -> np.ndarray:
        return _each(self.whole.curvature, numbers, x, directions.shape[-2:], directions)

    def hessian(self, numbers: Arithmetic, x: np.ndarray) -> np.ndarray:
        return _each(self.whole.hessian, numbers, x, (self.dimension, self.dimension))

    def stored(self) -> dict[str, Any]:
        return self.whole.stored()


class Compiled(Pointwise):
    """Takes its derivatives from the compiled kernel, which a batch of runs needs anyway."""

    def gradient(self, numbers: Arithmetic, x: np.ndarray) -> np.ndarray:
        return _each(lambda _, point: self._derivatives(point)[0], numbers, x, (self.dimension,))

    def curvature(self, numbers: Arithmetic, x: np.ndarray, directions: np.ndarray) -> np.ndarray:
        def products(_: Arithmetic, point: np.ndarray, columns: np.ndarray) -> np.ndarray:
            return np.transpose(self._derivatives(point, columns.T)[1:])

        return _each(products, numbers, x, directions.shape[-2:], directions)

    hessian = Loss.hessian

    @property
    def _derivatives(self) -> Callable[..., list[np.ndarray]]:
        from verify.engine.kernels.network import network_kernel  # this loads Numba

        return network_kernel(self.whole).derivatives


def _each(
    method: Callable[..., np.ndarray],
    numbers: Arithmetic,
    x: np.ndarray,
    shape: tuple[int, ...],
    *matrices: np.ndarray,
) -> np.ndarray:
    found = np.empty((*x.shape[:-1], *shape))
    for k in np.ndindex(x.shape[:-1]):
        own = (np.broadcast_to(matrix, found.shape)[k] for matrix in matrices)
        found[k] = method(numbers, x[k], *own)
    return found
