"""The witness of a periodic orbit: its states beyond double precision, and at each a quadratic form
for Stein's test. Jⱼ is the Jacobian at state j, and size is the length of a state."""

import math
import warnings
from typing import Any

import numpy as np
from flint import arb
from scipy.linalg import solve_discrete_lyapunov

from verify.checker.claims.periodic import require_affordable
from verify.core.maps import Map
from verify.core.results import Result, decide, undecided
from verify.engine.iterate import Iterate
from verify.engine.periodic import Orbit, factorize, shooting_matrix
from verify.engine.system import System
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.provers.refine import text

# With a multiplier above this, the forms come from one linear system with period × size⁴ entries.
MILD = 100
MAX_STEIN_ENTRIES = 2 * 10**7
NEUTRAL = "a multiplier lies on the unit circle or too near it"


def prove_orbit(problem: Problem, orbit: Orbit) -> Result:
    try:
        require_affordable(problem, orbit.period)
        require_moving(orbit.system, orbit.states)
        result = decide("periodic", problem, witness_for(problem, orbit))
    except Undecided as error:
        result = undecided("periodic", problem, error)
    if result.proved:
        return result
    reason = f"an orbit of period {orbit.period} was observed, but {result.statement}"
    return undecided("periodic", problem, reason)


def require_moving(system: System, states: np.ndarray) -> None:
    """Refuse a coordinate at rest. The checker could only say that the map may not be smooth."""
    if not system.rule.adaptive:
        return
    memory = np.abs(states[..., -system.dimension :])
    if memory.min() <= 1e-14 * max(memory.max(), system.settings["eps"] / system.scale):
        raise OutOfReach("a coordinate is at rest there, where the map has no derivative")


def witness_for(problem: Problem, orbit: Orbit) -> dict[str, Any]:
    jacobians = Iterate(orbit.system).jacobian(orbit.states)
    forms = stein_forms(jacobians)
    # The checker's error grows like the forms' size squared, and their rounding like |J|².
    digits = 24 + 2 * math.ceil(math.log10(1 + np.abs(forms).max()))
    decimals = 2 + math.ceil(math.log10(1 + np.square(jacobians).sum(axis=(1, 2)).max()))
    with precision(256):
        points = [[text(x, digits) for x in z] for z in _polish(problem, orbit, jacobians, digits)]
    triangles = forms[:, *np.tril_indices(problem.size)]
    return {"points": points, "forms": np.round(triangles, decimals).tolist()}


def _polish(problem: Problem, orbit: Orbit, jacobians: np.ndarray, digits: int) -> list[list[arb]]:
    """Newton's method with the defects in Arb, and one factorization in floats."""
    G, solver = Map(problem), factorize(shooting_matrix(jacobians))
    points = [[arb(x) for x in state] for state in orbit.states.tolist()]
    for _ in range(12):
        tick()
        steps = zip(points, points[1:] + points[:1])
        defects = [float(a - b) for z, after in steps for a, b in zip(G.step(z), after)]
        change = solver.solve(np.array(defects)).reshape(orbit.states.shape)
        points = [[(x - c).mid() for x, c in zip(*pair)] for pair in zip(points, change.tolist())]
        if np.abs(change).max() <= 10.0 ** (6 - digits) * np.abs(orbit.states).max():
            break
    return points


@np.errstate(all="ignore")
def stein_forms(jacobians: np.ndarray) -> np.ndarray:
    """Symmetric Qⱼ with Qⱼ − JⱼᵀQⱼ₊₁Jⱼ = I around the cycle."""
    period, size, _ = jacobians.shape
    monodromy = np.eye(size)
    for J in jacobians:
        tick()
        monodromy = J @ monodromy
    growth = np.abs(np.linalg.eigvals(monodromy)).max() if np.isfinite(monodromy).all() else np.inf
    mild = growth < MILD
    if not mild and period * size**4 > MAX_STEIN_ENTRIES:
        raise Undecided(f"it is very unstable, and period × size⁴ exceeds {MAX_STEIN_ENTRIES:,}")
    try:
        forms = _by_recursion(jacobians, monodromy) if mild else _by_one_system(jacobians)
    except (np.linalg.LinAlgError, Undecided):
        raise Undecided(NEUTRAL) from None
    if not np.abs(forms).max() < 1e18:
        raise Undecided(NEUTRAL)
    return (forms + forms.mT) / 2


def _by_recursion(jacobians: np.ndarray, monodromy: np.ndarray) -> np.ndarray:
    """Each form from the next, which is stable unless the orbit expands much. A lap from zero gives
    the Lyapunov equation for the first form."""
    forms, unit = np.empty_like(jacobians), np.eye(len(monodromy))

    def lap(form: np.ndarray) -> np.ndarray:
        for j in reversed(range(len(jacobians))):
            tick()
            forms[j] = form = unit + jacobians[j].T @ form @ jacobians[j]
        return form

    with warnings.catch_warnings(action="ignore"):  # the checker judges
        lap(solve_discrete_lyapunov(monodromy.T, lap(0 * unit), method="bilinear"))
    return forms


def _by_one_system(jacobians: np.ndarray) -> np.ndarray:
    period, size, _ = jacobians.shape
    # With the steps reversed this is a shooting problem for the maps Q ↦ I + JᵀQJ.
    maps = np.einsum("pki,plj->pijkl", jacobians, jacobians)[::-1].reshape(period, size**2, -1)
    forms = factorize(shooting_matrix(maps)).solve(-np.tile(np.eye(size).ravel(), period))
    return np.roll(forms.reshape(jacobians.shape)[::-1], 1, axis=0)
