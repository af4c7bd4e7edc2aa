"""A strict local minimum of a loss, and its sharpness against the critical one."""

from collections.abc import Sequence
from functools import partial
from typing import NamedTuple

from flint import arb, arb_mat, fmpq

from verify.checker.eigenvalues import first_enclosure, rayleigh_quotients
from verify.checker.sharpness import Side, critical_sharpness, side
from verify.core.arb_balls import ARB, Arb, largest
from verify.core.inertia import require_definite
from verify.core.maps import Map
from verify.core.values import about
from verify.core.zeros import unique_zero
from verify.losses.spectrum import RELATIVE_WIDTHS
from verify.model.errors import OutOfReach
from verify.model.loss import Loss
from verify.model.problem import Problem
from verify.model.rules import u

NAMED_COORDINATES = 4


class Minimum(NamedTuple):
    weights: list[arb]
    sharpness: arb
    side: Side


def minimum(problem: Problem, centre: Sequence[fmpq], radius: fmpq) -> Minimum:
    """Prove that the box holds one critical point, and that its Hessian is positive definite."""
    gradient, hessian = (partial(f, Arb()) for f in (problem.loss.gradient, problem.loss.hessian))
    weights = unique_zero(gradient, hessian, centre, [radius] * problem.dimension)
    curvature = hessian(weights)
    require_definite(curvature, "the critical point in the box is not shown to be a minimum")
    sharpness, critical = _greatest_eigenvalue(curvature), critical_sharpness(Map(problem))
    if sharpness < critical or sharpness > critical:
        return Minimum(weights, sharpness, "below" if sharpness < critical else "above")
    # If the gradient vanishes at the centre, then the centre is the one critical point.
    if model := problem.loss.quadratic_at(centre):
        return Minimum(weights, sharpness, side(problem, model))
    raise OutOfReach("the learning rate is too near the threshold to tell on which side it is")


def _greatest_eigenvalue(matrix: arb_mat) -> arb:
    size = largest(map(abs, matrix.entries())).abs_upper()
    *_, quotient = rayleigh_quotients(ARB.floats(matrix / size), partial(ARB.apply, matrix))
    ceilings = ((quotient * (1 + width)).upper() for width in RELATIVE_WIDTHS)
    return first_enclosure(matrix, map(quotient.union, ceilings))


def frictionless(problem: Problem) -> bool:
    """Whether the velocity is undamped. Nesterov's look-ahead damps it even with momentum 1."""
    return problem.settings.get("momentum") == 1 and u not in problem.rule.state


def place(loss: Loss, weights: Sequence[arb], digits: int = 4) -> str:
    """A point for a sentence that says "about", such as `(a, b) = (0.9, 0.9)`."""
    point = _tuple([about(x + o, digits) for x, o in zip(weights, loss.origin)])
    return point if loss.stand_in else f"{variables(loss)} = {point}"


def variables(loss: Loss) -> str:
    return _tuple(loss.names)


def _tuple(words: list[str]) -> str:
    shown = words if len(words) <= NAMED_COORDINATES else [*words[: NAMED_COORDINATES - 1], "…"]
    return words[0] if len(words) == 1 else f"({', '.join(shown)})"
