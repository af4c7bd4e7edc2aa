"""Reading the text of a formula, by recursive descent. Nothing in it is ever run.

sum     = product {("+" | "-") product}
product = signed {("*" | "/") signed}
signed  = ("+" | "-") signed | atom ["**" signed]
atom    = number | name | function "(" sum ")" | "(" sum ")"
"""

import re

from sympy import Add, Expr, Mul, Rational, S, Symbol

from verify.losses.expressions import FUNCTIONS, MAX_DEPTH, MAX_POWER, Builder
from verify.model.errors import InputError
from verify.model.exact import excerpt, rational

MAX_VARIABLES = 12
MAX_NAME = 40

NUMBER = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?", re.ASCII)
NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
TOKEN = re.compile(rf"{NUMBER.pattern}|{NAME.pattern}|\*\*|\S", re.ASCII)
MODULE = re.compile(r"\b(?:np|numpy|jnp|torch|math|sp|sympy)\.")
NOT_FINITE = ("inf", "infinity", "nan", "oo", "zoo")


class Parser:
    """Each singular operation leaves a guard before SymPy sees it, and so can cancel it."""

    def __init__(self, text: str, builder: Builder) -> None:
        self.text, self.builder = text, builder
        self.tokens = [(match[0], match.start()) for match in TOKEN.finditer(text)][::-1]
        self.variables: dict[str, Symbol] = {}
        self.positive: dict[Expr, None] = {}  # ordered sets
        self.nonzero: dict[Expr, None] = {}

    def parse(self) -> Expr:
        if "=" in self.text:
            raise InputError("the formula has an equals sign: give only its right-hand side")
        if module := MODULE.search(self.text):
            raise InputError(f"the formula names a module: leave out {excerpt(module[0])}")
        expression = self._sum(depth=0)
        if self.tokens:
            raise self._expected("one of + - * / **")
        return expression

    def _take(self, *choices: str) -> str | None:
        return self.tokens.pop()[0] if self.tokens and self.tokens[-1][0] in choices else None

    def _expected(self, what: str) -> InputError:
        rest = excerpt(self.text[self.tokens[-1][1] :]) if self.tokens else "its end"
        return InputError(f"the formula cannot be read: expected {what} at {rest}")

    def _sum(self, depth: int) -> Expr:
        terms = [self._product(depth)]
        while sign := self._take("+", "-"):
            terms.append(self._with_sign(sign, self._product(depth)))
        return self.builder.combine(Add, terms)

    def _product(self, depth: int) -> Expr:
        factors = [self._signed(depth)]
        while operator := self._take("*", "/"):
            factor = self._signed(depth)
            factors.append(factor if operator == "*" else self._power(factor, S.NegativeOne))
        return self.builder.combine(Mul, factors)

    def _signed(self, depth: int) -> Expr:
        if depth > MAX_DEPTH:
            raise InputError(f"the formula is nested deeper than {MAX_DEPTH} levels")
        if sign := self._take("+", "-"):
            return self._with_sign(sign, self._signed(depth + 1))
        base = self._atom(depth)
        if not self._take("**"):
            return base
        exponent = self._signed(depth + 1)
        if base.is_Symbol and base.name in ("e", "E") and not exponent.is_Rational:
            raise InputError(f"{base} would be a variable; write exp(x) for {base}**x")
        return self._power(base, exponent)

    def _with_sign(self, sign: str, e: Expr) -> Expr:
        return self.builder.checked(-e) if sign == "-" else e

    def _atom(self, depth: int) -> Expr:
        token = self.tokens[-1][0] if self.tokens else ""
        if token == "(":
            return self._bracketed(depth)
        if not NUMBER.fullmatch(token) and not NAME.fullmatch(token):
            raise self._expected("a number, a variable or a bracket")
        self.tokens.pop()
        if NUMBER.fullmatch(token):
            number = rational(token)
            return self.builder.checked(Rational(int(number.p), int(number.q)))
        if token in FUNCTIONS:
            return self._apply(token, self._bracketed(depth))
        if self._take("("):
            raise InputError(f"unknown function {excerpt(token)}; use {', '.join(FUNCTIONS)}")
        if token == "pi":
            return self.builder.checked(4 * FUNCTIONS["atan"](S.One))
        return self._variable(token)

    def _bracketed(self, depth: int) -> Expr:
        if not self._take("("):
            raise self._expected("(")
        inside = self._sum(depth + 1)
        if not self._take(")"):
            raise self._expected("an operator or )")
        return inside

    def _variable(self, name: str) -> Expr:
        if name.lower() in NOT_FINITE:
            raise InputError(f"{name} is not a finite number")
        if len(name) > MAX_NAME:
            raise InputError(f"the name {excerpt(name)} is longer than {MAX_NAME} characters")
        variable = self.variables.setdefault(name, Symbol(name))
        if len(self.variables) > MAX_VARIABLES:
            raise InputError(f"the formula has more than the limit of {MAX_VARIABLES} variables")
        return self.builder.checked(variable)

    def _power(self, base: Expr, exponent: Expr) -> Expr:
        if exponent.is_Integer:
            if exponent < 0:
                self._guard_nonzero(base, "divides by")
            return self.builder.power(base, int(exponent))
        if exponent.is_Rational and exponent.q == 2 and abs(exponent.p) <= MAX_POWER:
            return self.builder.power(self._apply("sqrt", base), exponent.p)
        return self._apply("exp", self.builder.combine(Mul, [exponent, self._apply("log", base)]))

    def _apply(self, name: str, argument: Expr) -> Expr:
        if name in ("log", "sqrt"):
            self._guard_positive(argument)
        if name == "tan":
            self._guard_nonzero(FUNCTIONS["cos"](argument), "takes tan where cos is")
        return self.builder.checked(FUNCTIONS[name](argument))

    def _guard_positive(self, e: Expr) -> None:
        value = self.builder.value(e)
        if value is None:
            self.positive[e] = None
        elif not value > 0:
            raise InputError(
                "the formula takes a logarithm, a root or a fractional power of a constant "
                "that is not provably positive"
            )

    def _guard_nonzero(self, e: Expr, doing: str) -> None:
        value = self.builder.value(e)
        if value is None:
            self.nonzero[e] = None
        elif not (value > 0 or value < 0):
            raise InputError(f"the formula {doing} zero, or a constant too near it to tell")
