"""Values as results state them: real numbers become decimal intervals, rounded outward."""

import operator
from collections.abc import Callable
from decimal import ROUND_CEILING, ROUND_FLOOR, Decimal, localcontext
from typing import Any, NamedTuple

from flint import arb, fmpq

from verify.core.arb_balls import require
from verify.model.errors import Undecided
from verify.model.exact import Interval, endpoints, rational, spell, to_decimal

DIGITS = 20
# Stated numbers keep to these sizes, so that they can be read back.
TINY, HUGE = fmpq(1, 10**1000), fmpq(10**1000)
# A sentence calls a ball zero if it holds zero and nothing larger than this.
NEGLIGIBLE = fmpq(1, 10**15)


def _arithmetic(operation: Callable[[fmpq, fmpq], fmpq], reflected: bool = False) -> Any:
    def method(self: "Enclosure", other: object) -> "Enclosure":
        left, right = map(_ends, (other, self) if reflected else (self, other))
        if operation is operator.truediv and right.low <= 0 <= right.high:
            raise ZeroDivisionError("the divisor may be zero")
        corners = [operation(a, b) for a in left for b in right]
        return enclose(Interval(min(corners), max(corners)))

    return method


def _comparison(relation: Callable[[fmpq, fmpq], bool]) -> Any:
    def method(self: "Enclosure", other: object) -> bool:
        answers = {relation(a, b) for a in _ends(self) for b in _ends(other)}
        if len(answers) > 1:
            raise Undecided(f"{self} is too wide to compare with {other}")
        return answers.pop()

    return method


class _Decimals(NamedTuple):
    low: str
    high: str


class Enclosure(_Decimals):
    """Two decimals between which a real number lies. `x in enclosure` is exact.

    Arithmetic rounds outward. An inequality is true or false of the whole interval, or else
    raises `Undecided`.
    """

    __slots__ = ()
    __array_ufunc__ = None  # NumPy's numbers then leave the operation to these methods
    __add__ = __radd__ = _arithmetic(operator.add)
    __mul__ = __rmul__ = _arithmetic(operator.mul)
    __sub__, __rsub__ = _arithmetic(operator.sub), _arithmetic(operator.sub, True)
    __truediv__, __rtruediv__ = _arithmetic(operator.truediv), _arithmetic(operator.truediv, True)
    __lt__, __le__ = _comparison(operator.lt), _comparison(operator.le)
    __gt__, __ge__ = _comparison(operator.gt), _comparison(operator.ge)

    def __neg__(self) -> "Enclosure":
        return 0 - self

    def __contains__(self, value: object) -> bool:
        return bool(rational(self.low) <= rational(value) <= rational(self.high))

    def __float__(self) -> float:
        return (float(self.low) + float(self.high)) / 2

    def __repr__(self) -> str:
        return f"[{self.low}, {self.high}]"

    def __format__(self, spec: str) -> str:
        """One number if both ends round to it, and otherwise the ends, rounded outward."""
        if not spec:
            return repr(self)
        if (text := format(float(self.low), spec)) == format(float(self.high), spec):
            return text
        with localcontext(rounding=ROUND_FLOOR):
            low = format(Decimal(self.low), spec)
        with localcontext(rounding=ROUND_CEILING):
            return f"[{low}, {Decimal(self.high):{spec}}]"

    def rounded(self, digits: int) -> "Enclosure":
        return enclose(_ends(self), digits)


def _ends(value: object) -> Interval:
    low, high = value if isinstance(value, Enclosure) else (value, value)
    return Interval(rational(low), rational(high))


def bounds(value: arb | fmpq | Interval) -> Interval:
    if isinstance(value, arb):
        return endpoints(value)
    return value if isinstance(value, Interval) else Interval(value, value)


def enclose(value: arb | fmpq | Interval, digits: int = DIGITS) -> Enclosure:
    low, high = bounds(value)
    if abs(low) < TINY:
        low = (low / TINY).floor() * TINY
    if abs(high) < TINY:
        high = (high / TINY).ceil() * TINY
    return Enclosure(
        spell(to_decimal(low, digits, ROUND_FLOOR)), spell(to_decimal(high, digits, ROUND_CEILING))
    )


def at_most(value: arb | fmpq | Interval, digits: int = 6) -> str:
    """An upper bound, for a sentence."""
    return enclose(value, digits).high


def at_least(value: arb | fmpq | Interval, digits: int = 6) -> str:
    """A lower bound, for a sentence."""
    return enclose(value, digits).low


def about(value: arb, digits: int = 4) -> str:
    """For a sentence: the value to within its last digit, or an interval if the ball is wider."""
    low, high = endpoints(value)
    if -NEGLIGIBLE < low <= 0 <= high < NEGLIGIBLE:
        return "0"
    if (high - low) * 10**digits > abs(low):
        return str(enclose(value, digits))
    return spell(to_decimal((low + high) / 2, digits))


def require_finite(value: Any) -> None:
    """Refuse a NaN or an infinite ball, and any float, since no proof gives one."""
    if isinstance(value, arb):
        value = endpoints(value)
    if isinstance(value, fmpq):
        require(abs(value) < HUGE, "a value is too large to write down")
    elif isinstance(value, list | tuple):
        for item in value:
            require_finite(item)
    elif not (value is None or isinstance(value, int | str)):
        raise TypeError(f"a result cannot state a {type(value).__name__}")


def stated(value: Any) -> Any:
    """A derived value in the form in which it is shown and saved."""
    if isinstance(value, arb):
        # A little slack lets another build of Arb, whose radii differ slightly, confirm it.
        low, high = endpoints(value)
        slack = (high - low) / 64
        return enclose(Interval(low - slack, high + slack))
    if isinstance(value, fmpq | Interval):
        return enclose(value)
    if isinstance(value, list | tuple):
        return [stated(item) for item in value]
    return value


def confirms(derived: Any, claimed: Any) -> bool:
    """Whether the value that the checker derived shows a claimed one to be true."""
    if isinstance(derived, arb | fmpq | Interval):
        match claimed:
            case [str(low), str(high)]:
                inner = bounds(derived)
                return bool(rational(low) <= inner.low and inner.high <= rational(high))
        return False
    if isinstance(derived, list | tuple):
        same_length = isinstance(claimed, list) and len(claimed) == len(derived)
        return same_length and all(map(confirms, derived, claimed))
    return type(derived) is type(claimed) and derived == claimed
