"""One step of the real optimizer, and the slopes of that step across a box.

The memory is a Euclidean norm. It has no derivative at zero, but its slopes are bounded there,
so a step is Lipschitz even at rest. The argument is in docs/claims/run.md.
"""

from collections.abc import Sequence
from functools import cache
from itertools import chain
from typing import NamedTuple

from flint import arb
from sympy import Dummy, Expr, Symbol, sqrt

from verify.checker.runs.matrices import Box, Matrices
from verify.checker.sharpness import require_argued
from verify.core.aged import decays
from verify.core.arithmetic import Matrix, require
from verify.core.maps import NOT_SMOOTH, Map
from verify.model.problem import Problem
from verify.model.progress import tick
from verify.model.rules import POWERS, Argument, M, Rule, W, X, q

# The number of steps that an optimizer has made. None is the limit without bias correction.
Age = int | None
# A memory is rough unless this many of its bits are known.
SMOOTH_BITS = 20


class Parts(NamedTuple):
    """A rule in terms of its new memory V, and of the slopes n of V by the state and by q."""

    square: tuple[Expr, ...]  # V², a semidefinite quadratic form, and then V·n
    steepest: tuple[Expr, ...]  # bounds on |n|
    update: tuple[Expr, ...]
    partials: tuple[Expr, ...]
    memory: tuple[Symbol, ...]  # V, and then n


@cache
def parts(rule: Rule) -> Parts:
    update, inputs = rule.corrected or rule.update, (*rule.state, q)
    if not rule.adaptive:
        return Parts((), (), update, tuple(new.diff(y) for new in update for y in inputs), ())
    V, square = Dummy("V"), update[-1] ** 2
    n = {y: Dummy("n") for y in inputs}
    update = tuple(new.xreplace({update[-1]: V}) for new in update)
    return Parts(
        (square, *(square.diff(y) / 2 for y in inputs)),
        tuple(sqrt(square.diff(y, 2) / 2) for y in inputs),
        update,
        tuple(new.diff(y) + new.diff(V) * n[y] for new in update for y in inputs),
        (V, *n.values()),
    )


class Slopes(NamedTuple):
    """Two states of the box, a and b, have G(a) − G(b) = J·(a − b) for some J in `jacobian`."""

    jacobian: Matrix
    rough: list[bool]  # the rows of the memories that may be near zero


