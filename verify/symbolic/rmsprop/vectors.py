"""Perturbing the top eigenvector of A, in any dimension.

A vector is written as its i-th coordinate. Changing the signs of coordinates commutes with the
rule, so the unit top eigenvector e is taken positive. R is the inverse of L − A on the
complement of e, and zero on e; it exists when L is simple.
"""

from collections.abc import Callable

from sympy import Add, Dummy, Expr, Function, S, Symbol, expand, factor

from verify.symbolic.rmsprop.series import polynomial, taylor

e = Symbol("e", positive=True)
t = Symbol("t", positive=True)
R = Function("R")
rho = Symbol("rho", nonnegative=True)  # Σ eᵢ²·R(e²)ᵢ


def sigma(power: int) -> Expr:
    """Σ eᵢᵏ, for k = `power`."""
    return S.One if power == 2 else Symbol(f"sigma_{power}", positive=True)


def dot(vector: Expr) -> Expr:
    """The inner product with e."""
    return _linearly(_dot_monomial, vector)


def resolve(vector: Expr) -> Expr:
    """R applied to a vector."""
    return _linearly(lambda monomial: S.Zero if monomial == e else R(monomial), vector)


def _dot_monomial(monomial: Expr) -> Expr:
    base, power = monomial.as_base_exp()
    if base == e:
        return sigma(power + 1)
    if monomial.func == R:
        return S.Zero
    if monomial == e * R(e**2):
        return rho
    raise NotImplementedError(f"the sum of {e * monomial} over the coordinates has no name")


def _linearly(operator: Callable[[Expr], Expr], vector: Expr) -> Expr:
    terms = (term.as_independent(e, as_Add=False) for term in Add.make_args(expand(vector)))
    return Add(*(scalar * operator(monomial) for scalar, monomial in terms if scalar != 0))


def perturb(right: Callable[[Expr, Expr], Expr], start: Expr) -> tuple[list[Expr], list[Expr]]:
    """Solve Ay = right(y, μ) to second order in t, for y = e + O(t) and μ = start + O(t).

    At t = 0 the right side must be a multiple of y that is L·y for μ = start. The corrections of y
    are orthogonal to e. Returns the coefficients of y and those of μ.
    """
    vector, scalar, unknown = [e], [start], Dummy()
    for k in (1, 2):
        # With yₖ left out, order k reads (A − L)yₖ = forcing, which is solvable if e·forcing = 0.
        trial = right(polynomial(vector, t), polynomial([*scalar, unknown], t))
        forcing = taylor(trial, t, k)[k]
        free, slope = forcing.subs(unknown, 0), forcing.diff(unknown)
        scalar.append(factor(-dot(free) / dot(slope)))
        vector.append(-resolve(free))  # the slope is a multiple of e, which R sends to zero
    return vector, scalar
