"""The steps of the softmax and the norms of `sb.nn`, between their sums. See docs/nn-rows.md.

They work on values times a power of two, chosen so that nothing is subnormal or overflows. That
makes them accurate at any size, and lets hardware floats do every step without a guard.
"""

from samebits.ops.scalar.exponential import exp_parts
from samebits.ops.scalar.logarithmic import log
from samebits.scalar.exponents import normalised, scaled
from samebits.scalar.values import INFINITY, NAN, Float, Int, select, unguarded, word

_SIGN, _MINUS_INFINITY, _FRACTION = 0x80000000, 0xFF800000, 0x7FFFFF

# Softmax's terms are 2^64 times too large. As bits, -52 is half of where e^x has become 0.
_LIFT, _VANISHES = 64 << 23, 0xC2500000

# As exponent fields: a norm's greatest value is moved to 2^40, and what is below 2^-40 is dropped.
_PEAK, _FLOOR = 167, 87


def _half_gap(x: Float, top: Float) -> Float:
    """(x - top)/2, which cannot overflow. Where it underflows, no result shows it."""
    with unguarded():
        return x * 0.5 - top * 0.5


def term(x: Float, top: Float) -> Float:
    """2^64·e^(x - top), or +0."""
    half = _half_gap(x, top)
    with unguarded():
        y, exponent = exp_parts(half + half)
    counts = (half.bits <= _VANISHES) & (x.bits != _MINUS_INFINITY)
    return select(counts, y.bits + exponent + _LIFT, 0).as_float


def _if_finite(top: Float, y: Float) -> Float:
    edge = select(top.bits == _MINUS_INFINITY, 0, NAN)
    return select(abs(top).bits < INFINITY.bits, y, edge)


def scale(total: Float, top: Float) -> Float:
    return _if_finite(top, 2.0**64 / total)


def log_scale(total: Float, top: Float) -> Float:
    return _if_finite(top, log((total.bits - _LIFT).as_float))


def share(term: Float, scale: Float) -> Float:
    with unguarded():
        lifted = abs(term * scale)
    return select(scale.is_nan, NAN, scaled(lifted, word(-_LIFT)))


def log_share(x: Float, top: Float, log_scale: Float) -> Float:
    with unguarded():
        half = (_half_gap(x, top) - log_scale * 0.5).bits
    overflows = (half >= _MINUS_INFINITY - (1 << 23)) | (x.bits == _MINUS_INFINITY)
    whole = select(overflows, _MINUS_INFINITY, select(half << 1 == 0, 0, half + (1 << 23)))
    return select(log_scale.is_nan, NAN, whole.as_float)


def _field(size: Float) -> Int:
    return normalised(size).signed >> 23


def _power(peak: Float) -> Int:
    """The power of two by which a row with this greatest magnitude is multiplied."""
    return _PEAK - _at_least(_field(peak), -22)


def _at_least(n: Int, least: int) -> Int:
    return select(n < least, least, n)


def _with_field(size: Float, field: Int) -> Float:
    return (normalised(size) & _FRACTION | field << 23).as_float


def rescaled(x: Float, peak: Float) -> Float:
    """Zero, or a multiple of 2^-63 that is below 2^41. So no sum of these is subnormal."""
    size, power = normalised(abs(x)).signed, _power(peak)
    kept = size >= (_FLOOR - power) << 23
    return select(kept, size + (power << 23) | x.bits & _SIGN, 0).as_float


def average(total: Float, count: Float) -> Float:
    """It is dropped as a value is, so the square of a value less the mean is not subnormal."""
    mean = total / count
    return select(abs(mean).bits < _FLOOR << 23, 0, mean)


def factors(peak: Float, variance: Float, eps: Float) -> tuple[Float, Float]:
    """Two factors of 1/sqrt(variance + eps). The second is a power of two up to 1, or NaN.

    A variance is zero or above 2^-2, and so takes no notice of 2^-100.
    """
    field = select(eps.bits == 0, 0, _field(eps) + 2 * _power(peak))
    down = _at_least(field - 226, 0) >> 1
    a, b = (
        _with_field(size, _at_least(at - 2 * down, 27))
        for size, at in ((variance, _field(variance)), (eps, field))
    )
    with unguarded():
        root = (a + b).sqrt()
    bits = select(down < 127, 127 - down << 23, down.like(1) << _at_least(149 - down, 0))
    tail = select(variance.bits == 0, 1, bits.as_float)
    return 1 / root, select(peak.bits < INFINITY.bits, tail, NAN)


def _times_power(x: Float, power: Int) -> Float:
    """x·2^power, for an x that is zero or normal. A zero is +0."""
    field = _field(abs(x)) + power
    rounded = scaled(_with_field(abs(x), word(127)), _at_least(field, -100) - 127 << 23)
    size = select(field > 254, INFINITY, rounded).bits
    return select((size == 0) | (x.bits << 1 == 0), 0, size | x.bits & _SIGN).as_float


def moments(peak: Float, pivot: Float, offset: Float, variance: Float) -> tuple[Float, Float]:
    """The mean and the variance, at their true sizes."""
    with unguarded():
        mean = pivot + offset
    finite, power = peak.bits < INFINITY.bits, _power(peak)
    mean, variance = _times_power(mean, -power), _times_power(variance, -2 * power)
    return select(finite, mean, NAN), select(finite, variance, NAN)
