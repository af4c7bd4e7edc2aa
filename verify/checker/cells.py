"""What it means for a cell of a survey to be proved. Both proving and checking come here.

A cell's witness is that of a claim, as JSON text, or else the final state of its run. The argument
is in docs/surveys.md.
"""

import json
from contextlib import suppress
from dataclasses import replace
from itertools import product
from operator import sub

import numpy as np

from verify.checker.adaptive.orbit_families import Transverse
from verify.checker.isolation import MAX_DIMENSION
from verify.checker.sharpness import critical_sharpness, require_argued
from verify.core.arb_balls import Arb, nonzero
from verify.core.arithmetic import BallArithmetic, Vector, require
from verify.core.batches import FloatBalls
from verify.core.equations import Pair, Reduced, Rest
from verify.core.inertia import require_definite
from verify.core.maps import Map
from verify.core.results import PRECISIONS, Result, decide, ruling_out_floats
from verify.core.stein import require_contracting
from verify.core.zeros import unique_zero
from verify.losses.families import Hessians
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.model.rules import Argument
from verify.surveys.grid import Cells

PROVABLE = (Motion.FIXED_POINT, Motion.PERIOD_TWO)
# The boxes tried around a position, as fractions of its size, or of 1 if that is larger.
RADII = (2.0**-20, 2.0**-30, 2.0**-40)
# A batch has about this many entries in its Jacobians, which keeps it in the processor's cache.
ENTRIES = 2**16


