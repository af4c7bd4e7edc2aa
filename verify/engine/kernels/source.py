"""Writing a kernel's source from a rule and a loss.

Small problems get straight-line code with trajectories in the innermost loop, all at constant
offsets of one array, which LLVM vectorizes. Large Hessians and networks get one trajectory a block,
and the loops over coordinates are vectorized instead.
"""

from dataclasses import dataclass
from functools import cache, cached_property

from sympy import Expr

from verify.engine.batch import NEGLIGIBLE
from verify.engine.kernels.step import Step, share_divisions, split
from verify.model.rules import POWERS, Rule, h
from verify.symbolic.program import FUNCTIONS, Line, indent

LANES = 32
MAX_UNROLLED = 8
MAX_WRITTEN_OUT = 100  # entries of tangents

_step = cache(Step)


@dataclass(frozen=True)
class Layout:
    """The rows of a block: state, scratch, the rule's own constants, powers, the other
    constants, Hessian, tangents and growth."""

    rule: Rule
    dimension: int
    gradient: tuple[Expr, ...]  # empty for a quadratic loss, where it is AX
    offset: bool = False  # whether AX has a constant added, kept in the rows after A
    singular: bool = False  # whether those rows hold the projection on the null space instead
    network: bool = False  # whether a network's kernel gives the gradient, in place of AX

    @property
    def lanes(self) -> int:
        small = self.dimension <= MAX_UNROLLED and not self.network
        return LANES if self.gradient or small else 1

    @property
    def matrix(self) -> bool:
        """Whether a block holds A."""
        return not (self.gradient or self.network)

    @property
    def size(self) -> int:
        return self.dimension * len(self.rule.state)

    @property
    def scratch(self) -> int:
        return self.size

    def own(self, k: int) -> int:
        return self.scratch + (1 + k) * self.dimension

    @property
    def powers(self) -> int:
        """β₁ᵗ and β₂ᵗ after t steps; 0 once they are negligible, or if there is no correction."""
        return self.own(len(self.rule.own))

    @property
    def constants(self) -> int:
        return self.powers + (len(POWERS) if self.rule.corrected else 0)

    @cached_property
    def programs(self) -> list[Step]:
        """Steps that between them define the constants of every kernel."""
        corrected = [_step(self.rule, (), True, True)] if self.rule.corrected else []
        return [_step(self.rule, self.gradient, True, False), *corrected]

    @cached_property
    def constant_rows(self) -> dict[str, int]:
        names = dict.fromkeys(name for step in self.programs for name in step.constants)
        return {name: row for row, name in enumerate(names, self.constants)}

    @property
    def hessian(self) -> int:
        return self.constants + len(self.constant_rows)

    @property
    def tangents(self) -> int:
        d = self.dimension
        return self.hessian + self.matrix * d * (d + self.offset + d * self.singular)

    def tangent(self, k: int) -> int:
        """The first row of tangent k. Its growth, log-growth and a product follow it."""
        return self.tangents + k * (self.size + 2 + (self.dimension if self.lanes == 1 else 0))


