"""An energy of RMSProp or Adam, and the inequalities in one coordinate that make it fall.

The symbols are those of docs/claims/mean-gradient.md.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice, product
from operator import mul
from typing import Any, NamedTuple

from flint import arb, arb_mat, fmpq

from verify.core.arb_balls import ARB, ball, identity, square
from verify.core.conclusions import Conclusion, Theorem
from verify.core.inertia import require_definite
from verify.losses.quadratic import MAX_DIMENSION
from verify.model.errors import OutOfReach
from verify.model.exact import Interval, endpoints
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.model.rules import Argument

ENERGY = Theorem("an energy that falls bounds every run", "docs/claims/mean-gradient.md")
# Runs only tend to the exact bounds on their steps. They come to obey slightly wider ones.
SLACK = 1 + fmpq(1, 10**6)
MAX_PIECES, MAX_COST = 50_000, 2 * 10**9
# In inequality (4), −ln ρ is replaced by the smaller −ln max(ρ, LEAST_RATIO).
LEAST_RATIO = fmpq(1, 50)
# Linear forms: an auxiliary variable e, the state (s, y), and the next y.
e, s, y, y_next = (arb_mat([row]) for row in identity(4).tolist())


def times(first: arb_mat, second: arb_mat) -> arb_mat:
    """The product of two linear forms, as a matrix that is yet to be made symmetric."""
    return first.transpose() * second


def quadratic(coefficients: Sequence[Any], first: arb_mat, second: arb_mat) -> arb_mat:
    a, b, c = coefficients
    return times(first, first * a + second * b) + times(second, second * c)


def last_pivot(form: arb_mat) -> arb:
    """The least value of the form where its last variable is 1; NaN if none is proved."""
    rows = ((form + form.transpose()) / 2).tolist()
    while len(rows) > 1:
        (pivot, *top), *rest = rows
        if not pivot > 0:
            return arb.nan()
        rows = [[x - row[0] * above / pivot for x, above in zip(row[1:], top)] for row in rest]
    return rows[0][0]


def offsets(problem: Problem) -> tuple[arb, arb]:
    """The least and the greatest c."""
    inside = "eps_inside" in problem.rule.options
    low, high = (arb(eps).sqrt() if inside else arb(eps) for eps in problem.ends("eps"))
    return low / problem.ends("lr").high, high / problem.ends("lr").low


@dataclass(frozen=True)
class Step:
    """All that the inequality knows of a problem. Each range is a point unless it has a box."""

    beta: Interval  # the memory's decay
    carry: Interval  # β₁ or μ
    averaged: bool  # whether the momentum is a mean of gradients, or a sum of steps
    kept: Interval  # r: what a decoupled decay leaves of the weights
    pull: fmpq  # U: the greatest step that the decay takes at the minimum
    exact: bool  # whether the loss is quadratic

    @classmethod
    def of(cls, problem: Problem) -> "Step":
        if Argument.ENERGY not in problem.rule.arguments:
            raise OutOfReach(
                "this bound is proved only for Adam, and RMSProp without centering, with one "
                "decoupled decay for all weights or none"
            )

        def ends(*names: str) -> Interval:
            given = [problem.ends(name) for name in names if name in problem.settings]
            return given[0] if given else Interval(fmpq(0), fmpq(0))

        model, decay = problem.loss.semidefinite, ends("weight_decay")
        if decay.high and not model:
            raise OutOfReach("with a decoupled decay this bound is proved only on a quadratic")
        kept = Interval(*sorted(1 - h * rate for h, rate in zip(problem.ends("lr"), decay)))
        pull = decay.high * max(map(abs, model.origin)) if model else fmpq(0)
        averaged = "momentum" not in problem.settings
        step = cls(
            ends("beta", "beta2"), ends("beta1", "momentum"), averaged, kept, pull, bool(model)
        )
        if not (step.carry.high**2 < step.beta.low if averaged else step.carry.high < 1):
            needed = "beta1² < beta2" if averaged else "momentum < 1"
            raise OutOfReach(f"the steps are shown to be bounded only if {needed}")
        return step

    @cached_property
    def limits(self) -> list[tuple[fmpq, fmpq]]:
        """In the end a·s² + b·y² ≤ 1 for each (a, b) here."""
        rest, (low, high), zero = 1 - self.beta.high, self.carry, fmpq(0)
        if self.averaged:
            return [(zero, rest), (rest * (self.beta.low - high**2) / (1 - low) ** 2 / SLACK, rest)]
        return [(zero, rest), (rest * (1 - high) ** 2 / SLACK, zero)]

    @cached_property
    def _limits(self) -> list[list[arb]]:
        return [list(map(arb, column)) for column in zip(*self.limits)]

    def weighted(self, weights: Sequence[arb]) -> list[arb]:
        """The coefficients of s² and y² in the sum of the `limits` with these weights."""
        return [sum(map(mul, weights, column)) for column in self._limits]

    @cached_property
    def corners(self) -> list[tuple[arb_mat, arb]]:
        """The step p, and r, at each end of their ranges."""
        steps = (s * k + y * (1 - k if self.averaged else 1) for k in sorted({*self.carry}))
        return list(product(steps, map(arb, sorted({*self.kept}))))

    def sizes(self, rho: arb) -> list[arb]:
        """G at each end of the range of β."""
        squares = ((1 - beta * square(rho)) / (1 - beta) for beta in sorted({*self.beta}))
        return [_root(x.lower()).union(_root(x.upper())) for x in squares]


def _root(x: arb) -> arb:
    """Of an exact number, or 0 if that is negative."""
    return x.sqrt() if x > 0 else arb(0)


class Energy(NamedTuple):
    """λf + Σ [n·N(s, y) + D·(R(s, y) − K ln n)], and the multipliers that show it to fall.

    N is α + P + Σaⱼ(1 − Eⱼ), where Eⱼ ≤ 1 are the limits. `nu` gives the multiples of 1 − Eⱼ that
    are subtracted from the inequalities, and `xi` the coefficients of ξ.
    """

    C: arb
    m: arb
    K: arb
    b: arb
    weight: arb  # λ
    kappa: arb
    alpha: arb
    t: arb
    a: list[arb]
    nu: list[arb]
    P: list[arb]
    R: list[arb]
    xi: list[arb]

    @classmethod
    def of(cls, numbers: Sequence[Any]) -> "Energy":
        rest = map(arb, numbers)
        return cls(*islice(rest, 8), *([*islice(rest, size)] for size in (2, 8, 3, 3, 6)))

    def shape(self, step: Step) -> tuple[arb, arb, arb]:
        """The quadratic part of N."""
        on_s, on_y = step.weighted(self.a)
        return self.P[0] - on_s, self.P[1], self.P[2] - on_y

    def signs(self, step: Step) -> list[arb]:
        """What must be positive. The last two make the inequality concave in the step."""
        concave = [self.shape(step)[0], self.R[0]] * (step.carry.low < step.carry.high)
        return [*self[:8], *self.a, *self.nu, self.P[0], *concave]


SIZE = 30


class Inequality(NamedTuple):
    """form(e, s, y, y′) + constant − slope·G + cap·(G² − y′²) ≥ 0, wherever |y′| ≤ G."""

    form: arb_mat
    constant: arb
    slope: Any = 0
    cap: Any = 0

    def holds(self, sizes: Sequence[arb]) -> bool:
        """For every G between these. A parabola is least at an end, or at its vertex."""
        pivot = last_pivot(self.form)
        bend = pivot.lower().min(arb(self.cap).lower())
        slopes = [2 * bend * G - self.slope for G in sizes]
        monotone = all(x >= 0 for x in slopes) or all(x <= 0 for x in slopes)
        return (
            pivot.is_finite()
            and all((bend * G - self.slope) * G + self.constant > 0 for G in sizes)
            and (len(sizes) == 1 or bend <= 0 or monotone or self._above_vertex(bend))
        )

    def _above_vertex(self, bend: arb) -> bool:
        return bool(bend > 0 and 4 * bend * self.constant > self.slope * self.slope)


def inequalities(step: Step, V: Energy, rate: Any, rho: arb) -> Iterator[Inequality]:
    """Inequalities (3) and (4) of the page, at each corner of the ranges. Both are linear in V."""
    jump, P = (1 - step.beta.high * square(rho)).nonnegative_part(), V.shape(step)
    kappa = V.kappa if step.exact else V.kappa + V.weight / 2
    k = [a + b * jump for a, b in zip(V.xi[:3], V.xi[3:])]
    nu = [(a + b * square(jump)) * jump for a, b in zip(V.nu[::2], V.nu[1::2])]
    (s_n, y_n), (s_D, y_D) = step.weighted(nu[:2]), step.weighted(nu[2:])
    growth = (V.alpha + sum(V.a)) * (rho - 1 - rate) - V.t
    rise = -rho.upper().max(arb(LEAST_RATIO)).log()  # at most ln(n′/n)
    for p, kept in step.corners:
        s_next, old = p * rho if step.averaged else p, y * (kept * rho)
        xi = p * k[0] + y * (rho * k[1]) + y_next * k[2]
        work = y_next * (V.weight / 2 + kappa) + old * (V.weight / 2 - kappa)
        by_n = (
            times(p + e * step.pull, work)
            + times(xi * 2, y_next - old)
            + times(e, e * V.t)
            + quadratic((P[0] * rho + s_n, P[1] * rho, P[2] * rho + y_n), s, y)
            - quadratic(P, s_next, y_next) * (1 + rate)
        )
        yield Inequality(by_n, growth - sum(nu[:2]), V.b, V.m)
        by_D = (
            times(e, e * kappa + xi * 2)
            + quadratic((V.R[0] + s_D, V.R[1], V.R[2] + y_D), s, y)
            - quadratic(V.R, s_next, y_next)
        )
        yield Inequality(by_D, V.C + V.K * rise - sum(nu[2:]))


def verified(step: Step, numbers: Sequence[fmpq], rate: fmpq | int = 0) -> Energy:
    """The energy with these coefficients, once its inequality is proved for every ρ."""
    if len(numbers) != SIZE:
        raise OutOfReach(f"an energy needs {SIZE} numbers")
    V = Energy.of(numbers)
    if not (all(x > 0 for x in V.signs(step)) and 4 * V.P[0] * V.P[2] > square(V.P[1])):
        raise OutOfReach("a coefficient of the energy has the wrong sign")
    half = endpoints(arb(step.beta.low).rsqrt()).high / 2
    pieces, last = [(half, half)], half
    for _ in range(MAX_PIECES):
        tick()
        centre, radius = pieces.pop()
        while radius > 2 * last:  # a piece much wider than its neighbour would only fail
            radius /= 2
            pieces.append((centre - radius, radius))
            centre += radius
        last = radius
        rho = ball(centre, radius)
        sizes = step.sizes(rho)
        if not all(part.holds(sizes) for part in inequalities(step, V, rate, rho)):
            if radius < fmpq(1, 2**60):
                break
            pieces += [(centre - radius / 2, radius / 2), (centre + radius / 2, radius / 2)]
        if not pieces:
            return V
    raise OutOfReach("the energy could not be shown to fall")


def ceiling(problem: Problem) -> arb_mat:
    if problem.loss.cost > MAX_COST or problem.dimension > MAX_DIMENSION:
        raise OutOfReach("the model is too large for a bound on its curvature")
    if (matrix := problem.loss.ceiling(ARB)) is None:
        raise OutOfReach(
            "this bound needs a convex loss of bounded curvature: a quadratic, or a linear, "
            "logistic or softmax model"
        )
    return matrix


def dominating(problem: Problem, diagonal: Sequence[fmpq]) -> list[arb]:
    """The diagonal of D, once D is proved to exceed the Hessian everywhere."""
    matrix, D = ceiling(problem), list(map(arb, diagonal))
    if len(D) != problem.dimension:
        raise OutOfReach("the diagonal needs one entry for each coordinate")
    require_definite(ARB.diagonal(D) - matrix, "the diagonal may not exceed the Hessian")
    return D


@dataclass(frozen=True)
class EveryRun(Conclusion):
    """A fact about the end of every run, which bias correction does not change."""

    def scope(self, given: Problem) -> str:
        return given.scope_with(*["with or without bias correction"] * bool(given.rule.corrected))
