"""A graph's value at a point, its gradient by a reverse pass, and the derivative of that pass.

Once the point is fixed, the last is linear in the directions. It only moves entries, adds them,
and multiplies them by the tensors in `factors` and `bends`.
"""

from collections.abc import Callable, Iterator
from copy import copy
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from verify.core.float_balls import require_ieee
from verify.losses.network.functions import jet
from verify.losses.network.graph import Node, Shape
from verify.losses.network.tensors import Tensor, Tensors
from verify.model.progress import tick

if TYPE_CHECKING:
    from verify.losses.network.loss import Network

# A tensor for some of the nodes, or of the parameters. The others have zero.
Sparse = dict[int, Tensor]
BILINEAR = ("multiply", "matmul")


class Tape:
    """A network evaluated at x. A value's axes are the batch's, one for directions, and its own."""

    def __init__(self, network: "Network", t: Tensors, x: Tensor) -> None:
        if network.has_subnormals:  # even Arb misreads them where floats flush
            require_ieee()
        self.network, self.t = network, t
        self.nodes, self.shapes, self.varies = network.nodes, network.shapes, network.varies
        self.weights = self.split(x[..., None, :])
        self.values: list[Tensor] = []
        # For each input of a node, what its change is multiplied by.
        self.factors: dict[int, tuple[Tensor, ...]] = {}
        self._seconds: Sparse = {}
        for k, node in enumerate(self.nodes):
            tick()
            self.values.append(self._value(k, node, *(self.values[i] for i in node.inputs)))

    def split(self, x: Tensor) -> Sparse:
        """Vectors of weights, as a tensor for each parameter."""
        pairs = enumerate(zip(self.network.slices, self.network.parameters))
        return {p: self._reshaped(x[..., part], 1, own.shape) for p, (part, own) in pairs}

    def joined(self, parts: Sparse, directions: int = 1) -> Tensor:
        """The inverse of `split`."""
        flat = []
        for p, own in enumerate(self.network.parameters):
            whole = self.spread(parts.get(p, self.t.number(0)), own.shape, directions)
            flat.append(self._reshaped(whole, len(own.shape), (-1,)))
        return self.t.joined(flat)

    def spread(self, x: Tensor, shape: Shape, directions: int = 1) -> Tensor:
        return self.t.moved(x, lambda a: np.broadcast_to(a, (*self.t.batch, directions, *shape)))

    def _value(self, k: int, node: Node, a: Tensor = None, b: Tensor = None) -> Tensor:
        t = self.t
        match node.op:
            case "weights":
                return self.weights[node.ints[0]]
            case "data":
                return self.spread(t.data(self.network.data[node.ints[0]]), self.shapes[k])
            case "number":
                return self.spread(t.number(node.number), ())
            case "add":
                return a + b
            case "multiply" | "matmul":
                self.factors[k] = b, a
                return self._push(k, 0, a, b)
            case "sum" | "reshape" | "permute":
                return self._push(k, 0, a, None)
            case "logsumexp":
                lowered, peak = t.lowered(a)
                powers = t.call("exp", lowered)
                total = powers.sum(-1, keepdims=True)
                self.factors[k] = (powers / total,)
                return t.call("log", total) + peak
        y, slope, self._seconds[k] = jet(t, node.op, a, node.number, node.label)
        self.factors[k] = (slope,)
        return y

    def _push(self, k: int, side: int, change: Tensor, factor: Tensor) -> Tensor:
        """The change in node k that comes of one in its input number `side`."""
        node, rank = self.nodes[k], len(self.shapes[self.nodes[k].inputs[side]])
        match node.op:
            case "add":
                return self._repeated(change, self.shapes[k])
            case "matmul":
                return self.t.matmul(factor, change) if side else self.t.matmul(change, factor)
            case "sum":
                return change.sum(tuple(axis - rank for axis in node.ints), keepdims=True)
            case "reshape":
                return self._reshaped(change, rank, node.ints)
            case "permute":
                return self.t.moved(change, lambda a: np.moveaxis(a, *_axes(node.ints)))
            case "logsumexp":
                return (change * factor).sum(-1, keepdims=True)
        return change * factor

    def _pull(self, k: int, side: int, adjoint: Tensor, factor: Tensor) -> Tensor:
        """The transpose of `_push`."""
        node, own = self.nodes[k], self.shapes[k]
        shape = self.shapes[node.inputs[side]]
        match node.op:
            case "matmul":
                pair = (factor.mT, adjoint) if side else (adjoint, factor.mT)
                return self.t.matmul(*pair)
            case "sum":
                return self._repeated(adjoint, shape)
            case "reshape":
                return self._reshaped(adjoint, len(own), shape)
            case "permute":
                return self.t.moved(adjoint, lambda a: np.moveaxis(a, *_axes(node.ints)[::-1]))
        share = adjoint if node.op == "add" else adjoint * factor
        repeated = tuple(axis for axis in range(-len(own), 0) if shape[axis] < own[axis])
        return share.sum(repeated, keepdims=True) if repeated else share

    def _reshaped(self, x: Tensor, rank: int, shape: Shape) -> Tensor:
        return x.reshape(*x.shape[: x.ndim - rank], *shape)

    def _repeated(self, x: Tensor, shape: Shape) -> Tensor:
        whole = (*x.shape[: x.ndim - len(shape)], *shape)
        return x if x.shape == whole else self.t.moved(x, lambda a: np.broadcast_to(a, whole))

    def _edges(self, k: int) -> Iterator[tuple[int, int, Tensor]]:
        """(side, node, factor) for each input that depends on the weights."""
        pairs = enumerate(zip(self.nodes[k].inputs, self.factors.get(k, (None, None))))
        return ((side, i, factor) for side, (i, factor) in pairs if self.varies[i])

    def _by_parameter(self, adjoints: Sparse, point: Sparse) -> Sparse:
        """Gather the adjoints of the weights, and add the decay's."""
        total = {p: self.decays[p] * point[p] for p in self.decays if p in point}
        for k, adjoint in adjoints.items():
            if self.nodes[k].op == "weights":
                _add(total, self.nodes[k].ints[0], adjoint)
        return total

    @cached_property
    def decays(self) -> Sparse:
        parameters = enumerate(self.network.parameters)
        return {p: self.t.number(own.decay) for p, own in parameters if own.decay}

    @cached_property
    def adjoints(self) -> Sparse:
        """The derivative of the last node by each node."""
        last = len(self.nodes) - 1
        adjoints = {last: self.spread(self.t.number(1), ())}
        for k in range(last, -1, -1):
            tick()
            for side, i, factor in self._edges(k) if k in adjoints else ():
                _add(adjoints, i, self._pull(k, side, adjoints[k], factor))
        return adjoints

    @cached_property
    def bends(self) -> dict[int, tuple[Tensor, ...]]:
        """What multiplies the changes in a node's inputs, in the change of their adjoints."""
        bends: dict[int, tuple[Tensor, ...]] = {}
        for k in self.factors.keys() & self.adjoints.keys():
            adjoint = self.adjoints[k]
            if self.nodes[k].op == "logsumexp":
                share = adjoint * self.factors[k][0]
                bends[k] = share, -share
            else:
                bends[k] = (adjoint * self._seconds[k] if k in self._seconds else adjoint,)
        return bends

    def value(self) -> Tensor:
        total = self.values[-1]
        for p, decay in self.decays.items():
            w = self._reshaped(self.weights[p], len(self.network.parameters[p].shape), (-1,))
            total = total + (w * w).sum(-1) * decay / 2
        return total

    def gradient(self) -> Tensor:
        return self.joined(self._by_parameter(self.adjoints, self.weights))[..., 0, :]

    def changes(self, directions: Sparse, stop: int) -> Sparse:
        """The derivatives of the nodes before `stop`, along directions of the parameters."""
        changes: Sparse = {}
        for k, node in enumerate(self.nodes[:stop]):
            if node.op == "weights" and node.ints[0] in directions:
                changes[k] = directions[node.ints[0]]
            for side, i, factor in self._edges(k):
                if i in changes:
                    _add(changes, k, self._push(k, side, changes[i], factor))
        return changes

    def curvature(self, directions: Sparse) -> Sparse:
        """The derivative of the gradient along each direction."""
        curved = [k for k in self.bends if self._is_curved(k)]
        changes = self.changes(directions, max(curved, default=0) + 1)
        turns: Sparse = {}  # the changes in the adjoints
        for k in sorted(self.adjoints, reverse=True):
            for side, i, factor in self._edges(k):
                if k in turns:
                    _add(turns, i, self._pull(k, side, turns[k], factor))
                if k in self.bends and (bend := self._bend(k, side, changes)) is not None:
                    _add(turns, i, bend)
        return self._by_parameter(turns, directions)

    def _is_curved(self, k: int) -> bool:
        return all(self.varies[i] for i in self.nodes[k].inputs)

    def _bend(self, k: int, side: int, changes: Sparse) -> Tensor | None:
        """The change in `_pull` that comes of the change in its factor."""
        node, bends = self.nodes[k], self.bends[k]
        change = changes.get(node.inputs[-1 - side])
        if change is None:
            return None
        if node.op in BILINEAR:
            return self._pull(k, side, bends[0], change)
        if node.op == "logsumexp":
            return bends[0] * change + bends[1] * changes[k]
        return bends[0] * change

    def recast(self, t: Tensors, cast: Callable[[Tensor], Tensor]) -> "Tape":
        """A tape for `curvature` alone, with `cast` applied to all that it multiplies by."""
        factors, bends = (
            {k: tuple(map(cast, parts)) for k, parts in table.items()}
            for table in (self.factors, self.bends)
        )
        tape = copy(self)
        tape.t, tape.factors, tape.bends = t, factors, bends
        tape.decays = {p: cast(decay) for p, decay in self.decays.items()}
        return tape


def _add(total: Sparse, k: int, term: Tensor) -> None:
    total[k] = total[k] + term if k in total else term


def _axes(order: tuple[int, ...]) -> tuple[list[int], list[int]]:
    """The source and destination of a permutation, counted from the end."""
    return [axis - len(order) for axis in order], list(range(-len(order), 0))
