"""Tensors that record what is done to them, so that a network's own tape writes its kernel.

Each wraps a NumPy view, which says where its entries lie. What does not depend on the weights is
computed at once, and the rest is left empty.
"""

import operator
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import reduce
from math import prod
from typing import Any, NamedTuple

import numpy as np
from flint import fmpq
from numpy import ndarray

from verify.engine.floats import Floats
from verify.losses.network.tensors import Tensors

# A sum of up to this many terms is written out, and joins the loops around it.
SHORT = 8
PRODUCT = "@"
# Long rows are padded to a multiple of this many entries. Each then starts on a cache line, and a
# loop over it ends with a whole vector. The padding holds garbage, which no result reads.
PADDING = 16


class Instruction(NamedTuple):
    """`target` is `template` of the operands' entries, or their `PRODUCT` as matrices."""

    template: str
    target: ndarray
    operands: tuple[ndarray, ...]
    spare: int = 0  # how far past the end of each row it may run


def owner(view: ndarray) -> ndarray:
    return view if view.base is None else view.base


def loop_order(shape: Sequence[int]) -> list[int]:
    """The longest axis, usually the samples, comes last. That is the loop to vectorize."""
    return sorted(range(len(shape)), key=lambda axis: shape[axis])


def column_step(matrix: ndarray) -> int:
    """BLAS's leading dimension if each column's entries are adjacent, and otherwise 0."""
    (rows, columns), (down, across) = matrix.shape, matrix.strides
    step = across // 8 if columns > 1 else rows
    return step if (down == 8 or rows == 1) and step >= rows else 0


def _spare(length: int) -> int:
    return -length % PADDING if length > 2 * PADDING else 0


def _room(shape: Sequence[int]) -> ndarray:
    order = loop_order(shape)
    *others, longest = (shape[axis] for axis in order)
    padded = np.zeros([*others, longest + _spare(longest)])
    return padded[..., :longest].transpose(np.argsort(order))


def _operator(template: str, function: Callable[..., Any]) -> tuple[Any, Any]:
    return (
        lambda a, b: a.t.entrywise(template, function, a, b),
        lambda a, b: a.t.entrywise(template, function, b, a),
    )


@dataclass(frozen=True, eq=False)
class Recorded:
    t: "Recorder"
    view: ndarray
    varies: bool

    __array_ufunc__ = None
    __add__, __radd__ = _operator("{} + {}", operator.add)
    __sub__, __rsub__ = _operator("{} - {}", operator.sub)
    __mul__, __rmul__ = _operator("{} * {}", operator.mul)
    __truediv__, __rtruediv__ = _operator("{} / {}", operator.truediv)
    # Truth values are 0 and 1.
    __or__, __ror__ = _operator("larger({}, {})", np.maximum)

    def __invert__(self) -> "Recorded":
        return 1 - self

    def __neg__(self) -> "Recorded":
        return self * -1

    @property
    def shape(self) -> tuple[int, ...]:
        return self.view.shape

    @property
    def ndim(self) -> int:
        return self.view.ndim

    @property
    def mT(self) -> "Recorded":  # noqa: N802
        return self.t.moved(self, np.matrix_transpose)

    def __getitem__(self, index: Any) -> "Recorded":
        return self.t.moved(self, lambda view: view[index])

    def reshape(self, *shape: int) -> "Recorded":
        view = self.view.reshape(shape)
        if owner(view) is owner(self.view):
            return Recorded(self.t, view, self.varies)
        if not self.varies:
            return self.t.data(view)
        return self.t.copied(self, np.empty(self.shape)).reshape(*shape)

    def sum(self, axes: int | tuple[int, ...], keepdims: bool) -> "Recorded":
        total = self
        for axis in np.atleast_1d(axes):
            total = total._summed(int(axis))
        return total

    def _summed(self, axis: int) -> "Recorded":
        last = self.t.moved(self, lambda view: view.swapaxes(axis, -1))
        *others, count = last.shape
        if count <= SHORT:
            total = reduce(operator.add, (last[..., k : k + 1] for k in range(count)))
        else:
            ones = self.t.data(np.ones((1, count, 1)))
            total = self.t.matmul(last.reshape(1, prod(others), count), ones).reshape(*others, 1)
        return self.t.moved(total, lambda view: view.swapaxes(axis, -1))


