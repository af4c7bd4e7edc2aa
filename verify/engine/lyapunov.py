"""The Lyapunov spectrum of one trajectory."""

import json
import math
from dataclasses import dataclass

from verify.engine.classify import observe
from verify.engine.doubts import REASONS, Doubt
from verify.engine.kernels.kernel import Ensemble
from verify.engine.lengths import require_count, run_lengths
from verify.engine.starts import age_of_start, start
from verify.engine.system import System
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.model.progress import task, watch

# By default a state of up to `WHOLE_SPECTRUM` numbers gets all its exponents. A larger one gets the
# `LEADERS` largest, as does a network, where each exponent costs as much as the run.
WHOLE_SPECTRUM, LEADERS = 100, 4


@dataclass(frozen=True, repr=False)
class Spectrum:
    """Finite-time exponents for each step of the map, largest first. Observed, not proved."""

    exponents: list[float]
    errors: list[float]  # standard errors, from the scatter of ten parts of the run
    motion: str
    steps: int
    doubt: str = ""  # what the run did, if that is why it is unclassified
    nullity: int = 0  # the number of exponents 0 along a singular Hessian's null space, left out

    def to_json(self) -> str:
        def numbers(values: list[float]) -> list[float | None]:
            return [value if math.isfinite(value) else None for value in values]

        found = {"exponents": numbers(self.exponents), "errors": numbers(self.errors)}
        return json.dumps({**found, "motion": self.motion})

    def __repr__(self) -> str:
        if self.motion == Motion.DIVERGED.label and not math.isfinite(self.exponents[0]):
            return "Observed, not proved: the trajectory diverged, so it has no exponents."
        if self.doubt == REASONS[Doubt.OVERFLOW]:
            return f"Observed, not proved: the trajectory {self.doubt}, so it has no exponents."
        lines = [
            f"  {exponent:+.6f}" + (f" ± {error:.1e}" if math.isfinite(error) else "")
            for exponent, error in zip(self.exponents, self.errors)
        ]
        head = f"Lyapunov exponents for each step, over {self.steps:,} steps:"
        why = f" The trajectory {self.doubt}." if self.doubt else ""
        if self.nullity:
            lines.append(f"Left out: {self.nullity} more, all 0, along the Hessian's null space.")
        return "\n".join([head, *lines, f"Observed, not proved. Class: {self.motion}.{why}"])


def lyapunov(
    problem: Problem,
    discard: int | None = None,
    measure: int | None = None,
    count: int | None = None,
    progress: bool = False,
    time_limit: float | None = None,
) -> Spectrum:
    """The `count` largest exponents of the trajectory from the problem's start."""
    discard, measure = run_lengths(problem, discard, measure)
    if count is None:
        whole = problem.size <= (LEADERS if problem.loss.network else WHOLE_SPECTRUM)
        count = problem.transverse_size if whole else LEADERS
    require_count("count", count, 1, problem.transverse_size)
    system = System(problem)
    aligning = min(discard // 2, measure // 10)  # the tangents have a transient of their own
    with watch(time_limit, progress), task("Running", "steps", discard + measure) as advance:
        ensemble = Ensemble(system, start(system)[None], count, age_of_start(problem), advance)
        ensemble.advance(discard - aligning)
        ensemble.measure(aligning)
        seen = observe(ensemble, 0, measure)
    label, doubt = Motion(seen.motion[0]).label, REASONS.get(seen.doubt[0], "")
    exponents, errors = seen.exponents[0].tolist(), seen.errors[0].tolist()
    return Spectrum(
        exponents, errors, label, measure, doubt, problem.size - problem.transverse_size
    )
