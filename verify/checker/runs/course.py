"""The midpoints of a run, worked out ahead of it.

They do not depend on the run's error. So a small network, whose time goes to calling NumPy, gets
the Hessians at many of them from one batch. See "Following the run" in docs/claims/run.md.
"""

from collections.abc import Iterator
from itertools import islice
from operator import le
from typing import NamedTuple

from flint import arb

from verify.checker.runs.matrices import Box, InFloats
from verify.checker.runs.steps import Age, Steps, around, middle
from verify.core.arb_balls import largest
from verify.core.arithmetic import Matrix
from verify.model.errors import Undecided

# The most steps in a batch, and the most entries of all its layers in all directions.
MOST_STEPS, MOST_ENTRIES = 64, 2**22
# The room about a weight, as shares of itself and of the largest. Floats barely notice either.
OWN_SHARE, COMMON_SHARE = arb(2) ** -56, arb(2) ** -128


class Leg(NamedTuple):
    """The step from one midpoint. `hessian`, if known, holds within `room` of its `position`."""

    position: Box
    gradient: Box
    image: Box
    room: Box = []
    hessian: Matrix = None

    def hessian_within(self, radii: Box) -> Matrix | None:
        return self.hessian if all(map(le, radii, self.room)) else None


def course(steps: Steps, centre: Box, age: Age) -> Iterator[Leg]:
    legs, count = _legs(steps, centre, age), _batch_size(steps)
    while count > 1:
        batch: list[Leg] = []
        try:
            batch.extend(islice(legs, count))
        except Undecided:  # the run may end before it gets there
            yield from batch
            raise
        yield from _with_hessians(steps, batch)
    yield from legs


def _batch_size(steps: Steps) -> int:
    network = steps.problem.loss.network
    if network and isinstance(steps.balls, InFloats):
        return min(MOST_STEPS, MOST_ENTRIES // (network.entries * network.dimension))
    return 1


def _legs(steps: Steps, centre: Box, age: Age) -> Iterator[Leg]:
    while True:
        gradient = steps.map.gradient(centre)
        image = steps.step(centre, steps.powers(age), gradient)
        yield Leg(steps.map.position(centre), gradient, image)
        centre, age = middle(image), None if age is None else age + 1


def _with_hessians(steps: Steps, legs: list[Leg]) -> list[Leg]:
    rooms = [_room(leg.position) for leg in legs]
    boxes = [around(leg.position, room) for leg, room in zip(legs, rooms)]
    try:
        hessians = steps.wide.hessian(steps.balls.number(boxes))
    except Undecided:  # one of the boxes meets a kink, which the run itself may miss
        return legs
    return [leg._replace(room=r, hessian=H) for leg, r, H in zip(legs, rooms, hessians)]


def _room(position: Box) -> Box:
    least = COMMON_SHARE * largest(map(abs, position))
    return [(OWN_SHARE * abs(x) + least).upper() for x in position]
