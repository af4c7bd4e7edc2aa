"""The steps of an optimizer whose bias correction has not died away."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import repeat

from sympy import Expr

from verify.core.arithmetic import Matrix, Scalar, Vector
from verify.core.maps import Map
from verify.model.rules import POWERS, Rule
from verify.symbolic.derivatives import partials


@cache
def with_correction(rule: Rule) -> Rule:
    """The rule with its bias correction left in, and so in terms of `POWERS`."""
    return replace(rule, update=rule.corrected or rule.update)


@dataclass(frozen=True)
class Aged:
    """Step number t of G's optimizer, with its bias correction. `powers` are β₁ᵗ and β₂ᵗ."""

    G: Map
    powers: Sequence[Scalar]

    def step(self, state: Vector) -> Vector:
        return self.G.numbers.join(self._each(with_correction(self.G.rule).update, state))

    def jacobian(self, state: Vector) -> Matrix:
        slopes = self._each(partials(with_correction(self.G.rule)), state)
        return self.G.numbers.assemble(slopes, self.G.hessian(state))

    def _each(self, outputs: tuple[Expr, ...], state: Vector) -> Sequence[Vector]:
        function = self.G.bound(outputs, *POWERS, *self.G.rule.inputs)
        return self.G.coordinatewise(partial(function, *self.powers), state)


def decays(G: Map) -> list[Scalar]:
    """β₁ and β₂, or nothing if the rule has no bias correction."""
    values = dict(zip(G.rule.parameters, G.settings.values()))
    return [values[decay] for decay in POWERS.values()] if G.rule.corrected else []


def later_steps(G: Map, powers: Sequence[Scalar]) -> Iterator[Map | Aged]:
    """Steps t + 1, t + 2, …, given `powers` β₁ᵗ and β₂ᵗ. If that is empty, each step is G."""
    if not powers:
        yield from repeat(G)
    while True:
        powers = [power * decay for power, decay in zip(powers, decays(G))]
        yield Aged(G, powers)
