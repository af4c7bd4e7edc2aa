"""A survey along one axis, told as stretches of neighbouring values that fare alike."""

from itertools import groupby
from typing import NamedTuple

import numpy as np

from verify.model.motion import Motion
from verify.surveys.grid import Grid

# More stretches than this are better seen in a picture.
MAX_LISTED = 16


class Stretch(NamedTuple):
    """Neighbouring cells of one class, all proved or none. It says nothing of values between."""

    name: str
    first: float
    last: float
    cells: int
    motion: str
    proved: bool

    def __str__(self) -> str:
        if self.cells == 1:
            return f"{self.name} = {self.first:.6g}"
        return f"{self.cells:,} values of {self.name} from {self.first:.6g} to {self.last:.6g}"


def stretches(grid: Grid, motion: np.ndarray, proved: np.ndarray) -> list[Stretch]:
    """Empty unless the grid has one axis."""
    if len(grid.axes) != 1:
        return []
    [(name, values)] = grid.axes.items()
    cells, found = sorted(zip(map(float, values), motion.tolist(), proved.tolist())), []
    for (kind, is_proved), group in groupby(cells, key=lambda cell: cell[1:]):
        own = [value for value, *_ in group]
        found.append(Stretch(name, own[0], own[-1], len(own), Motion(kind).label, is_proved))
    return found


def listed(found: list[Stretch]) -> list[Stretch]:
    """The stretches to show, in their order. If there are too many, the proved and longest stay."""
    longest = sorted(found, key=lambda stretch: (not stretch.proved, -stretch.cells))[:MAX_LISTED]
    return sorted(longest)
