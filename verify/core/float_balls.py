"""Balls in arrays of float64. "Float balls" in docs/trust.md proves each bound used here.

An entry whose midpoint or radius is not finite is *lost*, and so is all that is computed from it.
An infinite midpoint never has a finite radius. Call `require_ieee` before concluding anything, and
compute under `np.errstate(all="ignore")`.
"""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator
from itertools import chain
from math import nan
from typing import Any, NoReturn

import numpy as np
from flint import arb, fmpq
from numpy import ndarray

from verify.core import elementary
from verify.core.arrays import diagonal_matrix, floats, frozen, joined, product
from verify.model.errors import OutOfReach
from verify.model.progress import tick
from verify.symbolic import program

U = 2.0**-53  # the relative error of one rounding
GROW = 1 + 32 * U  # covers the rounding of a radius
TINY = 2.0**-500  # covers underflow, and is so large that a product of radii is not subnormal


def _increasing(f: Callable[[ndarray], ndarray]) -> Callable[[Balls], Balls]:
    return lambda x: _between(f(x.lower()._m), f(x.upper()._m), elementary.ERROR)


def _by_arb(f: Callable[[arb], arb]) -> Callable[[Balls], Balls]:
    each = np.frompyfunc(lambda ball: f(ball) if ball.is_finite() else ball, 1, 1)
    return lambda x: Balls.enclosing(each(x.to_arb()))


