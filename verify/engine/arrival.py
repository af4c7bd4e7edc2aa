"""When a float run arrives on an orbit, and how much precision it uses up on the way."""

from typing import NamedTuple

import numpy as np

from verify.engine.kernels.kernel import Ensemble
from verify.engine.system import System
from verify.model.errors import Undecided

FIRST_STRIDE, MOST_STRIDE = 16, 512
RETURN = 1e-10  # a run that repeats to within this relative gap has arrived
# A change in the memory counts relative to its size, or to this many times ε once it dies away.
MEMORY_FLOOR = 1e4


class Arrival(NamedTuple):
    steps: int
    period: int
    bits: float  # log₂ of the greatest factor by which an error grew over any part of the run
    state: np.ndarray


@np.errstate(all="ignore")
def arrival(system: System, state: np.ndarray, age: float, most: int, longest: int) -> Arrival:
    """Look for a period up to `longest`, for about `most` steps."""
    run, bits, worst, total = Ensemble(system, state[None], ages=age), 0.0, 0.0, 0.0
    while True:
        window = run.record(min(longest, 8 + run.steps // 16) + 1)[0]
        if not np.abs(window).max() < 1e100:
            raise Undecided("the run in floats diverges")
        if period := _period(system, window):
            return Arrival(run.steps, period, worst, window[-1])
        if run.steps >= most:
            chaotic = total > 64 and bits > worst - 64
            raise Undecided(
                f"the run in floats {'looks chaotic, and ' * chaotic}has not settled on a point or "
                f"a cycle after {run.steps:,} steps"
            )
        stride = min(max(run.steps // 4, FIRST_STRIDE), MOST_STRIDE)
        growth = float(np.nan_to_num(run.measure(stride)[0, 0] / np.log(2), neginf=0, posinf=0))
        bits, total = max(0.0, bits + growth), total + growth
        worst = max(worst, bits)


def _period(system: System, window: np.ndarray) -> int:
    d = system.dimension
    sizes = np.repeat(1 + np.abs(window).reshape(len(window), -1, d).max(axis=(0, 2)), d)
    if system.rule.adaptive:
        sizes[-d:] = window[:, -d:].max() + MEMORY_FLOOR * system.settings["eps"] / system.scale
    gaps = (np.abs(window[-2::-1] - window[-1]) / sizes).max(axis=1)
    return next((k for k, gap in enumerate(gaps.tolist(), 1) if gap < RETURN), 0)
