"""The user's own run on a network, continued in stages from the problem's start."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass

import numpy as np

from verify.engine.batch import Batch
from verify.engine.classify import WINDOW, observe
from verify.engine.exploration import Exploration
from verify.engine.kernels.kernel import Ensemble
from verify.engine.starts import age_of_start, start
from verify.engine.system import System
from verify.model.rules import POWERS

SHORTEST = 1024  # steps in a stage

Advance = Callable[[int], None]  # counts steps, for the display of progress


@dataclass(frozen=True)
class Stage:
    """The run after so many `steps`."""

    system: System
    steps: int
    window: np.ndarray  # the last states

    @property
    def finite(self) -> bool:
        return bool(np.isfinite(self.window).all())

    def ensemble(self, vectors: int, advance: Advance) -> Ensemble:
        age = age_of_start(self.system.problem) + self.steps
        return Ensemble(self.system, self.window[-1:], vectors, age, advance)

    def explored(self, measure: int, advance: Advance) -> Exploration:
        """The class of the run over some further steps."""
        ensemble = self.ensemble(1, advance)
        seen = observe(ensemble, 0, measure if self.finite else 1)
        return Exploration(self.system, seen, self.steps + ensemble.steps, ensemble.batch.ages)


def stages(system: System, steps: int, advance: Advance) -> Iterator[Stage]:
    """The run, stage by stage. The first needs no compiled kernel, in case the run has arrived."""
    yield (stage := Stage(system, WINDOW, _first_states(system)))
    ensemble = stage.ensemble(0, advance)
    while stage.finite and stage.steps + WINDOW < steps:
        ensemble.advance(min(max(SHORTEST, stage.steps // 4), steps - stage.steps) - WINDOW)
        window = ensemble.record(WINDOW)[0]
        yield (stage := Stage(system, WINDOW + ensemble.steps, window))


@np.errstate(all="ignore")
def _first_states(system: System) -> np.ndarray:
    """The first window of the run, stepped in NumPy."""
    rule, states = system.rule, [start(system)]
    update = system.bound(rule.corrected or rule.update, *POWERS, *rule.inputs)
    clock = Batch(system, 1, ages=age_of_start(system.problem))
    for step in range(1, WINDOW + 1):
        powers = clock.aged(step).powers[0] if rule.corrected else np.zeros(len(POWERS))
        variables = *system.own, *np.split(states[-1], len(rule.state))
        states.append(np.concatenate(update(*powers, *variables, system.gradient(states[-1]))))
    return np.array(states[1:])
