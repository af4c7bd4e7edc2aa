"""Hessians with shape parameters: a spectrum turned by angles, and two coupled blocks.

A family's `factors` turns a parameter into exact numbers, such as a cosine and a sine. Its `rows`
builds the Hessian from those, in rationals, floats or balls: `number` converts a rational to them.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache
from typing import Any, NoReturn

from flint import arb, fmpq

from verify.core.arithmetic import Arithmetic, Matrix, Scalar, Vector
from verify.losses.quadratic import MAX_DIMENSION, Quadratic, Rows, quadratic
from verify.losses.spectrum import Extremes
from verify.model.errors import InputError
from verify.model.exact import LARGEST, SMALLEST, Interval, precision
from verify.model.loss import Loss

# The plane that each angle turns, in the order in which they act: Q = Rz·Ry·Rx.
PLANES = {"angle_x": (1, 2), "angle_y": (2, 0), "angle_z": (0, 1)}
TANGENT_BITS = 64

Number = Callable[[Any], Scalar]
Factors = Mapping[str, Sequence[Scalar]]


@lru_cache(maxsize=4096)
def cos_sin(degrees: fmpq) -> tuple[fmpq, fmpq]:
    """A rational point of the unit circle within 2⁻⁶⁴ radians of the angle.

    Quarter turns are exact. For the remainder θ, tan(θ/2) is rounded to a multiple of 2⁻⁶⁴.
    """
    quarters = (degrees / 90 + fmpq(1, 2)).floor()
    with precision(4 * TANGENT_BITS):
        tangent = arb((degrees - 90 * quarters) / 360).tan_pi().mid().fmpq()
    t = fmpq((tangent * 2**TANGENT_BITS).round(), 2**TANGENT_BITS)
    cos, sin = (1 - t * t) / (1 + t * t), 2 * t / (1 + t * t)
    for _ in range(int(quarters % 4)):
        cos, sin = -sin, cos
    return cos, sin


@dataclass(frozen=True)
class Turned:
    """QΛQᵀ. Q is rational and exactly orthogonal, so the eigenvalues are exactly Λ."""

    spectrum: tuple[fmpq, ...]
    angle_x: fmpq = fmpq(0)
    angle_y: fmpq = fmpq(0)
    angle_z: fmpq = fmpq(0)

    factors = staticmethod(cos_sin)

    def __post_init__(self) -> None:
        if not 0 < len(self.spectrum) <= MAX_DIMENSION:
            raise InputError(f"a spectrum needs from 1 to {MAX_DIMENSION} eigenvalues")
        if not all(SMALLEST <= value <= LARGEST for value in self.spectrum):
            raise InputError(
                "every eigenvalue must be positive, from 1e-40 to 1e40; "
                "give a singular matrix as hessian"
            )

    @property
    def shape(self) -> dict[str, fmpq]:
        size = len(self.spectrum)
        return {name: getattr(self, name) for name, plane in PLANES.items() if max(plane) < size}

    def rows(self, number: Number, factors: Factors) -> list[list[Scalar]]:
        rows = [[number(0)] * len(self.spectrum) for _ in self.spectrum]
        for i, eigenvalue in enumerate(self.spectrum):
            rows[i][i] = number(eigenvalue)
        for name in self.shape:
            (i, j), (cos, sin) = PLANES[name], factors[name]
            for k, (a, b) in enumerate(zip(rows[i][:3], rows[j][:3])):  # the rest stays diagonal
                rows[i][k], rows[j][k] = cos * a - sin * b, sin * a + cos * b
            for row in rows[:3]:
                row[i], row[j] = cos * row[i] - sin * row[j], sin * row[i] + cos * row[j]
        return rows

    def reshaped(self, **shape: fmpq) -> Quadratic:
        family = replace(self, **shape)
        rows = self.rows(fmpq, {name: cos_sin(angle) for name, angle in family.shape.items()})
        least, greatest = min(self.spectrum), max(self.spectrum)
        bounds = Extremes(Interval(least, least), Interval(greatest, greatest))
        return Quadratic(tuple(map(tuple, rows)), bounds, family)


@dataclass(frozen=True)
class Coupled:
    """[[A, ηB], [ηBᵀ, D]]: `blocks` is that matrix at η = 1, and A has `split` rows."""

    blocks: Rows
    split: int
    coupling: fmpq

    @property
    def shape(self) -> dict[str, fmpq]:
        return {"coupling": self.coupling}

    @staticmethod
    def factors(coupling: fmpq) -> tuple[fmpq]:
        return (coupling,)

    def rows(self, number: Number, factors: Factors) -> list[list[Scalar]]:
        [coupling], split = factors["coupling"], self.split
        return [
            [x if (i < split) == (j < split) else coupling * x for j, x in enumerate(row)]
            for i, row in enumerate(map(number, row) for row in self.blocks)
        ]

    def reshaped(self, **shape: fmpq) -> Quadratic:
        family = replace(self, coupling=shape.get("coupling", self.coupling))
        return quadratic(self.rows(fmpq, {"coupling": [family.coupling]}), family)


@dataclass(frozen=True, eq=False)
class Hessians(Loss):
    """½xᵀAx for a batch of a family's members, whose `matrices` are in one arithmetic."""

    matrices: Matrix

    scale_free, even = True, True
    value, gradient, curvature = Quadratic.value, Quadratic.gradient, Quadratic.curvature

    @property
    def dimension(self) -> int:
        return self.matrices.shape[-1]

    def hessian(self, numbers: Arithmetic, x: Vector) -> Matrix:
        return self.matrices

    def stored(self) -> NoReturn:
        raise TypeError("a batch is stored as its family")
