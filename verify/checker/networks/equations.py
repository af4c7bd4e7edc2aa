"""What vanishes at a network's minimum, point of rest or two-cycle, in any arithmetic.

Besides a `residual` and its `jacobian`, each equation gives the `states` of the orbit at a zero,
and the `monodromy`, a matrix whose eigenvalues are the orbit's multipliers.
"""

from collections.abc import Collection, Sequence
from operator import add, mul, sub, truediv
from typing import Any

from verify.checker.networks import guesses
from verify.core.arithmetic import Matrix, Vector
from verify.core.equations import Reduced, Rest
from verify.core.maps import Map


class Critical:
    """q = 0, where a rule with no decoupled decay rests with empty buffers."""

    def __init__(self, G: Map) -> None:
        self.map, self.residual, self.jacobian = G, G.gradient, G.hessian

    def states(self, X: Vector) -> list[Vector]:
        return [[*X, *[self.map.numbers.number(0)] * (len(self.map.signs) - len(X))]]

    def monodromy(self, X: Vector) -> Matrix:
        """`Reduced` has the derivatives of a step followed by the mirror, which is undone here."""
        G, count = self.map, len(self.map.rule.state)
        mirrored = Reduced(G).partials([G.numbers.number(0)] * len(X))
        signs = (sign for sign in G.rule.mirror_signs for _ in range(count + 1))
        partials = [[sign * x for x in partial] for sign, partial in zip(signs, mirrored)]
        return _step(G, partials, X, _units(G, partials))


class Resting(Rest):
    def states(self, X: Vector) -> list[Vector]:
        return [self.state(X)]

    def monodromy(self, X: Vector) -> Matrix:
        partials = self.partials(self.gradient(X))
        return _step(self.map, partials, X, _units(self.map, partials))


class Alternating(Reduced):
    """F(x) = q(x) + q(x′), with x′ = x − 2q·gain(|q|). It is `Pair`, with x′ eliminated."""

    def other(self, X: Vector) -> Vector:
        return self.numbers.map(lambda x, half: x - 2 * half, X, self.image(self.gradient(X)))

    def residual(self, X: Vector) -> Vector:
        return self.numbers.map(add, self.gradient(X), self.gradient(self.other(X)))

    def jacobian(self, X: Vector) -> Matrix:
        numbers, first, second = self.numbers, self.map.hessian(X), self.map.hessian(self.other(X))
        slopes = numbers.map(lambda slope: 2 * slope, self.slopes(self.gradient(X)))
        return first + second - numbers.product(second, numbers.scaled(slopes, first))

    def states(self, X: Vector) -> list[Vector]:
        state = self.state(X)
        mirrored, d = self.map.mirror(state), self.dimension
        buffers = (mirrored[first : first + d] for first in range(d, len(state), d))
        return [state, self.numbers.join([self.other(X), *buffers])]

    def monodromy(self, X: Vector) -> Matrix:
        partials = self.partials(self.gradient(X))
        units = _units(self.map, partials)
        return self.numbers.product(
            *(_step(self.map, partials, x, units) for x in (self.other(X), X))
        )


class Returning:
    """G(G(z)) = z on whole states, for a rule whose gradients need not alternate.

    The unknown is y = units·z, in which the parts of the state are about equally large.
    """

    def __init__(self, G: Map, near: Vector) -> None:
        self.map, self.numbers = G, G.numbers
        self.blocks = _units(G, G.partials(near))
        self.units = self.numbers.join(self.blocks)

    def unknown(self, state: Vector) -> Vector:
        return self.numbers.map(mul, state, self.units)

    def states(self, y: Vector) -> list[Vector]:
        state = self.numbers.map(truediv, y, self.units)
        return [state, self.map.step(state)]

    def residual(self, y: Vector) -> Vector:
        return self.numbers.map(sub, self.unknown(self.map.step(self.states(y)[1])), y)

    def jacobian(self, y: Vector) -> Matrix:
        return self.monodromy(y) - self.numbers.identity(len(y))

    def monodromy(self, y: Vector) -> Matrix:
        G, states = self.map, reversed(self.states(y))
        return self.numbers.product(*(_step(G, G.partials(z), z, self.blocks) for z in states))


class Pinned:
    """An equation with some unknowns held where they are at `near`, in place of their equations.

    One entry of each free parameter is pinned, and its equation follows from the others'.
    """

    def __init__(self, equation: Any, pins: Collection[int], near: Vector) -> None:
        self.equation, self.pins, self.near = equation, pins, near
        G = equation.map
        self.numbers, self.held = G.numbers, G.constants([int(i in pins) for i in range(len(near))])

    def residual(self, y: Vector) -> Vector:
        terms = self.held, self.equation.residual(y), y, self.near
        return self.numbers.map(lambda held, f, a, b: (1 - held) * f + held * (a - b), *terms)

    def jacobian(self, y: Vector) -> Matrix:
        numbers, whole = self.numbers, self.equation.jacobian(y)
        if not self.pins:  # which spares a large matrix its copies
            return whole
        others = numbers.map(lambda held: 1 - held, self.held)
        return numbers.scaled(others, whole) + numbers.diagonal(self.held)


def _units(G: Map, partials: Sequence[Vector]) -> list[Vector]:
    rows = guesses.units(partials, len(G.rule.state)).tolist()
    return list(map(G.constants, rows))


def _step(G: Map, partials: Sequence[Vector], state: Vector, units: Sequence[Vector]) -> Matrix:
    """The Jacobian of a step, with each variable multiplied by its unit. The position's is 1, and
    so is that of the gradient."""
    ratios = ((new, old) for new in units for old in (*units, units[0]))
    scaled = [G.numbers.map(lambda p, a, b: p * a / b, p, *r) for p, r in zip(partials, ratios)]
    return G.numbers.assemble(scaled, G.hessian(state))
