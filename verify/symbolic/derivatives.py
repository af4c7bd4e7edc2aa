"""The chain rule, and the derivatives of a rule, which give the Jacobian in any dimension.

The block of the Jacobian for the variables (a, b) is diag(∂a′/∂b), plus diag(∂a′/∂q)·Hessian
when b is the position. Here a′ is the next value of a.
"""

from collections.abc import Callable, Iterator, Sequence
from functools import cache

from sympy import Expr, log

from verify.model.rules import Rule, q


@cache
def partials(rule: Rule) -> tuple[Expr, ...]:
    """For each updated variable in turn, its derivatives by each of the state and then by q."""
    return tuple(new.diff(old) for new in rule.update for old in (*rule.state, q))


def slope_factors(e: Expr, i: int) -> Sequence[Expr]:
    """The factors of the derivative of `e` by its argument i. A sum has none."""
    if e.is_Add:
        return ()
    if e.is_Mul:
        return e.args[:i] + e.args[i + 1 :]
    if e.is_Pow:
        return (e, log(e.base)) if i else (e.exp, e.base ** (e.exp - 1))
    return (e.fdiff(i + 1),)


def chain_rule(
    e: Expr, derivative: Callable[[Expr], Expr]
) -> Iterator[tuple[Sequence[Expr], Expr]]:
    """For each argument of `e` that varies, its `slope_factors` and its own derivative."""
    inner = enumerate(map(derivative, e.args))
    return ((slope_factors(e, i), slope) for i, slope in inner if slope != 0)
