"""Writing a graph with operators, as one writes NumPy."""

from collections.abc import Sequence
from dataclasses import dataclass
from math import prod
from typing import Any

import numpy as np
from flint import fmpq

from verify.losses.network.graph import Node, Parameter, Shape, shape_of
from verify.losses.network.loss import Network
from verify.model.exact import rational


class Builder:
    def __init__(self, parameters: Sequence[Parameter]) -> None:
        self.parameters = tuple(parameters)
        self.nodes: list[Node] = []
        self.shapes: list[Shape] = []
        self.data: list[np.ndarray] = []
        self.weights = [self.add(Node("weights", ints=(p,))) for p in range(len(parameters))]

    def add(self, node: Node) -> "Term":
        sources = [own.shape for own in self.parameters], [x.shape for x in self.data]
        self.shapes.append(shape_of(node, self.shapes, *sources))
        self.nodes.append(node)
        return Term(self, len(self.nodes) - 1)

    def term(self, value: Any) -> "Term":
        """A term, an exact number or an array, as a term. Equal arrays are stored once."""
        if isinstance(value, Term):
            return value
        if not getattr(value, "shape", ()):
            return self.add(Node("number", number=rational(value)))
        array = np.asarray(value, dtype=float)
        same = (k for k, x in enumerate(self.data) if np.array_equal(x, array))
        if (index := next(same, len(self.data))) == len(self.data):
            self.data.append(array)
        return self.add(Node("data", ints=(index,)))

    def network(self, loss: "Term") -> Network:
        """The finished graph, with only the nodes that the loss needs."""
        needed = {loss.reshape().index}
        for k in range(max(needed), -1, -1):
            needed.update(self.nodes[k].inputs if k in needed else ())
        place = {k: new for new, k in enumerate(sorted(needed))}
        nodes = (self.nodes[k] for k in place)
        renumbered = (node._replace(inputs=tuple(map(place.get, node.inputs))) for node in nodes)  # type: ignore[arg-type]
        return Network(tuple(renumbered), self.parameters, tuple(self.data))


@dataclass(frozen=True)
class Term:
    """The tensor of one node. Arithmetic on it adds nodes to its builder."""

    builder: Builder
    index: int

    __array_ufunc__ = None  # so that NumPy never takes a term for an entry of an array

    @property
    def shape(self) -> Shape:
        return self.builder.shapes[self.index]

    @property
    def ndim(self) -> int:
        return len(self.shape)

    def apply(self, op: str, *ints: int, number: Any = 0, label: str = "") -> "Term":
        return self.builder.add(Node(op, (self.index,), ints, rational(number), label))

    def reshape(self, *shape: int) -> "Term":
        shape = tuple(prod(self.shape) // -prod(shape) if size < 0 else size for size in shape)
        return self if shape == self.shape else self.apply("reshape", *shape)

    def permute(self, *axes: int) -> "Term":
        axes = tuple(axis % self.ndim for axis in axes)
        return self if list(axes) == sorted(axes) else self.apply("permute", *axes)

    def swap(self, first: int, second: int) -> "Term":
        axes = list(range(self.ndim))
        axes[first], axes[second] = axes[second], axes[first]
        return self.permute(*axes)

    def sum(self, axes: Sequence[int] | None = None) -> "Term":
        """Over these axes, or all. They stay, with length 1."""
        if not self.shape:
            return self
        return self.apply("sum", *sorted(axis % self.ndim for axis in axes or range(self.ndim)))

    def mean(self, axes: Sequence[int] | None = None) -> "Term":
        total = self.sum(axes)
        return total * fmpq(prod(total.shape), prod(self.shape))

    def _entrywise(self, op: str, other: Any) -> "Term":
        terms = self, self.builder.term(other)
        rank = max(term.ndim for term in terms)
        inputs = tuple(x.reshape(*[1] * (rank - x.ndim), *x.shape).index for x in terms)
        return self.builder.add(Node(op, inputs))

    def __add__(self, other: Any) -> "Term":
        return self._entrywise("add", other)

    def __mul__(self, other: Any) -> "Term":
        if isinstance(other, Term) and other == self:
            return self.apply("square")
        is_one = isinstance(other, int | float | fmpq) and other == 1
        return self if is_one else self._entrywise("multiply", other)

    def __neg__(self) -> "Term":
        return self * -1

    def __sub__(self, other: Any) -> "Term":
        return self + -other

    def __matmul__(self, matrix: Any) -> "Term":
        """The product with a matrix, along the last axis."""
        matrix = self.builder.term(matrix)
        inputs = self.reshape(-1, self.shape[-1]).index, matrix.index
        return self.builder.add(Node("matmul", inputs)).reshape(*self.shape[:-1], matrix.shape[1])

    def along(self, axis: int, matrix: np.ndarray) -> "Term":
        """The product with a matrix, along any axis."""
        return (self.swap(axis, -1) @ matrix).swap(axis, -1)
