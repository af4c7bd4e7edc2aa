"""Where a proved result places its minimum, orbit or circle, in the user's weights."""

from flint import arb

from verify.checker.adaptive.antipodal_orbit import AntipodalOrbit
from verify.checker.claims.circle import AttractingCircle
from verify.checker.claims.periodic import Periodic
from verify.checker.claims.threshold import Threshold
from verify.checker.dynamics.bifurcation import Bifurcates
from verify.checker.edge_coupling.two_cycles import IsolatedCycle
from verify.checker.networks.proofs import NetworkOrbit
from verify.checker.runs.limits import Limit
from verify.core.conclusions import Conclusion
from verify.core.maps import Map


def located(conclusion: Conclusion) -> list[list[arb]]:
    """Some or all points of the object, or none if the conclusion locates nothing."""
    problem = conclusion.problem
    step, origin = Map(problem), problem.loss.origin
    match conclusion:
        case Threshold():
            return [list(map(arb, conclusion.minimum or origin))]
        case Limit():
            return [list(map(arb, conclusion.minimum or conclusion.weights or ()))]
        case AntipodalOrbit():
            states = list(conclusion.points)
        case IsolatedCycle():
            states = list(map(list, conclusion.positions))
        case Periodic() | NetworkOrbit():
            states = conclusion.cycle
        case AttractingCircle():
            states = [conclusion.state]
        case Bifurcates():
            states = conclusion.cycle
            step = Map(problem, **dict.fromkeys(problem.box, conclusion.at))
        case _:
            return []
    return [[x + o for x, o in zip(step.weights(state), origin)] for state in states]
