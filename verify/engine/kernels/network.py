"""A network's gradient, and its Hessian's product with a direction, as compiled loops.

They work in one array, at constant offsets, and serve every rule. Instructions over the same
entries share a loop, so that most values never reach memory. Large products go to BLAS.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property, lru_cache
from itertools import count
from typing import Any

import numpy as np
from numpy import ndarray

from verify.engine.floats import aligned
from verify.engine.kernels.cache import callback
from verify.engine.kernels.recording import (
    PADDING,
    PRODUCT,
    SHORT,
    Instruction,
    Recorder,
    column_step,
    owner,
)
from verify.losses.network.loss import Network
from verify.losses.network.tape import Tape
from verify.model.progress import tick
from verify.symbolic.program import indent

# With up to this many entries in a product, BLAS takes longer to set up than loops to finish.
FEW = 64
# These begin a loop, since a processor overlaps its passes only if their chains are short.
LONG = ("exp({})", "tanh({})")
# This hides a loop's length from LLVM, which would spend seconds unrolling a convolution's nest.
UNKNOWN_ZERO = " + (address == 0)"

TEMPLATE = """\
from math import erf, log, sqrt

from verify.engine.kernels.entries import dgemm, exp, larger, tanh


def run(m, address):
{body}
"""

Group = list[Instruction]


class NetworkKernel:
    """`gradient` reads x at 0 and writes at d. Then `curvature` reads at 2d and writes at 3d."""

    def __init__(self, network: Network) -> None:
        t, d = Recorder(), network.dimension
        x, direction = t.unknown(d), t.unknown(1, d)
        tape = Tape(network, t, x)
        gradient, bend = tape.gradient(), tape.joined(tape.curvature(tape.split(direction)))
        first = _needed(t.instructions, gradient.view)
        done = set(map(id, first))
        second = [each for each in _needed(t.instructions, bend.view) if id(each) not in done]
        self.passes = _grouped(first), _grouped(second)
        self.offsets = {_key(v.view): k * d for k, v in enumerate((x, gradient, direction, bend))}
        self.size, self.constants = 4 * d, dict[int, ndarray]()
        self._allocate([*self.passes[0], *self.passes[1]])
        self._numbers = count()  # Numba is slow to tell apart the uses of one name
        self.sources = [self._source(groups) for groups in self.passes]

    @cached_property
    def gradient(self) -> Any:
        return callback(self.sources[0])

    @cached_property
    def curvature(self) -> Any:
        return callback(self.sources[1])

    def memory(self) -> ndarray:
        """Room to work in, with the data in place."""
        memory = aligned((self.size + PADDING,))  # a loop may read past the last row
        for offset, values in self.constants.items():
            memory[offset : offset + values.size] = values.ravel("K")
        return memory

    def derivatives(self, x: ndarray, directions: Iterable[ndarray] = ()) -> list[ndarray]:
        """The gradient at x, and then the Hessian's product with each direction."""
        memory, d = self.memory(), len(x)
        arguments = memory.ctypes.data_as(self.gradient.argtypes[0]), memory.ctypes.data
        memory[:d] = x
        self.gradient(*arguments)
        found = [memory[d : 2 * d]]
        for direction in directions:
            tick()
            memory[2 * d : 3 * d] = direction
            self.curvature(*arguments)
            found.append(memory[3 * d : 4 * d].copy())
        return found

    def _allocate(self, groups: Sequence[Group]) -> None:
        """Whatever is read outside the loop that makes it."""
        made = {_key(each.target) for group in groups for each in group} | self.offsets.keys()
        for group in groups:
            own = {_key(each.target) for each in group}
            for view in (view for each in group for view in each.operands):
                if (key := _key(view)) not in own and key not in self.offsets:
                    whole = owner(view)
                    self.offsets[key] = self._reserve(whole.size, None if key in made else whole)

    def _reserve(self, size: int, values: ndarray | None) -> int:
        offset = self.size + -self.size % 8
        self.size = offset + size
        if values is not None:
            self.constants[offset] = values
        return offset

    def _offset(self, view: ndarray) -> int:
        return self.offsets[_key(view)] + (view.ctypes.data - owner(view).ctypes.data) // 8

    def _at(self, view: ndarray, indices: Iterable[str]) -> str:
        terms = (f" + {step // 8} * {i}" for step, i in zip(view.strides, indices) if step)
        return f"m[{self._offset(view)}{''.join(terms)}]"

    def _source(self, groups: Sequence[Group]) -> str:
        lines = []
        for group in groups:
            lines += self._product(group[0]) if group[0].template == PRODUCT else self._loop(group)
        return TEMPLATE.format(body="\n".join(indent(lines)))

    def _loop(self, group: Group) -> list[str]:
        shape = group[0].target.shape
        indices = [f"i{axis}" for axis in range(len(shape))]
        names: dict[Any, str] = {}
        before, body, stores = list[str](), list[str](), list[str]()

        def define(view: ndarray, code: str, lines: list[str]) -> None:
            names[_place(view)] = name = f"v{next(self._numbers)}"
            lines.append(f"{name} = {code}")

        for template, target, operands, _ in group:
            for view in operands:
                if _place(view) not in names:
                    define(view, self._at(view, indices), body if view.strides[-1] else before)
            define(target, template.format(*(names[_place(view)] for view in operands)), body)
            if _key(target) in self.offsets:
                stores.append(f"{self._at(target, indices)} = {names[_place(target)]}")
        width = shape[-1] + min(each.spare for each in group)
        lines = [*before, *_repeated(indices[-1], width, body + stores)]
        hidden = UNKNOWN_ZERO if len(shape) > 2 else ""
        for index, length in reversed([*zip(indices, shape[:-1])]):
            lines = _repeated(index, f"{length}{hidden}", lines)
        return lines

    def _product(self, instruction: Instruction) -> list[str]:
        out, (a, b) = instruction.target, instruction.operands
        if out.shape[1] > SHORT or out.shape[1] < out.shape[0] <= SHORT:  # columns are written out
            out, a, b = out.T, b.T, a.T
        (rows, inner), columns = a.shape, range(b.shape[1])
        if out.size > FEW or len(columns) > SHORT or not a.strides[1] == b.strides[0] == 8:
            return [self._blas(out, a, b) if column_step(out) else self._blas(out.T, b.T, a.T)]
        sums = [f"s{j} += {self._at(a, 'ik')} * {self._at(b[:, j], 'k')}" for j in columns]
        stores = [f"{self._at(out[:, j], 'i')} = s{j}" for j in columns]
        zeros = [f"s{j} = 0.0" for j in columns]
        return _repeated("i", rows, [*zeros, *_repeated("k", inner, sums), *stores])

    def _blas(self, out: ndarray, a: ndarray, b: ndarray) -> str:
        """Fortran takes every argument by its address, so the numbers go to memory too."""

        def stored(value: np.generic) -> int:
            return self._reserve(1, np.frombuffer(value.tobytes().ljust(8, b"\0")))

        def matrix(x: ndarray) -> tuple[int, int]:
            return self._offset(x), stored(np.int32(column_step(x) or column_step(x.T)))

        flags = (stored(np.bytes_(b"N" if column_step(x) else b"T")) for x in (a, b))
        sizes = (stored(np.int32(size)) for size in (*out.shape, len(b)))
        one, zero = stored(np.float64(1)), stored(np.float64(0))
        places = (*flags, *sizes, one, *matrix(a), *matrix(b), zero, *matrix(out))
        return f"dgemm({', '.join(f'address + {8 * place}' for place in places)})"


