"""The circular functions, in radians, and their inverses."""

import math

import numpy as np

from samebits.dtypes import INT32
from samebits.ops.scalar.coefficients import ASIN, ATAN, COS, SIN
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.powers import by_size
from samebits.scalar.exponents import (
    ONE,
    SIGN,
    at_most,
    bits_of,
    normalised,
    odd,
    scaled,
    signed_as,
    significand,
)
from samebits.scalar.long import Long
from samebits.scalar.pairs import Pair, plus
from samebits.scalar.values import INFINITY, NAN, Float, Int, horner, select, unguarded, word

# The bits of 2/π, after a word of zeros.
_TWO_OVER_PI = (
    0, 0xA2F9836E, 0x4E441529, 0xFC2757D1, 0xF534DDC0, 0xDB629599, 0x3C439041, 0xFE5163AB,
)  # fmt: skip

# π/4 to 21 bits, so that its first multiples are exact.
_EIGHTH_TURN = round(math.pi / 4 * 2**21) / 2**21


def _window(start: Int) -> list[Int]:
    """The 96 bits of the table from `start`, which is below 160."""
    words = [word(bits) for bits in _TWO_OVER_PI[:4]]
    for skipped in range(1, 5):
        words = [
            select(start >= 32 * skipped, _TWO_OVER_PI[skipped + at], words[at]) for at in range(4)
        ]
    return [words[at] << start | words[at + 1] >> 1 >> ~start for at in range(3)]


def _reduced(size: Float) -> tuple[Pair, Int]:
    """r and n, where the size is r + n·π/2 (Payne and Hanek, 1983). Only n's low two bits count.

    Earlier bits of 2/π than the window's give whole turns. No float32 is within 2^-30 of a
    multiple of π/2, so 62 bits of the fraction leave r with over 30.
    """
    m, (first, second, third) = size.bits & 0x7FFFFF | 0x800000, _window((size.bits >> 23) - 120)
    turns = Long.product(m, second) + Long.of(Long.product(m, third).high, m * first)
    high, low = turns.high, turns.low
    parts = (high << 2).signed >> 10, (high & 0xFF) << 14 | low >> 18, low & 0x3FFFF
    a, b, c = (x.to_float() * 2.0**-n for x, n in zip(parts, (22, 44, 62), strict=True))
    fraction = Pair.ordered_sum(a, b)
    r = (Pair(fraction.high, plus(c, fraction.low)) * Pair.constant(math.pi / 2)).tidy
    small = size.bits < bits_of(math.pi / 4)
    return Pair(size).where(small, r), select(small, 0, high + (1 << 29) >> 30)


def _sine_and_cosine(size: Float) -> tuple[Pair, Pair, Int]:
    """Of r, and then n. The low parts are not small."""
    pair, n = _reduced(size)
    r, low, square = pair.high, pair.low, Pair.square(pair.high)
    assert low is not None
    z = r * r
    first = Pair.ordered_sum(r.like(1), square.high * -0.5)
    rest = z * (z * horner(z, *COS)) - (plus(r * low, square.times(0.5).low))
    sine = Pair(r, r * (z * horner(z, *SIN)) + low * first.high)
    return sine, Pair(first.high, plus(rest, first.low)), n


@unguarded()
def _sine(size: Float, ahead: int) -> Float:
    """The sine, that many quarter turns on."""
    sine, cosine, n = _sine_and_cosine(size)
    n += ahead
    return (select(n & 1 == 0, sine.rounded, cosine.rounded).bits ^ (n & 2) << 30).as_float


def _if_finite(x: Float, y: Float) -> Float:
    return select(abs(x).bits < INFINITY.bits, y, NAN)


@elementwise(accuracy=Accuracy(1, np.sin))
def sin(x: Float) -> Float:
    """The sine."""
    return _if_finite(x, odd(x, _sine(abs(x), 0)))


@elementwise(accuracy=Accuracy(1, np.cos))
def cos(x: Float) -> Float:
    """The cosine."""
    return _if_finite(x, _sine(abs(x), 1))


@elementwise(accuracy=Accuracy(1.5, np.tan))
@unguarded()
def tan(x: Float) -> Float:
    """The tangent."""
    sine, cosine, n = _sine_and_cosine(abs(x))
    even = n & 1 == 0
    ratio = sine.where(even, cosine).tidy.over(cosine.where(even, sine).tidy).rounded
    return _if_finite(x, odd(x, (ratio.bits ^ n << 31).as_float))


