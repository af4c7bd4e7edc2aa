"""Listing the admissible corners, and proving the orbits that come from them.

A corner is a vector s of signs, named like "+-+". It is admissible if sᵢ(As)ᵢ > 0 for every i.
"""

from collections.abc import Iterator
from itertools import islice

import numpy as np

from verify.checker.adaptive.paper import paper_loss
from verify.checker.claims import corners
from verify.checker.sharpness import side
from verify.core.results import Result, decide
from verify.core.values import at_least
from verify.losses.quadratic import Quadratic
from verify.model.exact import precision
from verify.model.problem import Problem
from verify.provers.orbit import prove_antipodal
from verify.provers.selection import collect

EIGENVECTORS = 8


def prove(problem: Problem) -> Iterator[Result]:
    """The corners; then, as `period-two` results, their orbits that reach this learning rate."""
    loss = paper_loss(problem)
    corners.require_size(loss)
    counted = loss.dimension <= corners.MAX_COUNTED
    names = corners.admissible_corners(loss) if counted else _climbed(loss)
    listed = [_best_box(loss, name) for name in islice(names, corners.MAX_LISTED)]
    yield (result := decide("corners", problem, {"corners": listed}))
    with precision(128):
        if not result.proved or side(problem) != "above":
            return
    yield from collect(_orbits(result), limit=max(1, 4000 // loss.dimension**2))


def _climbed(loss: Quadratic) -> Iterator[str]:
    """A few corners, if there are too many to try: local maxima of sᵀAs near top eigenvectors."""
    from verify.engine.corners import climb

    vectors = np.linalg.eigh(loss.floats).eigenvectors.T[::-1][:EIGENVECTORS]
    ends = [climb(loss.floats, np.where(vector < 0, -1.0, 1.0)) for vector in vectors]
    names = ("".join("+" if sign == end[0] else "-" for sign in end) for end in ends)
    return (name for name in dict.fromkeys(names) if corners.is_admissible(loss, name))


def _best_box(loss: Quadratic, name: str) -> dict[str, str]:
    """Of a few radii, the one that proves the orbit for the widest range of learning rates."""
    rows = zip(corners.margins(loss, corners.signs(name)), loss.rows)
    widest = min(margin / (sum(map(abs, row)) + margin) for margin, row in rows)
    boxes = [{"signs": name, "radius": at_least(widest * k / 10, 2)} for k in range(1, 7)]
    return max(boxes, key=lambda box: corners.largest_c(loss, corners.Corner.model_validate(box)))


def _orbits(result: Result) -> Iterator[Result]:
    from verify.engine.corners import from_corner
    from verify.engine.system import System

    system = System(result.problem)
    for name, lr_from in zip(result.values["corners"], result.values["lr_from"]):
        position = from_corner(system, np.array(corners.signs(name)), min(float(lr_from), 1e200))
        if position is not None:
            yield prove_antipodal(result.problem, position.tolist())
