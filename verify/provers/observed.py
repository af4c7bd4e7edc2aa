"""What an exploration saw, in plain words. None of it is proved.

Each sentence must be true when quoted alone, so each says what was run.
"""

from collections import Counter

import numpy as np

from verify.checker.networks.proofs import loss_name
from verify.engine.classify import Observations
from verify.engine.doubts import REASONS, Doubt
from verify.engine.exploration import Exploration
from verify.engine.kernels.kernel import trajectory
from verify.engine.lengths import STEPS, run_length
from verify.engine.starts import AUTONOMOUS, age_of_start, start, start_is_given
from verify.engine.system import System
from verify.model.motion import Motion
from verify.model.problem import Problem

WORDS = {
    Motion.FIXED_POINT: "came to rest",
    Motion.PERIOD_TWO: "settled on a period-two orbit",
    Motion.TORUS: "moved on an invariant circle or torus",
    Motion.CHAOTIC: "moved chaotically",
    Motion.UNCLASSIFIED: "kept moving, perhaps on a longer cycle",
    Motion.DIVERGED: "diverged",
}
CONTRACTING = "kept moving while slowly contracting, perhaps onto a cycle or a point"
SAMPLE = 2048


def observations(exploration: Exploration) -> list[str]:
    system, seen, ages = exploration.system, exploration.seen, exploration.ages
    for name, value in system.settings.items():
        if name.startswith("beta") and value == 1:
            return [f"Nothing, since floats cannot tell this {name} from 1."]
    own, *others = (_words(seen, run) for run in range(len(ages)))
    first = f"Over {exploration.steps:,} steps {whose_run(system.problem)} {own}"
    if seen.doubt[0] == Doubt.NONE and seen.motion[0] not in (Motion.FIXED_POINT, Motion.DIVERGED):
        first += f" (leading Lyapunov exponent {seen.exponent[0]:.2g} a step)"
        first += _sizes(exploration)
        if _touches_minimum(system):
            first += "; but first it came within rounding of the minimum, where a real run can stay"
        if system.problem.singular and seen.motion[0] != Motion.PERIOD_TWO:
            first += "; the weights may also wander along the Hessian's null space"
    elif seen.doubt[0] == Doubt.DRIFTING and zigzags(weights := system.weights(seen.window[0])):
        jump = np.abs(np.diff(weights, axis=0)).max()
        first += f"; its weights also jumped back and forth, lately by up to {jump:.3g} a step"
    sentences = [first, *([_tally(others)] if others else [])]
    return [f"{text} ({conditions(system.problem, age)})." for text, age in zip(sentences, ages)]


def zigzags(weights: np.ndarray) -> bool:
    """Whether two steps of these successive weights lead less far than one."""
    one, two = (np.linalg.norm(weights[lag:] - weights[:-lag]) for lag in (1, 2))
    return bool(two < one)


def whose_run(problem: Problem) -> str:
    if problem.x0 is not None:
        return "the run from the model's weights" if problem.loss.network else "the run from x0"
    return f"the run from {'the given' if start_is_given(problem) else 'a default'} start"


def conditions(problem: Problem, age: float) -> str:
    """The conditions of a float run, which the user's own may not share. For `age` see `starts`."""
    parts = [problem.loss.stand_in.removeprefix("the ")] if problem.loss.stand_in else []
    own = problem.loss.caveats
    if problem.loss.network:  # its caveats are those of a proof
        parts, own = ["full batch", "in float64"], []
    if problem.rule.corrected:
        limit = "Adam without bias correction"
        parts.append(limit if age == AUTONOMOUS else "Adam with bias correction")
    return "; ".join([*parts, "constant learning rate", *problem.rule.caveats, *own])


def _words(seen: Observations, run: int) -> str:
    if seen.doubt[run] != Doubt.NONE:
        return REASONS[seen.doubt[run]]
    if seen.motion[run] == Motion.TORUS and seen.exponent[run] < -4 * seen.errors[run, 0] - 1e-9:
        return CONTRACTING
    return WORDS[Motion(seen.motion[run])]


@np.errstate(all="ignore")
def _touches_minimum(system: System) -> bool:
    """Whether the run comes so near the minimum that weights in float64 would round onto it.

    Ours are measured from the minimum, so they keep digits that the user's weights lose.
    """
    origin = np.array(system.loss.origin, dtype=float)
    if not origin.any():
        return False
    steps = min(STEPS, 10**7 // system.size, 10**9 // system.dimension**2)
    states = trajectory(system, start(system), steps, age=age_of_start(system.problem))
    rounded = np.trunc(system.weights(states) / (4 * np.spacing(origin)))
    return bool((system.gradient(rounded) == 0).any())


def _tally(runs: list[str]) -> str:
    if len(set(runs)) == 1:
        return f"All {len(runs)} random starts {runs[0]}"
    counts = "; ".join(f"{count} {words}" for words, count in Counter(runs).most_common())
    return f"Of {len(runs)} random starts, {counts}"


def _sizes(exploration: Exploration) -> str:
    """The swing and the mean loss over some more steps. The sentence says how many, since so short
    a sample may fall between two spikes."""
    system, problem = exploration.system, exploration.system.problem
    count = SAMPLE if run_length(problem) == STEPS else SAMPLE // 8
    states = trajectory(system, exploration.seen.final[0], count, age=exploration.ages[0])
    swing = system.scale * np.ptp(states[:, : system.dimension], axis=0).max() / 2
    mean = f"{system.value(states).mean():.3g}"
    return (
        f": in {count:,} more steps the weights swung up to {swing:.3g} either way, and the "
        f"{loss_name(problem)} averaged {mean}"
    )
