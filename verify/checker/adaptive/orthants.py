"""The equation u = B·σ(u) on boxes within one orthant, for the census of its solutions.

Negating rows and columns of B puts every cell in u ≥ 0, where σ is concave. The symbols are those
of docs/claims/census.md, and B = A/s is called `ratio`.
"""

from collections.abc import Iterator, Sequence
from itertools import product

from flint import arb, arb_mat, fmpq

from verify.checker.adaptive.saturation import Saturation
from verify.core.arb_balls import column
from verify.core.zeros import unique_zero

# The ends of each side. They are exact, so they compare as ordinary numbers do.
Cell = list[tuple[arb, arb]]


class Orthant:
    """B is A/s with the signs of its rows and columns changed by `signs`."""

    def __init__(self, form: Saturation, ratio: arb_mat, signs: Sequence[int]) -> None:
        self.form, self.signs = form, signs
        rows = zip(ratio.tolist(), signs)
        self.ratio = arb_mat([[s * t * b for b, t in zip(row, signs)] for row, s in rows])
        self.inverse = self.ratio.inv()

    def whole(self) -> Cell:
        """A cell that holds every solution of the orthant, since |σ| < 1."""
        return [(arb(0), sum(map(abs, row), arb(0)).upper()) for row in self.ratio.tolist()]

    def band(self, low: arb, high: arb) -> tuple[arb, arb]:
        """An exact slope m, and a ball that holds σ(u) − m·u from `low` to `high`."""
        form = self.form
        slope = (form.slope(low) * form.slope(high)).sqrt().mid()
        ends = (form.value(low) - slope * low).union(form.value(high) - slope * high)
        return slope, ends.union(form.conjugate(slope))

    def narrow(self, cell: Cell) -> Cell | None:
        """A part of the cell that holds all its solutions, or None if it has none."""
        slopes, offsets = zip(*(self.band(*side) for side in cell))
        shifted = arb_mat(self.inverse)
        for i, slope in enumerate(slopes):
            shifted[i, i] -= slope
        # A solution satisfies both u = B·σ(u) and (B⁻¹ − diag(m))·u = σ(u) − m·u.
        values = [self.form.value(low).union(self.form.value(high)) for low, high in cell]
        narrowed = _meet(cell, self.ratio * column(values))
        try:
            return narrowed and _meet(narrowed, shifted.inv() * column(offsets))
        except ZeroDivisionError:
            return narrowed

    def around_origin(self, cell: Cell, gap: fmpq) -> bool:
        """Whether s·D(uᵢ) stays below `gap` on the cell. Then 0 is its only possible solution."""
        level = gap / self.form.sharpness
        return all(self.form.divisor(high) < level for _, high in cell)

    def within(self, cell: Cell, centre: Sequence[fmpq], radii: Sequence[fmpq]) -> bool:
        """Whether the cell, with its signs restored, lies in the box or in its negative."""
        return any(
            all(
                low >= mirror * sign * x - r and high <= mirror * sign * x + r
                for (low, high), sign, x, r in zip(cell, self.signs, centre, radii, strict=True)
            )
            for mirror in (1, -1)
        )


def orthants(form: Saturation, ratio: arb_mat) -> Iterator[Orthant]:
    """The closed orthants with u₁ ≥ 0. They hold one or both points of every orbit."""
    for signs in product((1, -1), repeat=ratio.nrows() - 1):
        yield Orthant(form, ratio, (1, *signs))


def cut(cell: Cell, axis: int) -> tuple[Cell, Cell]:
    """Two cells that cover this one. They meet at the geometric mean of 1 + u."""
    low, high = cell[axis]
    middle = (((1 + low) * (1 + high)).sqrt() - 1).mid()
    middle = min(max(middle, low), high)
    before, after = cell[:axis], cell[axis + 1 :]
    return [*before, (low, middle), *after], [*before, (middle, high), *after]


def _meet(cell: Cell, enclosure: arb_mat) -> Cell | None:
    met = []
    for (low, high), x in zip(cell, enclosure.entries(), strict=True):
        if x < low or x > high:
            return None
        met.append((x.lower() if x > low else low, x.upper() if x < high else high))
    return met


class Equation:
    """F(u) = u − B·σ(u) on the whole space, where it is C¹."""

    def __init__(self, form: Saturation, ratio: arb_mat) -> None:
        self.form, self.ratio = form, ratio

    def residual(self, u: Sequence[arb]) -> list[arb]:
        return (column(u) - self.ratio * column([self.form.value(x) for x in u])).entries()

    def jacobian(self, u: Sequence[arb]) -> arb_mat:
        # σ′ falls with |u|, and wide balls multiply badly.
        slopes = [self.form.slope(x.abs_lower()).union(self.form.slope(x.abs_upper())) for x in u]
        rows = self.ratio.tolist()
        return 1 - arb_mat([[b * slope for b, slope in zip(row, slopes)] for row in rows])

    def isolate(self, centre: Sequence[fmpq], radii: Sequence[fmpq]) -> list[arb]:
        """Enclose the only solution in the box centre ± radii."""
        return unique_zero(self.residual, self.jacobian, centre, radii)
