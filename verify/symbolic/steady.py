"""Antipodal orbits z ↔ Tz and fixed points, reduced by SymPy to an equation for the position.

There each coordinate's state is a function of its gradient q. Everything here is written for
q = r > 0; the case q < 0 follows from the mirror symmetry T.
"""

from dataclasses import dataclass
from functools import cache, cached_property

from sympy import Dummy, Expr, Mul, Symbol, factor, factor_terms, nan, sqrt, zoo

from verify.model.errors import OutOfReach
from verify.model.rules import Rule, W, h, q
from verify.symbolic.derivatives import partials

r, SHARPNESS = Symbol("r", positive=True), Symbol("L", positive=True)


@dataclass(frozen=True)
class Steady:
    """The reduced equation is position = q·gain(|q|); at rest, share·position = q·gain(|q|)."""

    state: tuple[Expr, ...]
    gain: Expr
    slope: Expr  # the derivative of q·gain(|q|) by q
    partials: tuple[Expr, ...]  # those of G, or of T∘G if antipodal, in the order of `partials`

    @cached_property
    def critical_sharpness(self) -> Expr:
        """The curvature at which the minimum gains the multiplier −1."""
        return 1 / self.gain.subs(r, 0)

    @cached_property
    def critical_lr(self) -> Expr:
        """The learning rate at which `SHARPNESS` is critical."""
        return _solve_linear(factor(self.critical_sharpness * h) - SHARPNESS * h, h)


@cache
def antipodal(rule: Rule) -> Steady:
    return _steady(rule, -1)


@cache
def resting(rule: Rule) -> Steady:
    """Fixed points with q ≠ 0, which only a decay that pulls on the position allows."""
    return _steady(rule, 1)


def _steady(rule: Rule, sign: int) -> Steady:
    """A step keeps the memory, and multiplies every other variable by `sign`."""
    if not rule.odd:
        raise OutOfReach(f"{rule.title} does not visibly commute with the mirror")
    known: dict[Symbol, Expr] = {q: r}
    # An update needs only the variables that the optimizer has updated before it in that step.
    by_need = sorted(zip(rule.state, rule.update), key=lambda pair: len(pair[1].free_symbols))
    for variable, update in by_need:
        if update.free_symbols & set(rule.state) - {variable, *known}:
            raise OutOfReach(f"the updates of {rule.title} cannot be solved one by one")
        if variable == W:
            square = Dummy(positive=True)
            balance = (update**2).xreplace({**known, W: sqrt(square)}) - square
            known[W] = sqrt(_solve_linear(balance, square))
        else:
            known[variable] = _solve_linear(_substitute(update, known) - sign * variable, variable)
    # At rest the position is inversely as its share of the decay, which may be zero.
    position = known[rule.state[0]] * (Mul(*rule.own) if sign == 1 else 1)
    signs = [1 if variable == W else sign for variable in rule.state for _ in (*rule.state, q)]
    slopes = tuple(s * _substitute(p, known) for s, p in zip(signs, partials(rule)))
    if any(slope.has(nan, zoo) for slope in slopes):
        raise OutOfReach(f"{rule.title} has no derivative there")
    state = tuple(known[variable] for variable in rule.state)
    return Steady(state, position / r, factor(position.diff(r)), slopes)


def _substitute(expression: Expr, known: dict[Symbol, Expr]) -> Expr:
    """Substitute, and let √(βr² + (1−β)r²) become r, so that r cancels from denominators."""
    gathered = expression.xreplace(known).replace(lambda e: e.is_Add, factor_terms)
    return gathered.replace(
        lambda e: e.is_Pow and not e.exp.is_Integer, lambda e: factor(e.base) ** e.exp
    )


def _solve_linear(expression: Expr, unknown: Symbol) -> Expr:
    slope = expression.diff(unknown)
    if slope.has(unknown) or slope == 0:
        raise OutOfReach(f"the update of {unknown} cannot be solved for it")
    return factor(-expression.subs(unknown, 0) / slope)
