"""The threshold of a quadratic needs no search; that of a formula needs its minima."""

from itertools import chain

from verify.core.results import Result, decide, undecided
from verify.engine.critical_points import explored_minima, find_minima
from verify.engine.exploration import Exploration
from verify.engine.starts import start
from verify.engine.system import System
from verify.model.problem import Problem
from verify.model.rules import Argument
from verify.provers.minima import NO_MINIMUM, prove_minimum
from verify.provers.safe_rate import safe_witness
from verify.provers.selection import collect

LIMIT = 16


def prove(problem: Problem) -> list[Result]:
    """One result for each minimum found, first the one that lies downhill from the start."""
    return _thresholds(problem, None)


def for_certify(problem: Problem, exploration: Exploration) -> list[Result]:
    """A few minima that attract and a few that do not, first those that the runs settled near."""
    if not (problem.quadratic or problem.rule.translates):
        return []  # `periodic` proves where the decay lets runs rest
    found = _thresholds(problem, exploration)
    kinds = ([r for r in found if r.conclusion.attracts == kind][:4] for kind in (True, False))
    return sorted(chain(*kinds), key=found.index)


def _thresholds(problem: Problem, exploration: Exploration | None) -> list[Result]:
    argued = Argument.THRESHOLD in problem.rule.arguments
    if problem.loss.singular or problem.quadratic or not (argued and problem.rule.translates):
        return [decide("threshold", problem, safe_witness(problem))]
    problem = problem.corners[0]  # no setting moves a minimum, so its witness serves a whole box
    system = System(problem)
    if problem.loss.network:
        from verify.provers.networks import prove_network_minimum

        return [prove_network_minimum(problem, start(system))]
    minima = system.scale * (explored_minima(exploration) if exploration else find_minima(system))
    found = collect((prove_minimum(problem, guess) for guess in minima.tolist()), LIMIT)
    return found or [undecided("threshold", problem, NO_MINIMUM)]