class Steps:
    """The map at the current precision. `powers` enclose β₁ᵗ and β₂ᵗ, or are zero in the limit."""

    def __init__(self, problem: Problem, balls: Matrices) -> None:
        rule = problem.rule
        if rule.adaptive:
            require_argued(problem, Argument.COORDINATES_AT_REST)
        self.problem, self.balls = problem, balls
        self.map, self.wide = Map(problem), Map(problem, balls)
        form, inputs = parts(rule), (*rule.state, q)
        self._square = self.map.bound(form.square, *inputs)
        self._steepest = [arb(0, x.abs_upper()) for x in self.map.bound(form.steepest)()]
        self._update = self.map.bound(form.update, *inputs, *form.memory[:1], *POWERS, *rule.own)
        self._partials = self.map.bound(form.partials, *inputs, *form.memory, *POWERS, *rule.own)
        self._own = [[own[i] for own in self.map.own] for i in range(problem.dimension)]
        self._decays = decays(self.map)
        # What one unit of each entry of a state is to the optimizer.
        units = (self.map.scale if y in (X, M, W) else 1 for y in rule.state)
        self.units = [arb(unit) for unit in units for _ in range(problem.dimension)]

    def powers(self, age: Age) -> Box:
        """Those of the next step."""
        if age is None or not self._decays:
            return [arb(0)] * len(POWERS)
        return [decay ** (age + 1) for decay in self._decays]

    def later_powers(self, age: Age) -> Box:
        """Those of the next step, of every later one, and of the limit."""
        return [power.union(0) for power in self.powers(age)]

    def step(self, state: Box, powers: Box, gradient: Box | None = None) -> Box:
        tick()
        inputs = self._coordinates(state, gradient or self.map.gradient(state))
        new = (self._update(*y, *self._root(y), *powers, *own) for y, own in zip(inputs, self._own))
        return [x for variable in zip(*new) for x in variable]

    def slopes(
        self,
        centre: Box,
        radii: Box,
        powers: Box,
        gradient: Box | None = None,
        hessian: Matrix | None = None,
    ) -> Slopes:
        """The caller may know the `gradient` at the centre, and the `hessian` on the box."""
        box = around(centre, radii)
        hessian, gradients = self.bends(box, radii, gradient or self.map.gradient(centre), hessian)
        partials, rough = self.partials(box, gradients, powers)
        return Slopes(self.balls.assemble(list(map(self.balls.taken, partials)), hessian), rough)

    def by_gradient(self, centre: Box, radii: Box, error: arb, age: Age) -> Box:
        """How far an error in each entry of q can move a step from the box, from this age on."""
        box, width = around(centre, radii), len(self.problem.rule.state) + 1
        _, gradients = self.bends(box, radii, self.map.gradient(centre))
        gradients = around(gradients, [error.upper()] * len(gradients))
        partials, _ = self.partials(box, gradients, self.later_powers(age))
        return [x.abs_upper() * error for slopes in partials[width - 1 :: width] for x in slopes]

    def bends(
        self, box: Box, radii: Box, gradient: Box, hessian: Matrix | None = None
    ) -> tuple[Matrix, Box]:
        """The Hessian on a box, and the gradient there, from that at its centre."""
        d = self.problem.dimension
        if hessian is None:
            hessian = self.wide.hessian(self.balls.taken(box[:d]))
        return hessian, around(gradient, self.balls.reach(hessian, radii[:d]))

    def partials(self, box: Box, gradients: Box, powers: Box) -> tuple[list[Box], list[bool]]:
        """The rule's slopes, in the order of `derivatives.partials`, and the rough rows."""
        inputs = self._coordinates(box, gradients)
        memories = list(map(self._memory, inputs))
        coordinates = zip(inputs, memories, self._own)
        slopes = [self._partials(*y, *memory, *powers, *own) for y, memory, own in coordinates]
        require(all(map(arb.is_finite, chain(gradients, *slopes))), NOT_SMOOTH)
        rough = [
            V.rel_accuracy_bits() < SMOOTH_BITS or V.is_zero() for V, *_ in filter(None, memories)
        ]
        return list(map(list, zip(*slopes))), [False] * (len(box) - len(rough)) + rough

    def _coordinates(self, state: Box, gradient: Box) -> list[Box]:
        d = self.problem.dimension
        return [[*state[i::d], slope] for i, slope in enumerate(gradient)]

    def _root(self, inputs: Box) -> Box:
        return list(map(root, self._square(*inputs)[:1]))

    def _memory(self, inputs: Box) -> Box:
        if not self._steepest:
            return []
        square, *halves = self._square(*inputs)
        if not (V := root(square)) > 0:
            return [V, *self._steepest]
        slopes = _narrower([half / V for half in halves], self._steepest)
        *others, memory, gradient = inputs
        if memory > 0 and V.rel_accuracy_bits() < 2 * SMOOTH_BITS:
            # The slopes depend only on ratios, and balls do not know that W/V is nearly constant.
            square, *halves = self._square(*(y / memory for y in others), arb(1), gradient / memory)
            slopes = _narrower([half / root(square) for half in halves], slopes)
        return [V, *slopes]


def _narrower(first: Box, second: Box) -> Box:
    return [a if a.is_finite() and a.rad() < b.rad() else b for a, b in zip(first, second)]


def root(square: arb) -> arb:
    """Of a number that is known not to be negative."""
    return square.sqrt() if square > 0 else square.abs_upper().sqrt().union(0)


def around(centre: Sequence[arb], radii: Sequence[arb]) -> Box:
    return [x + arb(0, r) for x, r in zip(centre, radii, strict=True)]


def middle(box: Box) -> Box:
    return [x.mid() for x in box]
