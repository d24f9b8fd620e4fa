"""A number's sign, its size, its whole part and its class."""

from typing import Any

from samebits.dtypes import NUMBERS
from samebits.ops.scalar.families import Family
from samebits.scalar.values import INFINITY, NAN, Bool, Float, Int, select, word

part = Family("parts")

_SIGN, _HALF, _ONE = 0x80000000, 0x3F000000, 0x3F800000


@part(*NUMBERS, public="abs")
def absolute(x: Any) -> Any:
    """The size. A float loses its sign's bit, and the least signed integer stays as it is."""
    return abs(x)


@part(*NUMBERS)
def sign(x: Any) -> Any:
    """-1, 0 or 1. Either zero gives +0, and a NaN gives a NaN."""
    unit = select(x < 0, -1, select(x == 0, 0, x.like(1)))
    return select(x.is_nan, NAN, unit) if isinstance(x, Float) else unit


@part()
def signbit(x: Float) -> Bool:
    """Whether the sign's bit is set, as it is in -0."""
    return x.bits.signed < 0


@part()
def copysign(x1: Float, x2: Float) -> Float:
    """`x1` with the sign's bit of `x2`."""
    return (abs(x1).bits | x2.bits & _SIGN).as_float


@part()
def nextafter(x1: Float, x2: Float) -> Float:
    """The float32 next to `x1` on the way to `x2`, or `x2` if they are equal."""
    step = select((x1 < x2) ^ signbit(x1), x1.bits + 1, x1.bits - 1)
    moved = select(x1 == 0, x2.bits & _SIGN | 1, step).as_float
    return select(x1.is_nan | x2.is_nan, NAN, select(x1 == x2, x2, moved))


@part(*NUMBERS)
def isnan(x: Any) -> Bool:
    """Whether it is a NaN."""
    return _size(x) > INFINITY.bits


@part(*NUMBERS)
def isinf(x: Any) -> Bool:
    """Whether it is an infinity."""
    return _size(x) == INFINITY.bits


@part(*NUMBERS)
def isfinite(x: Any) -> Bool:
    """Whether it is neither an infinity nor a NaN."""
    return _size(x) < INFINITY.bits


def _size(x: Any) -> Int:
    """A float's bits without the sign. An integer is as finite as 0."""
    return abs(x).bits if isinstance(x, Float) else word(0)


@part(*NUMBERS)
def trunc(x: Any) -> Any:
    """The next whole number toward zero."""
    return _whole(x, word(0), _ONE) if isinstance(x, Float) else x


@part(*NUMBERS)
def floor(x: Any) -> Any:
    """The next whole number toward -inf."""
    return _directed(x, away=signbit(x)) if isinstance(x, Float) else x


@part(*NUMBERS)
def ceil(x: Any) -> Any:
    """The next whole number toward +inf."""
    return _directed(x, away=~signbit(x)) if isinstance(x, Float) else x


@part(*NUMBERS, public="round")
def nearest(x: Any) -> Any:
    """The nearest whole number. A tie goes to the even one."""
    if not isinstance(x, Float):
        return x
    odd = (x.bits & _fraction(x) + 1 != 0).to_int()
    return _whole(x, (_fraction(x) >> 1) + odd, _HALF)


def _directed(x: Float, away: Bool) -> Float:
    return _whole(x, select(away, _fraction(x), 0), select(away, word(0), _ONE))


def _fraction(x: Float) -> Int:
    """A mask of the bits below the units, for a size from 1 to 2^23."""
    return word(0x7FFFFF) >> (_size(x) >> 23) - 127


def _whole(x: Float, carry: Int, most_for_zero: Int | int) -> Float:
    """Adds `carry` to the bits and drops the fraction. The result keeps the sign, even if 0."""
    size = _size(x)
    small = select(size > most_for_zero, word(_ONE), 0) | x.bits & _SIGN
    whole = select(size < _ONE, small, x.bits + carry & ~_fraction(x)).as_float
    return select(size < 150 << 23, whole, select(x.is_nan, NAN, x))
