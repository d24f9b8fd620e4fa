"""The scalar functions, on arrays of any shape.

Each `+`, `-` and `*` is one NumPy operation on float32, so it rounds once and is never fused.
Callers silence NumPy's floating-point warnings and make NaNs canonical.
"""

from typing import Any

import numpy as np

from samebits.reference.words import INFINITY, NAN, Floats, from_bits


def _constants(*bits: int) -> tuple[np.float32, ...]:
    return tuple(map(from_bits, bits))


_LOG2_E, _LN2, _LN2_HIGH, _LN2_LOW = _constants(0x3FB8AA3B, 0x3F317218, 0x3F317000, 0x3805FDF4)
_EXP_OVERFLOWS = from_bits(0x42B17218)
_TWO_OVER_PI = from_bits(0x3F22F983)
_HALF_PI_PARTS = _constants(0x3FC90000, 0x39FDAA22, 0x2C346000)

_EXP = (*_constants(0x3AB60B61, 0x3C088889, 0x3D2AAAAB, 0x3E2AAAAB), 0.5, 1.0, 1.0)
_LN = (*_constants(0x3DE38E39, 0x3E124925, 0x3E4CCCCD, 0x3EAAAAAB), 1.0)
_SIN = (*_constants(0x3638EF1D, 0xB9500D01, 0x3C088889, 0xBE2AAAAB), 1.0)
_COS = (*_constants(0x37D00D01, 0xBAB60B61, 0x3D2AAAAB), -0.5, 1.0)


def _poly(x: Floats, coefficients: tuple[Any, ...]) -> Floats:
    total: Floats = coefficients[0] * x + coefficients[1]
    for coefficient in coefficients[2:]:
        total *= x
        total += coefficient
    return total


def recip(y: Any) -> Floats:
    """1/y within 2 ulp, for 1 <= y < 2^125; NaN for NaN."""
    r: Any = (np.uint32(0x7EF311C3) - y.view(np.uint32)).view(np.float32)
    for _ in range(3):
        r = r * (2 - y * r)
    return np.asarray(r)


def rsqrt(y: Floats) -> Floats:
    """1/sqrt(y) within 2 ulp, for every y."""
    ranges = [y < 2.0**-100, y > 2.0**100]
    one = np.float32(1)
    scaled = y * np.select(ranges, [one * 2.0**64, one * 2.0**-64], one)
    r: Any = (np.uint32(0x5F3759DF) - (scaled.view(np.uint32) >> 1)).view(np.float32)
    for _ in range(3):
        r = r * (1.5 - (0.5 * scaled) * (r * r))
    r = r * np.select(ranges, [one * 2.0**32, one * 2.0**-32], one)
    return np.select([y == 0, y == INFINITY, y > 0], [INFINITY, np.float32(0), r], NAN)


def exp(x: Floats) -> Floats:
    """e^x within 3.1 ulp from -87 up; +0 below that."""
    inside = np.clip(x, np.float32(-87), _EXP_OVERFLOWS)
    k: Any = np.floor(inside * _LOG2_E + 0.5)
    r = (inside - k * _LN2_HIGH) - k * _LN2_LOW
    y = np.asarray(_poly(r, _EXP).view(np.int32) + (k.astype(np.int32) << 23)).view(np.float32)
    for edge, value in ((x < -87, 0), (x >= _EXP_OVERFLOWS, INFINITY), (np.isnan(x), NAN)):
        np.copyto(y, value, where=edge)
    return y


def sigmoid(x: Floats) -> Floats:
    """1/(1 + e^-x) within 4.5 ulp from -86 up; +0 below that."""
    y = 1 + exp(-x)
    return np.select([x < -86, y == 1], [np.float32(0), np.float32(1)], recip(y))


def ln(y: Any) -> Floats:
    """The natural logarithm within 22 ulp, for finite y >= 1."""
    bits = y.view(np.int32)
    m = (bits & 0x007FFFFF | 0x3F800000).view(np.float32)
    e = ((bits >> 23) - 127).astype(np.float32)
    s = (m - 1) * recip(m + 1)
    return np.asarray(e * _LN2 + (2 * s) * _poly(s * s, _LN))


def sincos(a: Floats) -> tuple[Floats, Floats]:
    """The sine and cosine within 2e-6, for 0 <= a <= 2^17."""
    q: Any = np.floor(a * _TWO_OVER_PI + 0.5)
    r = a
    for part in _HALF_PI_PARTS:
        r = r - q * part
    s, c = r * _poly(r * r, _SIN), _poly(r * r, _COS)
    quadrant = q.astype(np.int32) & 3
    return np.choose(quadrant, (s, c, -s, -c)), np.choose(quadrant, (c, -s, -c, s))


def maximum(a: Floats, b: Floats) -> Floats:
    """IEEE 754-2019's: a NaN wins, and -0 is below +0."""
    both = (a.view(np.uint32) & b.view(np.uint32)).view(np.float32)
    return np.where(a == b, both, np.maximum(a, b))


def minimum(a: Floats, b: Floats) -> Floats:
    return -maximum(-a, -b)
