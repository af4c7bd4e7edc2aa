"""`corners`: the admissible corners, and from which learning rate each is sure to have an orbit.

All of it is rational arithmetic. The argument is in docs/claims/corners.md.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import product
from operator import mul
from typing import Annotated

from flint import fmpq
from pydantic import Field

from verify.checker.adaptive.paper import paper_loss
from verify.core.conclusions import PAPER, Conclusion, Refuted, Theorem
from verify.core.values import at_least, at_most
from verify.core.witness import Exact, Model
from verify.losses.quadratic import Quadratic
from verify.model.errors import OutOfReach
from verify.model.problem import Problem
from verify.model.progress import tick

ON_QUADRATICS = True
# All 2ᵈ⁻¹ pairs of corners are counted up to this dimension.
MAX_COUNTED = 14
MAX_LISTED = 64
MAX_DIMENSION = 300


class Corner(Model):
    """The box of those X with ½ − radius ≤ sᵢXᵢ ≤ ½. Of s and −s, give the one starting with +."""

    signs: Annotated[str, Field(pattern=r"^\+[+-]*$")]
    radius: Exact


class Witness(Model):
    corners: Annotated[list[Corner], Field(min_length=1, max_length=MAX_LISTED)]


@dataclass(frozen=True)
class Corners(Conclusion):
    count: int | None
    corners: list[str]
    lr_from: list[fmpq]
    radius: list[fmpq]

    theorems = (Theorem("each corner's box holds one orbit", "docs/claims/corners.md"),)
    grounds = (
        "For each corner listed and every h ≥ its lr_from, exactly one period-two orbit has an X "
        f"with ½ − radius ≤ sᵢXᵢ ≤ ½ for all i; it is the orbit of Theorem 5.9 of {PAPER}."
    )

    @property
    def statement(self) -> str:
        count = f"at least {len(self.corners)}" if self.count is None else f"exactly {self.count}"
        return (
            "Call a vector s of signs an admissible corner if sᵢ(As)ᵢ > 0 for all i. The number of "
            f"pairs ±s of admissible corners is {count}. For every h ≥ {self._lr} there are "
            f"{len(self.corners)} different period-two orbits, each with an admissible s for which "
            f"{at_least(fmpq(1, 2) - max(self.radius))} ≤ sᵢXᵢ ≤ ½ for all i. {self.grounds}"
        )

    @property
    def plain(self) -> str:
        return (
            f"At every learning rate from {self._lr} on, the number of period-two orbits is at "
            f"least {len(self.corners)}."
        )

    @property
    def _lr(self) -> str:
        return at_most(max(self.lr_from))


def check(problem: Problem, witness: Witness) -> Corners:
    loss, names = paper_loss(problem), [corner.signs for corner in witness.corners]
    require_size(loss)
    if len(set(names)) < len(names) or any(len(name) != loss.dimension for name in names):
        raise OutOfReach("the corners must differ, and have one sign for each coordinate")
    rates = [problem["eps"] / largest_c(loss, corner) for corner in witness.corners]
    count = sum(1 for _ in admissible_corners(loss)) if loss.dimension <= MAX_COUNTED else None
    return Corners(problem, count, names, rates, [corner.radius for corner in witness.corners])


def require_size(loss: Quadratic) -> None:
    if loss.dimension > MAX_DIMENSION:
        raise OutOfReach(f"corners are checked up to dimension {MAX_DIMENSION}")


def signs(name: str) -> list[int]:
    return [1 if sign == "+" else -1 for sign in name]


def margins(loss: Quadratic, s: Sequence[int]) -> Iterator[fmpq]:
    """sᵢ(As)ᵢ. The corner is admissible if all are positive."""
    return (sign * sum(map(mul, row, s)) for sign, row in zip(s, loss.rows))


def is_admissible(loss: Quadratic, name: str) -> bool:
    return all(margin > 0 for margin in margins(loss, signs(name)))


def admissible_corners(loss: Quadratic) -> Iterator[str]:
    names = ("+" + "".join(rest) for rest in product("+-", repeat=loss.dimension - 1))
    return (name for name in names if is_admissible(loss, name))


def largest_c(loss: Quadratic, corner: Corner) -> fmpq:
    """Up to this c, X ↦ q/(2(|q| + c)) maps the corner's box into itself and contracts it."""
    s, radius, limits = signs(corner.signs), corner.radius, []
    for i, (margin, row) in enumerate(zip(margins(loss, s), loss.rows)):
        tick()
        if not margin > 0:
            raise Refuted(
                f"The corner {corner.signs} is not admissible: sᵢ(As)ᵢ is "
                f"{'zero' if margin == 0 else 'negative'} for i = {i + 1}."
            )
        # The positive terms of sᵢ(As)ᵢ add up to (size + margin)/2. Only they shrink in the box.
        size = sum(map(abs, row))
        least = (margin - radius * (size + margin)) / 2
        if not (radius > 0 and least > 0):
            raise OutOfReach("the radius must be positive, and so small that AX keeps its signs")
        limits += [2 * radius * least / (1 - 2 * radius), 2 * least * least / size]
    return min(limits)
