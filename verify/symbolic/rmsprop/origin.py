"""An adaptive rule in the optimizer's own variables, and its behaviour at the minimum."""

from functools import cache

from sympy import Dummy, Expr, Matrix, Symbol, expand, eye, factor, solve, sqrt, symbols

from verify.model.rules import M, Rule, W, X, h, m, q
from verify.symbolic.rmsprop.series import taylor, tidy_roots

x, g = symbols("x g", real=True)  # a weight and its gradient
v = Symbol("v", nonnegative=True)
L = Symbol("L", positive=True)

ORIGINAL = {X: x, M: m, W: v}
NORMALIZATION = {X: x / h, M: m / h, W: sqrt(v) / h, q: g / h}


@cache
def original(rule: Rule) -> dict[Symbol, Expr]:
    """H⁻¹∘G∘H for the normalization H: the next value of each variable (Proposition 4.14)."""
    updates = {}
    for variable, update in zip(rule.state, rule.update):
        unscaled = h * update.xreplace(NORMALIZATION)
        terms = expand(unscaled**2 if variable == W else unscaled, deep=False).as_ordered_terms()
        updates[ORIGINAL[variable]] = sum(factor(tidy_roots(term), deep=False) for term in terms)
    return updates


@cache
def expansion(rule: Rule) -> list[Expr]:
    """The first three terms of the next weight at the minimum, with √v as small as x.

    In the paper's norm of z = (x, v) they are O(‖z‖), O(‖z‖^(3/2)) and O(‖z‖²), also where v = 0.
    """
    t = Dummy(positive=True)
    shrunk = original(rule)[x].xreplace({x: t * x, g: t * g, m: t * m, v: t**2 * v})
    return taylor(tidy_roots(shrunk), t, 3)[1:]


def relative_derivative(rule: Rule, curvature: Expr) -> Matrix:
    """J₀ of equation (6): the step's derivative at the minimum, on an eigenvector of A with this
    eigenvalue."""
    smooth = {**original(rule), x: expansion(rule)[0]}
    derivative = Matrix(list(smooth.values())).subs(g, curvature * x).jacobian(list(smooth))
    return derivative.subs(dict.fromkeys(smooth, 0)).applyfunc(expand)


def threshold(rule: Rule) -> Expr:
    """h*, the learning rate at which J₀ has the eigenvalue −1 on the top eigenvector."""
    derivative = relative_derivative(rule, L)
    [rate] = solve((derivative + eye(derivative.rows)).det(), h, check=False)
    return factor(rate)