class Recorder(Tensors):
    def __init__(self) -> None:
        super().__init__(Floats())
        self.instructions: list[Instruction] = []

    def unknown(self, *shape: int) -> Recorded:
        return Recorded(self, _room(shape), True)

    def data(self, array: Any) -> Recorded:
        if isinstance(array, Recorded):
            return array
        view = _room(np.shape(array) or (1,))
        view[...] = array
        return Recorded(self, view, False)

    def number(self, value: fmpq | int) -> Recorded:
        return self.data(float(value))

    def pi(self) -> Recorded:
        return self.data(np.pi)

    @np.errstate(all="ignore")
    def entrywise(self, template: str, function: Callable[..., Any], *given: Any) -> Recorded:
        operands = list(map(self.data, given))
        if not any(x.varies for x in operands):
            return self.data(function(*(x.view for x in operands)))
        result = self.unknown(*np.broadcast_shapes(*(x.shape for x in operands)))
        self._record(template, result.view, operands, _spare(max(result.shape)))
        return result

    def copied(self, x: Recorded, target: ndarray) -> Recorded:
        self._record("{}", target, [x], spare=0)
        return Recorded(self, target, True)

    def _record(
        self, template: str, target: ndarray, operands: Sequence[Recorded], spare: int
    ) -> None:
        """With the axes in the order of the loops, and without those of length 1."""
        names, views = [], [target]
        for x in operands:
            first = float(x.view.flat[0])
            literal = not x.varies and np.isfinite(first) and (x.view == first).all()
            names.append(f"({first!r})" if literal else "{}")
            views += [] if literal else [np.broadcast_to(x.view, target.shape)]
        order = loop_order(target.shape)
        target, *views = (np.atleast_1d(view.transpose(order).squeeze()) for view in views)
        if any(view.strides[-1] not in (0, 8) for view in views):  # it would read far past the end
            spare = 0
        self.instructions.append(Instruction(template.format(*names), target, tuple(views), spare))

    def call(self, name: str, x: Recorded) -> Recorded:
        return self.entrywise(name + "({})", Floats.functions[name], x)

    def erf(self, x: Recorded) -> Recorded:
        return self.entrywise("erf({})", super().erf, x)

    def above(self, x: Recorded, level: fmpq | int) -> Any:
        return self.entrywise("1.0 * ({} > {})", operator.gt, x, self.number(level))

    def matmul(self, a: Recorded, b: Recorded) -> Recorded:
        if not (a.varies or b.varies):
            return self.data(a.view @ b.view)
        (_, rows, inner), columns = a.shape, b.shape[-1]
        if inner <= SHORT:
            terms = (a[..., k : k + 1] * b[..., k : k + 1, :] for k in range(inner))
            return reduce(operator.add, terms)
        result = self.unknown(1, rows, columns)
        operands = self._dense(a), self._dense(b)
        self.instructions.append(Instruction(PRODUCT, result.view[0], operands))
        return result

    def _dense(self, x: Recorded) -> ndarray:
        """The matrix, by rows or by columns, as BLAS needs it."""
        if column_step(x.view[0]) or column_step(x.view[0].T):
            return x.view[0]
        return (self.copied(x, _room(x.shape)) if x.varies else self.data(x.view)).view[0]

    def moved(self, x: Recorded, move: Callable[[ndarray], ndarray]) -> Recorded:
        return Recorded(self, move(x.view), x.varies)

    def joined(self, parts: Sequence[Recorded]) -> Recorded:
        ends = np.cumsum([part.shape[-1] for part in parts])
        whole = self.unknown(1, ends[-1])
        for part, target in zip(parts, np.split(whole.view, ends[:-1], axis=-1)):
            self.copied(part, target)
        return whole

    def lowered(self, x: Recorded) -> tuple[Recorded, Recorded]:
        peak = x
        while (count := peak.shape[-1]) > SHORT:
            peak = peak[..., : (count + 1) // 2] | peak[..., count // 2 :]
        peak = reduce(operator.or_, (peak[..., k : k + 1] for k in range(count)))
        return x - peak, peak
