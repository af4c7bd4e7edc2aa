"""Finding period-two orbits and proving each."""

from collections.abc import Sequence

from verify.checker.isolation import MAX_DIMENSION
from verify.core.results import Result, Verdict, decide, undecided
from verify.engine.critical_points import find_cycles
from verify.engine.exploration import Exploration, explore
from verify.model.motion import Motion
from verify.model.problem import Problem
from verify.model.rules import Argument
from verify.provers.antipodal import guesses
from verify.provers.claims import periodic
from verify.provers.observed import whose_run
from verify.provers.orbit import prove_antipodal, prove_cycle
from verify.provers.selection import collect
from verify.provers.suggestions import proving

# In a larger state an orbit's stability takes seconds. `certify` skips it if every run is chaotic.
CHEAP_SIZE = 300


def prove(problem: Problem) -> list[Result]:
    """Every orbit found, as far as the size of the problem allows."""
    if problem.loss.network:
        from verify.provers.networks import search_cycle

        return [search_cycle(problem)]
    if not periodic.reduces_to_positions(problem):
        return periodic.prove(problem, period=2)
    return _orbits(problem, None, limit=max(2, 4000 // problem.dimension**2))


def for_certify(problem: Problem, exploration: Exploration) -> Sequence[Result | str]:
    """The attracting orbits; or, if none attracts, the first one found."""
    if not periodic.reduces_to_positions(problem):
        return []
    dear = problem.size > CHEAP_SIZE and problem.dimension <= MAX_DIMENSION
    if dear and (exploration.seen.motion == Motion.CHAOTIC).all():
        return [f"{proving('period-two')} looks for orbits of period two, though no run met one."]
    results = _orbits(problem, exploration, limit=max(1, min(16, 800 // problem.dimension**2)))
    attracting = [result for result in results if result.values.get("unstable") == 0]
    return attracting or results[:1]


def _orbits(problem: Problem, exploration: Exploration | None, limit: int) -> list[Result]:
    bare = decide("period-two", problem)
    linear = problem.semidefinite and Argument.LINEAR in problem.rule.arguments
    if bare.verdict == Verdict.REFUTED or linear or problem.dimension > MAX_DIMENSION:
        return [bare]
    antipodal = problem.rule.adaptive and (problem.quadratic or problem.singular)
    if antipodal and (problem.mirrored or Argument.ALTERNATION not in problem.rule.arguments):
        seen = (exploration or explore(problem)) if problem.mirrored else explore(problem.centred())
        positions = guesses(seen.system, seen.ends(Motion.PERIOD_TWO), exploration is None)
        found = collect((prove_antipodal(problem, guess) for guess in positions), limit)
    else:
        seen = exploration or explore(problem)
        attempts = (prove_cycle(problem, guess) for guess in find_cycles(seen).tolist())
        found = collect(attempts, min(limit, 4 if exploration else 64))
        if not any(result.proved for result in found):
            # `certify` is silent about a cycle that nothing suggests.
            suggested = exploration is None or seen.motion == Motion.PERIOD_TWO
            return [_none_found(problem, seen)] if suggested else []
    return sorted(found, key=lambda result: result.values.get("unstable") != 0)


def _none_found(problem: Problem, exploration: Exploration) -> Result:
    reason = "the search could isolate no two-cycle"
    if exploration.motion == Motion.DIVERGED:
        reason += f", and {whose_run(problem)} diverged; try a smaller lr, or another x0"
    elif exploration.motion == Motion.PERIOD_TWO:
        reason += ", though the run alternates; it may be degenerate, or still converging slowly"
    return undecided("period-two", problem, reason)
