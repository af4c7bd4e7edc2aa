"""Period-two orbits over an interval of learning rates: by a theorem, or in one box."""

from collections.abc import Sequence
from operator import sub

from flint import arb, arb_mat, fmpq, fmpq_mat

from verify.checker.adaptive.blocks import blocks, spectrum_above
from verify.checker.adaptive.boxes import Decays
from verify.checker.adaptive.saturation import Saturation, damping, saturation
from verify.checker.sharpness import hessian_of
from verify.core.arb_balls import column, largest, nonzero, require
from verify.core.equations import Reduced
from verify.core.inertia import inertia
from verify.core.maps import Map
from verify.core.zeros import unique_zero
from verify.model.exact import Interval
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.model.real_roots import MAX_POLYNOMIAL, characteristic_polynomial


def require_near_threshold(problem: Problem) -> int:
    """Check the hypotheses of the theorem in docs/claims/branch.md, by which an attracting
    orbit exists from h* up to this learning rate. Returns the number of blocks that move."""
    form, loss = saturation(problem), hessian_of(problem)
    moving = []
    for block in blocks(loss.rows):
        tick()
        above, equal = spectrum_above(block, form.squared_sharpness)
        require(above <= 1 and not equal, "a second eigenvalue has reached the threshold")
        moving += [block] * above
    require(len(moving) > 0, "no eigenvalue is past the threshold")
    alike = all(_same_spectrum(block, moving[0]) for block in moving)
    require(alike, "blocks that may have different spectra are past the threshold")
    excess = loss.extremes.greatest.ball() / form.sharpness - 1
    _require_momentum_harmless(form, 2 * loss.dimension * excess)
    return len(moving)


def _same_spectrum(first: fmpq_mat, second: fmpq_mat) -> bool:
    """Large blocks are recognized only if they are equal."""
    if first == second:
        return True
    small = max(first.nrows(), second.nrows()) <= MAX_POLYNOMIAL
    return small and characteristic_polynomial(first) == characteristic_polynomial(second)


def _require_momentum_harmless(form: Saturation, theta: arb) -> None:
    """The bound of the lemma in docs/claims/branch.md, for every θᵢ ≤ θ. RMSProp meets it."""
    k, k2 = form.damping, damping(form.beta2)
    require(theta * (1 - k * k) < k * (k + k2), "momentum may have made the orbit unstable")


class _InGradients(Reduced):
    """Its methods take the gradient q in place of the position X."""

    def gradient(self, q: Sequence[arb]) -> list[arb]:
        return list(q)


class Stretch(_InGradients):
    """The reduced equation A⁻¹q = q·gain(|q|), for all learning rates from `low` to `high`.

    Its unknown is the gradient q, which an enclosure of X would give only loosely.
    """

    def __init__(self, problem: Problem, low: fmpq, high: fmpq) -> None:
        # The normalized map depends on ε/h alone, or on ε/h², so ε can vary in place of h.
        # It occurs in fewer places, which keeps the balls narrow.
        self.power = 2 if "eps_inside" in problem.rule.options else 1
        eps = arb(problem["eps"]).union(arb(problem["eps"] * (high / low) ** self.power))
        super().__init__(Map(problem, lr=arb(high), eps=eps))
        self.hessian = self.map.hessian([])
        self.inverse = self.hessian.inv()
        self.problem = problem.replace(lr=high)

    def position(self, q: Sequence[arb]) -> list[arb]:
        return (self.inverse * column(q)).entries()

    def residual(self, q: Sequence[arb]) -> list[arb]:
        return list(map(sub, self.position(q), self.image(q)))

    def jacobian(self, q: Sequence[arb]) -> arb_mat:
        return self.inverse - self.numbers.diagonal(self.slopes(q))

    def isolate(
        self, first: Sequence[fmpq], last: Sequence[fmpq], pad: Sequence[fmpq]
    ) -> list[arb]:
        """Enclose the only orbit within `pad` of the box that the two points span."""
        centre = [(a + b) / 2 for a, b in zip(first, last)]
        radii = [abs(a - b) / 2 + extra for a, b, extra in zip(first, last, pad)]
        q = unique_zero(self.residual, self.jacobian, centre, radii)
        require(any(nonzero(g) for g in q), "the orbit could not be told from the minimum")
        return q

    def monodromy_over(self, q: Sequence[arb], decays: Decays) -> arb_mat:
        """`monodromy` for all these decays, at the same critical sharpness s = 2c/k.

        As β₁ changes k, both c and q change in proportion.
        """
        settings = self.map.settings | {name: ends.ball() for name, ends in decays.items()}
        if "beta1" in decays:
            own = damping(self.problem["beta1"])
            ratio = Interval(*(damping(end) / own for end in reversed(decays["beta1"]))).ball()
            settings["eps"], q = settings["eps"] * ratio**self.power, [ratio * g for g in q]
        return _InGradients(Map(self.problem, self.numbers, **settings)).monodromy(q)

    def require_local_maximum(self, q: Sequence[arb]) -> None:
        """Prove that an orbit attracts, since N = A − diag(1/gain) has no positive eigenvalue.

        The orbit's X lies in the kernel of N. So by interlacing it is enough that N be negative
        definite without one row and column; those of the largest coordinate serve best.
        """
        gains = self.gain(q)
        theta = largest(1 - slope / gain for slope, gain in zip(self.slopes(q), gains))
        _require_momentum_harmless(saturation(self.problem), theta)
        kept = sorted(range(len(q)), key=lambda i: abs(q[i]).mid())[:-1]
        rest = [[self.hessian[i, j] - (i == j) / gains[i] for j in kept] for i in kept]
        require(not kept or inertia(arb_mat(rest))[0] == 0, "the orbit is not a local maximum of Φ")
