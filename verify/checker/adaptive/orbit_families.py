"""Period-two orbits of an adaptive optimizer on a singular Hessian, which come in families.

The argument is in docs/claims/singular.md.
"""

from dataclasses import dataclass
from typing import cast

from verify.checker.adaptive.antipodal_orbit import AntipodalOrbit, swing
from verify.checker.isolation import Orbit
from verify.checker.sharpness import NULL_SPACE, require_argued
from verify.core.arithmetic import BallArithmetic, Matrix, Vector
from verify.core.conclusions import Theorem
from verify.core.equations import Reduced
from verify.core.maps import Map
from verify.core.values import about, at_least
from verify.losses.singular import Singular
from verify.model.problem import Problem
from verify.model.rules import Argument


class Transverse(Reduced):
    """The reduced equation, with the multipliers of states taken modulo the null space."""

    def monodromy(self, X: Vector) -> Matrix:
        """T·DG is −1 on the null space. Adding a projection on it makes that 0, and keeps the
        other eigenvalues."""
        balls, size = cast(BallArithmetic, self.numbers), self.dimension * len(self.map.rule.state)
        assert self.map.loss.singular and self.map.rule.translates
        position = balls.stacked(balls.rows(balls.identity(size))[: self.dimension])
        projection = self.map.loss.singular.null_projection(balls)
        return super().monodromy(X) + balls.congruent(projection, position)


@dataclass(frozen=True)
class OrbitFamily(AntipodalOrbit):
    """`unstable` counts the multipliers other than the 1 along the null space."""

    rank: int

    @property
    def theorems(self) -> list[Theorem]:
        return [*super().theorems, NULL_SPACE]

    @property
    def statement(self) -> str:
        return (
            "About each minimum there is an orbit of least period two on which the weights swing "
            "by ±h·X, with the same X ≠ 0. Each has the multiplier 1 along the Hessian's null "
            f"space, of dimension {self.problem.dimension - self.rank}. {self._stability} "
            f"{self.grounds}"
        )

    @property
    def grounds(self) -> str:
        return (
            f"No period-two orbit outside this family has its X within {at_least(self.radius, 3)} "
            "of the witness's point in every coordinate (Krawczyk's test)."
        )

    @property
    def _stability(self) -> str:
        if self.unstable is None:
            return "The others could not all be separated from the unit circle."
        if self.unstable:
            return (
                f"Of the others, none is on the unit circle and {self.unstable} outside it, so "
                "each orbit is unstable."
            )
        return (
            "All the others lie inside the unit circle, so every state near one of these orbits "
            "converges to an orbit of the family near it."
        )

    @property
    def plain(self) -> str:
        return (
            f"A family of period-two orbits, one about each minimum, {self.fate}: on "
            f"each the weights swing up to {about(self.amplitude)} either side of its minimum, "
            f"and the loss stays {about(self.excess)} above its least value."
        )


def check_family(problem: Problem, model: Singular, witness: Orbit) -> OrbitFamily:
    require_argued(problem, Argument.ALTERNATION)
    require_argued(problem, Argument.THRESHOLD)
    unstable, X, amplitude, loss = swing(problem, model, Transverse(Map(problem)), witness)
    return OrbitFamily(problem, unstable, X, amplitude, loss, loss, witness.radius, model.rank)
