"""Idle weights: those that are only ever multiplied by zeros of the data, as at a dead input."""

import numpy as np

from verify.core.arb_balls import ARB
from verify.losses.network.functions import KINKED, SMOOTH
from verify.losses.network.graph import Node
from verify.losses.network.loss import Network
from verify.losses.network.tape import Tape
from verify.losses.network.tensors import Tensor, Tensors

NONLINEAR = {*SMOOTH, *KINKED, "logsumexp"}


class Marks(Tensors):
    """Tensors of 0 and 1, for `Pattern`."""

    def matmul(self, a: Tensor, b: Tensor) -> Tensor:
        return a.astype(bool) @ b.astype(bool)  # `--arb-only` does not trust BLAS


class Pattern(Tape):
    """Each tensor has 0 where it is zero for all weights, and 1 elsewhere. No sum cancels."""

    def _value(self, k: int, node: Node, a: Tensor = None, b: Tensor = None) -> Tensor:
        if node.op in NONLINEAR or node.op == "number":
            return np.ones((1, *self.shapes[k]))
        return (super()._value(k, node, a, b) != 0).astype(float)

    def _pull(self, k: int, side: int, adjoint: Tensor, factor: Tensor) -> Tensor:
        if self.nodes[k].op in NONLINEAR:  # whatever reaches it could make it singular
            return np.ones((1, *self.shapes[self.nodes[k].inputs[0]]))
        return (super()._pull(k, side, adjoint, factor) != 0).astype(float)


def active(network: Network) -> np.ndarray:
    """The indices of the weights that are not idle. A weight with a decay never is."""
    pattern = Pattern(network, Marks(ARB), np.ones(network.dimension))
    pattern.decays = dict.fromkeys(pattern.decays, 1.0)
    return np.flatnonzero(pattern.gradient())
