"""The One Digest paper's functions, which use additions and multiplications alone.

Where an `unguarded` step may underflow, its result is added to a constant too large to show it.
"""

import numpy as np

from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.scalar.values import INFINITY, NAN, Float, from_bits, horner, select, unguarded, word

_LOG2_E, _LN2_HIGH, _LN2_LOW = map(from_bits, (0x3FB8AA3B, 0x3F317000, 0x3805FDF4))
_EXP_SERIES = [from_bits(bits) for bits in (0x3AB60B61, 0x3C088889, 0x3D2AAAAB, 0x3E2AAAAB)]

# As bits: where `exp` overflows, then -87 and -86, whose bits rise as the values fall.
_OVERFLOWS, _EXP_LOWEST, _SIGMOID_LOWEST = 0x42B17218, 0xC2AE0000, 0xC2AC0000


@elementwise(accuracy=Accuracy(3.1, np.exp, least=-87))
def exp(x: Float) -> Float:
    """e^x, and +0 below -87."""
    with unguarded():
        k = (x * _LOG2_E + 0.5).floor()
        y = horner((x - k * _LN2_HIGH) - k * _LN2_LOW, *_EXP_SERIES, 0.5, 1, 1)
    y = select(x.bits.signed >= _OVERFLOWS, INFINITY, (y.bits + (k.to_int() << 23)).as_float)
    return select(x.is_nan, NAN, select(x.bits > _EXP_LOWEST, 0, y))


@elementwise(accuracy=Accuracy(4.5, lambda x: 1 / (1 + np.exp(-x)), least=-86))
def sigmoid(x: Float) -> Float:
    """1/(1 + e^-x), and +0 below -86."""
    with unguarded():
        y: Float = 1 + exp((x.bits ^ 0x80000000).as_float)
        inside = select(y.bits == 0x3F800000, y, recip(y))
    return select(x.is_nan, NAN, select(x.bits > _SIGMOID_LOWEST, 0, inside))


@elementwise(public=False, cases=False)
def root(y: Float) -> Float:
    """The paper's square root, which only its own probe row uses."""
    return y * rsqrt(y)


def recip(y: Float) -> Float:
    """1/y within 2 ulp, for 1 <= y < 2^125."""
    r = (0x7EF311C3 - y.bits).as_float
    with unguarded():
        for _ in range(3):
            r = r * (2 - y * r)
    return r


def rsqrt(y: Float) -> Float:
    """1/sqrt(y) within 2 ulp, for every y."""
    power = select(y.bits < 0x0D800000, word(32), select(y.bits > 0x71800000, word(-32), 0))
    # The scaling is exact. A subnormal is an integer times 2^-149, so it is converted as one.
    normal = select(y.bits < 0x800000, (y.bits & 0x7FFFFF).to_float().bits - (149 << 23), y.bits)
    scaled = normal + (power << 24)
    halved, r = (scaled - 0x800000).as_float, (0x5F3759DF - (scaled >> 1)).as_float
    with unguarded():
        for _ in range(3):
            r = r * (1.5 - halved * (r * r))
    beyond = select(y.bits == INFINITY.bits, 0, NAN)
    r = select(y.bits >= INFINITY.bits, beyond, (r.bits + (power << 23)).as_float)
    return select(y.bits << 1 == 0, INFINITY, r)
