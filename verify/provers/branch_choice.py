"""Finding the orbit from which a branch is followed. An orbit is given by its gradient q."""

from collections.abc import Sequence
from contextlib import suppress
from itertools import islice
from operator import mul
from typing import Any

import numpy as np
from flint import arb

from verify.checker.sharpness import hessian_of
from verify.core.equations import Reduced
from verify.core.maps import Map
from verify.engine.continuation import Axis, crossing, points_along
from verify.engine.cycles import Antipodal
from verify.engine.starts import start, start_is_given
from verify.engine.system import System
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import SMALLEST, rational
from verify.model.problem import Problem
from verify.provers.antipodal import guesses
from verify.provers.refine import polish

MAX_POINTS = 5000


def chosen_position(problem: Problem) -> np.ndarray | None:
    """The position of the start, if the user gave a start."""
    if problem.x0 is None and not start_is_given(problem):
        return None
    return start(System(problem))[: problem.dimension]


def orbit_near(problem: Problem, position: np.ndarray) -> list[arb]:
    """Of the orbits that can be found, from there and elsewhere, the nearest to `position`."""
    found = _orbits(problem, position[None])
    floats = np.array([[float(x) for x in X] for X in found])
    gaps = np.minimum(*(np.linalg.norm(floats - X, axis=1) for X in (position, -position)))
    return Reduced(Map(problem)).gradient(found[gaps.argmin()])


def primary_orbit(problem: Problem, threshold: arb) -> list[arb]:
    """The orbit on the branch that is born at the threshold.

    It is picked out as the one of greatest loss, at a rate so low that only the top eigenvalue is
    unstable, and is followed from there up to the problem's rate.
    """
    eigenvalues = np.linalg.eigvalsh(hessian_of(problem).floats)
    ratios = eigenvalues[-1] / eigenvalues[eigenvalues < eigenvalues[-1] * (1 - 1e-4)]
    early = max(rational(float(threshold) * ratios.min(initial=4) ** 0.5), SMALLEST)
    there = problem.replace(lr=min(early, problem["lr"]))
    equation = Reduced(Map(there))
    X = max(_orbits(there), key=lambda X: float(sum(map(mul, X, equation.gradient(X)))))
    if early < problem["lr"]:
        equation = Reduced(Map(problem))
        X = polish(
            equation.residual, equation.jacobian, _continued_to(there, X, float(problem["lr"]))
        )
    return equation.gradient(X)


def _orbits(problem: Problem, seen: np.ndarray | None = None) -> list[list[arb]]:
    equation, found = Reduced(Map(problem)), []
    for guess in guesses(System(problem), seen):
        with suppress(Undecided):
            X = polish(equation.residual, equation.jacobian, guess)
            found += [X] if any(abs(x) > 1e-35 for x in X) else []
    if not found:
        raise OutOfReach("no orbit was found at the low end of the range")
    return found


def _continued_to(problem: Problem, X: Sequence[arb], lr: float) -> list[Any]:
    """The position at which the curve through X first reaches a higher learning rate."""
    axis = Axis("lr")
    equation, end = Antipodal(System(problem), axis), axis.coordinate(lr)
    last = equation.point(axis.coordinate(float(problem["lr"])), np.array(list(map(float, X))))
    upward = np.eye(len(last))[0]
    points = points_along(equation.correct, last, upward, lambda point: 0.05, equation.amplitude)
    for point in islice(points, MAX_POINTS):
        if point[0] >= end:
            return equation.unknowns(crossing(equation.correct, last, point, end)).tolist()
        last = point
    raise OutOfReach("the branch born at the threshold was lost below the range; give a start")