def check_cells(
    cells: Cells,
    motion: np.ndarray,
    states: np.ndarray | None,
    witnesses: np.ndarray,
    arb_only: bool = False,
) -> dict[int, str]:
    """The cells not shown to have an attractor of their class, each with the reason.

    Without `states`, or on a network, every witness must be text.
    """
    states = None if cells.problem.loss.network else states
    left, failures = np.ones(len(cells), dtype=bool), {}
    if states is not None and not arb_only:
        textless, most = witnesses == "", max(1, ENTRIES // cells.problem.size**2)
        for kind, radius in product(PROVABLE, RADII):
            chosen = np.flatnonzero(left & textless & (motion == kind))
            for batch in (chosen[k : k + most] for k in range(0, len(chosen), most)):
                tick()
                left[batch] = ~in_floats(cells.take(batch), kind, states[batch], radius)
    numbers = np.flatnonzero(left).tolist()
    with ruling_out_floats(arb_only):  # a cell may have a Hessian of its own to enclose
        for k, problem in zip(numbers, cells.problems(numbers)):
            tick()
            if motion[k] not in PROVABLE:
                reason: str | None = f"no cell of the class {Motion(motion[k]).label} can be proved"
            elif states is None or witnesses[k] != "":
                reason = _by_text(problem, motion[k], str(witnesses[k]), arb_only)
            else:
                reason = _in_arb(problem, motion[k], states[k])
            if reason is not None:
                failures[k] = reason
    return failures


def rests_at_minima(problem: Problem) -> bool:
    """Whether fixed points lie at minima of the loss. A decoupled decay can pull them off."""
    return problem.rule.translates or problem.quadratic is not None


def shortfall(result: Result, kind: Motion) -> str | None:
    """Why a result does not show an attractor of this class; None if it does."""
    if not result.proved:
        return f"{result.verdict}: {result.statement}"
    if kind == Motion.FIXED_POINT and result.conclusion.values.get("period", 1) != 1:
        return "its witness is of a longer orbit"
    if result.conclusion.values.get("idle"):
        return "it is shown to attract only with the idle weights left out"
    return None if result.conclusion.attracts else "it is not shown to attract"


def _by_text(problem: Problem, kind: Motion, text: str, arb_only: bool) -> str | None:
    try:
        witness = json.loads(text)
    except (ValueError, RecursionError):
        witness = None
    if not isinstance(witness, dict):
        return "the witness is not a JSON object"
    resting = "threshold" if rests_at_minima(problem) else "periodic"
    claim = resting if kind == Motion.FIXED_POINT else "period-two"
    return shortfall(decide(claim, problem, witness, arb_only), kind)


@np.errstate(all="ignore")
def in_floats(cells: Cells, kind: Motion, states: np.ndarray, radius: float) -> np.ndarray:
    """Whether float balls prove each cell. They prove none if floats do not behave as IEEE's."""
    problem = cells.problem
    with suppress(Undecided):
        balls = FloatBalls(len(cells))
        hessians = cells.hessians(balls)
        shaped = problem if hessians is None else replace(problem, loss=Hessians(hessians))
        G = Map(shaped, balls, **cells.settings(balls))
        X, radii = map(balls.number, _box(problem, states, radius))
        _require_attractor(problem, kind, G, balls, X, radii)
        return balls.holds[:, 0]
    return np.zeros(len(cells), dtype=bool)


@np.errstate(all="ignore")
def _in_arb(problem: Problem, kind: Motion, state: np.ndarray) -> str | None:
    reasons = []
    for radius in RADII:
        try:
            with precision(PRECISIONS[0]):
                balls = Arb()
                X, radii = (list(map(balls.number, x)) for x in _box(problem, state, radius))
                _require_attractor(problem, kind, Map(problem, balls), balls, X, radii)
            return None
        except (Undecided, ZeroDivisionError) as reason:
            reasons.append(reason)
    return f"its final state shows no attractor: {reasons[0]}"


def _box(problem: Problem, states: np.ndarray, radius: float) -> tuple[np.ndarray, np.ndarray]:
    X = np.asfortranarray(states[..., : problem.dimension], dtype=float)
    return X, np.broadcast_to(radius * abs(X).max(axis=-1, keepdims=True, initial=1), X.shape)


def _require_attractor(
    problem: Problem, kind: Motion, G: Map, balls: BallArithmetic, X: Vector, radii: Vector
) -> None:
    """`problem` only chooses the test. The settings and the loss are G's, for one cell or many."""
    if kind == Motion.FIXED_POINT and rests_at_minima(problem):
        require_argued(problem, Argument.THRESHOLD)
        return _require_below_threshold(G, balls, X, radii)
    require(G.dimension <= MAX_DIMENSION, f"orbits are checked up to dimension {MAX_DIMENSION}")
    equation: Reduced
    if kind == Motion.FIXED_POINT:
        equation = Rest(G)
        zero = unique_zero(equation.residual, equation.jacobian, X, radii, balls)
    elif (problem.quadratic or problem.singular) and problem.even and problem.rule.adaptive:
        equation = Transverse(G) if problem.singular else Reduced(G)
        if problem.singular:  # the run swings about any minimum, which its gradient does not see
            X = balls.map(lambda x: x.mid(), equation.image(G.gradient(X)))
        zero = unique_zero(equation.residual, equation.jacobian, X, radii, balls)
        balls.require(balls.some(nonzero, zero), "the orbit could not be told from the minimum")
    else:
        require_argued(problem, Argument.ALTERNATION)
        equation = Pair(G)
        across = balls.map(lambda x, half: (x - 2 * half).mid(), X, equation.image(G.gradient(X)))
        box = balls.join([X, across]), balls.join([radii, radii])
        zero = unique_zero(equation.residual, equation.jacobian, *box, balls)
        jump = balls.map(sub, *equation.halves(zero))
        balls.require(balls.some(nonzero, jump), "the orbit could not be told from a fixed point")
    return require_contracting(equation.monodromy(zero), balls)


def _require_below_threshold(G: Map, balls: BallArithmetic, X: Vector, radii: Vector) -> None:
    """With friction, a strict minimum attracts if its sharpness is below the critical one."""
    if "momentum" in G.settings:
        balls.require(G.settings["momentum"] < 1, "the momentum may be undamped")
    critical, reason = critical_sharpness(G), "the rate is not shown to be below the threshold"
    if model := G.loss.semidefinite:  # if singular, it is the set of minima that attracts
        return balls.require(balls.number(model.greatest.high) < critical, reason)
    hessian = G.hessian(unique_zero(G.gradient, G.hessian, X, radii, balls))
    require_definite(hessian, "the critical point is not shown to be a minimum", balls)
    ceiling = balls.diagonal(balls.vector([critical] * G.dimension))
    return require_definite(ceiling - hessian, reason, balls)