class _Writer:
    def __init__(self, layout: Layout, vectors: int, corrected: bool) -> None:
        self.layout, self.d, self.lanes = layout, layout.dimension, layout.lanes
        self.step = _step(layout.rule, layout.gradient, vectors > 0, corrected)
        self.vectors, self.corrected = vectors, corrected
        self.variables = range(len(layout.rule.state))

    def at(self, row: int, base: str = "0") -> str:
        """Code for an entry of a block. There i is the lane or, if not unrolled, the coordinate."""
        # Unsigned, or Numba would allow for a negative index and LLVM would not vectorize.
        return f"b[uint64({base} + {row * self.lanes} + i)]"

    def load_constants(self, index: str) -> list[Line]:
        rows = {name: self.layout.constant_rows[name] for name in self.step.constants}
        if self.corrected:
            rows |= {f"power{k}": self.layout.powers + k for k in range(len(POWERS))}
        return [Line(name, f"b[{row * self.lanes}{index}]") for name, row in rows.items()]

    def age(self) -> list[str]:
        """Code that advances β₁ᵗ and β₂ᵗ by a step, and zeroes them before they underflow."""
        lines = []
        for row, decay in enumerate(POWERS.values(), self.layout.powers):
            factor = self.at(self.layout.constant_rows[self.step.scalar.name(decay)])
            lines.append(f"power = {self.at(row)} * {factor}")
            lines.append(f"{self.at(row)} = power if power > {NEGLIGIBLE} else 0.0")
        return [f"for i in range({self.lanes}):", *indent(lines)]

    def coordinate(self, i: int, gradient: str, bends: dict[str, str], moves: bool) -> list[Line]:
        """Advance coordinate i of some tangents, and then of the state if it `moves`.

        `bends` maps the start of each tangent to entry i of its product with the Hessian.
        """
        rows, inputs = [k * self.d + i for k in self.variables], range(len(self.variables) + 1)
        shared, own = split(self.step.scalar, (f"dz{k}" for k in inputs))

        def load(name: str, base: str, last: str) -> list[Line]:
            sources = [*(self.at(row, base) for row in rows), last]
            return [Line(f"{name}{k}", source) for k, source in enumerate(sources)]

        def store(base: str, names: list[str]) -> list[Line]:
            return [Line(self.at(row, base), "{}", (name,)) for row, name in zip(rows, names)]

        if self.layout.offset:
            gradient += f" + {self.at(self.layout.hessian + self.d**2 + i)}"
        constants = range(len(self.layout.rule.own))
        lines = [Line(f"own{k}", self.at(self.layout.own(k) + i)) for k in constants]
        lines += load("z", "0", gradient) + shared
        for base, bend in bends.items():
            lines += load("dz", base, bend) + own + store(base, self.step.pushes)
        return lines + (store("0", self.step.updates) if moves else [])

    def products(self, vector: str) -> list[str]:
        d, first = self.d, self.layout.hessian
        return [
            " + ".join(
                f"{self.at(first + min(i, j) * d + max(i, j))} * {vector}{j}" for j in range(d)
            )
            for i in range(d)
        ]

    def gradient(self) -> str:
        layout = self.layout
        if not layout.network:
            return f"multiply(b, {layout.hessian}, 0, {layout.scratch}, {self.d})"
        scale = self.step.scalar.name(h) if layout.rule.adaptive else "1.0"
        return f"evaluate(gradient, memory, 0, b, b[{layout.scratch}:], {self.d}, {scale})"

    def bend(self, source: str, target: str) -> str:
        if not self.layout.network:
            return f"multiply(b, {self.layout.hessian}, {source}, {target}, {self.d})"
        vectors = f"b[{source}:], b[{target}:]"
        return f"evaluate(curvature, memory, {2 * self.d}, {vectors}, {self.d}, 1.0)"

    def one_step(self) -> list[str]:
        """The first tangents are written out, and move with the state. A loop takes the others,
        so that the time to compile does not grow with their number."""
        layout, lanes = self.layout, self.lanes
        write = self.unrolled if lanes > 1 else self.looped
        together = self.vectors if self.vectors * layout.size <= MAX_WRITTEN_OUT else 1
        starts = [layout.tangent(k) * lanes for k in (together, self.vectors)]
        stride = (layout.tangent(1) - layout.tangent(0)) * lanes
        lines = self.age() if self.corrected else []
        if lanes == 1:
            lines += [*map(str, self.load_constants("")), self.gradient()]
        if together < self.vectors:
            lines.append(f"for first in range({starts[0]}, {starts[1]}, {stride}):")
            lines += indent(write(["first"], moves=False))
        return lines + write([str(layout.tangent(k) * lanes) for k in range(together)], moves=True)

    def unrolled(self, bases: list[str], moves: bool) -> list[str]:
        d, traced = self.d, self.layout.gradient
        shared, own = split(self.step.loss, (f"dx{j}" for j in range(d)))
        lines = self.load_constants(" + i") + [Line(f"x{j}", self.at(j)) for j in range(d)] + shared
        gradient = self.step.gradient if traced else self.products("x")
        for k, base in enumerate(bases):
            lines += [Line(f"dx{j}", self.at(j, base)) for j in range(d)] + own
            bends = self.step.bends if traced else self.products("dx")
            lines += [Line(f"bend{k}_{j}", bend) for j, bend in enumerate(bends)]
        coordinates = []
        for j in range(d):
            names = {base: f"bend{k}_{j}" for k, base in enumerate(bases)}
            coordinates.append(self.coordinate(j, gradient[j], names, moves))
        lines += share_divisions(coordinates)
        return [f"for i in range({self.lanes}):", *indent(lines)]

    def looped(self, bases: list[str], moves: bool) -> list[str]:
        layout, d = self.layout, self.d
        bend = layout.size + 2  # where a tangent keeps its product with the Hessian
        lines = [self.bend(at, f"{at} + {bend}") for at in bases]
        bends = {base: self.at(bend, base) for base in bases}
        body = self.coordinate(0, self.at(layout.scratch), bends, moves)
        return [*lines, f"for i in range({d}):", *indent(body)]

    def tidy(self) -> list[str]:
        layout, lanes = self.layout, self.lanes
        end = layout.size * lanes
        lines = [f"lift(b, 0, {end})"]
        if layout.rule.adaptive:
            lines.append(f"lift_memory(b, {end - self.d * lanes}, {end})")
        return lines

    def orthonormalize(self) -> list[str]:
        if not self.vectors:
            return []
        layout, lanes = self.layout, self.lanes
        first, stride = layout.tangent(0) * lanes, (layout.tangent(1) - layout.tangent(0)) * lanes
        end, sizes = layout.size * lanes, f"{layout.size}, {lanes}"
        null, scratch = (layout.hessian + self.d**2) * lanes, layout.scratch * lanes
        return [
            f"for k in range({self.vectors}):",
            f"    a = {first} + {stride} * k",
            *[f"    remove(b[a:], b[{null}:], b[{scratch}:], {self.d}, {lanes})"] * layout.singular,
            "    for j in range(k):",
            f"        orthogonalize(b[a:], b[{first} + {stride} * j :], {sizes})",
            f"    normalize(b[a:], {sizes})",
            f"    lift(b, a, a + {end})",
        ]


