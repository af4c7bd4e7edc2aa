"""Covering relations between boxes, many steps apart. The proofs are in docs/claims/chaos.md."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from typing import Any

from verify.core.aged import later_steps
from verify.core.arb_balls import ARB, nonzero
from verify.core.arithmetic import BallArithmetic, Matrix, Scalar, Vector
from verify.core.maps import Map


@dataclass(frozen=True)
class Box:
    """The states centre + frame·y with |y| ≤ radii. The centre is a column."""

    centre: Matrix
    frame: Matrix
    radii: Vector
    balls: BallArithmetic = ARB

    @property
    def span(self) -> Matrix:
        return self.balls.column(self.balls.map(lambda r: self.balls.unit * r, self.radii))

    def within(self, exits: Vector) -> Matrix:
        """The span of the part whose first coordinates lie in `exits`."""
        balls, count = self.balls, len(self.balls.entries(exits))
        entries = balls.part(balls.flat(self.span), count, balls.size(self.frame))
        return balls.column(balls.join([exits, entries]))

    def hull(self, span: Matrix) -> Vector:
        return self.balls.flat(self.centre + self.balls.product(self.frame, span))


@dataclass(frozen=True)
class Link:
    """A map f between the coordinates of two boxes: f(0), and Df over the whole first box."""

    offset: Matrix
    derivative: Matrix

    def __add__(self, other: "Link") -> "Link":
        return Link(self.offset + other.offset, self.derivative + other.derivative)


def enclose_link(
    G: Map,
    mirrored: bool,
    source: Box,
    steps: int,
    centre: Matrix,
    frame: Matrix,
    powers: Sequence[Scalar] = (),
) -> Link:
    """Gˢᵗᵉᵖˢ, then T if `mirrored`, from `source` to the coordinates of a centre and a frame.

    Given the `powers` of the step before, the steps have their bias correction.
    """
    balls, span, point, history = source.balls, source.span, source.centre.mid(), []
    # From the box to its image less `point`, which is kept exact by moving its rounding in here.
    apart = Link(source.centre - point, source.frame)
    products = _Products(apart, partial(_composed, balls))
    for H in islice(later_steps(G, powers), steps):
        reach = apart.offset + balls.product(apart.derivative, span)
        jacobian = H.jacobian(balls.flat(point + reach))
        image = balls.column(H.step(balls.flat(point)))
        point = image.mid()
        history.append((step := Link(image - point, jacobian), apart))
        apart = products.times(step)

    later, end = balls.inverse(frame), balls.flat(point)
    offset = balls.product(later, balls.column(G.mirror(end) if mirrored else end) - centre)
    if mirrored:
        later = balls.stacked([G.mirror(row) for row in balls.rows(later)])
    link = Link(offset, 0 * later.mid())
    for step, apart in reversed(history):
        earlier = balls.product(later, step.derivative)
        rounding, later = balls.product(later, step.offset), earlier.mid()
        link += _composed(balls, Link(rounding, earlier - later), apart)
    return link + Link(balls.product(later, apart.offset), balls.product(later, apart.derivative))


def _composed(balls: BallArithmetic, outer: Link, inner: Link) -> Link:
    offset = outer.offset + balls.product(outer.derivative, inner.offset)
    return Link(offset, balls.product(outer.derivative, inner.derivative))


class _Products:
    """A growing product, bracketed as a balanced tree so that its balls widen only slowly."""

    def __init__(self, first: Any, product: Callable[[Any, Any], Any]) -> None:
        # Runs of 2ᵏ factors: their number, their product, and the product of all up to there.
        self.runs, self.product = [(0, first, first)], product

    def times(self, factor: Any) -> Any:
        """Multiply on the left, and return the whole product."""
        count = 1
        while self.runs[-1][0] == count:
            count, factor = 2 * count, self.product(factor, self.runs.pop()[1])
        self.runs.append((count, factor, self.product(factor, self.runs[-1][2])))
        return self.runs[-1][2]


def entry_radii(link: Link, source: Box, exits: int) -> Vector:
    """Exact radii within which the image of `source` lies, in the entry coordinates."""
    balls = source.balls
    image = balls.flat(link.offset + balls.product(link.derivative, source.span))
    entries = balls.part(image, exits, balls.size(link.offset))
    balls.require_finite([entries], "the image of a box could not be bounded")
    return balls.map(lambda x: x.abs_upper(), entries)


def require_exit(link: Link, source: Box, exits: int) -> Vector:
    """The image of `source` stretches across [−1, 1] in each exit coordinate. Returns the door."""
    balls = source.balls
    found = door(link, source.span, balls.vector([balls.unit] * exits), balls)
    balls.require(
        balls.every(lambda x: abs(x) < 1, found), "a box does not stretch across the next"
    )
    return found


def door(link: Link, span: Matrix, landing: Vector, balls: BallArithmetic = ARB) -> Vector:
    """The exit coordinates of the points of `span` whose images have theirs in `landing`."""
    exits, size = len(balls.entries(landing)), balls.size(link.offset)
    onto_exits = balls.stacked(balls.rows(balls.identity(size))[:exits])
    rows = balls.product(onto_exits, link.derivative)
    inverse = balls.approximate_inverse(balls.product(rows, balls.transposed(onto_exits)))
    miss = balls.column(landing) - balls.product(onto_exits, link.offset)
    defect = onto_exits - balls.product(inverse, rows)
    return balls.flat(balls.product(inverse, miss) + balls.product(defect, span))


def image_slopes(link: Link, slopes: Vector, balls: BallArithmetic = ARB) -> Vector:
    """Bounds on the slopes of the image of a curve over the only exit coordinate."""
    tangent = [balls.number(1), *(balls.unit * k for k in balls.entries(slopes))]
    along, *across = balls.entries(balls.apply(link.derivative, balls.vector(tangent)))
    balls.require(nonzero(along), "the image of a curve may fold")
    return balls.vector([(x / along).abs_upper() for x in across])