class Balls:
    """An immutable array of intervals middle ± radius, with NumPy's shapes and Arb's names."""

    __slots__ = ("_m", "_r")
    __array_ufunc__ = None  # so that `array * balls` comes here
    _m: ndarray  # in Fortran order, since long batch axes lead
    _r: ndarray | None  # None if all entries are exact

    def __init__(self, middle: Any, radius: Any) -> None:
        m, r = floats(middle), floats(radius)
        r = np.where(r >= 0, r, nan)
        self._m, self._r = (frozen(np.asarray(x, order="F")) for x in np.broadcast_arrays(m, r))

    @staticmethod
    def exact(values: Any) -> Balls:
        return _balls(floats(values), None)

    @staticmethod
    def enclosing(numbers: Any) -> Balls:
        """From an fmpq, int or arb, or nested lists of them."""
        entries = np.array(numbers, dtype=object)
        pairs = np.fromiter(chain.from_iterable(map(_nearest, entries.flat)), float).reshape(-1, 2)
        m, r = (part.reshape(entries.shape) for part in pairs.T)
        return Balls(m, r) if r.any() else Balls.exact(m)

    @staticmethod
    def concatenate(parts: Iterable[Any], axis: int) -> Balls:
        """Join along `axis`, and broadcast the other axes."""
        balls = list(map(_coerce, parts))
        m = joined([x._m for x in balls], axis)
        exact = all(x._r is None for x in balls)
        return _balls(m, None if exact else joined([x.radius for x in balls], axis))

    def to_arb(self) -> ndarray:
        balls = np.frompyfunc(arb, 2, 1)(self._m, self.radius)
        return np.where(self.is_finite(), balls, arb.nan())

    middle = property(lambda self: self._m)
    radius = property(lambda self: np.broadcast_to(0.0, self.shape) if self._r is None else self._r)
    shape = property(lambda self: self._m.shape)
    ndim = property(lambda self: self._m.ndim)
    mT = property(lambda self: self.moved(lambda x: x.mT))

    def moved(self, move: Callable[[ndarray], ndarray]) -> Balls:
        """Rearrange the balls. `move` must only copy entries, and do no arithmetic."""
        return _balls(move(self._m), None if self._r is None else move(self._r))

    def __getitem__(self, key: Any) -> Balls:
        return self.moved(lambda x: np.asarray(x[key], order="F"))

    def __iter__(self) -> Iterator[Balls]:
        return (self[i] for i in range(len(self._m)))  # by default a single ball would seem empty

    def reshape(self, *shape: Any) -> Balls:
        return self.moved(lambda x: np.asarray(x.reshape(*shape), order="F"))

    def diagonal_matrix(self) -> Balls:
        """(..., n) laid out as (..., n, n)."""
        return self.moved(diagonal_matrix)

    def __repr__(self) -> str:
        return f"Balls({self._m!r}, {self.radius!r})"

    # Arithmetic

    def __neg__(self) -> Balls:
        return _balls(-self._m, self._r)

    def __abs__(self) -> Balls:
        return _balls(abs(self._m), self._r)

    def __add__(self, other: Any) -> Balls:
        other = _coerce(other)
        return _rounded(np.add(self._m, other._m, order="F"), self._r, other._r)

    def __sub__(self, other: Any) -> Balls:
        other = _coerce(other)
        return _rounded(np.subtract(self._m, other._m, order="F"), self._r, other._r)

    def __mul__(self, other: Any) -> Balls:
        other = _coerce(other)
        left = None if self._r is None else np.multiply(self._r, abs(other)._high(), order="F")
        right = None if other._r is None else np.multiply(abs(self._m), other._r, order="F")
        return _rounded(np.multiply(self._m, other._m, order="F"), left, right)

    def __truediv__(self, other: Any) -> Balls:
        other = _coerce(other)
        m = np.divide(self._m, other._m, order="F")
        gap = np.maximum(abs(other)._low(), 0)  # to divide by a gap of 0 loses the entry
        left = None if self._r is None else np.divide(self._r, gap, order="F")
        right = None if other._r is None else abs(m) * (other._r / gap)
        return _rounded(m, left, right)

    def __matmul__(self, other: Any) -> Balls:
        """As in NumPy. For a batch of vectors see `matvec`."""
        other = _coerce(other)
        if other.ndim == 1:
            return self.matvec(other)
        if self.ndim == 1:
            return other.mT.matvec(self)
        if min(self.ndim, other.ndim) == 0 or self.shape[-1] != other.shape[-2]:
            raise ValueError(f"cannot multiply matrices of shapes {self.shape} and {other.shape}")
        # With TINY in each factor, BLAS meets no subnormal number in a radius, and no zero to skip.
        gamma, size = roundings(self.shape[-1]), abs(other._m)
        radius = TINY if other._r is None else other._r + TINY
        spread = product(abs(self._m) + TINY, size * gamma + radius)
        if self._r is not None:
            size += radius
            spread += product(self._r + TINY, size)
        spread *= (1 + gamma) * 2.0**64  # overflows if BLAS did, however that rounds
        spread *= 2.0**-64
        return _rounded(product(self._m, other._m), spread)

    def matvec(self, vectors: Any) -> Balls:
        """Matrices (..., r, c) times vectors (..., c)."""
        return (self @ _coerce(vectors)[..., :, None])[..., 0]

    __radd__, __rmul__ = __add__, __mul__

    def __rsub__(self, other: Any) -> Balls:
        return _coerce(other) - self

    def __rtruediv__(self, other: Any) -> Balls:
        return _coerce(other) / self

    def __rmatmul__(self, other: Any) -> Balls:
        return _coerce(other) @ self

    def sum(self, axis: int | tuple[int, ...], keepdims: bool = False) -> Balls:
        m = self._m.sum(axis, keepdims=keepdims)
        gamma = roundings(self._m.size // max(m.size, 1))
        spread = (gamma * abs(self._m) + self.radius).sum(axis, keepdims=keepdims)
        return _rounded(m, spread * (1 + gamma))

    # Order

    def _low(self) -> ndarray:
        """The lower end, rounded to nearest."""
        return self._m if self._r is None else self._m - self._r

    def _high(self) -> ndarray:
        return self._m if self._r is None else self._m + self._r

    def __lt__(self, other: Any) -> ndarray:
        return np.less(self._high(), _coerce(other)._low(), order="F")  # rounding keeps order

    def __gt__(self, other: Any) -> ndarray:
        return _coerce(other) < self

    def __bool__(self, *_: object) -> NoReturn:
        raise TypeError("balls are not true, false or equal: ask for a fact with < or >")

    __eq__ = __bool__

    def is_finite(self) -> ndarray:
        return np.isfinite(self._m) & np.isfinite(self.radius)

    def mid(self) -> Balls:
        return self if self._r is None else Balls.exact(self._m + 0 * self._r)

    def upper(self) -> Balls:
        high = self._high()
        return self if self._r is None else Balls.exact(abs(high) * (2 * U) + high)

    def lower(self) -> Balls:
        return -(-self).upper()

    def abs_upper(self) -> Balls:
        return abs(self).upper()

    def abs_lower(self) -> Balls:
        return _balls(np.maximum(abs(self).lower()._m, 0), None)

    def union(self, other: Any) -> Balls:
        y = _coerce(other)
        return _between(np.minimum(self._low(), y._low()), np.maximum(self._high(), y._high()), U)

    def max(self, other: Any) -> Balls:
        y = _coerce(other)
        if self._r is None and y._r is None:
            return _balls(np.maximum(self._m, y._m, order="F"), None)
        return _between(np.maximum(self._low(), y._low()), np.maximum(self._high(), y._high()), U)

    def min(self, other: Any) -> Balls:
        return -(-self).max(-_coerce(other))

    def largest(self, axis: int | tuple[int, ...], keepdims: bool = False) -> Balls:
        """The maximum along an axis."""
        low, high = (x.max(axis, keepdims=keepdims) for x in (self._low(), self._high()))
        return _balls(high, None) if self._r is None else _between(low, high, U)

    # Functions

    def square(self) -> Balls:
        size = abs(self)
        return _between(np.square(np.maximum(size._low(), 0)), np.square(size._high()), 3 * U)

    def sqrt(self) -> Balls:
        low = self._low()
        return _between(np.sqrt(np.where(low > 0, low, nan)), np.sqrt(self._high()), 2 * U)

    exp, log = _increasing(elementary.exp), _increasing(elementary.log)
    sinh, tanh = _increasing(elementary.sinh), _increasing(elementary.tanh)
    sin, cos, tan, atan = _by_arb(arb.sin), _by_arb(arb.cos), _by_arb(arb.tan), _by_arb(arb.atan)
    erf = _by_arb(arb.erf)

    def cosh(self) -> Balls:
        low, high = self.abs_lower()._m, self.abs_upper()._m
        return _between(elementary.cosh(low), elementary.cosh(high), elementary.ERROR)


FUNCTIONS: dict[str, Callable[..., Balls]] = {
    **{name: getattr(Balls, name) for name in ("sqrt", "square", *program.FUNCTIONS)},
    "number": lambda p, q: Balls.enclosing(fmpq(p, q)),
    "pi": lambda: Balls.enclosing(arb.pi()),
}


def require_ieee() -> None:
    """Any library can change the floating-point mode of a thread, so ask when a check begins."""
    one = np.ones(67)  # enough for NumPy's vector loops, with a remainder
    with np.errstate(all="ignore"):
        if not np.all(one * 2.0**-1022 * 0.5 * 2 == 2.0**-1022):
            raise OutOfReach("this process flushes subnormal numbers to zero")
    if not np.all((one + U / 2 == 1) & (one - U / 4 == 1)):
        raise OutOfReach("this process does not round to nearest")


def _rounded(m: ndarray, *spreads: ndarray | None, error: float = U) -> Balls:
    """The balls m ± (error·|m| + the spreads), widened for the rounding of that radius."""
    r = abs(m)
    r *= error
    for spread in spreads:
        if spread is not None:
            r += spread
    r *= GROW
    r += TINY
    return _balls(m, r)


def _between(low: ndarray, high: ndarray, error: float) -> Balls:
    """Balls that contain two ends, each known up to a relative error of at most 20·U."""
    m = np.add(low * 0.5, high * 0.5, order="F")
    return _rounded(m, np.maximum(abs(high - m), abs(m - low)), error=error)


def roundings(terms: int) -> float:
    """Bounds the relative error of so many roundings, in any direction."""
    return 2.01 * U * terms


def _nearest(x: Any) -> tuple[float, float]:
    """A midpoint and a radius for one number."""
    tick()
    if isinstance(x, (arb, float)):
        m = float(x)
        distance = (arb(x) - m).abs_upper()
        return m, 0.0 if distance.is_zero() else float(distance) * GROW + TINY
    p, q = int(x.numerator), int(x.denominator)
    try:
        m = p / q  # Python rounds this correctly
    except OverflowError:
        return nan, nan
    return m, 0.0 if m.as_integer_ratio() == (p, q) else abs(m) * U * GROW + TINY


def _balls(m: ndarray, r: ndarray | None) -> Balls:
    balls = object.__new__(Balls)
    balls._m, balls._r = frozen(m), None if r is None else frozen(r)
    return balls


def _coerce(x: Any) -> Balls:
    if isinstance(x, Balls):
        return x
    return Balls.exact(x) if isinstance(x, ndarray | np.floating | float) else Balls.enclosing(x)
