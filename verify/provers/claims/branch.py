"""Choosing a branch of period-two orbits, and how much of it needs no boxes.

Just above the threshold, the theorem of docs/claims/branch.md gives the orbit.
"""

from contextlib import suppress
from typing import Any

from flint import arb, fmpq

from verify.checker.adaptive.boxes import Line, line_through
from verify.checker.adaptive.branches import require_near_threshold
from verify.checker.claims.branch import require_small
from verify.checker.sharpness import threshold_of
from verify.core.results import Result, Verdict, decide
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import precision, rational, to_decimal
from verify.model.problem import Problem
from verify.model.progress import tick


def prove(problem: Problem) -> list[Result]:
    """The branch born at the threshold, or the one nearest to a start that the user gave."""
    from verify.provers.branch_choice import chosen_position

    line = line_through(problem)
    whole = decide("branch", problem, {"newborn": True})
    if whole.verdict == Verdict.REFUTED:
        return [whole]
    with precision(128):
        threshold = threshold_of(line.base)
        position = chosen_position(line.at(line.low)) if line.low > threshold else None
        if whole.proved and position is None:
            return [whole]
        require_small(problem)
        witness = _witness(line, threshold, position)
    return [decide("branch", problem, witness)]


def _witness(line: Line, threshold: arb, position: Any) -> dict[str, Any]:
    from verify.provers.branch_choice import orbit_near, primary_orbit
    from verify.provers.stretches import Cover

    reach = _reach_of_theorem(line, threshold) if position is None else None
    if reach is not None:
        origin, from_threshold = reach, True
    elif line.low > threshold:
        origin, from_threshold = line.low, False
    else:
        raise OutOfReach(
            "the greatest eigenvalue is multiple or nearly so, and several branches may be born "
            "at the threshold; try a range that begins above it"
        )
    there = line.at(origin)
    gradient = primary_orbit(there, threshold) if position is None else orbit_near(there, position)
    return {"newborn": from_threshold, "chain": Cover(line, origin, gradient).run()}


def _reach_of_theorem(line: Line, threshold: arb) -> fmpq | None:
    """A learning rate of the range, well above h*, up to which `require_near_threshold` holds."""
    excess = (line.high / threshold - 1).min(arb(1))
    while (excess := excess * 0.75) > 1e-13:
        tick()
        lr = rational(to_decimal((threshold * (1 + excess)).mid().fmpq(), 18))
        if lr < line.low:
            break
        with suppress(Undecided):
            require_near_threshold(line.at(lr))
            return lr
    return None
