"""One step of the optimizer, and its Jacobian, in any arithmetic."""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import mul
from typing import Any

from sympy import Expr, Symbol

from verify.core.arb_balls import Arb
from verify.core.arithmetic import Arithmetic, Matrix, Scalar, Vector
from verify.model.exact import Interval
from verify.model.problem import Problem, Setting
from verify.symbolic.derivatives import partials

NOT_SMOOTH = "the map could not be shown to be smooth on a box"


class Map:
    """The map G, by default in Arb. A setting that is a range is one wide ball, and keywords
    replace settings by any scalars. G is required to be analytic wherever it is evaluated."""

    def __init__(
        self, problem: Problem, numbers: Arithmetic | None = None, **settings: Scalar
    ) -> None:
        self.rule, self.loss, self.dimension = problem.rule, problem.loss, problem.dimension
        self.numbers = numbers or Arb()
        if unknown := settings.keys() - problem.settings.keys():
            raise TypeError(f"{self.rule.name} has no setting {unknown.pop()}")
        self.settings = {
            name: settings[name] if name in settings else self._setting(value)
            for name, value in problem.settings.items()
        }
        # The diagonal of the mirror T, which commutes with G if the problem is even.
        self.signs: Any = [sign for sign in self.rule.mirror_signs for _ in range(self.dimension)]
        # A vector for each of the rule's own constants.
        self.own = [self.constants(self.loss.shares) for _ in self.rule.own]
        self._normalized = self.rule.adaptive and not self.loss.scale_free

    def _setting(self, value: Setting) -> Scalar:
        return self.numbers.number(value.ball() if isinstance(value, Interval) else value)

    def constants(self, values: Sequence[Any]) -> Vector:
        return self.numbers.vector(list(map(self.numbers.number, values)))

    def bound(self, outputs: tuple[Expr, ...], *variables: Symbol) -> Callable[..., list[Scalar]]:
        """Expressions in the settings and `variables`, as a function of the variables."""
        code = self.numbers.compiled(outputs, variables, *self.rule.parameters)
        return code(*self.settings.values())

    @property
    def scale(self) -> Scalar:
        return self.settings["lr"] if self.rule.adaptive else 1

    def mirror(self, state: Vector) -> Vector:
        return self.numbers.map(mul, self.constants(self.signs), state)

    def position(self, state: Vector) -> Vector:
        return self.numbers.part(state, 0, self.dimension)

    def weights(self, state: Vector) -> Vector:
        """What the loss is a function of: the weights, less its origin."""
        return self.numbers.map(lambda x: self.scale * x, self.position(state))

    def value(self, state: Vector) -> Scalar:
        return self.loss.value(self.numbers, self.weights(state))

    def gradient(self, state: Vector) -> Vector:
        """q, in the rule's units."""
        if not self._normalized:
            return self.loss.gradient(self.numbers, self.position(state))
        slopes = self.loss.gradient(self.numbers, self.weights(state))
        return self.numbers.map(lambda slope: slope / self.scale, slopes)

    def hessian(self, state: Vector) -> Matrix:
        where = self.weights if self._normalized else self.position
        return self.loss.hessian(self.numbers, where(state))

    def step(self, state: Vector) -> Vector:
        return self.numbers.join(self.coordinatewise(self._update, state))

    def jacobian(self, state: Vector) -> Matrix:
        return self.numbers.assemble(self.partials(state), self.hessian(state))

    def partials(self, state: Vector) -> Sequence[Vector]:
        return self.coordinatewise(self._partials, state)

    def coordinatewise(self, function: Callable[..., Any], state: Vector) -> Sequence[Vector]:
        """A function of the rule's `inputs`, at each coordinate."""
        numbers, d = self.numbers, self.dimension
        variables = [numbers.part(state, k * d, (k + 1) * d) for k in range(len(self.rule.state))]
        values = numbers.each(function, *self.own, *variables, self.gradient(state))
        numbers.require_finite(values, NOT_SMOOTH)
        return values

    @cached_property
    def _update(self) -> Callable[..., list[Scalar]]:
        return self.bound(self.rule.update, *self.rule.inputs)

    @cached_property
    def _partials(self) -> Callable[..., list[Scalar]]:
        return self.bound(partials(self.rule), *self.rule.inputs)
