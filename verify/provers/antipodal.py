"""Guesses at the antipodal orbits of an adaptive optimizer on a quadratic loss."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
from flint import arb

from verify.checker.sharpness import critical_sharpness
from verify.core.maps import Map
from verify.engine import antipodal
from verify.engine.system import System
from verify.model.exact import precision

# Nearer to the threshold than this, floats place the first orbit badly.
NEAR_THRESHOLD = 1e-4


def guesses(
    system: System, seen: np.ndarray | None, thorough: bool = True
) -> Iterator[Sequence[Any]]:
    """Positions near orbits, the likeliest to attract first. `seen` are states at which runs
    alternated. `thorough` adds a search from random seeds, whose orbits seldom attract."""
    yield from _near_threshold(system)
    if seen is not None and system.problem.singular:  # move each swing to the minimum at 0
        seen = antipodal.Reduced(system).image(system.gradient(seen))
    likely = antipodal.find_orbits(system, seen)
    yield from likely.tolist()
    if thorough:
        yield from antipodal.further_orbits(system, likely).tolist()


def _near_threshold(system: System) -> Iterator[Sequence[Any]]:
    """Just above the threshold, points beyond the orbit along the top eigenvector.

    The orbit's size is of order δ with ε outside the root and √δ with ε inside, for
    δ = h/h* − 1. From farther out Newton's method descends onto it, not onto the minimum.
    """
    problem, model = system.problem, system.problem.semidefinite
    assert model
    with precision(1024):
        excess = model.greatest.ball() / critical_sharpness(Map(problem)) - 1
        if not 0 < excess < NEAR_THRESHOLD:
            return
        size = excess.sqrt() if "eps_inside" in problem.rule.options else excess
    equation = antipodal.Reduced(system)
    top = np.linalg.eigh(equation.hessian).eigenvectors[:, -1]
    top *= 8 * equation.corner / top[np.abs(top).argmax()]
    yield [size * arb(entry) for entry in top]
