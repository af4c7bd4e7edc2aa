"""Three sets that every run of RMSProp or Adam on a quadratic enters and never leaves.

The symbols are those of docs/claims/sharp-trapping.md.
"""

from collections.abc import Sequence
from functools import cached_property
from operator import mul
from typing import NamedTuple

from flint import arb, arb_mat, fmpq

from verify.checker.adaptive.energy import SLACK, Energy, Step, offsets
from verify.checker.adaptive.saturation import saturation
from verify.checker.sharpness import hessian_of
from verify.core.arb_balls import column, largest, require
from verify.losses.quadratic import Quadratic
from verify.model.errors import OutOfReach
from verify.model.problem import Problem

# Up to this dimension the diagonal of A⁻¹ is worth its cost.
MAX_INVERSE = 100


class Bounds(NamedTuple):
    """Bounds within a region, in normalized coordinates."""

    position: arb  # of every |Xᵢ|
    gradient: arb  # of every |qᵢ| and Wᵢ
    loss: arb  # of ½XᵀAX


def definite(problem: Problem) -> Quadratic:
    """The loss as ½xᵀAx, even if a decoupled decay pulls towards another point than x = 0."""
    return problem.loss.quadratic or hessian_of(problem)


def compliance(loss: Quadratic) -> arb:
    """γ, a bound on the diagonal of A⁻¹."""
    if loss.dimension > MAX_INVERSE:
        return arb(1 / loss.flattest.low)
    inverse = arb_mat(loss.rows).inv()
    return largest(inverse[i, i] for i in range(loss.dimension))


def below(loss: Quadratic, gamma: arb, level: arb) -> Bounds:
    """The bounds that hold where ½XᵀAX is at most `level`."""
    steepest = max(row[i] for i, row in enumerate(loss.rows))
    return Bounds((2 * level * gamma).sqrt(), (2 * level * steepest).sqrt(), level)


def sublevel_set(problem: Problem, V: Energy, D: Sequence[arb], rate: fmpq) -> Bounds:
    """The region given by an energy that a search found, once `verified` with the `rate` δ."""
    loss, step, (least, most) = definite(problem), Step.of(problem), offsets(problem)
    gamma, beta = compliance(loss), step.beta.high
    H = (V.C * sum(D) + 2 * V.m * most * len(D)) * SLACK
    level = (V.weight * gamma * (H / V.b) * (H / V.b) / 2).max(H / rate)
    s, y = arb(step.limits[1][0]).rsqrt(), arb(1 - beta).rsqrt()
    level += (abs(V.R[0]) * s * s + 2 * abs(V.R[1]) * s * y + abs(V.R[2]) * y * y) * sum(D)
    for K in (V.K * entry + 2 * V.m * most * (beta / (1 - beta)) for entry in D):
        level += K * ((K / (V.alpha * least)).log() - 1).max(arb(0))
    return below(loss, gamma, level / V.weight)


class Regions:
    """The two regions that have closed forms, for plain RMSProp and Adam."""

    def __init__(self, problem: Problem) -> None:
        if problem.box:
            raise OutOfReach("over a range, only an energy that a search found gives a region")
        self.form, self.loss = saturation(problem), hessian_of(problem)
        beta1, beta2 = self.form.beta1, self.form.beta2
        if not beta1**2 < beta2:
            raise OutOfReach("Adam's steps are shown to be bounded only if beta1² < beta2")
        self.diagonal = [row[i] for i, row in enumerate(self.loss.rows)]
        self.absolute = arb_mat([[abs(entry) for entry in row] for row in self.loss.rows])
        # T bounds a step, and E how far the momentum lags behind the gradient.
        self.step = arb((1 - beta1) ** 2 / ((1 - beta2) * (1 - beta1**2 / beta2))).sqrt() * SLACK
        drift = (self.absolute * column([self.step] * self.loss.dimension)).entries()
        self.lags = [change * (SLACK * beta1 / (1 - beta1)) for change in drift]

    def overshoots(self) -> list[arb]:
        """How far a step can carry each coordinate past the zero of its own gradient."""
        if self.form.beta1:
            return [self.step + lag / a for lag, a in zip(self.lags, self.diagonal)]
        return [self.step * self.form.conjugate(self.form.offset / a) for a in self.diagonal]

    def box(self, radii: Sequence[fmpq]) -> Bounds:
        """The box |Xᵢ| ≤ Rᵢ traps if each Rᵢ exceeds oᵢ + Σ |aᵢⱼ|Rⱼ/aᵢᵢ, summed over j ≠ i."""
        if len(radii) != self.loss.dimension or not all(R > 0 for R in radii):
            raise OutOfReach("the box needs one positive radius for each coordinate")
        gradients = (self.absolute * column(radii)).entries()
        for R, g, a, overshoot in zip(radii, gradients, self.diagonal, self.overshoots()):
            require(overshoot + (g / a - R) < R, "a step may leave the box")
        return Bounds(arb(max(radii)), largest(gradients), sum(map(mul, gradients, radii)) / 2)

    def energy(self, share: fmpq) -> Bounds:
        """A sublevel set of V = ½XᵀAX + Σψ(ωᵢ). A step changes V by at most dH − a‖q‖₁ − μα‖ω‖₁,
        where a larger `share` makes μ larger and a smaller."""
        if not 0 < share < 1:
            raise OutOfReach("the share must lie strictly between 0 and 1")
        d, c, beta = self.loss.dimension, self.form.offset, arb(self.form.beta2)
        S2 = arb(1 / (1 - self.form.beta2))
        decay = 1 / (S2 * (1 + beta.sqrt()))
        mu = decay * share
        alpha = S2 * beta.sqrt() / (2 * (1 - mu))
        a = (S2 * decay * (1 - share) / (1 - mu)).sqrt()
        b, constant = self._gains()
        K = 2 * b * S2
        H = -b * S2 * beta.log() + constant
        P = K * ((K / (alpha * c)).log() - 1)
        D = d * H * SLACK
        C = (self._compliance * (D / a) * (D / a) / 2).max(D / mu) + d * P + D
        return below(self.loss, self._compliance, C)

    def _gains(self) -> tuple[arb, arb]:
        """b and H₀: a coordinate raises the loss by at most bG²/ω′² − G²/ω′ + H₀."""
        c, L = self.form.offset, self.loss.extremes.greatest.ball()
        if not self.form.beta1:
            return c + L / 2, c
        E = largest(self.lags)
        return c + E / 2, c + E / 2 + L * self.step * self.step / 2

    @cached_property
    def _compliance(self) -> arb:
        return compliance(self.loss)
