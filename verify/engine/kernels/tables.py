"""A long formula's gradient as a table of sums of products, which one small compiled loop reads.

LLVM would take minutes over the same operations written out. A table is used as a network's
kernel is: `gradient` reads x at 0 and writes at d, and `curvature` reads at 2d and writes at 3d.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cached_property, lru_cache
from typing import Any, NamedTuple

import numpy as np

from verify.engine.kernels.cache import callback
from verify.engine.kernels.step import Step
from verify.engine.kernels.tracing import positions, traced_gradient
from verify.engine.stable import StableProgram
from verify.model.loss import Loss
from verify.model.rules import rule
from verify.symbolic.program import FUNCTIONS, RECIPROCAL, Line, indent

# A gradient of up to this many operations is written out, and compiles in a few seconds.
MAX_WRITTEN = 250
# An operation of a table takes as long as so many multiplications of a matrix product.
OPERATION = 4

# This rule takes the gradient in the user's own units.
DESCENT = rule("gd")

SOFTPLUS = "softplus({})"  # logaddexp(a, b) = a + softplus(b − a)
# What may be done to a sum, the commonest first.
CALLS: tuple[str, ...] = ("{}", "exp({})", RECIPROCAL, "tanh({})", "sqrt({})", SOFTPLUS)
CALLS += tuple(call for name in FUNCTIONS if (call := name + "({})") not in CALLS)

SOURCE = """\
from math import {functions}, log1p, sqrt

from numba import carray, uint64
from numpy import uint32

from verify.engine.kernels.entries import exp, tanh


def run(m, address):
    table = carray(m, int(m[{header} + 1]))[int(m[{header}]) :].view(uint32)
    at, one, two = uint64(0), uint64(1), uint64(2)
    while table[at]:
        terms, call, rows = table[at], table[at + one], table[at + two]
        at += one + two
        for _ in range(rows):
            total = 0.0
            for _ in range(terms):
                total += m[table[at]] * m[table[at + one]]
                at += two
{calls}
            m[table[at]] = total
            at += one
