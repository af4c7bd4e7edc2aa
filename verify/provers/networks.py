"""From a float state of a network's run to the checker's result on the minimum or orbit near it.

States are normalized, as the engine's are. A `kind` is one of the equations of
checker/networks/equations.py, whose zero is the minimum, point of rest or two-cycle.
"""

from collections.abc import Callable, Iterator
from functools import partial
from itertools import product
from operator import mul
from typing import Any
from warnings import catch_warnings

import numpy as np
from flint import arb, fmpq
from numpy import ndarray
from numpy.linalg import norm
from scipy.linalg import lu_factor, lu_solve
from scipy.optimize import minimize

from verify.checker.networks.active import Active
from verify.checker.networks.equations import Alternating, Critical, Pinned, Resting, Returning
from verify.checker.networks.proofs import alternates
from verify.core.arb_balls import Arb
from verify.core.batches import FloatBalls
from verify.core.float_balls import Balls
from verify.core.maps import Map
from verify.core.results import Result, decide, undecided
from verify.engine.classify import WINDOW
from verify.engine.floats import Floats
from verify.engine.following import stages
from verify.engine.starts import start
from verify.engine.system import System
from verify.losses.network.functions import KINKED
from verify.model.errors import Undecided
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.model.progress import counted, task
from verify.provers.refine import text

Solver = Callable[[ndarray], ndarray]

# Relative to the largest unknown: the radius of the box, and the last step of Newton's method.
RADIUS, SETTLED = 1e-21, 1e-19
DIGITS = 28  # of the box's centre
JACOBIANS = 40  # the most that Newton's method computes
NEAR_KINK = (1e-8, 1e-6, 1e-4)  # relative distances at which a kink, as of ReLU, is looked for
FAINT = fmpq(1, 10**6)  # a penalty that hardly holds the weights
FIRST_STEPS, MOST_STEPS = 2000, 100_000
RUN_WORK = 3 * 10**11  # multiplications in the forward passes of a run
NO_ALTERNATION = "the run does not alternate between two points; a survey of lr shows where it does"
NO_ZERO = "Newton's method found no isolated {} near the run"
ADVICE = (
    "train for longer, or add weight decay to every parameter, biases included, if a symmetry of "
    "the network leaves the loss unchanged"
)


def prove_network_cycle(problem: Problem, state: ndarray) -> Result:
    """`period-two`, from a state near either point of the orbit."""
    kind = Alternating if alternates(problem) else Returning
    guess = state[: problem.dimension] if kind is Alternating else state
    return _proved(
        "period-two", problem, lambda: _witness(problem, guess, kind, "orbit of period two")
    )


def prove_network_rest(problem: Problem, state: ndarray) -> Result:
    """`periodic`, at a minimum, or at the point where a decoupled decay balances the step."""

    kind = Critical if problem.rule.translates else Resting

    def witness() -> dict[str, Any]:
        return {"rest": _witness(problem, state[: problem.dimension], kind, "point of rest")}

    return _proved("periodic", problem, witness)


def prove_network_minimum(problem: Problem, state: ndarray) -> Result:
    """`threshold`, at the minimum downhill from a state or a position."""
    position, scale = state[: problem.dimension], problem.scale
    return _proved(
        "threshold", problem, lambda: _witness(problem, position, Critical, "minimum", scale)
    )


def prove_network_point(problem: Problem, state: ndarray) -> Result:
    """Where the optimizer can rest: at a minimum, unless a decoupled decay pulls it off."""
    prove = prove_network_minimum if problem.rule.translates else prove_network_rest
    return prove(problem, state)


def search_cycle(problem: Problem) -> Result:
    """From the problem's start if two steps nearly return to it, and otherwise further on."""
    result = undecided("period-two", problem, NO_ALTERNATION)
    for state in _run(problem):
        if _nearly_returns(problem, state):
            result = prove_network_cycle(problem, state)
        if result.proved:
            break
    return result


def search_rest(problem: Problem) -> Result:
    for state in _run(problem):
        if (result := prove_network_rest(problem, state)).proved:
            break
    return result


