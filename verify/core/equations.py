"""The equations of rest and of period two, in positions alone, in any arithmetic.

They are C¹ wherever the loss is smooth, also where a coordinate of the gradient q vanishes and an
adaptive map is not. The arguments are in docs/claims/period-two.md and two-cycles.md.
"""

from collections.abc import Callable, Sequence
from functools import cached_property
from operator import add, mul, sub

from sympy import Expr

from verify.core.arb_balls import nonzero
from verify.core.arithmetic import Matrix, Vector
from verify.core.maps import Map
from verify.model.rules import Argument
from verify.symbolic.steady import antipodal, r, resting


class Reduced:
    """F(X) = X − q·gain(|q|). On an even problem its nonzero zeros are the antipodal orbits."""

    steady = staticmethod(antipodal)

    def __init__(self, G: Map) -> None:
        self.map, self.form = G, self.steady(G.rule)
        self.numbers, self.dimension = G.numbers, G.dimension

    def gradient(self, X: Vector) -> Vector:
        return self.map.gradient(X)

    def gain(self, q: Vector) -> Vector:
        return self._gain(q)[0]

    def image(self, q: Vector) -> Vector:
        """q·gain(|q|)."""
        return self.numbers.map(mul, q, self.gain(q))

    def slopes(self, q: Vector) -> Vector:
        """The derivative of each coordinate of `image`."""
        return self._slope(q)[0]

    def residual(self, X: Vector) -> Vector:
        return self.numbers.map(sub, X, self.image(self.gradient(X)))

    def jacobian(self, X: Vector) -> Matrix:
        return self._identity - self._bend(X)

    def monodromy(self, X: Vector) -> Matrix:
        """At a zero, a matrix similar to the derivative of one step, followed by T if antipodal."""
        return self.numbers.assemble(self.partials(self.gradient(X)), self.map.hessian(X))

    def state(self, X: Vector) -> Vector:
        """At a zero, the whole state."""
        signs = self.map.rule.mirror_signs[1:]
        ratios = (x / r if sign < 0 else x for x, sign in zip(self.form.state[1:], signs))
        q = self.gradient(X)
        pairs = zip(self._of_size(*ratios)(q), signs)
        others = (self.numbers.map(mul, q, x) if sign < 0 else x for x, sign in pairs)
        return self.numbers.join([X, *others])

    def partials(self, q: Vector) -> Sequence[Vector]:
        """The rule's, with the sign of each memory coordinate chosen so that only |q| appears."""
        if Argument.COORDINATES_AT_REST not in self.map.rule.arguments:
            self.numbers.require(self.numbers.every(nonzero, q), "a coordinate may be at rest")
        return self._of_size(*self.form.partials)(q)

    def _bend(self, X: Vector) -> Matrix:
        """The derivative of `image` by the position."""
        return self.numbers.scaled(self.slopes(self.gradient(X)), self.map.hessian(X))

    def _of_size(self, *outputs: Expr) -> Callable[[Vector], list[Vector]]:
        """Expressions in r = |q|, as a function of q that gives a vector for each."""
        numbers, function = self.numbers, self.map.bound(outputs, *self.map.rule.own, r)
        return lambda q: numbers.each(function, *self.map.own, numbers.map(abs, q))

    @cached_property
    def _gain(self) -> Callable[[Vector], list[Vector]]:
        return self._of_size(self.form.gain)

    @cached_property
    def _slope(self) -> Callable[[Vector], list[Vector]]:
        return self._of_size(self.form.slope)

    @cached_property
    def _identity(self) -> Matrix:
        return self.numbers.identity(self.dimension)


class Rest(Reduced):
    """F(X) = share·X − q·gain(|q|), whose zeros are the fixed points of a decoupled decay."""

    steady = staticmethod(resting)

    def __init__(self, G: Map) -> None:
        super().__init__(G)
        [self.shares] = G.own or [G.constants([1] * G.dimension)]

    def residual(self, X: Vector) -> Vector:
        image = self.image(self.gradient(X))
        return self.numbers.map(lambda s, x, y: s * x - y, self.shares, X, image)

    def jacobian(self, X: Vector) -> Matrix:
        return self.numbers.diagonal(self.shares) - self._bend(X)


class Pair(Reduced):
    """F(x, x′) = (q + q′, (x − x′)/2 − q·gain(|q|)), for two positions laid end to end.

    If the rule's gradients alternate, its zeros are the fixed points (x = x′) and the two-cycles.
    """

    def halves(self, pair: Vector) -> tuple[Vector, Vector]:
        d = self.dimension
        return self.numbers.part(pair, 0, d), self.numbers.part(pair, d, 2 * d)

    def residual(self, pair: Vector) -> Vector:
        numbers, (x, y) = self.numbers, self.halves(pair)
        q = self.gradient(x)
        jumps = numbers.map(lambda a, b, half: (a - b) / 2 - half, x, y, self.image(q))
        return numbers.join([numbers.map(add, q, self.gradient(y)), jumps])

    def jacobian(self, pair: Vector) -> Matrix:
        first, second = map(self.map.hessian, self.halves(pair))
        half, bend = (
            self._identity / 2,
            self.numbers.scaled(self.slopes(self.gradient(pair)), first),
        )
        return self.numbers.blocks([[first, second], [half - bend, -half]])

    def monodromy(self, pair: Vector) -> Matrix:
        """At a zero, a matrix whose eigenvalues are the multipliers of the two steps."""
        partials, hessians = (
            self.partials(self.gradient(pair)),
            map(self.map.hessian, self.halves(pair)),
        )
        first, second = (self.numbers.assemble(partials, hessian) for hessian in hessians)
        return self.numbers.product(second, first)
