"""Softplus, sigmoid, softmax and log-sum-exp, rewritten so that floats do not overflow.

This is for the float engine alone. The checker evaluates a formula as it was written.
"""

from dataclasses import replace
from functools import cache, lru_cache, reduce

from sympy import Add, Expr, Function, Mul, S, Symbol

from verify.engine.pointwise import Pointwise
from verify.losses.expressions import FUNCTIONS
from verify.losses.formula import Formula
from verify.model.loss import Loss
from verify.model.progress import tick
from verify.symbolic.derivatives import chain_rule
from verify.symbolic.program import Program

exp, log, cosh, tanh = (FUNCTIONS[name] for name in ("exp", "log", "cosh", "tanh"))


class Sigmoid(Function):
    is_number = False

    def fdiff(self, argindex: int = 1) -> Expr:
        return self * Sigmoid(-self.args[0])


class LogCosh(Function):
    is_number = False

    def fdiff(self, argindex: int = 1) -> Expr:
        return tanh(self.args[0])


class LogSumExp(Function):
    is_number = False

    def fdiff(self, argindex: int = 1) -> Expr:
        own = self.args[argindex - 1]
        return Sigmoid(own - self.args[2 - argindex]) if len(self.args) == 2 else exp(own - self)


class StableProgram(Program):
    """A program that knows the functions above. Its arithmetic needs `logaddexp`."""

    def _lower(self, e: Expr) -> str:
        if isinstance(e, Sigmoid):
            return self.name(1 / (1 + exp(-e.args[0])))  # an overflow here gives 0, as it should
        if isinstance(e, LogCosh):
            return self.name(LogSumExp(e.args[0], -e.args[0]) - log(S(2)))
        if isinstance(e, LogSumExp):
            names = map(self.name, e.args)
            return reduce(lambda a, b: self.emit("logaddexp({}, {})", a, b), names)
        return super()._lower(e)


def stable(loss: Loss) -> Loss:
    """The same loss, in the form that suits floats. A formula is rewritten for a `StableProgram`,
    and loses the checks of its domain, since outside it floats give NaN."""
    if loss.network:
        return Pointwise(loss.network)
    return _stable(loss) if isinstance(loss, Formula) else loss


@lru_cache
def _stable(loss: Formula) -> Formula:

    @cache
    def rewritten(e: Expr) -> Expr:
        if not e.args:
            return e
        e = _complement(e)
        return _rewrite(e.func(*map(rewritten, e.args)))

    @cache
    def slope(e: Expr, x: Symbol) -> Expr:
        tick()
        parts = chain_rule(e, lambda argument: slope(argument, x))
        return S.One if e == x else Add(*(Mul(*outer) * inner for outer, inner in parts))

    expression, xs = rewritten(loss.expression), loss.variables
    if not expression.has(LogSumExp, LogCosh):
        return replace(loss, positive=(), nonzero=())
    gradient, indices = tuple(slope(expression, x) for x in xs), range(len(xs))
    bends = tuple(slope(gradient[min(i, j)], xs[max(i, j)]) for i in indices for j in indices)
    return Formula(loss.text, expression, xs, (), (), gradient, bends)


def _rewrite(e: Expr) -> Expr:
    """One node, whose arguments are already rewritten."""
    if e.func == log:
        number, rest = e.args[0].as_coeff_Mul()
        if number > 0 and rest.func == cosh:
            return _logarithm(number) + LogCosh(*rest.args)
        if (logarithm := _logarithm(e.args[0])) is not None:
            return logarithm
    if e.is_Pow and e.exp < 0 and (logarithm := _logarithm(e)) is not None:
        return exp(logarithm)
    if e.is_Mul:  # exp(u)/(1 + exp(u)) would be ∞·0
        growing = [factor for factor in e.args if factor.as_base_exp()[0].func == exp]
        if len(growing) > 1:
            others = [factor for factor in e.args if factor not in growing]
            return Mul(*others, exp(Add(*map(_logarithm, growing))))
    return e


def _logarithm(e: Expr) -> Expr | None:
    """log(e), if e is made of exponentials and positive numbers by sums, products and powers."""
    if e.func == exp:
        return e.args[0]
    if e.is_Rational and e > 0:
        return S.Zero if e == 1 else log(e)
    if not (e.is_Add or e.is_Mul or e.is_Pow):
        return None
    parts = [_logarithm(part) for part in (e.args[:1] if e.is_Pow else e.args)]
    if None in parts:
        return None
    return LogSumExp(*parts) if e.is_Add else Add(*parts) * (e.exp if e.is_Pow else 1)


def _complement(e: Expr) -> Expr:
    """1 − 1/(1 + exp(u)) as one fraction, since cross-entropy takes its logarithm."""
    number, rest = e.as_coeff_Add()
    for factor in Mul.make_args(rest) if number else ():
        if factor.is_Pow and factor.exp == -1 and _logarithm(factor) is not None:
            top = number * factor.base + rest / factor
            if len(Add.make_args(top)) < len(factor.base.args):
                return top * factor
    return e
