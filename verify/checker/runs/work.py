"""The choice of arithmetic for a run or a basin, and the limits on their work."""

from collections.abc import Iterator

from verify.checker.runs.matrices import InArb, InFloats, Matrices
from verify.core.results import ARB_ONLY
from verify.model.errors import OutOfReach
from verify.model.problem import Problem

MAX_SIZE, MAX_STEPS, MAX_BITS, MAX_PERIOD = 2500, 10**6, 2**14, 1024
# The limit on period × size². A proof keeps about ten matrices for each point of a cycle.
MAX_ENTRIES = 2 * MAX_SIZE**2
# In microseconds of one core, very roughly.
MAX_WORK = 2 * 10**9
MAX_RETRY = 2 * 10**7
# Finding an orbit and its norms costs about so many steps, for each of its points.
STEPS_PER_POINT = 16
# Arb's matrices are the quicker up to this size.
SMALL = 32


def prefers_floats(problem: Problem) -> bool:
    return problem.size > SMALL or problem.loss.network is not None


def step_work(problem: Problem, bits: int, floats: bool | None = None) -> float:
    size, cost = problem.size, problem.loss.cost
    gradient = (10 * size + cost / problem.dimension / 2) * (1 + (bits / 1024) ** 1.5)
    in_floats = prefers_floats(problem) if floats is None else floats
    matrices = (size**3 + 20 * cost) / (1000 if in_floats else 20)
    return 100 + 30 * size + gradient + matrices


def affordable_steps(problem: Problem, bits: int, work: float = MAX_WORK) -> int:
    return min(MAX_STEPS, int(work / step_work(problem, bits)))


def arithmetics(problem: Problem, steps: int, bits: int) -> Iterator[Matrices]:
    """The arithmetics to try in turn. If float balls fail, Arb is tried where it is cheap."""
    if problem.size > MAX_SIZE or steps > affordable_steps(problem, bits):
        raise OutOfReach(f"{steps:,} steps of this size at {bits:,} bits pass the limit on work")
    if floats := prefers_floats(problem) and not ARB_ONLY.get():
        yield InFloats()
    if not floats or steps * step_work(problem, bits, floats=False) < MAX_RETRY:
        yield InArb()
