"""Balls about a cycle that every step maps into the next. See docs/claims/basin.md."""

from functools import reduce
from operator import sub

import numpy as np
from flint import arb

from verify.checker.dynamics.orbits import require_least_period
from verify.checker.runs import work
from verify.checker.runs.matrices import Box
from verify.checker.runs.norms import links
from verify.checker.runs.steps import Age, Steps, around, middle
from verify.core import hints
from verify.core.arb_balls import largest
from verify.core.arithmetic import require
from verify.model.errors import Undecided
from verify.model.problem import Problem

BITS = 192
# Relative to the state: the residual at which Newton's method stops, and the least width of a
# stated orbit, so that its digits do not depend on the floats of one machine.
POLISHED, MARGIN = arb(2) ** -150, arb(2) ** -100
# A memory below this share of ε is treated as at rest.
RESTING = arb(2) ** -24
NO_ORBIT = "Newton's method found no orbit there"


class Trap:
    """A norm at each point of the approximate cycle that Newton's method finds from a `guess`."""

    def __init__(self, steps: Steps, guess: Box, period: int) -> None:
        self.steps, problem = steps, steps.problem
        self.centres = _shortest(_polished(steps, guess, period))
        entries = len(self.centres) * problem.size**2
        require(entries <= work.MAX_ENTRIES, "so long a cycle passes the limit on memory")
        resting, radii = [False] * problem.size, [arb(0)] * problem.size
        if problem.rule.adaptive:
            least = memory_at_rest(problem)
            for i in range(-problem.dimension, 0):
                if all(abs(centre[i]) < least for centre in self.centres):
                    resting[i], radii[i] = True, least
        jacobians = [steps.slopes(c, radii, steps.powers(None)).jacobian for c in self.centres]
        self.links = links(steps.balls, jacobians, resting)
        self.norm = self.links[0].before
        self.gain = largest(link.gain for link in self.links)
        # So that a start on the orbit itself still has a ball.
        self.least_radius = (MARGIN * size_of(self.centres[0]) / largest(self.norm.box)).mid()

    def offset(self, cycle: list[Box]) -> arb:
        """The greatest distance of these boxes from the centres."""
        triples = zip(self.links, cycle, self.centres, strict=True)
        return largest(link.before(list(map(sub, box, centre))) for link, box, centre in triples)

    def distance(self, box: Box) -> arb:
        """From the first centre."""
        return self.norm(list(map(sub, box, self.centres[0])))

    def defect(self, age: Age) -> arb:
        """How far a step from a centre can land from the next, from this age on."""
        powers, following = self.steps.later_powers(age), self.centres[1:] + self.centres[:1]
        return largest(
            link.after(list(map(sub, self.steps.step(centre, powers), after)))
            for link, centre, after in zip(self.links, self.centres, following)
        )

    def radii(self, radius: arb) -> list[Box]:
        """Boxes that hold the balls."""
        return [[radius * x for x in link.before.box] for link in self.links]

    def rate(self, radius: arb, age: Age) -> arb:
        """Require that from this age on each step contract the balls, and return by how much."""
        powers = self.steps.later_powers(age)
        return largest(
            link.rate(self.steps.slopes(centre, radii, powers).jacobian)
            for link, centre, radii in zip(self.links, self.centres, self.radii(radius))
        )

    def orbit(self, radius: arb, age: Age, noise: arb | int = 0) -> list[Box]:
        """Prove that from this age on each step contracts a ball into the next, with `noise` to
        spare. Enclose the one orbit in the balls, to which every exact run there converges."""
        gap = 1 - self.rate(radius, age)
        require(self.defect(age) + noise < gap * radius, "a step could leave the region")
        margin = MARGIN * size_of(self.centres[0])
        boxes = zip(self.centres, self.radii(self.defect(None) / gap))
        cycle = [around(centre, [r.max(margin) for r in radii]) for centre, radii in boxes]
        require_least_period(cycle)
        return cycle


def memory_at_rest(problem: Problem) -> arb:
    return RESTING * problem["eps"] / problem["lr"]


def size_of(state: Box) -> arb:
    return 1 + largest(map(abs, state))


def _polished(steps: Steps, point: Box, period: int) -> list[Box]:
    """Newton's method, which keeps its Jacobian for as long as that serves."""
    limit, inverse, sizes = steps.powers(None), None, [arb(1e300)] * 3
    for _ in range(60):
        cycle = [point]
        for _ in range(period):
            cycle.append(middle(steps.step(cycle[-1], limit)))
        residual = list(map(sub, cycle.pop(), point))
        sizes.append(size := largest(map(abs, residual)).mid())
        if size < POLISHED * size_of(point):
            return cycle
        require(size < sizes[-4] / 2, NO_ORBIT)
        if inverse is None or size > sizes[-2] / 256:
            slopes = (steps.slopes(c, [arb(0)] * len(c), limit).jacobian for c in cycle)
            turn = reduce(lambda product, J: J @ product, map(steps.balls.floats, slopes))
            inverse = hints.approximate_inverse(np.eye(len(point)) - turn)
        change = inverse @ np.array(residual, dtype=float)
        point = [(x + c).mid() for x, c in zip(point, change.tolist())]
    raise Undecided(NO_ORBIT)


def _shortest(cycle: list[Box]) -> list[Box]:
    first, near = cycle[0], MARGIN * size_of(cycle[0])
    gaps = (largest(map(abs, map(sub, first, point))) for point in cycle[1:])
    return cycle[: next((k for k, gap in enumerate(gaps, 1) if gap < near), len(cycle))]
