"""Exponentials. e^x is 2^k·e^r, where k is the integer nearest x/ln 2.

Where an `unguarded` step may underflow, its result is added to a value too large to show it.
"""

import numpy as np

from samebits.ops.scalar.coefficients import EXP, EXP2, EXPM1
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.scalar.exponents import ONE, SIGN, at_most, bits_of, scaled
from samebits.scalar.pairs import Pair, plus
from samebits.scalar.values import INFINITY, NAN, Float, Int, horner, select, unguarded

# ln 2 in two parts. The first has 15 bits, so its product with an exponent is exact.
LN2_HIGH, LN2_LOW, LOG2_E = 0.693145751953125, 1.4286068e-06, 1.442695

# Adding this rounds to an integer, which then stands in the sum's low bits.
ROUNDER = 1.5 * 2**23

# As bits: -104, where e^x has become 0, and the least x whose e^x overflows.
_VANISHES, _OVERFLOWS = 0xC2D00000, 0x42B17218


@unguarded()
def reduced(x: Float, low: Float | None = None) -> tuple[Float, Float, Int]:
    """r as an exact part and a little to take from it, and k << 23, for the argument x + low."""
    rounded = x * LOG2_E + ROUNDER
    k = rounded - ROUNDER
    less = k * LN2_LOW
    return x - k * LN2_HIGH, less if low is None else less - low, rounded.bits << 23


@unguarded()
def exp_parts(x: Float, low: Float | None = None) -> tuple[Float, Int]:
    """e^r and k << 23."""
    exact, less, exponent = reduced(x, low)
    r = exact - less
    return (horner(r, *EXP) * (r * r) + r) + 1, exponent


def _beyond(exact: Float, less: Float) -> Float:
    """e^r - 1 - exact."""
    r = exact - less
    return horner(r, *EXPM1) * (r * r) - less


@unguarded()
def exp_pair(x: Pair) -> tuple[Pair, Int]:
    """e^r within 2^-25, and k << 23, for a tidy argument."""
    exact, less, exponent = reduced(x.high, x.low)
    first = Pair.ordered_sum(x.high.like(1), exact)
    return Pair(first.high, plus(_beyond(exact, less), first.low)).tidy, exponent


def exp_nonpositive(x: Float) -> Float:
    """The bits of `nn_exp`, for x from -inf to 0. A NaN gives nonsense."""
    return scaled(*exp_parts(select(x.bits > _VANISHES, _VANISHES, x.bits).as_float))


@elementwise(public="nn.exp", accuracy=Accuracy(1.1, np.exp))
def nn_exp(x: Float) -> Float:
    """e^x, down to the least subnormal."""
    return select(x.is_nan, NAN, select(x.bits.signed >= _OVERFLOWS, INFINITY, exp_nonpositive(x)))


@elementwise(accuracy=Accuracy(1.3, np.exp2))
@unguarded()
def exp2(x: Float) -> Float:
    """2^x, which is exact at the integers."""
    inside = select(x.bits > bits_of(-151), -151, x)
    rounded = inside + ROUNDER
    r = inside - (rounded - ROUNDER)
    y = scaled(horner(r, *EXP2, 1), rounded.bits << 23)
    return select(x.is_nan, NAN, select(x.bits.signed >= bits_of(128), INFINITY, y))


@elementwise(accuracy=Accuracy(1.6, np.expm1))
@unguarded()
def expm1(x: Float) -> Float:
    """e^x - 1."""
    exact, less, exponent = reduced(select(x.bits > bits_of(-20), -20, x))
    unit = select(exponent.signed > 40 << 23, 0, (ONE - exponent).as_float)
    first = Pair.ordered_sum(1 - unit, exact)
    y = ((first.high + plus(_beyond(exact, less), first.low)).bits + exponent).as_float
    y = select(abs(x).bits < bits_of(2**-25), x, y)
    return select(x.is_nan, NAN, select(x.bits.signed >= _OVERFLOWS, INFINITY, y))


def falling(size: Float, limit: float) -> Float:
    """-size, or -limit if that is nearer to zero."""
    return (at_most(size, limit).bits | SIGN).as_float
