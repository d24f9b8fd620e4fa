"""Logarithms. x is 2^e·(1 + f), with 1 + f from √½ up to √2."""

import math

import numpy as np

from samebits.ops.scalar.coefficients import LOG, LOG1P
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.exponential import LN2_HIGH, LN2_LOW, exp_pair
from samebits.scalar.exponents import ONE, SIGN, bits_of, normalised, scaled
from samebits.scalar.pairs import Pair, plus, rough_reciprocal, upper
from samebits.scalar.values import INFINITY, NAN, Bool, Float, Int, horner, select, unguarded

_ROOT_HALF = 0x3F3504F3


@unguarded()
def reduced(bits: Int) -> tuple[Int, Float]:
    """e and f, both exact."""
    e = (bits - _ROOT_HALF).signed >> 23
    return e, (bits - (e << 23)).as_float - 1


def _with_edges(x: Float, y: Float) -> Float:
    edge = select(x.bits << 1 == 0, -np.inf, select(x.bits == INFINITY.bits, x, NAN))
    return select(x.bits - 1 < 0x7F7FFFFF, select(x.bits == ONE, 0, y), edge)


@elementwise(accuracy=Accuracy(1.5, np.log))
@unguarded()
def log(x: Float) -> Float:
    """The natural logarithm."""
    whole, f = reduced(normalised(x))
    e = whole.to_float()
    return _with_edges(x, ((horner(f, *LOG) * (f * f) + e * LN2_LOW) + f) + e * LN2_HIGH)


def _cut(number: float) -> tuple[float, float]:
    """The first 12 bits, and the rest."""
    fraction, exponent = math.frexp(number)
    high = math.ldexp(round(fraction * 2**12), exponent - 12)
    return high, number - high


@unguarded()
def _in_base(x: Float, of_e: float, of_two: float) -> Float:
    """The logarithm that is `of_e` at e, and `of_two` at 2."""
    whole, f = reduced(normalised(x))
    e, high = whole.to_float(), upper(f)
    (e_high, e_low), (two_high, two_low) = _cut(of_e), _cut(of_two)
    rest = (horner(f, *LOG1P) * (f * f) + (f - high)) * of_e + high * e_low
    first = Pair.ordered_sum(e * two_high, high * e_high)
    return _with_edges(x, first.high + plus(rest + e * two_low, first.low))


@elementwise(accuracy=Accuracy(1.5, np.log2))
def log2(x: Float) -> Float:
    """The logarithm to base 2, which is exact at its powers."""
    return _in_base(x, 1.4426950408889634, 1)


@elementwise(accuracy=Accuracy(1.5, np.log10))
def log10(x: Float) -> Float:
    """The logarithm to base 10, which is exact at its powers."""
    return _in_base(x, 0.4342944819032518, 0.3010299956639812)


@unguarded()
def log1p_of(x: Pair, doubled: Bool | None = None) -> Float:
    """ln(1 + x), or ln(2 + 2x), for a tidy, finite x above -1 that is not tiny."""
    total = x.high + 1
    whole, f = reduced(total.bits)
    # Near 0 the argument is f itself. Elsewhere, what the sum lost moves the result by lost/total.
    f, lost = select(whole == 0, x.high, f), select(whole == 0, 0, x.high - (total - 1))
    moved = select(whole > 30, 0, plus(lost, x.low) * rough_reciprocal(total))
    e = (whole if doubled is None else whole + doubled.to_int()).to_float()
    first = Pair.ordered_sum(e * LN2_HIGH, f)
    return first.high + (horner(f, *LOG1P) * (f * f) + plus(e * LN2_LOW + moved, first.low))


@elementwise(accuracy=Accuracy(1.5, np.log1p))
def log1p(x: Float) -> Float:
    """ln(1 + x)."""
    y = select((abs(x).bits < bits_of(2**-25)) | (x.bits == INFINITY.bits), x, log1p_of(Pair(x)))
    return select(x.is_nan | (x.bits > SIGN | ONE), NAN, select(x.bits == SIGN | ONE, -np.inf, y))


@unguarded()
def log1p_exp(x: Pair) -> Float:
    """ln(1 + e^x), for a tidy x from -110 to 0."""
    y, exponent = exp_pair(x)
    small = scaled(y.high, exponent)
    return select(exponent.signed < -26 << 23, small, log1p_of(y.times((ONE + exponent).as_float)))


@elementwise()
def logaddexp(a: Float, b: Float) -> Float:
    """ln(e^a + e^b). Within 2.5 ulp of the result or of max(a, b), whichever is larger."""
    larger, smaller = select(a < b, b, a), select(a < b, a, b)
    with unguarded():
        gap = Pair(smaller) + -larger
    # Beside a value of 2^126, the other is either equal or nowhere near.
    huge = (abs(a).bits >= bits_of(2.0**126)) | (abs(b).bits >= bits_of(2.0**126))
    more = select(huge | (abs(gap.high).bits > bits_of(110)), 0, log1p_exp(gap))
    return select(a.is_nan | b.is_nan, NAN, larger + more)