"""

Term = tuple[str, str]


class Row(NamedTuple):
    target: str
    call: str
    terms: list[Term]


class Table:
    def __init__(self, loss: Loss) -> None:
        d = self.dimension = loss.dimension
        step = Step(DESCENT, traced_gradient(DESCENT, loss), tangent=True, corrected=False)
        settings = [np.ones(())] * len(DESCENT.parameters)
        self.constants = step.evaluate_constants(settings) | {"one": 1.0, "minus": -1.0}
        vectors = [[f"{name}{j}" for j in range(d)] for name in ("x", "g", "dx", "dg")]
        self.names = [*(name for vector in vectors for name in vector), *"abcd"]  # and the header
        results = zip(vectors[1] + vectors[3], step.gradient + step.bends)
        copies = [Line(target, "{}", (name,)) for target, name in results]
        rows = _fused(step.loss.body + copies)
        first = _needed(rows, vectors[1])
        done = {row.target for row in first}
        second = [row for row in _needed(rows, vectors[3]) if row.target not in done]
        self.passes = _runs(first), _runs(second)

    @cached_property
    def gradient(self) -> Any:
        return callback(_source(4 * self.dimension))

    @cached_property
    def curvature(self) -> Any:
        return callback(_source(4 * self.dimension + 2))

    def memory(self) -> np.ndarray:
        return self._memory.copy()

    @cached_property
    def _memory(self) -> np.ndarray:
        """The four vectors, where each table begins and ends, the other numbers, and the tables."""
        rows = [row for runs in self.passes for run in runs for row in run]
        used = [name for row in rows for term in row.terms for name in term]
        names = dict.fromkeys([*self.names, *(row.target for row in rows), *used])
        places = {name: k for k, name in enumerate(names)}
        numbers = np.array([self.constants.get(name, 0.0) for name in names], dtype=float)
        tables = [_table(runs, places) for runs in self.passes]
        ends = np.cumsum([len(numbers), *map(len, tables)])
        numbers[4 * self.dimension :][:4] = ends[[0, 1, 1, 2]]
        return np.concatenate([numbers, *tables])


_table_of = lru_cache(maxsize=8)(Table)


def table_of(loss: Loss) -> Table | None:
    """None, unless the gradient is too long to write out."""
    return _table_of(loss) if operations(loss) > MAX_WRITTEN else None


def operations(loss: Loss) -> int:
    """How many operations the traced gradient has. A quadratic's or a network's is not traced."""
    return 0 if loss.network or (loss.stand_in and loss.semidefinite) else _operations(loss)


@lru_cache
def _operations(loss: Loss) -> int:
    program = StableProgram(())
    program.names.update({x: x.name for x in positions(loss.dimension)})
    for slope in traced_gradient(DESCENT, loss):
        program.name(slope)
    return len(program.body)


def _fused(lines: Sequence[Line]) -> list[Row]:
    """A sum or product that is used only once, in a sum or a call, becomes part of that."""
    uses = Counter(name for line in lines for name in line.operands)
    rows: dict[str, Row] = {}

    def terms(name: str) -> list[Term]:
        absorbed = uses[name] == 1 and name in rows and rows[name].call == "{}"
        return rows.pop(name).terms if absorbed else [("one", name)]

    for target, template, operands in lines:
        call = "{}"
        match template, operands:
            case "{} * {}", (a, b):
                parts = [(a, b)]
            case "square({})", (a,):
                parts = [(a, a)]
            case "{} + {}", (a, b):
                parts = terms(a) + terms(b)
            case "{} - {}", (a, b):
                parts = [*terms(a), ("minus", b)]
            case "-{}", (a,):
                parts = [("minus", a)]
            case "logaddexp({}, {})", (a, b):
                excess = f"{target}+"
                rows[excess] = Row(excess, SOFTPLUS, [("one", b), ("minus", a)])
                parts = [("one", a), ("one", excess)]
            case _:
                call, parts = template, terms(*operands)
        rows[target] = Row(target, call, parts)
    return list(rows.values())


def _needed(rows: list[Row], results: list[str]) -> list[Row]:
    wanted, kept = set(results), []
    for row in reversed(rows):
        if row.target in wanted:
            wanted.update(*row.terms)
            kept.append(row)
    return kept[::-1]


def _runs(rows: list[Row]) -> list[list[Row]]:
    """Rows that are alike and independent go together, so that the processor can overlap them."""
    depths: dict[str, int] = {}
    runs = defaultdict(list)
    for row in rows:
        depth = 1 + max(depths.get(name, 0) for term in row.terms for name in term)
        depths[row.target] = depth
        runs[depth, row.call, len(row.terms)].append(row)
    return [runs[key] for key in sorted(runs)]


def _table(runs: list[list[Row]], places: dict[str, int]) -> np.ndarray:
    """Pairs of 32-bit numbers, in the guise of doubles. A run without terms ends it."""
    words = []
    for run in runs:
        words += [len(run[0].terms), CALLS.index(run[0].call), len(run)]
        for row in run:
            words += [*(places[name] for term in row.terms for name in term), places[row.target]]
    return np.array(words + [0] * (2 - len(words) % 2), np.uint32).view(float)


def _source(header: int) -> str:
    softplus = "max(total, 0.0) + log1p(exp(-abs(total)))"
    codes = (softplus if call == SOFTPLUS else call.format("total") for call in CALLS[1:])
    lines = ["if call == 0:", "    pass"]
    for k, code in enumerate(codes, 1):
        lines += [f"elif call == {k}:", f"    total = {code}"]
    calls = "\n".join(indent(lines, 3))
    return SOURCE.format(functions=", ".join(FUNCTIONS), header=header, calls=calls)
