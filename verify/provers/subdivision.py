"""The witness of `census` for one block of the Hessian: cut space into cells, until each holds no
orbit or lies in the box of a known one.

Orbits are the solutions of u = B·σ(u), as in docs/claims/census.md. The letters in `steps` are
explained by the checker's `Subdivision`.
"""

import math
from typing import Any

import numpy as np
from flint import arb, arb_mat, fmpq, fmpq_mat

from verify.checker.adaptive.orthants import Cell, Equation, Orthant, cut, orthants
from verify.checker.adaptive.saturation import Saturation
from verify.core.arb_balls import largest
from verify.model.errors import OutOfReach, Undecided
from verify.model.exact import rational, show
from verify.model.progress import counted, tick
from verify.provers.refine import polish, text

# A cell is searched for a solution once its sides are this short, relative to their place.
SMALL = 1e-3
# Only near a degenerate solution must a cell become tiny, or many small ones be cut.
TINY, SMALL_CUTS = 1e-25, 4000
DEGENERATE = (
    "an orbit is degenerate or nearly so, as at a fold or a pitchfork, where the count changes; "
    "try a slightly different learning rate"
)


class TooLong(OutOfReach):
    """The search ran out of steps."""


class Search:
    """Narrows and cuts cells with the checker's own operations, and lists the steps it took."""

    def __init__(self, form: Saturation, block: fmpq_mat, budget: int) -> None:
        self.form, self.budget = form, budget
        self.equation = Equation(form, arb_mat(block) / form.sharpness)
        self.gap = _gap(form, block)
        self.boxes: list[tuple[list[fmpq], list[fmpq]]] = []
        self.places = np.empty((0, block.nrows()))
        self.steps: list[str] = []
        self.small_cuts = 0

    def run(self) -> dict[str, Any]:
        ratio = self.equation.ratio
        total = 2 ** (ratio.nrows() - 1)
        for orthant in counted(orthants(self.form, ratio), "Subdividing", "orthants", total):
            pending = [orthant.whole()]
            while pending:
                tick()
                if len(self.steps) + 2 > self.budget:
                    raise TooLong(f"the subdivision needs more than {self.budget:,} steps")
                pending += self._treat(orthant, pending.pop())
        boxes = [
            {"centre": list(map(show, centre)), "radii": list(map(show, radii))}
            for centre, radii in self.boxes
        ]
        return {"gap": show(self.gap), "boxes": boxes, "steps": " ".join(self.steps)}

    def _treat(self, orthant: Orthant, cell: Cell) -> list[Cell]:
        """Take a step or two, and return the cells that they leave open."""
        if orthant.around_origin(cell, self.gap):
            self.steps.append("o")
            return []
        size = _size(cell)
        if size < SMALL and (number := self._box_around(orthant, cell)) is not None:
            self.steps.append(f"b{number}")
            return []
        if size < TINY or self.small_cuts > SMALL_CUTS + len(self.boxes):
            raise OutOfReach(DEGENERATE)
        narrowed = orthant.narrow(cell)
        self.steps.append("n" if narrowed else "e")
        if not narrowed:
            return []
        bends = _bends(narrowed)
        if sum(bends) < 0.6 * sum(_bends(cell)):
            return [narrowed]
        self.small_cuts += size < SMALL
        axis = bends.index(max(bends))
        self.steps.append(f"x{axis}")
        return list(cut(narrowed, axis))

    def _box_around(self, orthant: Orthant, cell: Cell) -> int | None:
        """The box that holds the cell: a known one, or one around a new solution in it."""
        middle = [sign * (low + high) / 2 for sign, (low, high) in zip(orthant.signs, cell)]
        if (number := self._known_box(orthant, cell, middle)) is not None:
            return number
        # Newton's method is worth its cost only where narrowing converges as fast.
        if not (narrowed := orthant.narrow(cell)) or _size(narrowed) > _size(cell) / 8:
            return None
        try:
            point = polish(self.equation.residual, self.equation.jacobian, middle)
        except Undecided:
            return None
        spot = [(sign * x, sign * x) for sign, x in zip(orthant.signs, point)]
        known = self._known_box(orthant, spot, point) is not None
        if known or orthant.around_origin([(abs(x), abs(x)) for x in point], self.gap):
            return None
        self.boxes.append(self._widest_box(point))
        self.places = np.vstack([self.places, _place(point)])
        return self._known_box(orthant, cell, middle)

    def _known_box(self, orthant: Orthant, cell: Cell, middle: list[arb]) -> int | None:
        near = np.flatnonzero(np.abs(self.places - _place(middle)).max(axis=1) < 0.1).tolist()
        return next((i for i in near if orthant.within(cell, *self.boxes[i])), None)

    def _widest_box(self, point: list[arb]) -> tuple[list[fmpq], list[fmpq]]:
        floor = largest(map(abs, point)).min(arb(1))
        for digits in range(2, 22):
            centre = [rational(text(x, digits + 18)) for x in point]
            radii = [rational(text((abs(x) + floor) / 10**digits, 2)) for x in point]
            try:
                self.equation.isolate(centre, radii)
            except Undecided:
                continue
            return centre, radii
        raise OutOfReach(DEGENERATE)


def _gap(form: Saturation, block: fmpq_mat) -> fmpq:
    """A number just below the least eigenvalue that is clearly past the critical sharpness."""
    s = form.sharpness
    eigenvalues = [root.real for root, _ in block.charpoly().complex_roots()]
    least = min((value for value in eigenvalues if value > s), key=arb.mid, default=s)
    return rational(text(least - (least - s) / 1000, 40))


def _place(point: list[arb]) -> list[float]:
    """Coordinates in which every box is small, and ±u agree."""
    return [math.log1p(abs(float(x))) for x in point]


def _size(cell: Cell) -> float:
    floor = min(1.0, max(float(high) for _, high in cell))
    return max(float(high - low) / (float(high) + floor) for low, high in cell)


def _bends(cell: Cell) -> list[float]:
    """For each side, roughly the root of how far σ strays from a line on it."""
    return [float((1 + low).rsqrt() - (1 + high).rsqrt()) for low, high in cell]
