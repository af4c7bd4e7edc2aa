"""Where trajectories begin, and at what age.

An age counts the steps since the optimizer was fresh, on which Adam's bias correction depends.
Weights with empty buffers have age 0. A whole state, such as a problem's `start`, has an infinite
age: it follows G, the *autonomous* map, which has no correction.
"""

import numpy as np

from verify.engine.system import System
from verify.losses.examples import EXAMPLES
from verify.model.problem import Problem
from verify.model.rules import M, W, X
from verify.surveys.grid import Cells, Column, state_names, weight_names

PAPER_POSITION = (0.3, 0.4, -0.3)
PAPER_MEMORY = 0.2
AUTONOMOUS = np.inf  # the age at which no correction is left


def start(system: System) -> np.ndarray:
    """The problem's start. Without one, the RMSProp paper's, extended to any dimension."""
    problem, d = system.problem, system.dimension
    if problem.start is not None:
        return np.array(problem.start, dtype=float)
    if problem.x0 is not None:
        state = np.zeros(system.size)
        state[:d] = [float(x - o) for x, o in zip(problem.x0, problem.loss.origin)]
        if problem.history:
            state[d:] = np.array(problem.history.buffers, dtype=float)
            state[-d:] = np.sqrt(state[-d:]) if system.rule.adaptive else state[-d:]
        return rescaled(system, state, system.scale)
    further = np.random.default_rng(0).uniform(-0.4, 0.4, d)
    return _at(system, np.concatenate([PAPER_POSITION, further])[:d])


def age_of_start(problem: Problem) -> float:
    if problem.start is not None:
        return AUTONOMOUS
    if problem.history:
        return problem.history.steps
    return 0 if problem.x0 is not None else _age_of_random(problem)


def ages_of_scattered(problem: Problem, count: int) -> np.ndarray:
    return np.array([age_of_start(problem), *[_age_of_random(problem)] * (count - 1)])


def _age_of_random(problem: Problem) -> float:
    return AUTONOMOUS if problem.loss.scale_free else 0


def age_of_cells(cells: Cells) -> float:
    """The age at which a grid's runs begin. Varying the weights makes the optimizer fresh, unless
    the user gave a whole `start` or varies a buffer too."""
    problem, varied = cells.problem, cells.columns.keys()
    if not varied.isdisjoint(state_names(problem)[problem.dimension :]):
        return AUTONOMOUS
    if not varied.isdisjoint(weight_names(problem)) and not start_is_given(problem):
        return 0
    return age_of_start(problem)


def start_is_given(problem: Problem) -> bool:
    """Whether the problem has a `start`, other than that which comes with an example."""
    if problem.start is None:
        return False
    if problem.start_given is not None:
        return problem.start_given
    # Format 1 stores an example's start like any other, so there only its numbers can tell.
    position = list(problem.start[: problem.dimension])
    return all(position != make().X for make in EXAMPLES.values())


def starts_of(cells: Cells, batch: System) -> np.ndarray:
    """Each cell's start. One that is given in weights moves with the cell's learning rate."""
    problem, d = cells.problem, batch.dimension
    system = System(problem, lr=1.0)
    states = np.tile(start(system), (len(cells), 1))
    if age_of_start(problem) < AUTONOMOUS:
        states = rescaled(system, states, batch.scale)
    if age_of_cells(cells) == 0:
        states[:, d:] = 0
    for i, name in enumerate(weight_names(problem)):
        if name in cells.columns:
            values, choice = cells.columns[name]
            moved = Column([x - problem.loss.origin[i] for x in values], choice)
            states[:, i : i + 1] = moved.floats[:, None] / batch.scale
    for i, name in enumerate(state_names(problem)):
        if name in cells.columns:
            states[:, i] = cells.columns[name].floats
    return states


def rescaled(system: System, state: np.ndarray, ratio: float) -> np.ndarray:
    """The same weights and memory, once the learning rate is multiplied by `ratio`."""
    per_step = [variable in (X, M, W) for variable in system.rule.state]
    return np.where(np.repeat(per_step, system.dimension), state / ratio, state)


def scattered(system: System, count: int, seed: int = 0) -> np.ndarray:
    """The problem's start, followed by `count` − 1 seeded random ones."""
    positions = np.random.default_rng(seed).uniform(-0.5, 0.5, (count - 1, system.dimension))
    return np.vstack([start(system), _at(system, positions)])


def _at(system: System, position: np.ndarray) -> np.ndarray:
    """A default or random start. On a Hessian `position` is X, and the memory is the paper's.
    Otherwise it is in weights, and the buffers are empty."""
    state, d = np.zeros((*position.shape[:-1], system.size)), system.dimension
    if not system.loss.scale_free:
        model = system.problem.loss.semidefinite if system.loss.stand_in else None
        centre = np.array(model.origin, dtype=float) if model else 0  # where a model is valid
        state[..., :d] = (centre + position) / system.scale
        return state
    state[..., :d] = position
    if system.rule.adaptive:
        # The memory has the units of the Hessian.
        magnitude = np.round(np.log10(np.trace(system.hessian(state)) / d))
        state[..., -d:] = PAPER_MEMORY * 10.0**magnitude
    return state
