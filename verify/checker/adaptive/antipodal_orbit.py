"""Period-two orbits of an adaptive optimizer on a quadratic loss.

The argument is in docs/claims/period-two.md.
"""

from dataclasses import dataclass

from flint import arb, fmpq

from verify.checker.isolation import Orbit
from verify.checker.sharpness import ALTERNATION, hessian_of, side
from verify.core.arb_balls import ARB, largest, nonzero, require
from verify.core.conclusions import KRAWCZYK, STEIN, Detail, Invariant, Refuted, Theorem, describe
from verify.core.equations import Reduced
from verify.core.maps import Map
from verify.core.values import about, at_least
from verify.losses.quadratic import Semidefinite
from verify.model.problem import Problem
from verify.model.rules import Argument

# With these every period-two orbit is antipodal, and there is none up to the threshold.
ONLY_ANTIPODAL = frozenset([Argument.ALTERNATION, Argument.THRESHOLD])
REDUCTION = Theorem("antipodal orbits solve the reduced equation", "docs/claims/period-two.md")


@dataclass(frozen=True)
class AntipodalOrbit(Invariant):
    X: list[arb]
    amplitude: arb
    loss: arb
    excess: Detail[arb]  # of the loss over its least value
    radius: Detail[fmpq]

    @property
    def alone(self) -> bool:
        """Whether every period-two orbit is antipodal, so that uniqueness holds among all."""
        return self.problem.rule.arguments >= ONLY_ANTIPODAL

    @property
    def theorems(self) -> list[Theorem]:
        return [REDUCTION, KRAWCZYK, STEIN, *[ALTERNATION] * self.alone]

    @property
    def points(self) -> list[list[arb]]:
        return [self.X, [-x for x in self.X]]

    @property
    def statement(self) -> str:
        return (
            "There is an orbit of least period two on which the weights swing about the minimum "
            f"by ±h·X, with X ≠ 0. {describe(self.unstable)} {self.grounds}"
        )

    @property
    def grounds(self) -> str:
        rivals = "period-two orbit" if self.alone else "orbit of this form"
        return (
            f"No other {rivals} has its X within {at_least(self.radius, 3)} of the witness's point "
            "in every coordinate (Krawczyk's test)."
        )

    @property
    def plain(self) -> str:
        return (
            f"A period-two orbit {self.fate}: on it the weights swing up to "
            f"{about(self.amplitude)} either side of the minimum, and the loss stays "
            f"{about(self.excess)} above its least value."
        )

    @property
    def minor(self) -> bool:
        return not self.attracts


def check_orbit(problem: Problem, witness: Orbit) -> AntipodalOrbit:
    model = hessian_of(problem)
    unstable, X, amplitude, excess = swing(problem, model, Reduced(Map(problem)), witness)
    loss = model.least(ARB) + excess
    return AntipodalOrbit(problem, unstable, X, amplitude, loss, excess, witness.radius)


def swing(
    problem: Problem, model: Semidefinite, equation: Reduced, witness: Orbit
) -> tuple[int | None, list[arb], arb, arb]:
    """Prove that the witness's box holds an orbit. Returns its number of unstable multipliers, its
    position X, its amplitude, and ½xᵀAx on it."""
    if problem.rule.arguments >= ONLY_ANTIPODAL and side(problem, model) != "above":
        raise Refuted(
            "There is no orbit of period two: one exists only if the learning rate is "
            "above the threshold h*, and this one is not.",
            ALTERNATION,
            REDUCTION,
        )
    X = witness.zero(equation)
    require(any(map(nonzero, X)), "the orbit could not be told from the minimum")
    amplitude = problem["lr"] * largest(map(abs, X))
    return witness.unstable(equation, X), X, amplitude, equation.map.value(X)
