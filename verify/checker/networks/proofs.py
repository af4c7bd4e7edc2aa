"""The checks of a network's minimum, point of rest and two-cycle, and what they conclude."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple, TypeVar

import numpy as np
from flint import arb, fmpq

from verify.checker.edge_coupling.two_cycles import name_points
from verify.checker.networks.active import Active
from verify.checker.networks.equations import Alternating, Critical, Pinned, Resting, Returning
from verify.checker.networks.matrices import Exacting, Large
from verify.checker.networks.spectra import greatest_eigenvalue, is_definite, unstable_count
from verify.checker.sharpness import ALTERNATION, BALANCE, critical_sharpness
from verify.core.arb_balls import apart, largest, require
from verify.core.arithmetic import Matrix
from verify.core.conclusions import KRAWCZYK, STEIN, Detail, Invariant, Theorem, describe
from verify.core.maps import Map
from verify.core.results import ARB_ONLY
from verify.core.values import about
from verify.core.zeros import krawczyk
from verify.losses.network.shifts import free_parameters
from verify.model.errors import OutOfReach, Undecided
from verify.model.problem import Problem
from verify.model.progress import task
from verify.model.rules import Argument

NETWORKS = Theorem("the bounds on a network's large matrices", "docs/claims/networks.md")
# Where floats cannot decide, Arb is tried if the state and the Hessian's cost are at most these.
ARB_SIZE, ARB_COST = 400, 3 * 10**7

T = TypeVar("T")


@dataclass(frozen=True)
class NetworkOrbit(Invariant):
    """A point of rest or a two-cycle. `unstable` leaves out the `idle` weights, and the shifts of
    the `free` parameters."""

    period: int
    loss: arb
    sharpness: Any
    cycle: Detail[list[list[arb]]]  # the states
    active: Detail[list[list[arb]]]  # the positions, without the idle weights
    unshifted: Detail[list[list[arb]]]
    assumed: Detail[list[Theorem]]
    idle: int | None = field(default=None, kw_only=True)
    free: int | None = field(default=None, kw_only=True)

    @property
    def theorems(self) -> list[Theorem]:
        return self.assumed

    @property
    def points(self) -> list[list[arb]]:
        return self.unshifted

    def listed(self) -> dict[str, Any]:
        G, values = Map(self.problem), super().listed()
        if Argument.THRESHOLD in self.problem.rule.arguments:
            values["critical_sharpness"] = critical_sharpness(G)
        if self.period == 1:
            return values | {"weights": G.weights(self.cycle[0]), "state": self.cycle[0]}
        points = name_points(self.problem, *map(G.position, self.cycle))
        return values | {"amplitude": self.amplitude} | points

    @property
    def amplitude(self) -> arb:
        return Map(self.problem).scale * largest(abs(a - b) for a, b in zip(*self.active)) / 2

    @property
    def statement(self) -> str:
        orbit = "a fixed point" if self.period == 1 else "an orbit of least period two"
        return (
            f"{set_aside(self.problem, self.idle)}There is {orbit} near which the loss is "
            f"smooth. {describe(self.unstable)} {self._figures}"
        )

    @property
    def plain(self) -> str:
        orbit = "A point of rest" if self.period == 1 else "A period-two orbit"
        return f"{set_aside(self.problem, self.idle)}{orbit} {self.fate}. {self._figures}"

    @property
    def _figures(self) -> str:
        rule, name, loss = self.problem.rule, loss_name(self.problem), about(self.loss, 6)
        if self.period == 1:
            sharpness = about(self.sharpness, 6)
            words = f"There the {name} is {loss}, and the sharpness is {sharpness}"
        else:
            first, second = (about(value, 6) for value in self.sharpness)
            words = (
                f"On it the {name} averages {loss}, the weights swing by up to about "
                f"{about(self.amplitude)} either way, and the sharpness alternates between {first} "
                f"and {second}"
            )
        if Argument.THRESHOLD not in rule.arguments:
            return f"{words}."
        critical = about(critical_sharpness(Map(self.problem)), 6)
        minimum = "a minimum" if rule.translates else "a minimum at the origin"
        return f"{words}; with these settings {minimum} is unstable above sharpness {critical}."


def loss_name(problem: Problem) -> str:
    network = problem.loss.network
    return "loss, with its decay," if network and network.has_decay else "loss"


def set_aside(problem: Problem, idle: int | None) -> str:
    """The sentences that exclude idle weights and free parameters from a result."""
    names = " or of ".join(own.name for own in free_parameters(problem))
    left_out = f"Leave out the weights that only ever meet zeros in the data ({idle} of them). "
    shifted = (
        f"Count states as the same if they differ by one number added to all of {names}, which "
        "changes no loss and no step. "
    )
    return left_out * bool(idle) + shifted * bool(names)


class Minimum(NamedTuple):
    weights: list[Any]
    unshifted: list[arb]
    sharpness: arb
    loss: arb
    idle: int | None
    free: int | None
    assumed: list[Theorem]


def check_minimum(problem: Problem, point: Sequence[fmpq], radius: fmpq) -> Minimum:
    """Prove that the box holds a strict minimum. It is given in weights, and not normalized."""
    loss = Active(problem)
    centre = _centre(loss, point, radius, problem.dimension)

    def attempt(balls: Exacting) -> Minimum:
        G, scale = Map(loss.problem, balls), problem.scale
        X = _isolated(Critical(G), loss, [x / scale for x in centre], radius / scale, balls)
        bowl = _plus(G.hessian(X), [(pin, pin, 1) for pin in loss.pins], balls)
        require(is_definite(bowl, balls), "the critical point is not shown to be a minimum")
        weights, sharpness = G.weights(X), greatest_eigenvalue(G.hessian(X), balls)
        places = loss.extended(weights, point), loss.unshifted(weights)
        counts = loss.idle or None, len(loss.free) or None
        return Minimum(*places, sharpness, G.value(X), *counts, [KRAWCZYK, NETWORKS])

    return _in_some_arithmetic(problem, attempt, lambda _: True)


def check_orbit(
    problem: Problem, point: Sequence[fmpq], radius: fmpq | None, period: int
) -> NetworkOrbit:
    """The point is one position of the orbit; for a two-cycle that need not alternate, a state."""
    loss, whole_state = Active(problem), period == 2 and not alternates(problem)
    centre = _centre(loss, point, radius, problem.size if whole_state else problem.dimension)
    at_critical_point = period == 1 and problem.rule.translates
    # An idle weight stays where it is, unless a decay takes it to zero.
    shares = problem.loss.shares or [not problem.rule.translates] * problem.dimension
    resting = [fmpq(0) if share else x for x, share in zip(point, shares)]
    resting += [fmpq(0)] * (problem.size - len(resting))

    def attempt(balls: Exacting) -> NetworkOrbit:
        G, near = Map(loss.problem, balls), list(map(arb, centre))
        equation: Any
        assumed: list[Theorem]
        if whole_state:
            equation, assumed = Returning(G, near), []
            near = equation.unknown(near)
        elif at_critical_point:
            equation, assumed = Critical(G), []
        else:
            equation = Resting(G) if period == 1 else Alternating(G)
            assumed = [BALANCE if period == 1 else ALTERNATION]
        zero = _isolated(equation, loss, near, radius, balls)
        states = equation.states(zero)
        positions = list(map(G.position, states))
        require(period == 1 or apart(*positions), "the orbit could not be told from a fixed point")
        sharpness = [greatest_eigenvalue(G.hessian(state), balls) for state in states]
        # Each shift has the multiplier 1, which these terms turn into 0.
        terms = [(i, each[0], -1) for each in loss.free for i in each]
        return NetworkOrbit(
            problem,
            unstable_count(_plus(equation.monodromy(zero), terms, balls), balls),
            period,
            sum(map(G.value, states)) / period,
            sharpness[0] if period == 1 else sharpness,
            [loss.extended(state, list(map(arb, resting))) for state in states],
            positions,
            list(map(loss.unshifted, positions)),
            [*assumed, KRAWCZYK, STEIN, NETWORKS],
            idle=loss.idle or None,
            free=len(loss.free) or None,
        )

    return _in_some_arithmetic(problem, attempt, lambda orbit: orbit.unstable is not None)


def alternates(problem: Problem) -> bool:
    return Argument.ALTERNATION in problem.rule.arguments


def _centre(loss: Active, point: Sequence[fmpq], radius: fmpq | None, size: int) -> list[fmpq]:
    if radius is None or not radius > 0 or len(point) != size:
        raise OutOfReach("the witness gives no box of the right dimension")
    return loss.restricted(point)


def _plus(matrix: Matrix, terms: Sequence[tuple[int, int, int]], balls: Exacting) -> Matrix:
    """The matrix plus these terms, each a row, a column and a value."""
    if not terms:
        return matrix
    added = np.zeros((balls.size(matrix),) * 2)
    for row, column, value in terms:
        added[row, column] = value
    return matrix + balls.of_floats(added)


@task("Isolating the zero")
def _isolated(
    equation: Any, loss: Active, centre: Sequence[Any], radius: fmpq, balls: Exacting
) -> list[arb]:
    """Prove that the box holds one zero, and return the whole box, whose Hessians are cached."""
    boxes, equation = [], Pinned(equation, loss.pins, list(map(arb, centre)))

    def jacobian(box: list[arb]) -> Any:
        boxes.append(box)
        return equation.jacobian(box)

    krawczyk(equation.residual, jacobian, centre, [radius] * len(centre), balls)
    return boxes[0]


@np.errstate(all="ignore")
def _in_some_arithmetic(
    problem: Problem, attempt: Callable[[Exacting], T], complete: Callable[[T], bool]
) -> T:
    """In floats if they are allowed, and then in Arb if they fell short and it is affordable."""
    affordable = problem.size <= ARB_SIZE and problem.loss.cost <= ARB_COST
    try:
        if not ARB_ONLY.get():
            with suppress(*[Undecided] * affordable):
                if complete(found := attempt(Large())) or not affordable:
                    return found
        return attempt(Exacting())
    except Undecided as reason:  # the hints are floats, so more precision would not help
        raise OutOfReach(str(reason)) from None
