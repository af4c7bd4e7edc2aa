"""A graph with its data, as a loss."""

import hashlib
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import accumulate, pairwise
from math import prod
from typing import Any

import numpy as np
from flint import fmpq

from verify.core.arithmetic import Arithmetic, Matrix, Scalar, Vector
from verify.losses.network import convex, graph
from verify.losses.network.graph import Node, Parameter, Shape, require_within
from verify.losses.network.packing import pack
from verify.losses.network.tape import Sparse, Tape
from verify.losses.network.tensors import Tensor, tensors
from verify.model.errors import InputError
from verify.model.exact import LARGEST, store
from verify.model.loss import Loss, Squares
from verify.model.progress import task

# Directions are taken in blocks, so that no tensor has more than BLOCK entries, and all together
# have no more than BLOCKS.
BLOCK, BLOCKS = 2**17, 2**22


@dataclass(frozen=True, eq=False, repr=False)
class Network(Loss):
    """The last node, plus each parameter's decay. x is the parameters in turn, row by row."""

    nodes: tuple[Node, ...]
    parameters: tuple[Parameter, ...]
    data: tuple[np.ndarray, ...]

    def __post_init__(self) -> None:
        for part in (self.nodes, self.parameters, self.data):
            require_within(len(part), graph.MAX_NODES, "nodes")
        for name, shape, decay, share in self.parameters:
            if not (graph.LABEL.fullmatch(name) and graph.is_shape(shape) and 0 <= share <= 1):
                raise InputError("a parameter of the network is empty or malformed")
            if not 0 <= decay <= LARGEST:
                raise InputError("weight_decay must be one number, from 0 to 1e40")
        # Private copies, read-only so that results stay about these data.
        data = tuple(np.frombuffer(x.astype(float).tobytes()).reshape(x.shape) for x in self.data)
        object.__setattr__(self, "data", data)
        if not all(graph.is_shape(x.shape) and (abs(x) <= 1e40).all() for x in data):
            raise InputError("the data are empty, or hold NaN or a number beyond the limit of 1e40")
        if not self.nodes or self.shapes[-1] != () or not self.varies[-1]:
            raise InputError("the loss must be one number that depends on the trained weights")
        require_within(self.dimension, graph.MAX_WEIGHTS, "weights")
        require_within(self.entries, graph.MAX_ENTRIES, "entries in its layers")
        require_within(self.work, graph.MAX_WORK, "multiplications in a forward pass")

    @cached_property
    def shapes(self) -> list[Shape]:
        shapes: list[Shape] = []
        sources = [own.shape for own in self.parameters], [x.shape for x in self.data]
        for node in self.nodes:
            shapes.append(graph.shape_of(node, shapes, *sources))
        return shapes

    @cached_property
    def varies(self) -> list[bool]:
        """Whether each node depends on the weights."""
        varies: list[bool] = []
        for node in self.nodes:
            varies.append(node.op == "weights" or any(varies[i] for i in node.inputs))
        return varies

    @cached_property
    def slices(self) -> list[slice]:
        """Where each parameter lies in x."""
        ends = accumulate((prod(own.shape) for own in self.parameters), initial=0)
        return [slice(*pair) for pair in pairwise(ends)]

    @property
    def dimension(self) -> int:
        return self.slices[-1].stop

    @property
    def entries(self) -> int:
        return sum(map(prod, self.shapes))

    @cached_property
    def work(self) -> int:
        return graph.work(self.nodes, self.shapes)

    @property
    def cost(self) -> int:
        return self.dimension * self.work

    @property
    def has_decay(self) -> bool:
        return any(own.decay for own in self.parameters)

    @cached_property
    def has_subnormals(self) -> bool:
        """By the bits of the data, since a comparison may take them for zero."""
        sizes = (x.view(np.int64) & (2**63 - 1) for x in self.data)
        return any(((size > 0) & (size < 2**52)).any() for size in sizes)

    @cached_property
    def shares(self) -> Sequence[fmpq]:
        shares = tuple(own.share for own in self.parameters for _ in range(prod(own.shape)))
        return shares if min(shares) < 1 else ()

    def decayed(self, decay: fmpq, shares: Sequence[fmpq], decoupled: bool) -> "Network":
        """Each parameter gets its share of the decay: from the optimizer if that is `decoupled`,
        and otherwise in the loss."""
        parameters = (
            Parameter(name, shape, share=share)
            if decoupled
            else Parameter(name, shape, share * decay)
            for (name, shape, *_), share in zip(self.parameters, shares, strict=True)
        )
        return replace(self, parameters=tuple(parameters))

    def tape(self, numbers: Arithmetic, x: Vector) -> Tape:
        t = tensors(numbers, x)
        t.require_room(self.entries)
        return Tape(self, t, t.of_vector(x))

    def value(self, numbers: Arithmetic, x: Vector) -> Scalar:
        tape = self.tape(numbers, x)
        return tape.t.scalar(tape.value())

    def gradient(self, numbers: Arithmetic, x: Vector) -> Vector:
        tape = self.tape(numbers, x)
        return tape.t.vector(tape.gradient())

    def curvature(self, numbers: Arithmetic, x: Vector, directions: Matrix) -> Matrix:
        tape = self.tape(numbers, x)
        rows, step = tape.t.of_matrix(directions).mT, self._block(tape)
        blocks = (rows[..., k : k + step, :] for k in range(0, rows.shape[-2], step))
        columns = [tape.joined(tape.curvature(tape.split(b)), b.shape[-2]).mT for b in blocks]
        return tape.t.matrix(tape.t.joined(columns))

    def hessian(self, numbers: Arithmetic, x: Vector) -> Matrix:
        tape = self.tape(numbers, x)
        return tape.t.matrix(self.hessian_on(tape))

    def ceiling(self, numbers: Arithmetic) -> Matrix | None:
        return convex.ceiling(self, numbers)

    def hessian_on(self, tape: Tape) -> Tensor:
        tape.t.require_room(self.dimension**2)
        return self._by_axes(tape, lambda axes, count: tape.joined(tape.curvature(axes), count))

    def _by_axes(self, tape: Tape, derivative: Callable[[Sparse, int], Tensor]) -> Tensor:
        """A column for each weight. A block moves one parameter, which spares the others' work."""

        def columns(advance: Callable[[int], None]) -> Iterator[Tensor]:
            for p, own in enumerate(self.parameters):
                for first in range(0, size := prod(own.shape), step := self._block(tape)):
                    count = min(step, size - first)
                    axes = tape.t.data(np.eye(count, size, first).reshape(count, *own.shape))
                    yield derivative({p: axes}, count).mT
                    advance(count)

        with task("Differentiating", "weights", self.dimension) as advance:
            return tape.t.joined(list(columns(advance)))

    def _block(self, tape: Tape) -> int:
        sizes = [prod(shape) for shape, varies in zip(self.shapes, self.varies) if varies]
        return max(1, min(BLOCK // max(sizes), BLOCKS // sum(sizes)) // prod(tape.t.batch))

    # Least squares

    @cached_property
    def squares(self) -> tuple[fmpq, int] | None:
        """(c, k) if the loss is visibly c·‖r‖², where c > 0 and r is the value of node k."""
        scale, node = fmpq(1), self.nodes[-1]
        while node.op != "square":
            numbers = [self.number(i) for i in node.inputs]
            if node.op == "multiply" and any(numbers):
                scale *= numbers[0] or numbers[1]
                node = self.nodes[node.inputs[bool(numbers[0])]]
            elif node.op in convex.MOVES:
                node = self.nodes[node.inputs[0]]
            else:
                return None
        return (scale, node.inputs[0]) if scale > 0 and not self.has_decay else None

    @property
    def sum_of_squares(self) -> Squares | None:
        if self.squares is None:
            return None
        weights = [self.squares[0]] * prod(self.shapes[self.squares[1]])
        return Squares(weights, self.residuals, self.residual_jacobian)

    def number(self, k: int) -> fmpq | None:
        """The value of node k, if it is a constant number."""
        while self.nodes[k].op == "reshape":
            k = self.nodes[k].inputs[0]
        return self.nodes[k].number if self.nodes[k].op == "number" else None

    def residuals(self, numbers: Arithmetic, x: Vector) -> Vector:
        """r, for a loss that has `squares`."""
        assert self.squares
        tape = self.tape(numbers, x)
        return tape.t.vector(tape.values[self.squares[1]].reshape(*tape.t.batch, -1))

    def residual_jacobian(self, numbers: Arithmetic, x: Vector) -> Matrix:
        """A row for each residual, and a column for each weight."""
        assert self.squares
        tape, k = self.tape(numbers, x), self.squares[1]

        def derivative(axes: Sparse, count: int) -> Tensor:
            change = tape.changes(axes, k + 1).get(k, tape.t.number(0))
            return tape.spread(change, self.shapes[k], count).reshape(*tape.t.batch, count, -1)

        return tape.t.matrix(self._by_axes(tape, derivative))

    # Names and files

    @property
    def network(self) -> "Network":
        return self

    @property
    def caveats(self) -> list[str]:
        return ["on the full batch", "in exact arithmetic"]

    @property
    def names(self) -> list[str]:
        return [
            f"{own.name}{list(index) or ''}"
            for own in self.parameters
            for index in np.ndindex(own.shape)
        ]

    @cached_property
    def digest(self) -> str:
        """SHA-256 of the data: of each array's shape as JSON, then its little-endian doubles."""
        parts = (json.dumps(x.shape).encode() + x.astype("<f8").tobytes() for x in self.data)
        return hashlib.sha256(b"".join(parts)).hexdigest()

    def stored(self) -> dict[str, Any]:
        def entries(part: Node | Parameter) -> dict[str, Any]:
            plain: dict[type, Any] = {fmpq: store, tuple: list, str: str}
            given = part._asdict().items()
            return {k: plain[type(v)](v) for k, v in given if v != part._field_defaults.get(k)}

        network = {
            "parameters": list(map(entries, self.parameters)),
            "nodes": list(map(entries, self.nodes)),
            "data": [{"shape": list(x.shape), "values": pack(x)} for x in self.data],
        }
        return {"network": network}

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self._identity == other._identity

    def __hash__(self) -> int:
        return hash(self.digest)

    @property
    def _identity(self) -> tuple[Any, ...]:
        return self.nodes, self.parameters, self.digest

    def __reduce__(self) -> tuple[Any, ...]:
        return Network, (self.nodes, self.parameters, self.data)

    def __repr__(self) -> str:
        return f"a network of {self.dimension:,} weights (data SHA-256 {self.digest[:16]})"
