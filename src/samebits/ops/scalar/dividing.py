"""Division to a whole quotient, and what remains."""

from typing import Any

from samebits.dtypes import FLOAT32, INT64, NUMBERS
from samebits.ops.scalar.families import Family
from samebits.ops.scalar.parts import copysign, isfinite, signbit
from samebits.scalar.division import float_quotient, float_remainder, truncating
from samebits.scalar.values import INFINITY, NAN, Bool, Float, select

division = Family("divisions", written=(FLOAT32, INT64))


@division(*NUMBERS)
def trunc_divide(x1: Any, x2: Any) -> Any:
    """The exact quotient, made whole toward zero. An integer divided by 0 gives 0."""
    if isinstance(x1, Float):
        return _whole_quotient(x1, x2, down=False)
    return select(x2 == 0, 0, truncating(x1, x2)[0])


@division(*NUMBERS)
def floor_divide(x1: Any, x2: Any) -> Any:
    """`x1 // x2`: the exact quotient, made whole toward -inf. An integer divided by 0 gives 0."""
    if isinstance(x1, Float):
        return _whole_quotient(x1, x2, down=True)
    quotient, rest = truncating(x1, x2)
    return select(x2 == 0, 0, select(_opposed(rest, x2), quotient - 1, quotient))


@division(*NUMBERS)
def fmod(x1: Any, x2: Any) -> Any:
    """What `trunc_divide` leaves, exactly, with the sign of `x1`. By 0 it is 0, or a NaN."""
    if isinstance(x1, Float):
        return select(isfinite(x1) & ~x2.is_nan & (x2 != 0), float_remainder(x1, x2), NAN)
    return select(x2 == 0, 0, truncating(x1, x2)[1])


@division(*NUMBERS)
def remainder(x1: Any, x2: Any) -> Any:
    """`x1 % x2`: what `floor_divide` leaves, with the sign of `x2`. By 0 it is 0, or a NaN."""
    rest = fmod(x1, x2)
    moved = select(_opposed(rest, x2), rest + x2, rest)
    return select(rest == 0, copysign(rest, x2), moved) if isinstance(x1, Float) else moved


def _opposed(rest: Any, divisor: Any) -> Bool:
    opposed: Bool = (rest != 0) & ((rest < 0) ^ (divisor < 0))
    return opposed


def _whole_quotient(a: Float, b: Float, *, down: bool) -> Float:
    negative = signbit(a) ^ signbit(b)
    size = select(a == 0, 0, float_quotient(a, b, away=negative & down))
    signed = select(b == 0, INFINITY.bits, size) | negative.to_int() << 31
    undefined = a.is_nan | b.is_nan | select(b == 0, a == 0, ~isfinite(a))
    return select(undefined, NAN, signed.as_float)
