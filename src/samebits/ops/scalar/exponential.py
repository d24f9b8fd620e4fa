"""Exponentials. e^x is 2^k·e^r, where k is the integer nearest x/ln 2.

Where an `unguarded` step may underflow, its result is added to a value too large to show it.
"""

import numpy as np

from samebits.ops.scalar.coefficients import EXP
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.scalar.values import INFINITY, NAN, Float, Int, horner, select, unguarded

# ln 2 in two parts. The first has 15 bits, so its product with an exponent is exact.
LN2_HIGH, LN2_LOW, LOG2_E = 0.693145751953125, 1.4286068e-06, 1.442695

# Adding this rounds to an integer, which then stands in the sum's low bits.
ROUNDER = 1.5 * 2**23

# As bits: -104, where e^x has become 0, and the least x whose e^x overflows.
_VANISHES, _OVERFLOWS = 0xC2D00000, 0x42B17218


def scaled(y: Float, exponent: Int) -> Float:
    """y·2^k for a positive y, where `exponent` is k << 23. It is from 2^-250 up, and finite.

    A subnormal is rounded by adding 2^-126 to it, with both 2^126 times as large.
    """
    bits = y.bits + exponent
    with unguarded():
        small = ((bits + (126 << 23)).as_float + 1).bits - 0x3F800000
    return select(bits.signed < 0x800000, small, bits).as_float


def exp_parts(x: Float) -> tuple[Float, Int]:
    """e^r and k << 23."""
    with unguarded():
        rounded = x * LOG2_E + ROUNDER
        k = rounded - ROUNDER
        r = (x - k * LN2_HIGH) - k * LN2_LOW
        return (horner(r, *EXP) * (r * r) + r) + 1, rounded.bits << 23


def exp_nonpositive(x: Float) -> Float:
    """The bits of `nn_exp`, for x from -inf to 0. A NaN gives nonsense."""
    return scaled(*exp_parts(select(x.bits > _VANISHES, _VANISHES, x.bits).as_float))


@elementwise(public="nn.exp", accuracy=Accuracy(1.1, np.exp))
def nn_exp(x: Float) -> Float:
    """e^x, down to the least subnormal."""
    return select(x.is_nan, NAN, select(x.bits.signed >= _OVERFLOWS, INFINITY, exp_nonpositive(x)))
