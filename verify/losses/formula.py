"""A loss written as a formula, with its gradient and its Hessian."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property, lru_cache
from itertools import islice
from typing import Any

import sympy
from flint import fmpq, fmpq_mat
from sympy import Expr, Symbol

from verify.core.arb_balls import nonzero
from verify.core.arithmetic import Arithmetic, Matrix, Scalar, Vector
from verify.losses.expressions import FUNCTIONS, Builder
from verify.losses.parser import NAME, Parser
from verify.losses.quadratic import Quadratic, quadratic
from verify.losses.rational_points import exactly
from verify.losses.squares import visible_squares
from verify.model.errors import InputError, Undecided
from verify.model.exact import excerpt, precision
from verify.model.loss import Loss, Squares

MAX_LENGTH = 20_000


@dataclass(frozen=True)
class Formula(Loss):
    """A loss that is analytic wherever each of `positive` is > 0 and each of `nonzero` is ≠ 0.

    These guards come from the text, since SymPy may cancel a singularity: w/w becomes 1.
    """

    text: str
    expression: Expr = field(compare=False, repr=False)
    variables: tuple[Symbol, ...] = field(compare=False, repr=False)
    positive: tuple[Expr, ...] = field(compare=False, repr=False)
    nonzero: tuple[Expr, ...] = field(compare=False, repr=False)
    slopes: tuple[Expr, ...] = field(compare=False, repr=False)
    bends: tuple[Expr, ...] = field(compare=False, repr=False)  # the Hessian, row by row

    @property
    def dimension(self) -> int:
        return len(self.variables)

    def value(self, numbers: Arithmetic, x: Vector) -> Scalar:
        return self._evaluate(numbers, x, (self.expression,))[0]

    def gradient(self, numbers: Arithmetic, x: Vector) -> Vector:
        return numbers.vector(self._evaluate(numbers, x, self.slopes))

    def curvature(self, numbers: Arithmetic, x: Vector, directions: Matrix) -> Matrix:
        return numbers.product(self.hessian(numbers, x), directions)

    def hessian(self, numbers: Arithmetic, x: Vector) -> Matrix:
        return numbers.matrix(self._square(self._evaluate(numbers, x, self.bends)))

    def _evaluate(self, numbers: Arithmetic, x: Vector, outputs: tuple[Expr, ...]) -> list[Scalar]:
        guards = (*self.positive, *self.nonzero)
        if guards:
            values = numbers.compiled(guards, self.variables)()(*numbers.entries(x))
            for k, value in enumerate(map(numbers.leading, values)):
                smooth = value > 0 if k < len(self.positive) else nonzero(value)
                numbers.require(smooth, "the loss could not be shown to be smooth on a box")
        return numbers.compiled(outputs, self.variables)()(*numbers.entries(x))

    def _square(self, entries: Sequence[Any]) -> list[Sequence[Any]]:
        d = self.dimension
        return [entries[i * d : (i + 1) * d] for i in range(d)]

    @property
    def cost(self) -> int:
        return self.dimension * len(self.text)

    @cached_property
    def even(self) -> bool:
        """Only if SymPy sees that x ↦ −x changes neither the formula nor its guards."""

        def mirrors(part: Expr, sign: int = 1) -> bool:
            image = part.xreplace({x: -x for x in self.variables})
            return bool(sympy.signsimp(image) == sympy.signsimp(sign * part))

        even = all(mirrors(part) for part in (self.expression, *self.positive))
        return even and all(mirrors(part) or mirrors(part, -1) for part in self.nonzero)

    @cached_property
    def quadratic(self) -> Quadratic | None:
        constant = all(entry.is_Rational for entry in self.bends)
        if not constant or self.positive or self.nonzero:
            return None
        with suppress(Undecided, InputError):
            model, slopes = self._exactly([fmpq(0)] * self.dimension)
            minimum = model.matrix.solve(-fmpq_mat(self.dimension, 1, slopes)).entries()
            return replace(model.moved(minimum), source=self)
        return None

    @cached_property
    def sum_of_squares(self) -> Squares | None:
        return visible_squares(self.expression, self.variables, self._evaluate)

    def quadratic_at(self, x: Sequence[fmpq]) -> Quadratic | None:
        """The caller has shown that the loss is smooth there."""
        with suppress(Undecided, InputError):
            model, slopes = self._exactly(x)
            return None if any(slopes) else model
        return None

    def _exactly(self, x: Sequence[fmpq]) -> tuple[Quadratic, list[fmpq]]:
        values = dict(zip(self.variables, x, strict=True))
        return quadratic(self._square(exactly(self.bends, values))), exactly(self.slopes, values)

    @property
    def names(self) -> list[str]:
        return [x.name for x in self.variables]

    def stored(self) -> dict[str, Any]:
        return {"loss": self.text}

    def __str__(self) -> str:
        return f"the loss {self.text}"

    def __reduce__(self) -> tuple[Any, ...]:
        return formula, (self.text,)


def formula(loss: str | Expr | Formula) -> Formula:
    """A loss, from text or from a SymPy expression. Variables sort by name, w2 before w10."""
    if isinstance(loss, Formula):
        return loss
    if not isinstance(loss, str | Expr):
        raise InputError(f"a loss is text or a SymPy expression, not {type(loss).__name__}")
    text = loss if isinstance(loss, str) else _spelled(loss)
    if len(text) > MAX_LENGTH:
        raise InputError(f"the formula is longer than the limit of {MAX_LENGTH} characters")
    return _read(" ".join(text.replace("^", "**").replace("\N{MINUS SIGN}", "-").split()))


@lru_cache
def _read(text: str) -> Formula:
    builder = Builder()
    parser = Parser(text, builder)
    with precision(256):
        expression = parser.parse()
        variables = tuple(parser.variables[name] for name in sorted(parser.variables, key=_rank))
        gradient = tuple(builder.derivative(expression, x) for x in variables)
        indices = range(len(variables))
        hessian = tuple(
            builder.derivative(gradient[min(i, j)], variables[max(i, j)])
            for i in indices
            for j in indices
        )
    if not variables:
        raise InputError("the formula has no variable")
    guards = tuple(parser.positive), tuple(parser.nonzero)
    return Formula(text, expression, variables, *guards, gradient, hessian)


def _rank(name: str) -> tuple[list[Any], str]:
    return [int(part) if part.isdigit() else part for part in re.split(r"(\d+)", name)], name


def _spelled(expression: Expr) -> str:
    """Text that means the same, so that a certificate needs nothing but the parser."""
    try:
        nodes = list(islice(sympy.preorder_traversal(expression), MAX_LENGTH + 1))
        if len(nodes) > MAX_LENGTH:
            raise InputError(f"the expression has more than the limit of {MAX_LENGTH} parts")
        for node in nodes:
            _require_readable(node)
        symbols = expression.free_symbols
        if len({symbol.name for symbol in symbols}) < len(symbols):
            raise InputError("two different symbols of the expression have the same name")
        exact = {node: sympy.Rational(node) for node in nodes if node.is_Float}
        exact[sympy.E] = FUNCTIONS["exp"](1)
        return str(expression.xreplace({**exact, **{x: Symbol(x.name) for x in symbols}}))
    except RecursionError:
        raise InputError("the expression is nested too deeply") from None


def _require_readable(node: sympy.Basic) -> None:
    if node.is_Symbol:
        if not NAME.fullmatch(node.name) or node.name in ("pi", *FUNCTIONS):
            raise InputError(f"{excerpt(node.name)} cannot be the name of a variable")
    elif node.is_Float or node.is_Rational:
        too_long = node.is_Rational and max(abs(node.p), node.q) > 10**1000
        if too_long or not (node.is_zero or 1e-300 < abs(node) < 1e200):
            raise InputError("a number in the expression is too large, too small or too long")
    elif not (node.is_Add or node.is_Mul or node.is_Pow or node in (sympy.pi, sympy.E)):
        name = type(node).__name__
        if name not in FUNCTIONS or isinstance(node, sympy.core.function.AppliedUndef):
            raise InputError(f"{name} is not allowed in a formula; use {', '.join(FUNCTIONS)}")
