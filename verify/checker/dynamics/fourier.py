"""Trigonometric polynomials with matrix values, and their Taylor series on short arcs."""

from collections.abc import Callable, Sequence
from typing import Any, NamedTuple

from flint import arb, arb_mat

from verify.checker.dynamics.jets import Series
from verify.checker.dynamics.orbits import norm
from verify.core.arb_balls import ball, column
from verify.model.progress import tick


class Arc(NamedTuple):
    """The Taylor coefficients of t ↦ f(θ + δt): at the middle θ of an arc of half-width δ, and
    enclosed for every θ of the arc."""

    middle: Series
    whole: Series


def supremum(f: Arc) -> arb:
    """A bound on ‖f‖ over the arc, by Taylor's theorem. The last term is the remainder."""
    return sum(map(norm, f.middle[:-1]), norm(f.whole[-1]))


def slope(f: Arc) -> Arc:
    """The derivative by t, which is δ·f′."""
    return Arc(*([k * term for k, term in enumerate(series)][1:] for series in f))


def apply(function: Callable[..., Series], *arcs: Arc) -> Arc:
    """A function of series, on the middles and on the wholes."""
    return Arc(*(function(*series) for series in zip(*arcs)))


def waves(angle: arb, modes: int) -> list[arb]:
    """1, sin θ, cos θ, sin 2θ, cos 2θ, and so on."""
    return [arb(1), *(x for k in range(1, modes + 1) for x in (k * angle).sin_cos())]


class Fourier:
    """Each of `rows` lists one entry's coefficients in the order of `waves`. `shape` arranges the
    entries as a matrix. Series have up to `terms` terms, on arcs of half-width `width`."""

    def __init__(
        self,
        rows: Sequence[Sequence[Any]],
        width: arb,
        terms: int,
        shape: Callable[[list[arb]], arb_mat] = column,
    ) -> None:
        self.width, self.terms, self.shape, self.count = width, terms, shape, len(rows)
        levels = [[[arb(x) for x in row] for row in rows]]
        for order in range(1, terms + 2):
            tick()
            levels.append([_differentiate(row, width / order) for row in levels[-1]])
        self._taylor = arb_mat([row for level in levels[:-1] for row in level])
        # Bounds on each Taylor coefficient of each entry, all around the circle.
        self._bounds = [sum(map(abs, row)) for level in levels for row in level]

    def bound(self, order: int) -> arb:
        """A bound on the norm of the derivative of this order, all around the circle."""
        entries = self._bounds[order * self.count : (order + 1) * self.count]
        return (norm(self.shape(entries)) * arb.fac_ui(order) / self.width**order).upper()

    def on(self, basis: list[arb], terms: int) -> Arc:
        """On the arc whose middle has these `waves`."""
        n = self.count
        middle = (self._taylor * column(basis[: self._taylor.ncols()])).entries()
        whole = []
        for i in range(terms * n):
            # Along the arc, coefficient k has the derivative (k + 1)·(coefficient k + 1).
            # This bounds its change by Taylor's theorem, with a remainder of second order.
            k = i // n
            reach = (k + 1) * (abs(middle[i + n]) + (k + 2) * self._bounds[i + 2 * n] / 2)
            whole.append(ball(middle[i], reach))
        return Arc(
            *([self.shape(x[k * n : (k + 1) * n]) for k in range(terms)] for x in (middle, whole))
        )


def _differentiate(row: list[arb], factor: arb) -> list[arb]:
    result = [arb(0)]
    for k, (sine, cosine) in enumerate(zip(row[1::2], row[2::2]), 1):
        result += [-k * factor * cosine, k * factor * sine]
    return result
