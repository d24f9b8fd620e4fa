"""Powers and roots."""

from typing import Any

import numpy as np

from samebits.dtypes import FLOAT32, INT8, INT32, INT64, UINT8, UINT32
from samebits.ops.scalar.coefficients import POW
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.exponential import LN2_HIGH, exp_pair
from samebits.ops.scalar.logarithmic import reduced
from samebits.scalar.exponents import (
    ONE,
    SIGN,
    at_most,
    bits_of,
    enlarged,
    normalised,
    scaled,
    significand,
)
from samebits.scalar.long import Long
from samebits.scalar.pairs import Pair, plus, rough_rsqrt
from samebits.scalar.values import INFINITY, NAN, Bool, Float, Int, Value, horner, select, unguarded


@elementwise(accuracy=Accuracy(0.6, lambda x: 1 / np.sqrt(x)))
@unguarded()
def rsqrt(x: Float) -> Float:
    """1/√x."""
    bits = normalised(x)
    fours = (bits - ONE).signed >> 24
    m = (bits - (fours << 24)).as_float
    r = (rough_rsqrt(m, 1).bits & 0xFFFFF000).as_float
    near = Pair(m) * Pair(r * r)
    excess = plus(near.high - 1, near.low)
    y = (r + r * excess * horner(excess, -0.3125, 0.375, -0.5)).bits - (fours << 23)
    edge = select(x.bits << 1 == 0, x.bits | INFINITY.bits, NAN.bits)
    return select(x.bits - 1 < 0x7F7FFFFF, y, select(x.bits == INFINITY.bits, 0, edge)).as_float


def by_size(a: Float, b: Float) -> tuple[Bool, Float, Float]:
    """Whether |a| is below |b|, and then the larger and the smaller of those."""
    below = abs(a).bits < abs(b).bits
    return below, select(below, abs(b), abs(a)), select(below, abs(a), abs(b))


@elementwise(accuracy=Accuracy(0.9, np.hypot))
@unguarded()
def hypot(a: Float, b: Float) -> Float:
    """√(a² + b²), with no overflow or underflow on the way."""
    _, larger, smaller = by_size(a, b)
    large, small = normalised(larger), normalised(smaller)
    x = significand(large)
    y = select(large - small > 20 << 23, 0, (x.bits - (large - small)).as_float)
    root = (Pair.square(x) + Pair.square(y)).tidy.sqrt().rounded
    size = at_most(scaled(root, large - x.bits), np.inf)
    size = select(larger.is_nan, NAN, select(larger.bits == 0, 0, size))
    return select((larger.bits == INFINITY.bits) | (smaller.bits == INFINITY.bits), INFINITY, size)


def _logarithm(size: Float) -> Pair:
    """Within 2^-31. ln(1 + f) is 2·atanh(s), where s is f/(2 + f)."""
    whole, f = reduced(normalised(size))
    e, s = whole.to_float(), Pair(f).over(Pair.ordered_sum(f.like(2), f), steps=3)
    z = s * s
    third = Pair.constant(1 / 3) + z.rounded * horner(z.rounded, *POW)
    twos = Pair(e * LN2_HIGH) + e * 1.430511474609375e-06 + e * -1.904654299957768e-09
    return (twos + (s + z * s * third).times(2)).tidy


def _float_power(x: Float, y: Float) -> Float:
    size, power = abs(x), abs(y)
    with unguarded():
        # Past these limits, the result is already 1, or else 0 or infinite.
        limited = select(power.bits < bits_of(2**-40), 2**-40, at_most(power, 2**40))
        t = (_logarithm(size) * Pair((limited.bits | y.bits & SIGN).as_float)).tidy
        near, exponent = exp_pair(t)
    grows = (size.bits > ONE) ^ (y.bits >= SIGN)
    result = select(grows, enlarged(near.high, exponent), scaled(near.high, exponent))
    beyond = (abs(t.high).bits > bits_of(110)) | (size.bits - 1 >= 0x7F7FFFFF)
    result = select(size.bits == ONE, 1, select(beyond, select(grows, INFINITY, 0), result))

    # The significand, moved so that the units' bit is the word's first.
    field = power.bits >> 23
    units = select(field - 127 < 24, (power.bits << 8 | SIGN) << field - 127, 0)
    whole = (field >= 127) & (units << 1 == 0)
    result = (result.bits | select(whole, units & x.bits, 0)).as_float
    undefined = x.is_nan | y.is_nan | ((x.bits - (SIGN + 1) < 0x7F7FFFFF) & ~whole)
    result = select((power.bits == 0) | (x.bits == ONE), 1, select(undefined, NAN, result))
    squared = y.bits == bits_of(2)
    factor = select(squared, x, 1)
    return select(squared, factor * factor, result)


def _shifted(x: Any, places: int) -> Any:
    """To the right, as unsigned."""
    if isinstance(x, Long):
        return Long.of(x.low >> places | x.high << 32 - places, x.high >> places)
    return Int(x.dtype, *(x.unsigned >> places).terms)


def _whole_power(x: Any, n: Any) -> Any:
    """The exponent's low bits by squaring, and the others by the binomial theorem.

    After those squarings an even base is 0, and an odd one is 1 + d, where d⁴ wraps to 0.
    """
    wide = isinstance(x, Long)
    squarings, thirds = (14, 0xAAAAAAAAAAAAAAAB) if wide else (6, 0xAAAAAAAB)
    low, power, square = n.low if wide else n, x.like(1), x
    for bit in reversed(range(squarings)):
        power, square = power * power * select(low & 1 << bit == 0, 1, x), square * square
    m, d = _shifted(n, squarings), square - 1
    rest = m * d * ((m - 1) * _shifted(d, 1) * ((m - 2) * d * thirds + 1) + 1) + 1
    power = select((x & 1 == 0) & (m != 0), 0, power * rest)
    return select((n < 0) & (x != 1) & (x != -1), 0, power) if x.dtype.kind == "i" else power


@elementwise(FLOAT32, INT8, UINT8, INT32, UINT32, INT64, accuracy=Accuracy(1.5, np.power))
def pow(x: Value, y: Value) -> Value:
    """x^y, which is `x * x` where y is 2. Integers wrap, and a fraction or 1/0 gives 0."""
    if isinstance(x, Float) and isinstance(y, Float):
        return _float_power(x, y)
    whole: Value = _whole_power(x, y)
    return whole
