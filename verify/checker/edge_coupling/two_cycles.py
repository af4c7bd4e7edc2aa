"""Two-cycles on any loss, as the critical points of the edge coupling.

The argument is in docs/claims/two-cycles.md.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from flint import acb, acb_mat, arb, arb_mat, fmpq

from verify.checker.edge_coupling.minima import frictionless, place
from verify.checker.isolation import Orbit
from verify.checker.sharpness import ALTERNATION, require_argued
from verify.core.arb_balls import ARB, apart, largest, nonzero, require
from verify.core.conclusions import KRAWCZYK, STEIN, Detail, Invariant, Theorem, describe
from verify.core.equations import Pair
from verify.core.inertia import inertia
from verify.core.maps import Map
from verify.core.stein import unstable_count
from verify.core.values import about, at_least
from verify.model.problem import Problem
from verify.model.rules import Argument, m, u

EDGE_COUPLING = Theorem(
    "two-cycles are critical points of the coupling", "docs/claims/two-cycles.md"
)


@dataclass(frozen=True)
class TwoCycle(Invariant):
    """`positions` are normalized as in a state. `inertia` is of the edge coupling's Hessian."""

    positions: Detail[tuple[Sequence[Any], Sequence[Any]]]
    determinant_sign: int
    inertia: list[int]

    def listed(self) -> dict[str, Any]:
        return name_points(self.problem, *self.positions) | super().listed()

    @property
    def about_inertia(self) -> str:
        name = "B" if _has_velocity(self.problem) else "R"
        return f"The Hessian of the edge coupling {name} has inertia {tuple(self.inertia)} there."


@dataclass(frozen=True)
class IsolatedCycle(TwoCycle):
    multipliers: list[list[arb]] | None
    determinant: arb
    amplitude: arb
    loss: arb
    radius: Detail[fmpq]

    theorems = (ALTERNATION, EDGE_COUPLING, KRAWCZYK, STEIN)

    @property
    def points(self) -> list[list[arb]]:
        x, y = self.positions
        return [[*x, *y], [*y, *x]]

    @property
    def statement(self) -> str:
        conservative = frictionless(self.problem) and Argument.LINEAR in self.problem.rule.arguments
        volume = " It cannot attract, since the map preserves volume." * conservative
        return (
            f"There is an orbit of least period two on which {self._motion}. "
            f"{describe(self.unstable)}{volume} {self.grounds}"
        )

    @property
    def grounds(self) -> str:
        reach = at_least(self.radius, 3) + " (in units of h)" * self.problem.rule.adaptive
        return (
            f"No other has both its positions within {reach} of the witness's in every coordinate "
            f"(Krawczyk's test). {self.about_inertia}"
        )

    @property
    def plain(self) -> str:
        return (
            f"A period-two orbit {self.fate}: on it {self._motion}, and the loss averages "
            f"{about(self.loss)}."
        )

    @property
    def _motion(self) -> str:
        rule, scale = self.problem.rule, self.problem.scale
        here, there = ([scale * x for x in position] for position in self.positions)
        weights = "the look-ahead weights" if u in rule.state else "the weights"
        return f"{weights} alternate between about {_places(self.problem, here, there)}"


def check_cycle(problem: Problem, witness: Orbit) -> IsolatedCycle:
    """The witness's point holds both positions."""
    require_argued(problem, Argument.ALTERNATION)
    equation = Pair(Map(problem))
    pair = witness.zero(equation, positions=2)
    G, (x, y) = equation.map, equation.halves(pair)
    require(apart(x, y), "the orbit could not be told from a fixed point")

    monodromy = equation.monodromy(pair)
    determinant = (1 - monodromy).det()
    require(nonzero(determinant), "the sign of det(I − M) could not be found")
    return IsolatedCycle(
        problem,
        unstable=unstable_count(monodromy, witness.frame) if witness.frame else None,
        positions=(x, y),
        determinant_sign=1 if determinant > 0 else -1,
        inertia=coupling_inertia(problem, *inertia(coupling_hessian(equation, pair))),
        multipliers=_multipliers(monodromy),
        determinant=determinant,
        amplitude=G.scale * largest(abs(a - b) for a, b in zip(x, y)) / 2,
        loss=(G.value(x) + G.value(y)) / 2,
        radius=witness.radius,
    )


def coupling_hessian(equation: Pair, pair: Sequence[arb]) -> arb_mat:
    """At a zero, the Hessian of R. `spring` is the page's S; for the momentum methods, κ·I."""
    first, second = map(equation.map.hessian, equation.halves(pair))
    spring = ARB.diagonal([1 / (2 * slope) for slope in equation.slopes(equation.gradient(pair))])
    return ARB.blocks([[first - spring, spring], [spring, second - spring]])


def name_points(problem: Problem, here: Sequence[Any], there: Sequence[Any]) -> dict[str, Any]:
    """The two positions, and the velocity m on arrival at the first, in the papers' names."""
    position = problem.rule.state[0].name
    values = {position: list(here), f"{position}_next": list(there)}
    if Argument.LINEAR not in problem.rule.arguments:
        return values
    if u in problem.rule.state:
        # u = w + hμm and hm = w − w′, so w − w′ is (u − u′)/(1 + 2μ).
        lead = problem["momentum"] / (1 + 2 * problem["momentum"])
        values["w"] = [x - lead * (x - y) for x, y in zip(here, there)]
        values["w_next"] = [y + lead * (x - y) for x, y in zip(here, there)]
    if m in problem.rule.state:
        values["m"] = [(x - y) / problem["lr"] for x, y in zip(values["w"], values["w_next"])]
    return values


def coupling_inertia(problem: Problem, positive: int, negative: int, zero: int = 0) -> list[int]:
    """The coupling's inertia, from R's. A momentum method's B has d more of each sign."""
    more = problem.dimension * _has_velocity(problem)
    return [positive + more, negative + more, zero]


def _has_velocity(problem: Problem) -> bool:
    return Argument.LINEAR in problem.rule.arguments and problem.settings.get("momentum", 0) != 0


def _multipliers(monodromy: arb_mat) -> list[list[arb]] | None:
    """Real and imaginary parts, the greatest modulus first; None if Arb cannot enclose them."""
    found = acb_mat(monodromy).eig(multiple=True, nonstop=True)
    if not all(z.is_finite() for z in found):
        return None

    def rank(z: acb) -> list[float]:  # rounded, so that noise cannot break a tie
        return [-round(float(part), 9) for part in (abs(z), z.real, z.imag)]

    return [[z.real, z.imag] for z in sorted(found, key=rank)]


def _places(problem: Problem, here: list[arb], there: list[arb]) -> str:
    """Both points, with enough digits to tell them apart."""
    for digits in (4, 8, 16):
        first, second = (place(problem.loss, point, digits) for point in (here, there))
        if first != second:
            return f"{first} and {second}"
    return f"{place(problem.loss, here)} and a point that differs in digits not shown"
