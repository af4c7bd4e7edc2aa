"""Building and differentiating SymPy expressions from untrusted text, within limits.

SymPy's own functions evaluate as they are built, and again at each substitution, at a cost that
nothing bounds: exp(1e30*log(2)) asks for 2 to the power 1e30. So a formula holds only rationals,
variables, sums, products, integer powers and the inert functions defined here.
"""

import math
from collections.abc import Callable, Sequence
from typing import NamedTuple

from flint import arb, fmpq
from sympy import Add, Expr, Function, Mul, S, Symbol

from verify.model.errors import InputError
from verify.model.progress import tick
from verify.symbolic.derivatives import chain_rule

MAX_POWER = 64
MAX_BITS = 4096
LARGEST_CONSTANT = 10**200
MAX_DEPTH = 64
# Nodes of one expression written out as a tree, and operands handled in all.
MAX_TREE = 200_000
MAX_WORK = 150_000

_SLOPES: dict[str, Callable[[Expr], Expr]] = {
    "exp": lambda x: FUNCTIONS["exp"](x),
    "log": lambda x: 1 / x,
    "sqrt": lambda x: 1 / (2 * FUNCTIONS["sqrt"](x)),
    "sin": lambda x: FUNCTIONS["cos"](x),
    "cos": lambda x: -FUNCTIONS["sin"](x),
    "tan": lambda x: 1 + FUNCTIONS["tan"](x) ** 2,
    "atan": lambda x: 1 / (1 + x**2),
    "sinh": lambda x: FUNCTIONS["cosh"](x),
    "cosh": lambda x: FUNCTIONS["sinh"](x),
    "tanh": lambda x: 1 - FUNCTIONS["tanh"](x) ** 2,
}
_SIGN_AT_MINUS_X = {"sin": -1, "cos": 1, "tan": -1, "atan": -1, "sinh": -1, "cosh": 1, "tanh": -1}


class Inert(Function):
    """A function of which SymPy knows only the derivative, and whether it is even or odd."""

    is_number = False  # or SymPy would evaluate a constant to find its sign

    @classmethod
    def eval(cls, x: Expr) -> Expr | None:
        if cls.__name__ in _SIGN_AT_MINUS_X and x.as_coeff_Mul()[0] < 0:
            return _SIGN_AT_MINUS_X[cls.__name__] * cls(-x)
        return None

    def fdiff(self, argindex: int = 1) -> Expr:
        return _SLOPES[type(self).__name__](self.args[0])


FUNCTIONS: dict[str, Callable[[Expr], Expr]] = {name: type(name, (Inert,), {}) for name in _SLOPES}


class _Facts(NamedTuple):
    size: int
    depth: int
    variables: frozenset[Symbol]
    value: arb | None  # of a constant


class Builder:
    """Every operation checks its result, so the next one starts from operands of bounded size."""

    def __init__(self) -> None:
        self.facts = {e: self._examine(e) for e in (S.Zero, S.One)}
        self.derivatives: dict[tuple[Expr, Symbol], Expr] = {}
        self.work = 0

    def checked(self, e: Expr) -> Expr:
        tick()
        self.work += 1
        if e not in self.facts:
            self.facts[e] = self._examine(e)
        if self.work > MAX_WORK or self.facts[e].size > MAX_TREE:
            raise InputError("the formula is too large: its derivatives are beyond the size limit")
        return e

    def value(self, e: Expr) -> arb | None:
        """An enclosure of `e` if it is constant."""
        return self.facts[self.checked(e)].value

    def combine(self, operation: Callable[..., Expr], operands: Sequence[Expr]) -> Expr:
        """A sum or a product, a few operands at a time: their coefficients may pile up."""
        while len(operands) > 8:
            groups = range(0, len(operands), 8)
            operands = [self.checked(operation(*operands[i : i + 8])) for i in groups]
        return self.checked(operation(*operands))

    def power(self, base: Expr, exponent: int) -> Expr:
        if abs(exponent) > MAX_POWER:
            raise InputError(f"a power in the formula is beyond the limit of {MAX_POWER}")
        return self.checked(base**exponent)

    def derivative(self, e: Expr, x: Symbol) -> Expr:
        if x not in self.facts[e].variables:
            return S.Zero
        if (e, x) not in self.derivatives:
            self.derivatives[e, x] = S.One if e == x else self._chain_rule(e, x)
        return self.derivatives[e, x]

    def _chain_rule(self, e: Expr, x: Symbol) -> Expr:
        parts = chain_rule(e, lambda argument: self.derivative(argument, x))
        terms = (Mul(*outer, inner) for outer, inner in parts)
        return self.combine(Add, list(terms if e.is_Add else map(self.checked, terms)))

    def _examine(self, e: Expr) -> _Facts:
        if e.is_Symbol:
            return _Facts(1, 0, frozenset([e]), None)
        if e.is_Rational:
            if max(abs(e.p), e.q).bit_length() > MAX_BITS:
                raise InputError(f"a number in the formula needs more than {MAX_BITS} bits")
            return _Facts(1, 0, frozenset(), _bounded(arb(fmpq(int(e.p), int(e.q)))))
        if e.is_Pow and abs(e.exp) > 4 * MAX_POWER:
            raise InputError(f"powers in the formula combine beyond the limit of {4 * MAX_POWER}")
        parts = [self.facts[self.checked(argument)] for argument in e.args]
        depth = 1 + max(part.depth for part in parts)
        if depth > MAX_DEPTH:
            raise InputError(
                f"the formula or a derivative is nested deeper than {MAX_DEPTH} levels"
            )
        variables = frozenset().union(*(part.variables for part in parts))
        value = None if variables else _bounded(_constant(e, [part.value for part in parts]))
        return _Facts(1 + sum(part.size for part in parts), depth, variables, value)


def _constant(e: Expr, arguments: list[arb]) -> arb:
    if e.is_Add or e.is_Mul:
        return sum(arguments) if e.is_Add else math.prod(arguments)
    if e.is_Pow:
        product = math.prod([arguments[0]] * abs(int(e.exp)))  # ** is NaN on a ball around 0
        return product if e.exp > 0 else 1 / product
    return getattr(arguments[0], type(e).__name__)()


def _bounded(value: arb) -> arb:
    if not abs(value) < LARGEST_CONSTANT:
        raise InputError("a constant in the formula or its derivatives is above 1e200 in size")
    return value
