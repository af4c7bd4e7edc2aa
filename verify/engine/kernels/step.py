"""A step and its tangent as straight-line programs, from which kernels are written."""

from collections.abc import Callable, Iterable, Sequence
from functools import cached_property
from itertools import takewhile

import numpy as np
from sympy import Expr, Mul, S

from verify.engine.floats import Floats
from verify.engine.kernels.tracing import positions
from verify.engine.stable import StableProgram
from verify.model.rules import POWERS, Rule, q
from verify.symbolic.derivatives import slope_factors
from verify.symbolic.program import RECIPROCAL, Line, Program, define, indent

# A rational factor and a variable. Factors are carried along, since most of them cancel.
Scaled = tuple[Expr, str]

# The product of this many divisors stays within the range of a double.
MAX_SHARED = 3


class Step:
    """One coordinate's update, and a traced gradient, as programs.

    A `corrected` step reads the powers of the decays from power0, power1, ….
    """

    def __init__(
        self, rule: Rule, gradient: tuple[Expr, ...], tangent: bool, corrected: bool
    ) -> None:
        self.scalar = Program(rule.parameters, "c" if corrected else "t")
        self.loss = StableProgram(rule.parameters, "f")
        updates = rule.corrected if corrected and rule.corrected else rule.update
        inputs = (*rule.state, q)
        self.scalar.names.update({x: f"z{k}" for k, x in enumerate(inputs)})
        self.scalar.names.update({power: f"power{k}" for k, power in enumerate(POWERS)})
        self.scalar.names.update({x: f"own{k}" for k, x in enumerate(rule.own)})
        self.updates = [self.scalar.name(update) for update in updates]
        variables = positions(len(gradient))
        self.loss.names.update({x: x.name for x in variables})
        self.gradient = [self.loss.name(slope) for slope in gradient]
        if tangent:
            self.pushes = _forward(self.scalar, updates, inputs, "dz")
            self.bends = _forward(self.loss, gradient, variables, "dx")

    @property
    def constants(self) -> list[str]:
        """The names that the setups define. The plain step's are among the tangent step's."""
        programs = (self.scalar, self.loss)
        return [name for p in programs for name in (*p.parameters, *(x.target for x in p.setup))]

    def evaluate_constants(self, settings: Sequence[np.ndarray]) -> dict[str, np.ndarray]:
        return dict(zip(self.constants, self._setup(*settings, *settings)))

    @cached_property
    def _setup(self) -> Callable[..., list[np.ndarray]]:
        arguments = ", ".join([*self.scalar.parameters, *self.loss.parameters])
        setup = self.scalar.setup + self.loss.setup
        body = indent([*setup, f"return [{', '.join(self.constants)}]"])
        return define([f"def generated({arguments}):", *body], Floats.functions)


def _forward(
    program: Program, outputs: Sequence[Expr], inputs: Sequence[Expr], name: str
) -> list[str]:
    """Push a tangent through `outputs` by the chain rule, one SymPy node at a time."""
    pushed: dict[Expr, Scaled | None] = {x: (S.One, f"{name}{k}") for k, x in enumerate(inputs)}

    def push(e: Expr) -> Scaled | None:
        if e not in pushed:
            terms = []
            for i, moving in enumerate([push(argument) for argument in e.args]):
                if moving:
                    (factor, inner), slope = moving, Mul(*slope_factors(e, i))
                    number, rest = slope.as_coeff_Mul()
                    terms.append((factor * number, _times(program, rest, inner)))
            pushed[e] = _sum(program, terms) if terms else None
        return pushed[e]

    tangents = map(push, outputs)
    return [_times(program, *tangent) if tangent else program.name(S.Zero) for tangent in tangents]


def _times(program: Program, factor: Expr, name: str) -> str:
    return name if factor == 1 else program.emit("{} * {}", program.name(factor), name)


def _sum(program: Program, terms: list[Scaled]) -> Scaled:
    (lead, total), *others = sorted(terms, key=lambda term: term[0] != 1)
    for factor, name in others:
        template = "{} + {}" if factor / lead > 0 else "{} - {}"
        total = program.emit(template, total, _times(program, abs(factor / lead), name))
    return lead, total


def split(program: Program, tangent: Iterable[str]) -> tuple[list[Line], list[Line]]:
    """The lines that every tangent shares, and those that depend on the entries of a `tangent`."""
    moving = set(tangent)
    for line in program.body:
        if not moving.isdisjoint(line.operands):
            moving.add(line.target)
    shared = [line for line in program.body if line.target not in moving]
    return shared, [line for line in program.body if line.target in moving]


def share_divisions(coordinates: list[list[Line]]) -> list[Line]:
    """The lines of all coordinates, with several reciprocals taken from one division.

    Divisions and roots bound a kernel's speed, and multiplications are nearly free.
    """
    lines: list[Line] = []
    group: list[Line] = []
    waiting: list[Line] = []
    for number, own in enumerate(coordinates):
        before, reciprocals, after = _around_divisions(_own_names(own, f"_{number}"))
        if len(group) + len(reciprocals) > MAX_SHARED:
            lines += _by_one_division(group) + waiting
            group, waiting = [], []
        lines, group, waiting = lines + before, group + reciprocals, waiting + after
    return lines + _by_one_division(group) + waiting


def _own_names(lines: list[Line], suffix: str) -> list[Line]:
    """Rename the variables that the lines assign, so that coordinates can be interleaved."""
    new = {line.target: line.target + suffix for line in lines if line.target.isidentifier()}
    return [
        Line(new.get(target, target), template, tuple(new.get(x, x) for x in operands))
        for target, template, operands in lines
    ]


def _around_divisions(lines: list[Line]) -> tuple[list[Line], list[Line], list[Line]]:
    """Cut the lines at the first division, and pull out those that are ready to be done there."""
    before = list(takewhile(lambda line: line.template != RECIPROCAL, lines))
    known, rest = {line.target for line in before}, lines[len(before) :]
    ready = [line for line in rest if line.template == RECIPROCAL and known >= {*line.operands}]
    return before, ready, [line for line in rest if line not in ready]


def _by_one_division(reciprocals: list[Line]) -> list[Line]:
    divisors = [line.operands[0] for line in reciprocals]
    lines = [Line("shared", f"1 / ({' * '.join(divisors)})")] if divisors else []
    for i, line in enumerate(reciprocals):
        lines.append(Line(line.target, " * ".join([*divisors[:i], *divisors[i + 1 :], "shared"])))
    return lines
