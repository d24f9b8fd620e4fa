"""Whole quotients and their remainders, exact and in integer steps. No divisor here is 0."""

from typing import Any

from samebits.scalar.casts import rounded
from samebits.scalar.long import Long
from samebits.scalar.values import INFINITY, Bool, Float, Int, select, word


def truncating(a: Any, b: Any) -> tuple[Any, Any]:
    """Of two integers: the quotient toward zero, and the remainder, which has the sign of `a`."""
    x, y = abs(a), abs(b)
    quotient = _long_quotient(x, y) if isinstance(a, Long) else x.quotient(y)
    if a.dtype.kind == "i":
        quotient = select(a ^ b < 0, -quotient, quotient)
    return quotient, a - quotient * b


def _long_quotient(a: Long, b: Long) -> Long:
    """Of sizes up to 2^63. A long divisor's top word gives the quotient, or one too many."""
    short = b.high == 0
    zeros = select(short, b.low, b.high).leading_zeros()
    high, rest = _divided(a.high, b.low)
    moved = b << zeros
    dividend = select(short, Long.of(a.low, rest) << zeros, a.shifted_down(word(1)))
    digit = _two_words_by_one(dividend, select(short, moved.low, moved.high))
    guess = digit >> 31 - zeros
    guess = guess - (guess != 0).to_int()
    enough = a - b * Long.of(guess) - b >= 0
    return select(short, Long.of(digit, high), Long.of(guess + enough.to_int()))


def _two_words_by_one(a: Long, b: Int) -> Int:
    """Knuth's algorithm D, in digits of 16 bits. `b` has its top bit set, and exceeds `a.high`."""
    quotient, rest, top, bottom = word(0), a.high, b >> 16, b & 0xFFFF
    for digit in (a.low >> 16, a.low & 0xFFFF):
        guess, over = _divided(rest, top)
        taken, there = guess * bottom, over << 16 | digit
        excess = select(taken - there > b, word(2), 1)
        guess = guess - select(taken > there, excess, 0)
        quotient, rest = quotient << 16 | guess, (rest << 16 | digit) - guess * b
    return quotient


def _divided(a: Int, b: Int) -> tuple[Int, Int]:
    quotient = a.quotient(b)
    return quotient, a - quotient * b


def _parts(x: Float) -> tuple[Int, Int]:
    """Its size is the first times 2^(the second - 150)."""
    size = abs(x).bits
    field = select(size < 0x800000, 1, size >> 23)
    return size - (field - 1 << 23), field


def float_remainder(a: Float, b: Float) -> Float:
    """C's `fmod` of a finite `a`. The power of two between them is reduced by squaring."""
    (x, above), (modulus, field) = _parts(a), _parts(b)
    gap = above - field
    rest = _divided(word(1) << (gap >> 3), modulus)[1]
    for bit in (2, 1, 0):
        rest = _product_modulo(rest, rest, modulus) << (gap >> bit & 1)
        rest = select(rest < modulus, rest, rest - modulus)
    rest = _product_modulo(rest, x, modulus)
    zeros = rest.leading_zeros() - 8
    zeros = select(zeros < field, zeros, field - 1)
    size = select(rest == 0, 0, (field - 1 - zeros << 23) + (rest << zeros))
    return select(abs(a).bits < abs(b).bits, a, (size | a.bits & 0x80000000).as_float)


def _product_modulo(a: Int, b: Int, modulus: Int) -> Int:
    """All three are below 2^24."""
    low = a * (b & 0xFF)
    middle = a * (b >> 8 & 0xFF) + (low >> 8)
    rest = _divided(a * (b >> 16) + (middle >> 8), modulus)[1]
    for byte in (middle, low):
        rest = _divided(rest << 8 | byte & 0xFF, modulus)[1]
    return rest


def float_quotient(a: Float, b: Float, away: Bool) -> Int:
    """The bits of the size of `a / b`, made whole toward zero or `away`, and then rounded.

    `a` is finite, and not 0.
    """
    (x, above), (y, below) = _normalised(a), _normalised(b)
    digits, rest = word(0), x
    for width in (8, 8, 8, 1):
        digit, rest = _divided(rest << width, y)
        digits = (digits << width) + digit
    # The quotient is `digits + rest / y` times 2^`power`, and `digits` has at least 25 bits.
    power = (above - below - 25).signed
    places = select(abs(power) < 31, abs(power), 31).unsigned
    kept = digits >> places
    small = kept + (away & ((kept << places != digits) | (rest != 0))).to_int()
    # A large one needs one more bit, to say whether its whole part has any below `digits`.
    under_one = y - 1 >> places
    rounded_up = select(y - rest <= under_one, word(2), (rest != 0).to_int())
    large = (digits << 1) + select(away, rounded_up, (rest > under_one).to_int())
    size = rounded(select(power > 0, large, small)).bits
    scale = select(power > 0, power - 1, 0).unsigned
    return select((size >> 23) + scale < 255, size + (scale << 23), INFINITY.bits)


def _normalised(x: Float) -> tuple[Int, Int]:
    significand, field = _parts(x)
    zeros = significand.leading_zeros() - 8
    return significand << zeros, field - zeros
