"""The graph: a list of nodes, each a tensor computed from earlier ones. It may be untrusted.

"The file" in docs/networks.md says what each `op` computes.
"""

import re
from collections.abc import Sequence
from math import prod
from typing import NamedTuple

from flint import fmpq

from verify.losses.network.functions import KINKED, SMOOTH
from verify.model.errors import InputError
from verify.model.exact import LARGEST, excerpt

Shape = tuple[int, ...]

MAX_NODES, MAX_RANK, MAX_WEIGHTS = 2000, 10, 100_000
# The entries of all nodes together, and the multiplications in one value of the loss.
MAX_ENTRIES, MAX_WORK = 10**7, 2 * 10**8
LABEL = re.compile(r"[\w.]{0,100}", re.ASCII)


class Node(NamedTuple):
    op: str
    inputs: tuple[int, ...] = ()
    ints: tuple[int, ...] = ()
    number: fmpq = fmpq(0)
    label: str = ""  # the user's name for the layer


class Parameter(NamedTuple):
    """A trained tensor. It adds (decay/2)·‖w‖² to the loss, and gets its `share` of the
    optimizer's decoupled decay."""

    name: str
    shape: Shape
    decay: fmpq = fmpq(0)
    share: fmpq = fmpq(1)


def shape_of(
    node: Node, earlier: Sequence[Shape], weights: Sequence[Shape], data: Sequence[Shape]
) -> Shape:
    """The shape of a node's value, if the node makes sense."""
    ints = node.ints
    sound = all(0 <= i < len(earlier) for i in node.inputs) and abs(node.number) <= LARGEST
    if sound and len(ints) <= MAX_RANK and LABEL.fullmatch(node.label):
        match node.op, [earlier[i] for i in node.inputs]:
            case "weights" | "data", []:
                shapes = weights if node.op == "weights" else data
                if len(ints) == 1 and 0 <= ints[0] < len(shapes):
                    return shapes[ints[0]]
            case "number", []:
                return ()
            case "add" | "multiply", [a, b] if len(a) == len(b):
                if all(i == j or 1 in (i, j) for i, j in zip(a, b)):
                    return tuple(map(max, a, b))
            case "matmul", [(rows, inner), (same, columns)] if inner == same:
                return rows, columns
            case "sum", [a] if ints and list(ints) == sorted({*ints} & {*range(len(a))}):
                return tuple(1 if axis in ints else size for axis, size in enumerate(a))
            case "reshape", [a] if is_shape(ints) and prod(ints) == prod(a):
                return ints
            case "permute", [a] if sorted(ints) == list(range(len(a))):
                return tuple(a[axis] for axis in ints)
            case "logsumexp", [(*others, _)]:
                return (*others, 1)
            case op, [a] if op in SMOOTH or op in KINKED:
                return a
    raise InputError(f"node {len(earlier)} of the network, {excerpt(node.op)}, is malformed")


def is_shape(sizes: Sequence[int]) -> bool:
    return len(sizes) <= MAX_RANK and all(0 < size <= MAX_ENTRIES for size in sizes)


def work(nodes: Sequence[Node], shapes: Sequence[Shape]) -> int:
    """Roughly the operations in one value."""
    inner = (shapes[node.inputs[0]][1] if node.op == "matmul" else 1 for node in nodes)
    return sum(length * prod(shape) for length, shape in zip(inner, shapes))


def require_within(count: int, limit: int, what: str) -> None:
    if count > limit:
        raise InputError(f"the network has more {what} than the limit of {limit:,}")
