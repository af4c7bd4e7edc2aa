"""What runs converge to, in the user's units."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import partial, reduce
from itertools import count, takewhile
from operator import add
from typing import Any, Literal

from flint import arb

from verify.checker.edge_coupling.minima import place
from verify.checker.eigenvalues import first_enclosure, rayleigh_quotients
from verify.checker.networks.proofs import loss_name
from verify.checker.runs.matrices import Box, Matrices
from verify.checker.runs.steps import Steps
from verify.checker.runs.traps import Trap
from verify.core.arb_balls import ball, largest
from verify.core.arithmetic import Matrix
from verify.core.conclusions import Conclusion, Detail, Theorem
from verify.core.inertia import require_definite
from verify.core.maps import Map
from verify.core.values import about
from verify.model.problem import Problem
from verify.model.rules import Argument

CONTRACTION = Theorem("steps that contract a cycle of balls converge", "docs/claims/basin.md")
# Nothing is stated more narrowly than this share of its size.
NARROWEST = arb(2) ** -80


@dataclass(frozen=True, kw_only=True)
class Limit(Conclusion):
    """A `minimum` with its `sharpness`, or an orbit through `weights`, with its mean `loss`."""

    limit: Literal["minimum", "period-two", "periodic"]
    period: int
    minimum: list[Any] | None = field(default=None)
    sharpness: arb | None = field(default=None)
    weights: list[arb] | None = field(default=None)
    amplitude: arb | None = field(default=None)
    loss: arb | None = field(default=None)
    assumed: Detail[Sequence[Theorem]]

    in_weights = True

    @property
    def theorems(self) -> Sequence[Theorem]:
        return self.assumed

    @property
    def named(self) -> str:
        loss, name = self.problem.loss, loss_name(self.problem)
        shifted = [arb(x - o) for x, o in zip(self.minimum or self.weights or (), loss.origin)]
        where = place(loss, shifted, digits=8)
        # A few of a network's weights would tell nobody anything.
        at, through = ("" if loss.network else f" {x} about {where}" for x in ("at", "through"))
        if self.sharpness is not None:
            strict = "the minimum" if loss.quadratic else f"a strict local minimum of the {name}"
            what = strict if self.loss is None else "a point of zero loss"
            return f"{(what + at).removesuffix(',')}, whose sharpness is {about(self.sharpness, 6)}"
        assert self.loss is not None and self.amplitude is not None
        mean = about(self.loss) + " above its least value" * bool(loss.stand_in)
        if self.period == 1:
            return f"a point of rest{at}, where the {name} is {mean}"
        return (
            f"an orbit of period {self.period}{through}, with the amplitude "
            f"{about(self.amplitude)} and a mean {name} of {mean}"
        )


def described(trap: Trap, radius: arb, cycle: list[Box]) -> dict[str, Any]:
    """The fields of a `Limit`, for the one orbit in the balls of this radius."""
    steps, problem, period = trap.steps, trap.steps.problem, len(cycle)
    G, model, arguments = steps.map, problem.quadratic, problem.rule.arguments
    if period == 1 and Argument.ALTERNATION in arguments:
        return at_model(problem) if model else _at_minimum(steps, cycle[0])
    rests_at_zero = model and not problem.rule.translates and Argument.THRESHOLD in arguments
    if rests_at_zero and trap.distance([arb(0)] * problem.size) < radius:
        return at_model(problem)
    paths = zip(*map(G.weights, cycle))
    return {
        "limit": "period-two" if period == 2 else "periodic",
        "period": period,
        "weights": in_weights(G, cycle[0]),
        "amplitude": largest((largest(path) - reduce(arb.min, path)) / 2 for path in paths),
        "loss": sum(map(G.value, cycle)) / period,
    }


def at_minimum(weights: list[Any], sharpness: arb) -> dict[str, Any]:
    return {"limit": "minimum", "period": 1, "minimum": weights, "sharpness": sharpness}


def at_model(problem: Problem) -> dict[str, Any]:
    model = problem.quadratic
    assert model
    return at_minimum(list(model.origin), model.extremes.greatest.ball())


def _at_minimum(steps: Steps, state: Box) -> dict[str, Any]:
    hessian = steps.wide.hessian(steps.balls.taken(state))
    require_definite(hessian, "the limit is not shown to be a minimum", steps.balls)
    return at_minimum(in_weights(steps.map, state), greatest_eigenvalue(hessian, steps.balls))


def in_weights(G: Map, state: Box) -> Box:
    return list(map(add, G.weights(state), G.loss.origin))


def rounded_up(size: arb) -> arb:
    """To a power of two, so that a stated width does not depend on the last digits of a hint."""
    mantissa, exponent = size.abs_upper().man_exp()
    return arb(2) ** (mantissa.bit_length() + exponent)


def greatest_eigenvalue(matrix: Matrix, balls: Matrices) -> arb:
    """Within a power of two of the best Rayleigh quotient."""
    *_, quotient = rayleigh_quotients(balls.floats(matrix), partial(balls.times, matrix))
    least = rounded_up(2 * quotient.rad() + NARROWEST * quotient)
    widths = takewhile(lambda width: width < quotient, (least * 4**k for k in count()))
    return first_enclosure(matrix, (ball(quotient.mid(), width) for width in widths), balls)
