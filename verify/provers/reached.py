"""What a run reached, beside each bound that is proved for all runs. None of it is proved."""

from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from flint import arb

from verify.core.results import Result
from verify.core.values import at_most
from verify.engine.exploration import Exploration
from verify.engine.kernels.kernel import trajectory
from verify.engine.system import System
from verify.provers.observed import conditions

STEPS = 50_000
# A spike rises to this many times the mean loss, and ends when it is back at the median.
TALL = 3


@np.errstate(all="ignore")
def beside_bounds(exploration: Exploration, results: Sequence[Result]) -> list[str]:
    bounds: dict[str, Any] = {r.claim: r.conclusion for r in results if r.proved}
    mean, trapped = bounds.get("mean-gradient"), bounds.get("sharp-trapping")
    system, age, parts = exploration.system, exploration.ages[0], []
    if not (mean or trapped) or not np.isfinite(start := exploration.seen.final[0]).all():
        return []
    steps = max(100, min(STEPS, 10**7 // system.size, 10**9 // system.problem.loss.cost))
    states = trajectory(system, start, steps, age=age)
    if mean:
        sizes = [np.abs(system.gradient(part)).sum() for part in np.array_split(states, 50)]
        average = system.scale * sum(sizes) / steps
        parts.append(f"the gradient's 1-norm averaged {_beside(average, mean.gradient)}")
    if trapped:
        loss = excess(system, states)
        peak = _beside(loss.max(), trapped.excess)
        parts.append(f"the loss above its least value reached {peak}{_spikes(loss)}")
    words = ", and ".join(parts)
    return [f"In {steps:,} late steps of one run {words} ({conditions(system.problem, age)})."]


def excess(system: System, states: np.ndarray) -> np.ndarray:
    """How far a quadratic loss is above its least value, at each state."""
    loss = system.problem.loss
    assert (model := loss.quadratic)
    centre = np.array([a - b for a, b in zip(model.origin, loss.origin)], dtype=float)
    x = system.scale * states[:, : system.dimension] - centre
    return np.asarray((x @ model.floats * x).sum(axis=1) / 2)


def _beside(seen: float, bound: arb) -> str:
    return f"{seen:.3g} (proved long-run bound {at_most(bound, 3)})"


def spikes(loss: np.ndarray) -> list[float]:
    """The height of each spike."""
    median = np.median(loss)
    marked = np.flatnonzero((loss > TALL * loss.mean()) | (loss <= median))
    starts = marked[1:][np.diff((loss[marked] > median).astype(int)) > 0]
    return [loss[first:last].max() for first, last in pairwise([*starts, len(loss)])]


def _spikes(loss: np.ndarray) -> str:
    if len(heights := spikes(loss)) < 3:
        return ""
    return (
        f". It spiked past {TALL} times its mean about every {len(loss) // len(heights):,} steps, "
        f"typically to {np.median(heights):.2g}"
    )
