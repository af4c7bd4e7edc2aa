"""The normal form of RMSProp and Adam on a quadratic, shared by the claims about all orbits.

With q = c·u and the memory at |q|, RMSProp's step is σ(u) = u/D(u). The divisor D(u) is 1 + |u|,
or with ε inside the root √(1 + u²). Period-two orbits solve u = (A/s)·σ(u), for the critical
sharpness s. See docs/claims/census.md.
"""

from dataclasses import dataclass

from flint import arb, fmpq

from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.rules import Argument


@dataclass(frozen=True)
class Saturation:
    """σ is odd and increasing. For u ≥ 0 it is concave, with σ′(0) = 1 and σ < 1."""

    eps_inside: bool
    squared_offset: fmpq  # c², which is rational even where c is not
    beta1: fmpq  # 0 for RMSProp
    beta2: fmpq  # the decay of the memory

    @property
    def offset(self) -> arb:
        """c, the least divisor of a step in normalized coordinates."""
        return arb(self.squared_offset).sqrt()

    @property
    def damping(self) -> fmpq:
        """k, the factor by which momentum shortens an alternating step."""
        return damping(self.beta1)

    @property
    def squared_sharpness(self) -> fmpq:
        """s², for the critical sharpness s = 2c/k."""
        return 4 * self.squared_offset / self.damping**2

    @property
    def sharpness(self) -> arb:
        return arb(self.squared_sharpness).sqrt()

    def divisor(self, u: arb) -> arb:
        return (1 + u * u).sqrt() if self.eps_inside else 1 + abs(u)

    def value(self, u: arb) -> arb:
        return u / self.divisor(u)

    def slope(self, u: arb) -> arb:
        divisor = self.divisor(u)
        return 1 / (divisor * divisor * divisor if self.eps_inside else divisor * divisor)

    def conjugate(self, slope: arb) -> arb:
        """The maximum of σ(u) − slope·u over u ≥ 0, or a little more, for a positive slope."""
        root = (slope * slope).root(3) if self.eps_inside else slope.sqrt()
        rest = (1 - root).upper().max(arb(0))
        return rest * rest.sqrt() if self.eps_inside else rest * rest


def damping(decay: fmpq) -> fmpq:
    """The factor by which a moving average shrinks a sequence that alternates in sign."""
    return (1 - decay) / (1 + decay)


def applies(problem: Problem) -> bool:
    return problem.quadratic is not None and Argument.SATURATION in problem.rule.arguments


def saturation(problem: Problem) -> Saturation:
    if not applies(problem.centred()):
        raise OutOfReach("this claim is about plain RMSProp and Adam, with ε outside or inside")
    h, eps, inside = problem["lr"], problem["eps"], "eps_inside" in problem.rule.options
    adam = "beta1" in problem.settings
    decays = (problem["beta1"], problem["beta2"]) if adam else (fmpq(0), problem["beta"])
    return Saturation(inside, (eps if inside else eps * eps) / (h * h), *decays)
