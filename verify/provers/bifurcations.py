"""Turning the bifurcations that continuation finds into witnesses."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from verify.checker.dynamics.bifurcation import Critical, CriticalSystem, ReturnMap
from verify.core.results import Result, decide, distinct, undecided
from verify.engine.branches import Bifurcation, each_branch
from verify.engine.iterate import Iterate
from verify.engine.system import System
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.model.progress import keeping
from verify.provers.periodic import require_moving
from verify.provers.refine import isolate, polish, stability_frame

# The multiplier on the unit circle, if it is real.
REAL_MULTIPLIER = {"fold": 1, "flip": -1, "neimark-sacker": None}
# Without a period, cycles of periods 1, 2 and 4 are followed.
PERIOD = 4
# The number of results is at most this over the state's size squared.
BUDGET = 20_000


@dataclass(frozen=True)
class Candidate:
    """A bifurcation seen in floats. `state` is fixed by G^steps, followed by T if `mirrored`, and
    `multiplier` and `vector` are that map's eigenpair nearest the unit circle."""

    steps: int
    mirrored: bool
    state: np.ndarray
    at: float  # the value of the setting that varies
    multiplier: complex
    vector: np.ndarray

    @property
    def claim(self) -> str:
        if abs(self.multiplier.imag) > 1e-7:
            return "neimark-sacker"
        return "fold" if self.multiplier.real > 0 else "flip"


def prove_each(claim: str, problem: Problem, period: int | None) -> list[Result]:
    """One result for each bifurcation of this kind found in the range, in order of the setting."""
    assert problem.range
    period = PERIOD if period is None else period
    ReturnMap(problem, 1, False)  # refuses a state that is too large, before any search
    places: dict[Result, float] = {}
    with keeping(list[Result]()) as results:
        for candidate in _candidates(problem, period):
            if candidate.claim == claim:
                result = prove_candidate(problem, candidate)
                if all(distinct(result, other) for other in results):
                    results.append(result)
                    places[result] = candidate.at
            if len(results) * problem.size**2 > BUDGET:
                break
    if not results:
        name, interval = problem.range
        raise Undecided(
            f"continuation found none for {name} in {interval}, on the cycles that it followed; "
            "try a wider range, or another period"
        )
    return sorted(results, key=places.__getitem__)


def _candidates(problem: Problem, period: int) -> Iterator[Candidate]:
    for branch in each_branch(problem, period):
        for found in branch.bifurcations:
            yield _candidate(found, branch.period, problem.even)


def _candidate(found: Bifurcation, period: int, mirror: bool) -> Candidate:
    """If a cycle's second half mirrors its first, take half the steps and then T. A pitchfork
    that breaks the cycle's symmetry is an ordinary flip of that map."""
    system, state = found.step.system, found.state
    half = Iterate(system, period // 2)
    mirrored = mirror and period % 2 == 0
    mirrored &= bool(np.abs(system.signs * half(state) - state).max() < 1e-6 * np.abs(state).max())
    step = half if mirrored else Iterate(system, period)
    jacobian = step.jacobian(state)
    values, vectors = np.linalg.eig(system.signs[:, None] * jacobian if mirrored else jacobian)
    k = np.abs(np.abs(values) - 1).argmin()
    return Candidate(step.steps, mirrored, state, found.value, complex(values[k]), vectors[:, k])


def prove_candidate(problem: Problem, candidate: Candidate) -> Result:
    assert problem.range
    for bits in (192, 512):
        try:
            with precision(bits):
                witness = witness_for(problem, candidate)
            result = decide(candidate.claim, problem, witness)
            if result.proved:
                return result
            reason = result.statement
            break
        except OutOfReach as error:
            reason = str(error)
            break
        except Undecided as error:
            reason = str(error)
    place = f"near {problem.range[0]} = {candidate.at:.10g}"
    return undecided(candidate.claim, problem, f"one was observed {place}, but {reason}")


def witness_for(problem: Problem, candidate: Candidate) -> dict[str, Any]:
    assert problem.range
    require_moving(System(problem, **{problem.range[0]: candidate.at}), candidate.state)
    real, pivot = REAL_MULTIPLIER[candidate.claim], int(np.abs(candidate.vector).argmax())
    q = candidate.vector / candidate.vector[pivot]
    guess = [*candidate.state, candidate.at, *q.real]
    if not real:
        guess += [*q.imag, np.angle(candidate.multiplier)]
    system = CriticalSystem(ReturnMap(problem, candidate.steps, candidate.mirrored), real, pivot)
    polished = polish(system.residual, system.jacobian, list(map(float, guess)))
    point, radius, zero = isolate(system.residual, system.jacobian, polished)
    try:
        frame = stability_frame(Critical(system, zero).remainder())
    except ZeroDivisionError:
        frame = None
    if frame is None:
        raise Undecided("a second multiplier lies on the unit circle, or very near it")
    shape = {"steps": candidate.steps, "mirrored": candidate.mirrored, "pivot": pivot}
    return {**shape, "point": point, "radius": radius, "frame": frame}
