"""The loss ½xᵀAx, for an exact symmetric positive definite A. x is measured from the minimum."""

import re
from abc import abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import chain
from operator import mul, sub
from typing import Any, NamedTuple, Protocol, Self

import numpy as np
from flint import fmpq, fmpq_mat

from verify.core.arithmetic import Arithmetic, Matrix, Scalar, Vector
from verify.losses.spectrum import Extremes, extremes, extremes_in_floats, narrow_least
from verify.losses.triangles import mirrored, nearest_floats, upper
from verify.model.errors import InputError
from verify.model.exact import (
    LARGEST,
    SMALLEST,
    Interval,
    rational,
    show,
    show_setting,
    store,
    to_decimal,
)
from verify.model.loss import Loss
from verify.model.progress import tick

MAX_DIMENSION = 2000
# Up to this dimension Arb alone is quick enough to enclose the extreme eigenvalues.
MAX_IN_ARB = 256
# Asymmetry counts as rounding up to this fraction of √(AᵢᵢAⱼⱼ): about 100 float32 roundings.
ROUNDING = fmpq(1, 10**5)
SYMMETRIZED = "The Hessian was asymmetric by rounding; its symmetric part (A + Aᵀ)/2 is used."
_SHORT_FRACTION = re.compile(r"-?[0-9]{1,39}(?:/[1-9][0-9]{0,399})?")

Rows = tuple[tuple[fmpq, ...], ...]


class Family(Protocol):
    """Hessians that depend on shape parameters, which a survey can vary."""

    @property
    def shape(self) -> dict[str, fmpq]: ...

    def reshaped(self, **shape: fmpq) -> "Quadratic": ...


class Semidefinite(Loss):
    """½xᵀAx, where A has no negative eigenvalue. It may be singular, so assume no more."""

    rows: Rows
    minimum: tuple[fmpq, ...]  # empty for the origin
    decay: fmpq | int  # the weight decay that `rows` includes
    symmetrized: bool
    rounded: bool  # whether a matrix of low rank stands in for the user's

    scale_free, even, stand_in = True, True, "the quadratic model"

    @property
    @abstractmethod
    def greatest(self) -> Interval:
        """L, the greatest eigenvalue, which is positive."""

    @property
    def rank(self) -> int:
        return self.dimension

    def value(self, numbers: Arithmetic, x: Vector) -> Scalar:
        return numbers.total(numbers.map(mul, x, self.gradient(numbers, x))) / 2

    def gradient(self, numbers: Arithmetic, x: Vector) -> Vector:
        return numbers.apply(self.hessian(numbers, x), x)

    def curvature(self, numbers: Arithmetic, x: Vector, directions: Matrix) -> Matrix:
        return numbers.product(self.hessian(numbers, x), directions)

    def hessian(self, numbers: Arithmetic, x: Vector) -> Matrix:
        return numbers.constant(self.rows)

    @property
    def semidefinite(self) -> "Semidefinite":
        return self

    @property
    def origin(self) -> tuple[fmpq, ...]:
        return self.minimum or super().origin

    def moved(self, minimum: Sequence[fmpq]) -> Self:
        if len(minimum) != self.dimension:
            raise InputError(f"minimum needs {self.dimension} numbers, not {len(minimum)}")
        if any(abs(x) > LARGEST for x in minimum):
            raise InputError("a number in minimum is beyond the limit of 1e40")
        return replace(self, minimum=tuple(minimum) if any(minimum) else ())  # type: ignore[type-var]

    @property
    def notes(self) -> tuple[str, ...]:
        return (SYMMETRIZED,) if self.symmetrized else ()

    @property
    def caveats(self) -> list[str]:
        return ["with the Hessian's eigenvalues near 0 rounded to 0"] if self.rounded else []

    @property
    def matrix(self) -> fmpq_mat:
        return fmpq_mat(self.rows)

    @cached_property
    def floats(self) -> np.ndarray:
        return nearest_floats(self.rows)

    def stored(self) -> dict[str, Any]:
        minimum = {"minimum": list(map(store, self.minimum))} if self.minimum else {}
        return self._stored_matrix() | minimum

    def _stored_matrix(self) -> dict[str, Any]:
        rows = mirrored(map(store, row) for row in upper(self.rows))
        return {"hessian": list(map(list, rows))} | ({"rounded": True} if self.rounded else {})

    def __str__(self) -> str:
        if not self.minimum:
            return f"the loss ½xᵀAx with {self._named_matrix()}"
        place = _short([self.minimum])[1:-1] or "the given minimum"
        return f"the loss ½(x − x*)ᵀA(x − x*) with {self._named_matrix()}, and x* = {place}"

    def _named_matrix(self) -> str:
        size, matrix = f"{self.dimension}×{self.dimension}", _short(self.rows)
        if self.decay:
            decay = show_setting(self.decay)
            return f"A = H + weight_decay·I, for the given {size} H and weight_decay = {decay}"
        return f"A = {matrix}" if matrix else f"the given {size} Hessian A"