def as_periodic(result: Result) -> Result:
    """The same two-cycle, under the claim `periodic`."""
    if not result.proved:
        return undecided("periodic", result.problem, result.statement)
    return decide("periodic", result.problem, {"two_cycle": result.witness})


def _run(problem: Problem) -> Iterator[ndarray]:
    """The start, and the states after longer and longer stretches of its run."""
    work = Active(problem).whole.work  # this refuses what is too large to prove
    yield start(system := System(problem))
    steps, due = min(MOST_STEPS, RUN_WORK // work), FIRST_STEPS
    with task("Continuing the run", "steps", steps) as advance:
        for stage in stages(system, steps, advance):
            if not stage.finite:
                raise Undecided("the run diverged; try a smaller lr")
            if stage.steps >= min(due, steps - WINDOW):
                due *= 10
                yield stage.window[-1]


@np.errstate(all="ignore")
def _nearly_returns(problem: Problem, state: ndarray) -> bool:
    system = System(problem)
    step = Alternating(system).other if alternates(problem) else system.step
    first = system.position(state) if alternates(problem) else state
    here, there, back = map(system.position, (first, second := step(first), step(second)))
    return bool(norm(back - here) < norm(there - here) / 2)


def _proved(claim: str, problem: Problem, witness: Callable[[], dict[str, Any]]) -> Result:
    try:
        return decide(claim, problem, witness())
    except Undecided as reason:
        return undecided(claim, problem, reason)


class FloatActive(Active):
    """The loss without its idle weights, on arrays of floats."""

    def padded(self, x: ndarray) -> ndarray:
        whole = np.zeros(self.whole.dimension)
        whole[self.kept] = x
        return whole

    def value(self, numbers: Any, x: ndarray) -> ndarray:
        return self.whole.value(numbers, self.padded(x))

    def gradient(self, numbers: Any, x: ndarray) -> ndarray:
        return self.whole.gradient(numbers, self.padded(x))[self.kept]

    def hessian(self, numbers: Any, x: ndarray) -> ndarray:
        return self.whole.hessian(numbers, self.padded(x))[np.ix_(self.kept, self.kept)]


@np.errstate(all="ignore")
def _witness(
    problem: Problem, guess: ndarray, kind: Any, name: str, scale: Any = 1
) -> dict[str, Any]:
    """A box around the zero near `guess`, multiplied by `scale`. Messages call the zero `name`.

    Newton's method runs in floats, and then with residuals in Arb and the last float Jacobian.
    """
    loss = FloatActive(problem)
    G, x = Map(loss.problem, Floats()), np.array(loss.restricted(guess))
    equation, units = _posed(kind, G, x)

    def solved(near: ndarray) -> tuple[ndarray, Solver | None]:
        return _newton(Pinned(equation, loss.pins, near), near)

    x, solve = solved(_downhill(G, x, 0) if kind is Critical else x * units)
    if solve is None and kind is Resting:  # where gradients are small, the decay acts as a penalty
        x, solve = solved(_downhill(G, x, -equation.shares / equation.gain(0 * x)))
    if solve and kind in (Alternating, Returning):
        here, there = map(G.position, equation.states(x))
        if abs(here - there).max() < 1e-9 * abs(here).max():
            raise Undecided("Newton's method found a fixed point near the run, and no two-cycle")
    size = abs(x).max() or 1.0
    with precision(128):
        if not (solve and (point := _polished(problem, kind, x / units, units, solve, size))):
            kink = _kink(problem, loss.padded(G.position(x / units)), guess)
            raise Undecided(f"{NO_ZERO.format(name)}; {kink or _advice(problem)}")
        whole = loss.extended(point, list(map(arb, guess.tolist())))
        centre = [text(a * scale, DIGITS) for a in whole]
    return {"point": centre, "radius": f"{RADIUS * size * float(scale):.0e}"}


def _advice(problem: Problem) -> str:
    if problem.rule.translates or problem["eps"] * problem["weight_decay"] > FAINT:
        return ADVICE
    return f"at rest the decay acts as a penalty of only eps·weight_decay: raise eps, or {ADVICE}"


def _posed(kind: Any, G: Map, near: Any) -> tuple[Any, ndarray]:
    """The equation, and the units of its unknowns."""
    if kind is not Returning:
        return kind(G), np.ones(len(near))
    equation = Returning(G, near)
    return equation, np.array(equation.units, dtype=float)


@task("Polishing in Arb")
def _polished(
    problem: Problem, kind: Any, guess: ndarray, units: ndarray, solve: Solver, size: float
) -> list[arb] | None:
    point = list(map(arb, guess.tolist()))
    equation, own = _posed(kind, Map((loss := Active(problem)).problem, Arb()), point)
    equation = Pinned(equation, loss.pins, point)  # the units of a position are 1
    for _ in range(8):
        residual = equation.residual(list(map(mul, point, own.tolist())))
        step = solve(np.array(residual, dtype=float) * units / own)
        point = [(a - b).mid() for a, b in zip(point, (step / units).tolist())]
        if abs(step).max() < SETTLED * size:
            return point
    return None


def _newton(equation: Any, x: ndarray) -> tuple[ndarray, Solver | None]:
    """Damped, and with a new Jacobian only when the old one gains too little.

    Progress is measured by the next step, since a multiplier near 1 makes the residual misleading.
    Returns the point and, if it is a zero, a solver for the Jacobian there.
    """
    for _ in counted(range(JACOBIANS), "Newton's method", "steps"):
        jacobian = equation.jacobian(x)
        if not np.isfinite(jacobian).all():
            break
        solve = _solver(jacobian)
        step, damping = solve(equation.residual(x)), 1.0
        if abs(step).max() < 1e-9 * (abs(x).max() or 1.0):
            return x - step, solve
        while not norm(after := solve(equation.residual(x - damping * step))) < norm(step):
            if (damping := damping / 2) < 1e-4:
                return x, None
        x = x - damping * step
        while damping == 1 and 0 < norm(after) < 0.5 * norm(step):
            step, after = after, solve(equation.residual(x - after))
            x = x - step if norm(after) < norm(step) else x
    return x, None


def _solver(matrix: ndarray) -> Solver:
    with catch_warnings(action="ignore"):  # a singular matrix gives steps that are not finite
        factors = lu_factor(matrix, overwrite_a=True)
    return partial(lu_solve, factors, check_finite=False)


@task("Going downhill")
def _downhill(G: Map, X: ndarray, decay: ndarray | float) -> ndarray:
    """A position near a minimum of L(w) + Σ decayᵢ·wᵢ²/2. Newton's method may find a saddle."""

    def objective(w: ndarray) -> tuple[float, ndarray]:
        value, gradient = G.loss.value(G.numbers, w).item(), G.loss.gradient(G.numbers, w)
        return value + decay * w @ w / 2, gradient + decay * w

    limits = {"maxiter": 5000, "ftol": 0, "gtol": 1e-9, "maxcor": 30}
    found = minimize(objective, G.weights(X), jac=True, method="L-BFGS-B", options=limits)
    return found.x / G.scale


@np.errstate(all="ignore")
def _kink(problem: Problem, *states: ndarray) -> str | None:
    """Names the unit nearest to its kink, at these states or a step later, if one is near.

    A run that is held on a kink chatters across it, and Newton's method finds no smooth orbit.
    """
    system = System(problem)
    assert problem.loss.network
    if not any(node.op in KINKED for node in problem.loss.network.nodes):
        return None
    positions = [system.position(state) for state in states]
    positions += map(Alternating(system).other, positions[:]) if alternates(problem) else []
    points = [system.weights(X) for X in positions if np.isfinite(X).all()]
    for reach, weights in product(NEAR_KINK, points):
        try:
            problem.loss.value(FloatBalls(1), Balls(weights, reach * abs(weights).max()))
        except Undecided as reason:
            return f"within about {reach:g} of the run, relative to its largest weight, {reason}"
    return None
