"""Straight-line code from SymPy expressions, for balls, series, arrays and compiled kernels.

The generated text holds only names made here, integers and the operations listed here. No
character of a user's formula reaches it.
"""

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, NamedTuple

import sympy
from sympy import Add, Expr, Mul, Symbol

from verify.model.errors import InputError
from verify.model.progress import tick

FUNCTIONS = ("exp", "log", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh")

# What generated code may call: FUNCTIONS, `sqrt`, `square`, `number(p, q)` and `pi()`.
# An arithmetic may also give `reciprocal`, in place of 1 / x.
Functions = Mapping[str, Callable[..., Any]]
RECIPROCAL = "1 / {}"


class Line(NamedTuple):
    """An assignment to `target`, of the `template` filled in with the names in `operands`."""

    target: str
    template: str
    operands: tuple[str, ...] = ()

    def __str__(self) -> str:
        return f"{self.target} = {self.template.format(*self.operands)}"


class Program:
    """Assignments in which nothing is computed twice.

    What depends on `parameters` alone goes to `setup`, and the rest to `body`.
    """

    def __init__(self, parameters: Sequence[Symbol], prefix: str = "t") -> None:
        self.prefix = prefix
        self.reciprocal = RECIPROCAL
        self.parameters = [f"{prefix}p{i}" for i in range(len(parameters))]
        self.constants = set(self.parameters)
        self.names: dict[Expr, str] = dict(zip(parameters, self.parameters))
        self.setup: list[Line] = []
        self.body: list[Line] = []
        self._emitted: dict[tuple[str, ...], str] = {}

    def emit(self, template: str, *operands: str) -> str:
        if (key := (template, *operands)) not in self._emitted:
            name = self._emitted[key] = f"{self.prefix}{len(self._emitted)}"
            if constant := self.constants.issuperset(operands):
                self.constants.add(name)
            (self.setup if constant else self.body).append(Line(name, template, operands))
        return self._emitted[key]

    def name(self, expression: Expr) -> str:
        """The variable that holds `expression`, computed here if it is new."""
        if expression not in self.names:
            tick()
            self.names[expression] = self._lower(expression)
        return self.names[expression]

    def _lower(self, e: Expr) -> str:
        if e.is_Rational:
            return self.emit(f"number({int(e.p)}, {int(e.q)})")
        if e is sympy.pi:
            return self.emit("pi()")
        if e is sympy.E:
            return self.emit("exp({})", self.name(sympy.S.One))
        if isinstance(e, Add):
            return self._sum(e.args)
        if isinstance(e, Mul):
            return self._combine("{} * {}", map(self.name, e.args))
        if e.is_Pow:
            return self._power(e.base, e.exp)
        for function in (*FUNCTIONS, "sqrt"):
            if e.func.__name__ == function:
                return self.emit(function + "({})", self.name(e.args[0]))
        raise InputError(f"the formula has a part that is not a smooth real function: {e.func}")

    def _combine(self, template: str, operands: Iterable[str]) -> str:
        # Constants come first, so that they combine in the setup.
        total, *rest = sorted(operands, key=lambda name: name not in self.constants)
        for operand in rest:
            total = self.emit(template, total, operand)
        return total

    def total(self, operands: Iterable[str]) -> str:
        return self._combine("{} + {}", operands)

    def _sum(self, terms: Sequence[Expr]) -> str:
        plus = [self.name(term) for term in terms if not _is_negated(term)]
        minus = [self.name(-term) for term in terms if _is_negated(term)]
        if not plus:
            return self.emit("-{}", self.total(minus))
        total = self.total(plus)
        return self.emit("{} - {}", total, self.total(minus)) if minus else total

    def _power(self, base: Expr, exponent: Expr) -> str:
        if exponent.is_Rational and exponent.q <= 2:
            root = self.name(base) if exponent.q == 1 else self.emit("sqrt({})", self.name(base))
            factor = root if exponent.p > 0 else self.emit(self.reciprocal, root)
            return self._integer_power(factor, abs(exponent.p))
        logarithm = self.emit("log({})", self.name(base))
        return self.emit("exp({})", self.emit("{} * {}", self.name(exponent), logarithm))

    def _integer_power(self, base: str, n: int) -> str:
        if n == 1:
            return base
        even = self.emit("square({})", self._integer_power(base, n // 2))
        return self.emit("{} * {}", even, base) if n % 2 else even


def _is_negated(term: Expr) -> bool:
    return bool(term.as_coeff_Mul(rational=True)[0].p < 0)  # `is_negative` is slow


def indent(lines: Iterable[Line | str], depth: int = 1) -> list[str]:
    return ["    " * depth + str(line) for line in lines]


def define(lines: Sequence[str], functions: Functions) -> Callable[..., Any]:
    """The function `generated`, which `lines` define."""
    namespace: dict[str, Any] = {**functions, "__builtins__": {}}
    exec("\n".join(lines), namespace)  # noqa: S102 (see the module's docstring)
    return namespace["generated"]


def evaluator(
    parameters: Sequence[Symbol],
    variables: Sequence[Symbol],
    outputs: Iterable[Expr],
    functions: Functions,
    kind: type[Program] = Program,
) -> Callable[..., Callable[..., list[Any]]]:
    """`evaluator(...)(*parameters)(*variables)` is the list of `outputs`."""
    program = kind(parameters)
    if "reciprocal" in functions:
        program.reciprocal = "reciprocal({})"
    arguments = [f"x{i}" for i in range(len(variables))]
    program.names.update(zip(variables, arguments))
    results = [program.name(output) for output in outputs]
    body = indent([*program.body, f"return [{', '.join(results)}]"])
    bind = indent([*program.setup, f"def f({', '.join(arguments)}):", *body, "return f"])
    header = f"def generated({', '.join(program.parameters)}):"
    return define([header, *bind], functions)