@dataclass(frozen=True)
class Quadratic(Semidefinite):
    """Build one with `quadratic`, which refuses what is not symmetric positive definite."""

    rows: Rows
    extremes: Extremes = field(compare=False)
    family: Family | None = field(default=None, compare=False)
    symmetrized: bool = field(default=False, compare=False)
    decay: fmpq | int = field(default=0, compare=False)
    minimum: tuple[fmpq, ...] = ()
    source: Loss | None = field(default=None, compare=False)  # a loss that is this plus a constant
    rounded: bool = field(default=False, compare=False)
    trusts_floats: bool = field(default=False, compare=False)  # if so, `extremes.least` is rough

    @property
    def dimension(self) -> int:
        return len(self.rows)

    @property
    def greatest(self) -> Interval:
        return self.extremes.greatest

    @cached_property
    def flattest(self) -> Interval:
        """m, the least eigenvalue."""
        narrow = narrow_least(self.rows) if self.trusts_floats else None
        return narrow or self.extremes.least

    @property
    def quadratic(self) -> "Quadratic":
        return self

    def least(self, numbers: Arithmetic) -> Scalar:
        """The constant: what the user's own loss is at the minimum."""
        if self.source is None:
            return numbers.number(0)
        return self.source.value(numbers, numbers.vector(list(map(numbers.number, self.origin))))

    @property
    def shape(self) -> dict[str, fmpq]:
        return self.family.shape if self.family else {}

    def reshaped(self, **shape: fmpq) -> "Quadratic":
        assert self.family
        if self.decay and self.minimum:
            raise InputError("a coupled decay would move the minimum as the Hessian's shape varies")
        return replace(self.family.reshaped(**shape), decay=self.decay, minimum=self.minimum)


@dataclass(frozen=True)
class Uncentred(Loss):
    """A quadratic as a function of the weights themselves, for a decay that pulls them to zero."""

    model: Semidefinite

    stand_in = Quadratic.stand_in

    @property
    def dimension(self) -> int:
        return self.model.dimension

    def value(self, numbers: Arithmetic, x: Vector) -> Scalar:
        return self.model.value(numbers, self._centred(numbers, x))

    def gradient(self, numbers: Arithmetic, x: Vector) -> Vector:
        return self.model.gradient(numbers, self._centred(numbers, x))

    def curvature(self, numbers: Arithmetic, x: Vector, directions: Matrix) -> Matrix:
        return self.model.curvature(numbers, x, directions)

    def hessian(self, numbers: Arithmetic, x: Vector) -> Matrix:
        return self.model.hessian(numbers, x)

    def _centred(self, numbers: Arithmetic, x: Vector) -> Vector:
        return numbers.map(sub, x, numbers.vector(list(map(numbers.number, self.model.origin))))

    @property
    def quadratic(self) -> Quadratic | None:
        return self.model.quadratic

    @property
    def semidefinite(self) -> Semidefinite:
        return self.model

    @property
    def trusts_floats(self) -> bool:
        return self.model.trusts_floats

    @property
    def notes(self) -> tuple[str, ...]:
        return self.model.notes

    @property
    def caveats(self) -> list[str]:
        return self.model.caveats

    def stored(self) -> dict[str, Any]:
        return self.model.stored()

    def __str__(self) -> str:
        return str(self.model)


def placed(model: Semidefinite, minimum: Sequence[fmpq], translates: bool) -> Loss:
    """The quadratic with this minimum, for a rule that `translates` or for one that does not."""
    moved = model.moved(minimum)
    return moved if translates or not moved.minimum else Uncentred(moved)


def _short(rows: Sequence[Sequence[fmpq]]) -> str:
    """A matrix in full if it is small, and otherwise nothing."""
    if len(rows[0]) > 3:
        return ""
    text = ", ".join(f"[{', '.join(map(show, row))}]" for row in rows)
    return f"[{text}]" if len(text) <= 80 else ""


