"""The optimizer's map and its derivatives on NumPy arrays. States lie along the last axis."""

import copy
from collections.abc import Callable
from functools import lru_cache
from typing import Any

import numpy as np
from sympy import Expr, Symbol

from verify.core.maps import Map
from verify.engine.floats import Floats
from verify.engine.stable import stable
from verify.losses.network.shifts import free_parameters
from verify.model.problem import Problem, require_problem
from verify.model.rules import SYMBOLS, Rule, W, q
from verify.symbolic.derivatives import partials

# The memory's square root has no derivative at zero. Just above zero it has the right multipliers.
LEAST_MEMORY = 1e-100


class System(Map):
    """A problem in floats. Keywords replace settings; a range must be replaced."""

    def __init__(self, problem: Problem, **settings: float) -> None:
        require_problem(problem)
        own = {name: float(problem[name]) for name in problem.settings if name not in settings}
        super().__init__(problem, Floats(problem.loss.semidefinite), **own, **settings)
        self.problem, self.size, self.loss = problem, problem.size, stable(problem.loss)
        self.free = free_parameters(problem)
        self.signs = np.array(self.signs, dtype=float)

    def replace(self, **settings: float) -> "System":
        other = copy.copy(self)
        other.settings = {**self.settings, **settings}
        return other

    @property
    def least_divisor(self) -> Any:
        """What a step divides by once the memory is 0: ε, or √ε; 1 if the rule is not adaptive."""
        return self.settings.get("eps", 1) ** (0.5 if "eps_inside" in self.rule.options else 1)

    @np.errstate(over="ignore")
    def value(self, state: np.ndarray) -> np.ndarray:
        """The loss, in the user's units."""
        return np.broadcast_to(super().value(state), (*state.shape[:-1], 1))[..., 0]

    @np.errstate(over="ignore")
    def gradient(self, state: np.ndarray) -> np.ndarray:
        q, shape = super().gradient(state), (*state.shape[:-1], self.dimension)
        return q if q.shape == shape else np.broadcast_to(q, shape)

    @np.errstate(over="ignore")
    def hessian(self, state: np.ndarray) -> np.ndarray:
        """One for each state; but just one for all on ½xᵀAx, which is `scale_free`."""
        hessian, shape = super().hessian(state), (*state.shape[:-1], self.dimension, self.dimension)
        return hessian if self.loss.scale_free else np.broadcast_to(hessian, shape)

    @np.errstate(all="ignore")
    def transverse(self, states: np.ndarray) -> np.ndarray:
        """States, or their positions, without what lies along a singular Hessian's null space, or
        a network's free parameters. That part moves nothing else, so the rest decides a class."""
        for own in self.free:
            states = states.copy()
            states[..., own.indices] -= states[..., own.indices].mean(axis=-1, keepdims=True)
        if not (model := self.problem.singular):
            return states
        X, others = np.split(states, [self.dimension], axis=-1)
        return np.concatenate([X - (model.float_projection @ X[..., None])[..., 0], others], -1)

    def resting_jacobian(self, state: np.ndarray) -> np.ndarray:
        """The Jacobian at a critical point, once every buffer has died away."""
        zero = np.zeros_like(state[..., : self.dimension])
        variables = [zero + LEAST_MEMORY * (variable == W) for variable in self.rule.state]
        values = self.numbers.each(self._partials, *self.own, *variables, zero)
        return self.numbers.assemble(values, self.hessian(state))

    def derivative(self, state: np.ndarray, name: str) -> np.ndarray:
        """The derivative of `step` by one setting."""

        def by(symbol: Symbol) -> np.ndarray:
            slopes = self.bound(_slopes(self.rule, symbol), *self.rule.inputs)
            return np.stack(self.coordinatewise(slopes, state), axis=-2)

        direct = by(SYMBOLS[name])
        if name == "lr" and self._normalized:  # q = ∇L(hX)/h depends on h too
            X = self.position(state)
            bend = self.loss.curvature(self.numbers, self.weights(state), X[..., None])[..., 0]
            direct = direct + by(q) * ((bend - self.gradient(state)) / self.scale)[..., None, :]
        return direct.reshape(state.shape)

    # `Map` caches these two. Here it must not, since `replace` copies a system with new settings.

    @property
    def _update(self) -> Callable[..., Any]:
        return self.bound(self.rule.update, *self.rule.inputs)

    @property
    def _partials(self) -> Callable[..., Any]:
        return self.bound(partials(self.rule), *self.rule.inputs)


@lru_cache
def _slopes(rule: Rule, symbol: Symbol) -> tuple[Expr, ...]:
    return tuple(update.diff(symbol) for update in rule.update)