TEMPLATE = """\
from numba import njit, uint64
from numpy import {functions}

from verify.engine.kernels.lanes import (
    evaluate, lift, lift_memory, multiply, normalize, orthogonalize, remove, square
)


@njit(nogil=True, fastmath={{"contract"}}, error_model="numpy")
def run(blocks, steps, every, samples{network}):
    for block in range(len(blocks)):
        b = blocks[block]
        for sample in range(max(1, samples.shape[1])):
            for done in range(0, steps, every):
{tidy}
                for _ in range(min(every, steps - done)):
{step}
{orthonormalize}
            if samples.shape[1]:
                for i in range({state}):
                    samples[block, sample, i] = b[i]
"""


def kernel_source(layout: Layout, vectors: int, corrected: bool = False) -> str:
    """A module whose `run` advances every block, carrying `vectors` tangents."""
    writer = _Writer(layout, vectors, corrected)
    return TEMPLATE.format(
        functions=", ".join((*FUNCTIONS, "sqrt", "logaddexp")),
        network=", memory, gradient, curvature" * layout.network,
        tidy="\n".join(indent(writer.tidy(), 4)),
        step="\n".join(indent(writer.one_step(), 5)),
        orthonormalize="\n".join(indent(writer.orthonormalize(), 4)),
        state=layout.size * layout.lanes,
    )
