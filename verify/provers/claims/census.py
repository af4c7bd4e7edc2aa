"""Counting the period-two orbits, one block of the Hessian at a time."""

from verify.checker.adaptive.blocks import blocks, spectrum_above
from verify.checker.adaptive.saturation import applies, saturation
from verify.checker.claims.census import MAX_BLOCK, MAX_STEPS, PRECISIONS, require_small
from verify.checker.sharpness import hessian_of, side
from verify.core.results import Result, decide
from verify.engine.lengths import require_count
from verify.model.errors import OutOfReach
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.provers.subdivision import Search, TooLong
from verify.provers.suggestions import proving

# What `certify` can afford: steps times dimension.
QUICK_WORK = 6000
QUICK_DIMENSION = 60


def prove(problem: Problem, steps: int = MAX_STEPS) -> list[Result]:
    """`steps` limits the search."""
    require_count("steps", steps, 0)
    form, subdivisions = saturation(problem), []
    loss = hessian_of(problem)
    far_above = loss.extremes.greatest.high**2 > form.squared_sharpness * 10**50  # h > 1e25·h*
    with precision(PRECISIONS[far_above]):
        parts = blocks(loss.rows)
        # Only a block with several eigenvalues past the critical sharpness needs a search.
        crowded = [part for part in parts if spectrum_above(part, form.squared_sharpness)[0] > 1]
        for block in crowded:
            require_small(block)
        for block in crowded:
            search = Search(form, block, steps // len(crowded))
            subdivisions.append(search.run())
    return [decide("census", problem, {"subdivisions": subdivisions})]


def for_certify(problem: Problem, exploration: object) -> list[Result | str]:
    if not applies(problem) or problem.dimension > QUICK_DIMENSION or side(problem) != "above":
        return []
    try:
        return [*prove(problem, QUICK_WORK // min(problem.dimension, MAX_BLOCK))]
    except TooLong:
        return [f"{proving('census')} counts all the period-two orbits; it may take minutes."]
    except OutOfReach:
        return []
