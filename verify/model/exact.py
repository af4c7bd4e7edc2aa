"""Exact numbers: reading them, showing them, and passing between them and balls."""

import re
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from decimal import Context, Decimal
from fractions import Fraction
from math import isfinite
from typing import Any, NamedTuple

from flint import arb, ctx, fmpq

from verify.model.errors import InputError, Undecided

MAX_DIGITS = 4000
# The largest Hessian fits in a certificate if no entry has more characters than this.
SHORT = 48
MAX_EXPONENT = 2000
MAX_BINARY_EXPONENT = 100_000
# Between these sizes nothing in the float engine overflows.
SMALLEST, LARGEST = fmpq(1, 10**40), fmpq(10**40)

_EXPONENT = re.compile(r"[eE]([-+]?[\d_]+)$")
_PRECISION_LOCK = threading.RLock()


class Interval(NamedTuple):
    """A closed interval with exact ends."""

    low: fmpq
    high: fmpq

    def ball(self) -> arb:
        return arb(self.low).union(arb(self.high))

    def __str__(self) -> str:
        return f"[{show(self.low)}, {show(self.high)}]"


def rational(value: Any) -> fmpq:
    """The exact number that `value` is. Text is the decimal or fraction that it spells."""
    if isinstance(value, fmpq):
        return value
    if type(value) is float and isfinite(value):  # a frame has up to a million of these
        return fmpq(*value.as_integer_ratio())
    if isinstance(value, str | Decimal):
        return _from_text(str(value))
    if getattr(value, "shape", None) == () and not hasattr(value, "as_integer_ratio"):
        value = value.item()  # a tensor that holds one number
    if not isinstance(value, bool):
        if hasattr(value, "denominator"):
            return fmpq(int(value.numerator), int(value.denominator))
        if getattr(value, "is_Float", False):  # SymPy's
            sign, mantissa, exponent, _ = value._mpf_
            if abs(exponent) <= MAX_BINARY_EXPONENT:
                return (-1) ** sign * int(mantissa) * fmpq(2) ** exponent
        if hasattr(value, "as_integer_ratio"):
            try:
                return fmpq(*value.as_integer_ratio())
            except (ValueError, OverflowError):
                raise InputError(f"{value} is not a finite number") from None
    raise InputError(f"{excerpt(value)} is not a real number")


def _from_text(text: str) -> fmpq:
    text = text.strip().replace("\N{MINUS SIGN}", "-")
    if not text:
        raise InputError("the number is missing")
    if len(text) > MAX_DIGITS:
        raise InputError(f"{excerpt(text)} has more than {MAX_DIGITS} digits")
    exponent = _EXPONENT.search(text)
    try:
        if not exponent or abs(int(exponent[1])) <= MAX_EXPONENT:
            return fmpq(*Fraction(text).as_integer_ratio())
    except (ValueError, ZeroDivisionError):
        raise InputError(f"{excerpt(text)} is not a finite number") from None
    raise InputError(f"the exponent of {excerpt(text)} is beyond the limit of {MAX_EXPONENT}")


def excerpt(value: Any) -> str:
    """Untrusted input, quoted and short enough for a message."""
    text = str(value)
    return repr(text if len(text) <= 40 else text[:37] + "...")


def to_decimal(value: fmpq, digits: int, rounding: str | None = None) -> Decimal:
    context = Context(prec=digits, rounding=rounding)
    return context.normalize(context.divide(Decimal(int(value.p)), Decimal(int(value.q))))


def spell(value: Decimal) -> str:
    """Positional notation for numbers of everyday size, and an exponent for the others."""
    return format(value, "f" if -4 <= value.adjusted() < 7 else "e").replace("e+", "e")


def show(value: fmpq) -> str:
    """`value` in full: a decimal if it is a short one, and a fraction if not."""
    decimal = to_decimal(value, 40)
    return spell(decimal) if fmpq(*decimal.as_integer_ratio()) == value else str(value)


def show_setting(value: fmpq) -> str:
    """As `show`, but a double is named by its short form: float(0.1)."""
    full, double = show(value), repr(float(value))
    is_double = len(full) > len(double) + 8 and rational(float(value)) == value
    return f"float({double})" if is_double else full


def store(value: fmpq) -> str:
    """For a file: a fraction, unless that is long and an exact decimal is shorter."""
    p, q = int(value.p), int(value.q)
    text = f"{p}/{q}" if q > 1 and value.height_bits() < 1000 else str(value)  # str() is slower
    if len(text) > SHORT and q % 5 == 0:  # with q = 2ᵏ the decimal would be longer
        decimal = spell(to_decimal(value, min(len(text), MAX_DIGITS)))
        with suppress(InputError):  # it would not read back
            if len(decimal) < len(text) and rational(decimal) == value:
                return decimal
    if len(text) > MAX_DIGITS:
        raise InputError(f"a certificate cannot hold a number of more than {MAX_DIGITS} digits")
    return text


def endpoints(ball: arb) -> Interval:
    """The exact ends of a ball."""
    if not ball.is_finite():
        raise Undecided("a value has no finite enclosure")
    middle, radius = ball.mid(), ball.rad()
    if any(abs(part.man_exp()[1]) > MAX_BINARY_EXPONENT for part in (middle, radius)):
        raise Undecided("a value is too large or too small to write down")
    return Interval(middle.fmpq() - radius.fmpq(), middle.fmpq() + radius.fmpq())


@contextmanager
def precision(bits: int) -> Iterator[None]:
    """Work at `bits`. Arb's precision belongs to the process, so threads take turns."""
    with _PRECISION_LOCK, ctx.workprec(bits):
        yield
