"""Following the exact run from its start, in an ellipsoid about a midpoint."""

from flint import arb, ctx

from verify.checker.runs.course import course
from verify.checker.runs.matrices import Box
from verify.checker.runs.steps import Age, Steps, around, middle, root
from verify.core.arb_balls import largest
from verify.core.arithmetic import Matrix, require
from verify.model.errors import OutOfReach

# Each step widens the ellipsoid by this share, to make room for new errors.
SLACK = arb(2) ** -12
SHAPE_BITS = 64
DIVERGED = 10**100


class Tracker:
    """The run is at centre + size·u + b, with (v·u)² ≤ vᵀ·shape·v for every v, and |b| ≤ loose.

    After the first step, `loose` is zero except at memories near zero (`Slopes.rough`). `inner`
    bounds each entry of size·u, and `radii` the whole error. See docs/claims/run.md.
    """

    def __init__(self, steps: Steps) -> None:
        start, self.age = beginning(steps)
        self.steps, self.count, self.centre = steps, 0, middle(start)
        self.size, self.shape = arb(0), steps.balls.identity(len(start))
        self.inner, self.loose = [arb(0)] * len(start), [x.rad() for x in start]
        self._floor = arb(2) ** (-16 * ctx.prec)
        self._course = course(steps, self.centre, self.age)

    @property
    def radii(self) -> Box:
        return [a + b for a, b in zip(self.inner, self.loose)]

    @property
    def box(self) -> Box:
        return around(self.centre, self.radii)

    def advance(self) -> None:
        """One step. If that fails, the tracker is of no further use."""
        leg, radii, powers = next(self._course), self.radii, self.steps.powers(self.age)
        hessian = leg.hessian_within(radii)
        J, rough = self.steps.slopes(self.centre, radii, powers, leg.gradient, hessian)
        self.centre, self.count = middle(leg.image), self.count + 1
        self.age = None if self.age is None else self.age + 1
        with ctx.workprec(SHAPE_BITS):
            self._carry(J, rough, [x.rad() + self._floor for x in leg.image])
            extent = largest(map(abs, self.centre))
            require(largest(self.radii) < 1 + extent, "its enclosure grew too wide")
        if extent > DIVERGED:
            raise OutOfReach(f"the run passes 1e100 in step {self.count:,}, and seems to diverge")

    def _carry(self, J: Matrix, rough: list[bool], defects: Box) -> None:
        """The exact part K of J moves the ellipsoid. All the rest is new error, in a box."""
        balls = self.steps.balls
        K = balls.without_rows(J, rough).mid()
        terms = defects, balls.reach(J - K, self.inner), balls.reach(J, self.loose)
        errors = [a + b + c for a, b, c in zip(*terms)]
        factor = (len(errors) * (1 + 1 / SLACK)).sqrt()
        extents = [a + factor * e for a, e in zip(balls.reach(K, self.inner), errors)]
        size = largest(extents).upper()

        stretch = balls.number((1 + SLACK) * (self.size / size) ** 2)
        moved = balls.product(K, self.shape, balls.transposed(K)) * stretch
        rounding = moved - moved.mid()
        weights = [(x / size + balls.least).mid() for x in extents]
        sums = balls.reach(rounding + balls.transposed(rounding), [1 / w for w in weights])
        added = [w * s / 2 for w, s in zip(weights, sums)]
        for i, error in enumerate(errors):
            self.loose[i] = error.upper() if rough[i] else arb(0)
            added[i] += 0 if rough[i] else (factor * error / size) ** 2
        self.shape = moved.mid() + balls.diagonal(balls.taken([x.abs_upper() for x in added]))
        self.size = size
        self.inner = [(size * root(x)).upper() for x in balls.main_diagonal(self.shape)]


def beginning(steps: Steps) -> tuple[Box, Age]:
    """The problem's start as a normalized state, and the age of its optimizer."""
    problem, d = steps.problem, steps.problem.dimension
    if problem.start is not None:
        return list(map(arb, problem.start)), None
    assert problem.x0 is not None
    age, buffers = problem.history or (0, [0] * (problem.size - d))
    state = [arb(x - o) for x, o in zip(problem.x0, problem.loss.origin)] + list(map(arb, buffers))
    if problem.rule.adaptive:
        state[-d:] = map(root, state[-d:])
    return [x / unit for x, unit in zip(state, steps.units)], age
