"""A first look at a problem from several starts, which the provers then follow up."""

from dataclasses import dataclass

import numpy as np

from verify.engine.classify import Observations, observe
from verify.engine.kernels.kernel import Ensemble, step_cost
from verify.engine.kernels.source import LANES, MAX_UNROLLED
from verify.engine.kernels.tables import table_of
from verify.engine.lengths import STEPS, run_length
from verify.engine.starts import ages_of_scattered, scattered
from verify.engine.system import System
from verify.model.motion import Motion
from verify.model.problem import Problem

# About a second of work.
MULTIPLICATIONS = 2 * 10**9


@dataclass(frozen=True, eq=False)
class Exploration:
    """Trajectory 0 begins at the problem's start, and the others at random."""

    system: System
    seen: Observations
    steps: int
    ages: np.ndarray  # of each run, at its end

    @property
    def motion(self) -> Motion:
        """The class of the trajectory from the problem's start."""
        return Motion(self.seen.motion[0])

    def ends(self, *motions: Motion) -> np.ndarray:
        """The final states of the trajectories in these classes."""
        return self.seen.final[np.isin(self.seen.motion, motions)]


def explore(problem: Problem) -> Exploration:
    system, d = System(problem), problem.dimension
    count = LANES if d <= MAX_UNROLLED else 4 if d <= 50 else 1
    if table_of(problem.loss):  # each run takes its own time
        count = min(count, 4)
    steps = min(STEPS, max(1000, MULTIPLICATIONS // (count * step_cost(problem.loss))))
    if problem.loss.network:  # its weights are the user's, and random ones say little of them
        count, steps = 1, run_length(problem)
    ages = ages_of_scattered(problem, count)
    ensemble = Ensemble(system, scattered(system, count), ages=ages)
    return Exploration(system, observe(ensemble, steps, steps), 2 * steps, ensemble.batch.ages)
