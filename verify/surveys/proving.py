"""Proving the cells of a survey that came to rest or settled on a period-two orbit."""

import json
from contextlib import suppress

import numpy as np

from verify.checker.cells import PROVABLE, check_cells, rests_at_minima, shortfall
from verify.checker.isolation import MAX_DIMENSION
from verify.core.arithmetic import require
from verify.core.results import Result, decide
from verify.engine.system import System
from verify.model.errors import Undecided
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.provers.minima import prove_minimum
from verify.provers.networks import prove_network_cycle, prove_network_point
from verify.provers.orbit import prove_antipodal, prove_cycle, prove_rest
from verify.surveys.grid import Cells


def prove_cells(cells: Cells, motion: np.ndarray, final: np.ndarray) -> dict[str, np.ndarray]:
    """Which cells are proved, and the witnesses, in JSON, of those whose states did not serve."""
    proved, witnesses = np.isin(motion, PROVABLE), np.full(len(cells), "", dtype=object)
    settled = np.flatnonzero(proved)
    failures = check_cells(cells.take(settled), motion[settled], final[settled], witnesses[settled])
    hard = settled[list(failures)]
    for k, problem in zip(hard, cells.problems(hard)):
        tick()
        with suppress(Undecided):
            result = _search(problem, motion[k], final[k])
            if shortfall(result, motion[k]) is None:
                witnesses[k] = json.dumps(result.witness, separators=(",", ":"))
    proved[hard] = witnesses[hard] != ""
    return {"proved": proved, "witness": witnesses}


def _search(problem: Problem, kind: Motion, state: np.ndarray) -> Result:
    """The result for a cell whose last state is no witness, by Newton's method in Arb."""
    d, resting = problem.dimension, kind == Motion.FIXED_POINT
    if problem.loss.network:
        return (prove_network_point if resting else prove_network_cycle)(problem, state)
    if resting and (problem.quadratic or problem.singular):
        return decide("threshold", problem)
    if resting and rests_at_minima(problem):
        return prove_minimum(problem, (System(problem).scale * state[:d]).tolist())
    require(d <= MAX_DIMENSION, "the checker would refuse an orbit of this dimension")
    if resting:
        return prove_rest(problem, state[:d].tolist())
    if problem.mirrored:
        require(problem.rule.adaptive, "no orbit of a linear map attracts")
        return prove_antipodal(problem, state[:d].tolist())
    return prove_cycle(problem, [*state[:d].tolist(), *System(problem).step(state)[:d].tolist()])
