"""A network's loss as a function of the weights that are not idle, which form a closed system."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any, NoReturn

import numpy as np
from flint import fmpq

from verify.core.arithmetic import Arithmetic, Matrix, Scalar, Vector
from verify.losses.network.idle import active
from verify.losses.network.shifts import free_parameters
from verify.model.errors import OutOfReach
from verify.model.loss import Loss
from verify.model.problem import Problem

# The numbers in a state; and for a Hessian, its multiplications and the entries that it computes.
MAX_SIZE, MAX_COST, MAX_ENTRIES = 6500, 2 * 10**11, 2 * 10**10


class Active(Loss):
    """Made for one check, in an arithmetic of matrices.py. It caches each evaluation."""

    def __init__(self, problem: Problem) -> None:
        network = problem.loss.network
        assert network
        if problem.size > MAX_SIZE:
            raise OutOfReach(
                f"a network's orbits and minima are proved for states of up to {MAX_SIZE:,} "
                f"numbers, and this optimizer's has {problem.size:,}"
            )
        if network.cost > MAX_COST or network.dimension * network.entries > MAX_ENTRIES:
            raise OutOfReach("the Hessian of this network on so many samples is beyond the limit")
        self.whole, self.kept = network, active(network)
        if not len(self.kept):
            raise OutOfReach("no weight affects the loss")
        # For each free parameter, where its entries lie among the active weights.
        places = (
            np.flatnonzero(np.isin(self.kept, own.indices)) for own in free_parameters(problem)
        )
        self.free: list[list[int]] = [each.tolist() for each in places if len(each)]
        self.pins = {each[0] for each in self.free}
        self.problem = replace(problem, loss=self, start=None, x0=None, history=None)
        self._known: dict[Any, Any] = {}

    @property
    def dimension(self) -> int:
        return len(self.kept)

    @property
    def idle(self) -> int:
        return self.whole.dimension - self.dimension

    @property
    def shares(self) -> Sequence[fmpq]:
        return self.restricted(self.whole.shares)

    def restricted(self, state: Any) -> list[Any]:
        """The active coordinates of each variable."""
        variables = range(0, len(state), self.whole.dimension)
        return [state[first + i] for first in variables for i in self.kept.tolist()]

    def extended(self, state: Sequence[Any], others: Sequence[Any]) -> list[Any]:
        """The inverse of `restricted`, with the idle coordinates of `others`."""
        whole = list(others)
        for place, x in zip(self.restricted(range(len(whole))), state, strict=True):
            whole[place] = x
        return whole

    def unshifted(self, position: Sequence[Any]) -> list[Any]:
        """The position with each free parameter less its first entry, which no shift changes."""
        first = {i: position[each[0]] for each in self.free for i in each}
        return [x - first[i] if i in first else x for i, x in enumerate(position)]

    def value(self, numbers: Arithmetic, x: Vector) -> Scalar:
        return self._once(self._first_order, numbers, x)[0]

    def gradient(self, numbers: Arithmetic, x: Vector) -> Vector:
        return self._once(self._first_order, numbers, x)[1]

    def hessian(self, numbers: Arithmetic, x: Vector) -> Matrix:
        return self._once(self._hessian, numbers, x)

    def curvature(self, numbers: Arithmetic, x: Vector, directions: Matrix) -> Matrix:
        return numbers.product(self.hessian(numbers, x), directions)

    def _first_order(self, numbers: Arithmetic, x: Vector) -> tuple[Scalar, Vector]:
        tape = self.whole.tape(numbers, x)
        return tape.t.scalar(tape.value()), tape.gradient()[self.kept].tolist()

    def _hessian(self, numbers: Any, x: Vector) -> Matrix:
        return numbers.hessian(self.whole, x, self.kept)

    def _once(self, compute: Callable[..., Any], numbers: Arithmetic, x: Vector) -> Any:
        numbers.require_finite([x], "the weights have no finite enclosure")
        key = compute, numbers, *((a.mid().man_exp(), a.rad().man_exp()) for a in x)
        if key not in self._known:
            zeros = [numbers.number(0)] * self.whole.dimension
            self._known[key] = compute(numbers, self.extended(x, zeros))
        return self._known[key]

    def stored(self) -> NoReturn:
        raise TypeError("it is stored as its network")
