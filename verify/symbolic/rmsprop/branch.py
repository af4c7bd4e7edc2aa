"""The period-two branch born at the threshold, one order beyond Lemmas 5.5, 5.6 and Theorem 5.7.

Each function returns the coefficients of degree 0, 1 and 2: in δ = L − 2c, which is 0 at the
threshold, or in the amplitude t of X along the top eigenvector e. As in `vectors`, e is taken
positive. For another e, multiply each Xᵢ by the sign of eᵢ.
"""

from functools import cache

from sympy import Dummy, Expr, S, Symbol, cancel, collect, expand, factor

from verify.model.rules import X
from verify.symbolic.rmsprop.orbits import c, critical_c, curvature_for, gradient
from verify.symbolic.rmsprop.origin import L
from verify.symbolic.rmsprop.series import polynomial, taylor
from verify.symbolic.rmsprop.vectors import R, e, perturb, rho, sigma, t
from verify.symbolic.steady import r

delta = Symbol("delta", positive=True)  # L − 2c


@cache
def blow_up() -> tuple[list[Expr], list[Expr]]:
    """X/t and c, in powers of t: the solution of equation (27)."""
    ratio = cancel(gradient() / X)
    return perturb(lambda y, level: y * ratio.xreplace({X: t * y, c: level}), critical_c())


@cache
def amplitude() -> list[Expr]:
    """t in powers of δ, by inverting δ = L − 2c(t)."""
    _, first, second = taylor(L - 2 * polynomial(blow_up()[1], t), t, 2)
    return [S.Zero, 1 / first, expand(-second / first**3)]


@cache
def orbit_position() -> list[Expr]:
    """X in powers of δ."""
    return _in_delta(X)


@cache
def orbit_memory() -> list[Expr]:
    """W = |AX| in powers of δ."""
    return _in_delta(gradient())


@cache
def hessian_eigenvalue() -> list[Expr]:
    """The greatest eigenvalue of Hess Φ = A − diag(∂gradient/∂X), in powers of δ."""
    diagonal = _along_branch(gradient().diff(X))
    return _in_delta(polynomial(perturb(lambda y, value: (diagonal + value) * y, S.Zero)[1], t))


@cache
def critical_multiplier() -> list[Expr]:
    """μ_crit = κ² in powers of δ, where κ is the eigenvalue of K near 1."""
    kappa = Dummy()
    memory = polynomial(taylor(_along_branch(gradient()), t, 2), t)
    diagonal = _along_branch(curvature_for(kappa)).xreplace({r: memory})
    _, root = perturb(lambda y, value: diagonal.xreplace({kappa: value}) * y, S.One)
    return _in_delta(polynomial(root, t) ** 2)


def _along_branch(expression: Expr) -> Expr:
    """A function of X and c as one of t, right to second order."""
    direction, level = blow_up()
    return expression.xreplace({X: t * polynomial(direction[:2], t), c: polynomial(level, t)})


def _in_delta(expression: Expr) -> list[Expr]:
    in_t = taylor(_along_branch(expression), t, 2)
    series = polynomial(in_t, polynomial(amplitude(), delta))
    terms = [R(e**2), rho, sigma(4), e**2]
    return [collect(expand(part), terms, factor) for part in taylor(series, delta, 2)]
