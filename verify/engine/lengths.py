"""The lengths of runs and other counts: their defaults, and the check on what a user gives."""

import numpy as np

from verify.engine.kernels.kernel import step_cost
from verify.model.errors import InputError
from verify.model.exact import excerpt
from verify.model.problem import Problem, require_problem

STEPS, MAX_STEPS = 50_000, 10**10
# A network's run is cut to `WORK` multiplications, about ten seconds, but not below `FEWEST_STEPS`.
WORK, FEWEST_STEPS = 5 * 10**10, 1000


def require_count(name: str, value: object, least: int, most: int = MAX_STEPS) -> None:
    if not (isinstance(value, int | np.integer) and least <= value <= most):
        raise InputError(
            f"{name} must be a whole number from {least} to {most:,}, not {excerpt(value)}"
        )


def run_length(problem: Problem, given: int | None = None) -> int:
    """The steps that are `given`, or else the default for a transient or for a measurement."""
    require_problem(problem)
    if given is not None:
        return given
    if not problem.loss.network:
        return STEPS
    return min(STEPS, max(FEWEST_STEPS, round(WORK // step_cost(problem.loss), -3)))


def run_lengths(problem: Problem, discard: int | None, measure: int | None) -> tuple[int, int]:
    """The steps of a transient and of a measurement, as given or by default, and checked."""
    discard, measure = run_length(problem, discard), run_length(problem, measure)
    require_count("discard", discard, 0)
    require_count("measure", measure, 1)
    return discard, measure