network_kernel = lru_cache(maxsize=8)(NetworkKernel)


def _key(view: ndarray) -> int:
    return id(owner(view))


def _place(view: ndarray) -> tuple[Any, ...]:
    return view.ctypes.data, view.shape, view.strides


def _repeated(index: str, length: int | str, lines: list[str]) -> list[str]:
    return [f"for {index} in range({length}):", *indent(lines)]


def _needed(instructions: Sequence[Instruction], result: ndarray) -> list[Instruction]:
    wanted, kept = {_key(result)}, []
    for each in reversed(instructions):
        if _key(each.target) in wanted:
            wanted.update(map(_key, each.operands))
            kept.append(each)
    return kept[::-1]


def _grouped(instructions: Sequence[Instruction]) -> list[Group]:
    """Each joins the first loop of its shape at which its operands are ready."""
    groups: list[Group] = []
    writers: dict[int, list[tuple[int, ndarray]]] = defaultdict(list)
    for each in map(_flattened, instructions):
        waits = (
            number + (_place(view) != _place(target) or each.template in LONG)
            for view in each.operands
            for number, target in writers[_key(view)]
        )
        later = range(max(waits, default=0), len(groups))
        number = next((k for k in later if _alike(groups[k][0], each)), len(groups))
        if number == len(groups):
            groups.append([])
        groups[number].append(each)
        writers[_key(each.target)].append((number, each.target))
    return groups


def _flattened(each: Instruction) -> Instruction:
    """A long chain in one loop, since each row's last few entries would not be vectorized."""
    template, target, operands, spare = each
    adjacent = all(view.flags.c_contiguous for view in (target, *operands))
    if template in LONG and adjacent and not spare:
        return Instruction(template, target.ravel(), tuple(view.ravel() for view in operands))
    return each


def _alike(a: Instruction, b: Instruction) -> bool:
    return PRODUCT not in (a.template, b.template) and a.target.shape == b.target.shape
