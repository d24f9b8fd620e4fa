"""A float's sign and exponent, in integers: how functions meet the ends of the range unguarded."""

from samebits.scalar.values import INFINITY, NAN, Float, Int, select, unguarded

SIGN, ONE, LEAST_NORMAL = 0x80000000, 0x3F800000, 0x800000


def bits_of(number: float) -> int:
    return NAN.like(number).terms[0].number


def at_most(size: Float, limit: float) -> Float:
    """For a value with no sign. A NaN becomes the limit."""
    return select(size.bits > bits_of(limit), limit, size)


def signed_as(x: Float, y: Float) -> Float:
    """y, negated if x has a sign, and a NaN if x is one."""
    return select(x.is_nan, NAN, (y.bits ^ (x.bits & SIGN)).as_float)


def odd(x: Float, y: Float) -> Float:
    """An odd function that is y at |x|, and that rounds to x itself below 2^-12."""
    return signed_as(x, select(abs(x).bits < bits_of(2**-12), abs(x), y))


def normalised(x: Float) -> Int:
    """The bits of a positive x, if the exponent's field could go below 1. Zero is 2^-276."""
    # A subnormal is an integer times 2^-149.
    return select(x.bits < LEAST_NORMAL, (x.bits & 0x7FFFFF).to_float().bits - (149 << 23), x.bits)


def significand(bits: Int) -> Float:
    """From 1 up to 2."""
    return (bits & 0x7FFFFF | ONE).as_float


def scaled(y: Float, exponent: Int) -> Float:
    """y·2^k for a positive y, where `exponent` is k << 23. It is from 2^-250 up, and finite.

    A subnormal is rounded by adding 2^-126 to it, with both 2^126 times as large.
    """
    bits = y.bits + exponent
    with unguarded():
        small = ((bits + (126 << 23)).as_float + 1).bits - ONE
    return select(bits.signed < LEAST_NORMAL, small, bits).as_float


def enlarged(y: Float, exponent: Int) -> Float:
    """The same for a result that is normal or overflows."""
    bits = y.bits + exponent
    return select(bits < INFINITY.bits, bits.as_float, INFINITY)