def quadratic(
    entries: Sequence[Sequence[Any]], family: Family | None = None, decay: fmpq | int = 0
) -> Quadratic:
    """The loss with this Hessian plus decay·I, which must be positive definite."""
    read = symmetric(entries, decay)
    loss = definite(read.rows, read.floats)
    return replace(loss, family=family, symmetrized=read.symmetrized, decay=decay)


def definite(rows: Rows, floats: np.ndarray | None = None) -> Quadratic:
    if len(rows) > MAX_IN_ARB and (quick := extremes_in_floats(rows, floats)):
        return Quadratic(rows, quick, trusts_floats=True)
    bounds = extremes(fmpq_mat(rows))
    if bounds.least.high < SMALLEST:
        raise InputError("the Hessian has an eigenvalue below the limit of 1e-40")
    return Quadratic(rows, bounds)


class Symmetric(NamedTuple):
    rows: Rows
    symmetrized: bool = False  # whether an asymmetry from rounding was averaged away
    floats: np.ndarray | None = None  # the same numbers, if they were given as doubles


def symmetric(entries: Sequence[Sequence[Any]], decay: fmpq | int = 0) -> Symmetric:
    """This Hessian plus decay·I."""
    _require_square(entries)
    kinds = {*map(type, chain(*entries))}
    floats = np.array(entries) if kinds == {float} else None
    if kinds == {str}:
        evident = list(map(tuple, entries)) == list(zip(*entries))
    else:
        evident = floats is not None and np.array_equal(floats, floats.T)
    if evident:
        rows = mirrored(_row(row, i, first=i) for i, row in enumerate(upper(entries)))
    else:
        rows = tuple(_row(row, i) for i, row in enumerate(entries))
    if decay:
        rows = tuple((*row[:i], row[i] + decay, *row[i + 1 :]) for i, row in enumerate(rows))
    if evident or rows == tuple(zip(*rows)):
        return Symmetric(rows, floats=None if decay else floats)
    return Symmetric(_symmetric_part(rows), symmetrized=True)


def require_dimension(size: int) -> None:
    if size > MAX_DIMENSION:
        raise InputError(f"the Hessian has {size} rows or columns; the limit is {MAX_DIMENSION}")


def _require_square(entries: Sequence[Sequence[Any]]) -> None:
    size = len(entries)
    if size == 0:
        raise InputError("the Hessian is empty")
    require_dimension(size)
    for i, row in enumerate(entries):
        if len(row) != size:
            raise InputError(
                f"the Hessian is not square: it has {size} rows, "
                f"but row {i + 1} has {len(row)} entries"
            )


def _row(values: Sequence[Any], i: int, first: int = 0) -> tuple[fmpq, ...]:
    """A row of doubles or of short fractions is read at once. There are up to millions of those."""
    tick()
    kinds = {*map(type, values)}
    if kinds == {float} and abs(doubles := np.array(values)).max() < 1e39:
        fractions, exponents = np.frexp(doubles)
        digits = (fractions * 2.0**53).astype(np.int64).tolist()
        return tuple(map(mul, map(_power_of_two, (exponents - 53).tolist()), digits))
    if kinds == {str} and all(map(_SHORT_FRACTION.fullmatch, values)):
        parts = list(map(int, "/".join(x if "/" in x else x + "/1" for x in values).split("/")))
        return tuple(map(fmpq, parts[::2], parts[1::2]))
    return tuple(_entry(value, i, j) for j, value in enumerate(values, first))


@cache
def _power_of_two(exponent: int) -> fmpq:
    return fmpq(2) ** exponent


def _entry(value: Any, i: int, j: int) -> fmpq:
    try:
        number = rational(value)
        if abs(number) > LARGEST:
            raise InputError("its size is beyond the limit of 1e40")
    except InputError as error:
        raise InputError(f"row {i + 1}, column {j + 1} of the Hessian: {error}") from None
    return number


def _symmetric_part(rows: Rows) -> Rows:
    for i, row in enumerate(rows):
        allowed = ROUNDING**2 * abs(row[i])
        for j in range(i + 1, len(rows)):
            if (row[j] - rows[j][i]) ** 2 > allowed * abs(rows[j][j]):
                raise InputError(
                    f"the Hessian is not symmetric: row {i + 1}, column {j + 1} is "
                    f"{to_decimal(row[j], 8):g}, but row {j + 1}, column {i + 1} is "
                    f"{to_decimal(rows[j][i], 8):g}"
                )
    pairs = map(zip, upper(rows), upper(list(zip(*rows))))
    return mirrored([(a + b) / 2 for a, b in row] for row in pairs)