def _turned(eighths: Int, angle: Pair) -> Float:
    """eighths·π/4 + angle, which is not negative."""
    n = eighths.to_float()
    first = Pair.ordered_sum(n * _EIGHTH_TURN, angle.high)
    return abs(first.high + plus(plus(n * (math.pi / 4 - _EIGHTH_TURN), first.low), angle.low))


def _arcsine(a: Float) -> Pair:
    """asin(a) up to a = 1/2, and above that half of acos(a), which is asin(√((1 - a)/2))."""
    near = a.bits <= bits_of(0.5)
    z = select(near, a * a, abs(0.5 - 0.5 * a))
    s = Pair(a).where(near, Pair(z).sqrt().tidy)
    return Pair(s.high, plus(s.high * (z * horner(z, *ASIN)), s.low))


@elementwise(accuracy=Accuracy(1.5, np.arcsin))
@unguarded()
def asin(x: Float) -> Float:
    """The inverse of `sin`, from -π/2 to π/2."""
    near = abs(x).bits <= bits_of(0.5)
    y = _turned(select(near, 0, word(2)), _arcsine(abs(x)).times(select(near, 1, x.like(-2))))
    return select(abs(x).bits > ONE, NAN, odd(x, y))


@elementwise(accuracy=Accuracy(1.5, np.arccos))
@unguarded()
def acos(x: Float) -> Float:
    """The inverse of `cos`, from 0 to π."""
    near = abs(x).bits <= bits_of(0.5)
    factor = (select(near, -1, x.like(2)).bits ^ x.bits & SIGN).as_float
    y = _turned(select(near, 2, x.bits >> 31 << 2), _arcsine(abs(x)).times(factor))
    return select(abs(x).bits > ONE, NAN, y)


def _arctangent(above: Float, below: Pair) -> Pair:
    """Of a ratio of at most 1/2 in size."""
    q = Pair(above).over(below).tidy
    z = q.high * q.high
    return Pair(q.high, plus(q.high * (z * horner(z, *ATAN)), q.low))


@elementwise(accuracy=Accuracy(1.5, np.arctan2))
@unguarded()
def atan2(y: Float, x: Float) -> Float:
    """The angle of the point (x, y), from -π to π."""
    steep, larger, smaller = by_size(x, y)
    large, small = normalised(larger), normalised(smaller)
    gap = (large.signed >> 23) - (small.signed >> 23)
    none = (smaller.bits == 0) | ((larger.bits == INFINITY.bits) & (smaller.bits < larger.bits))
    gap = select(none | (gap > 160), word(160, INT32), gap)
    # Below 2^-30 the angle is the ratio, and the rest of the gap is put back at the end.
    kept = select(gap > 30, 30, gap)
    b, s = significand(large), (significand(small).bits - (kept << 23)).as_float
    # From 1/2 up, atan(s/b) is π/4 + atan((s - b)/(s + b)).
    diagonal = s.bits + (1 << 23) > b.bits
    below = Pair.ordered_sum(b, select(diagonal, s, 0))
    angle = _arctangent(select(diagonal, s - b, s), below)
    left = x.bits >= SIGN
    eighths = select(steep, 2 - diagonal.to_int(), diagonal.to_int())
    eighths = select(left, 4 - eighths, eighths)
    size = _turned(eighths, angle.times(select(steep ^ left, -1, x.like(1))))
    size = select(eighths == 0, scaled(size, (kept - gap).unsigned << 23), size)
    return select(x.is_nan, NAN, signed_as(y, size))


@elementwise(accuracy=Accuracy(1.5, np.arctan))
@unguarded()
def atan(x: Float) -> Float:
    """The inverse of `tan`, from -π/2 to π/2."""
    a = at_most(abs(x), 2**30)
    # atan(a) is π/4 + atan((a - 1)/(a + 1)), and π/2 + atan(-1/a).
    near, far = a.bits <= bits_of(0.5), a.bits >= bits_of(2)
    below = Pair(select(near, 1, a)) + select(near | far, 0, a.like(1))
    angle = _arctangent(select(near, a, select(far, -1, a - 1)), below)
    return odd(x, _turned((~near).to_int() + far.to_int(), angle))
