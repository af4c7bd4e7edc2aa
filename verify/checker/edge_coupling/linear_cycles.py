"""Two-cycles of gradient descent and the momentum methods on a quadratic, exactly.

They exist only if the critical sharpness 2κ is an eigenvalue, and then they fill a subspace. The
argument is in docs/claims/two-cycles.md.
"""

from dataclasses import dataclass

from flint import fmpq, fmpq_mat

from verify.checker.edge_coupling.minima import frictionless
from verify.checker.edge_coupling.two_cycles import EDGE_COUPLING, TwoCycle, coupling_inertia
from verify.checker.sharpness import ALTERNATION, exactly, side
from verify.core.conclusions import Detail, Refuted
from verify.losses.quadratic import Semidefinite
from verify.losses.spectrum import count_above
from verify.model.exact import show
from verify.model.problem import Problem
from verify.symbolic.steady import antipodal


@dataclass(frozen=True)
class LinearCycles(TwoCycle):
    """`unstable` is None if they are marginal, since a count of 0 would say that they attract."""

    stability: str
    twice_kappa: Detail[fmpq]
    multiplicity: Detail[int]

    theorems = (ALTERNATION, EDGE_COUPLING)

    @property
    def statement(self) -> str:
        centre = "a minimum" if self.problem.singular else "the minimum"
        return (
            f"The critical sharpness, {show(self.twice_kappa)}, is an eigenvalue of the Hessian. "
            f"The orbits of least period two are exactly those that swing about {centre} by a "
            f"nonzero vector of its eigenspace, which has dimension {self.multiplicity}. "
            f"{self._fate} {self.grounds}"
        )

    @property
    def grounds(self) -> str:
        return f"The values give one of these orbits. {self.about_inertia}"

    @property
    def plain(self) -> str:
        return f"There are period-two orbits of every amplitude. {self._fate}"

    @property
    def _fate(self) -> str:
        if self.unstable:
            outside = f"{self.unstable} of its multipliers outside the unit circle"
            return f"Each is unstable, with {outside}."
        drift = ", and almost every nearby start drifts away linearly" * frictionless(self.problem)
        return f"Each is marginal, with a multiplier 1 and none larger: none attracts{drift}."


def check_linear(problem: Problem, model: Semidefinite) -> LinearCycles:
    d, rank = problem.dimension, model.rank
    critical = exactly(problem, antipodal(problem.rule).critical_sharpness)
    below, too_near = side(problem, model) == "below", "2κ is too near an eigenvalue to tell"
    above, equal = (0, 0) if below else count_above(model.matrix, critical, too_near)
    if not equal:
        raise Refuted(
            "There is no orbit of period two: on a quadratic one exists only if "
            f"the critical sharpness, {show(critical)}, is an eigenvalue of the Hessian, "
            "and it is not.",
            ALTERNATION,
        )
    step = _null_vector(model.matrix - critical * model.matrix**0)
    here, there = ([x + sign * e for x, e in zip(model.origin, step)] for sign in (1, -1))
    return LinearCycles(
        problem,
        unstable=above or None,
        positions=(here, there),
        determinant_sign=0,
        # In centred coordinates the Hessian of R is 2·diag(A, A − 2κI).
        inertia=coupling_inertia(problem, rank + above, d - above - equal, d - rank + equal),
        stability="unstable" if above else "marginal",
        twice_kappa=critical,
        multiplicity=equal,
    )


def _null_vector(matrix: fmpq_mat) -> list[fmpq]:
    basis, _ = matrix.numer_denom()[0].nullspace()
    vector = [fmpq(row[0]) for row in basis.tolist()]
    pivot = max(vector, key=abs)
    return [x / pivot for x in vector]
