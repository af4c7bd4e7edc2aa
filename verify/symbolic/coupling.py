"""The edge coupling of *Variational Structure at the Edge of Stability*, in SymPy.

The formulas are reconstructed from a summary of the paper; see docs/edge-coupling.md. The checker
does not import them. The steps come from the optimizers' rules, not from these formulas.
As in that paper, η is the learning rate and β the momentum.
"""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

from sympy import Expr, Matrix, Rational, Symbol, hessian, symbols

from verify.losses.formula import Formula, formula
from verify.model import rules
from verify.model.errors import InputError
from verify.model.exact import rational

eta = Symbol("eta", positive=True)
beta = Symbol("beta", nonnegative=True)


def vector(name: str, d: int) -> Matrix:
    """A column of real symbols: w in one dimension, and w_1, w_2, … in more."""
    return Matrix([Symbol(name, real=True)] if d == 1 else symbols(f"{name}_1:{d + 1}", real=True))


def square(v: Matrix) -> Expr:
    return v.dot(v)


def gradient(expression: Expr, variables: Matrix) -> Matrix:
    return Matrix([expression.diff(x) for x in variables])


def assign(variables: Matrix, values: Any) -> dict[Symbol, Expr]:
    return dict(zip(variables, values, strict=True))


def exact(value: Any) -> Expr:
    """A SymPy expression as it is, and anything else as the rational that it is or spells."""
    if isinstance(value, Expr):
        return value
    number = rational(value)
    return Rational(int(number.p), int(number.q))


class EdgeCoupling:
    """The couplings B and R of a loss, as functions of two states (w, m) and (w′, m′).

    `loss` is anything that `verify.problem` takes or, with `variables`, any SymPy expression, such
    as an undefined function. For Nesterov, `w` and `w_next` are the look-ahead points u and u′.
    Gradient descent is heavy ball with momentum 0.
    """

    def __init__(
        self,
        loss: str | Formula | Expr,
        optimizer: str = "heavy-ball",
        lr: Any = eta,
        momentum: Any = beta,
        variables: Sequence[Symbol] | None = None,
    ) -> None:
        if optimizer not in ("heavy-ball", "nesterov"):
            raise InputError("the edge coupling is that of heavy-ball or of nesterov")
        if variables is None:
            parsed = formula(loss)
            loss, variables = parsed.expression, parsed.variables
        self.expression: Expr = loss
        self.variables, self.d = Matrix(variables), len(variables)
        self.rule, self.eta, self.beta = rules.rule(optimizer), exact(lr), exact(momentum)
        self.nesterov, position = optimizer == "nesterov", self.rule.state[0].name
        self.w, self.w_next = vector(position, self.d), vector(position + "'", self.d)
        self.m, self.m_next = vector("m", self.d), vector("m'", self.d)
        self.positions = self.w.col_join(self.w_next)
        self.coordinates = Matrix.vstack(self.positions, self.m, self.m_next)

    def loss(self, point: Matrix) -> Expr:
        return self.expression.xreplace(assign(self.variables, point))

    @property
    def stride(self) -> Expr:
        """On a two-cycle, w − w′ = stride·m."""
        return self.eta * (1 + 2 * self.beta) if self.nesterov else self.eta

    @property
    def kappa(self) -> Expr:
        """Half the critical sharpness."""
        return (1 + self.beta) / self.stride

    @property
    def R(self) -> Expr:
        """The position-space coupling."""
        spring = self.kappa / 2 * square(self.w - self.w_next)
        return self.loss(self.w) + self.loss(self.w_next) - spring

    @property
    def B(self) -> Expr:
        """The phase-space coupling."""
        h, b, m, n = self.eta, self.beta, self.m, self.m_next
        jump, kinetic = self.w - self.w_next, h * b * m.dot(n)
        if self.nesterov:
            jump, kinetic = jump - h * b * (m - n), h * b**2 / 2 * (square(m) + square(n))
        springs = (1 - b) / (2 * h) * square(jump) + b * (m - n).dot(jump)
        return self.loss(self.w) + self.loss(self.w_next) - springs - kinetic

    @cached_property
    def hessian_R(self) -> Matrix:
        return hessian(self.R, list(self.positions))

    @cached_property
    def hessian_B(self) -> Matrix:
        """In the order (w, w′, m, m′)."""
        return hessian(self.B, list(self.coordinates))

    def step(self, w: Matrix, m: Matrix) -> Matrix:
        """The optimizer's next state, as one column. `w` and `m` are columns of symbols."""
        settings = {rules.h: self.eta, rules.mu: self.beta}
        inputs = [
            {**settings, **assign((*self.rule.state, rules.q), values)}
            for values in zip(w, m, gradient(self.loss(w), w))
        ]
        return Matrix([new.xreplace(values) for new in self.rule.update for values in inputs])

    @cached_property
    def cycle_equations(self) -> Matrix:
        """Zero exactly when each of the two states is the image of the other."""
        forth = self.step(self.w, self.m) - self.w_next.col_join(self.m_next)
        return forth.col_join(self.step(self.w_next, self.m_next) - self.w.col_join(self.m))

    @cached_property
    def jacobians(self) -> list[Matrix]:
        """Of one step, at each of the two states."""
        states = (self.w, self.m), (self.w_next, self.m_next)
        return [self.step(w, m).jacobian(w.col_join(m)) for w, m in states]

    @cached_property
    def monodromy(self) -> Matrix:
        """M, the Jacobian of two steps that pass through w and then w′."""
        first, second = self.jacobians
        return second * first

    def at(self, w: Sequence[Any], w_next: Sequence[Any]) -> dict[Symbol, Expr]:
        """Two positions, with the momenta that make B critical in m and m′: for `xreplace`."""
        here, there = (Matrix([exact(x) for x in point]) for point in (w, w_next))
        m = (here - there) / self.stride
        return assign(self.coordinates, Matrix.vstack(here, there, m, -m))

    @cached_property
    def centred_coordinates(self) -> list[Matrix]:
        """w̄, δ, m̄ and μ, where w, w′ = w̄ ± δ and m, m′ = m̄ ± μ."""
        return [vector(name, self.d) for name in ("wbar", "delta", "mbar", "mu")]

    def centred(self, expression: Expr) -> Expr:
        middle, delta, mean, mu = self.centred_coordinates
        states = Matrix.vstack(middle + delta, middle - delta, mean + mu, mean - mu)
        return expression.xreplace(assign(self.coordinates, states))
