"""Special functions that initialisers and distributions use. They state no bound in ulps."""

import math

from samebits import nn
from samebits.arrays import namespace as sb
from samebits.arrays.array import Array
from samebits.torch.operators.declaring import pointwise

# Stirling's series is used from here up.
_FAR = 6
_LOG_PI, _HALF_LOG_TAU = 1.1447298858494002, 0.9189385332046728


@pointwise("erfinv")
def _erfinv(x: Array) -> Array:
    """Three of Newton's steps from Winitzki's estimate."""
    size, slope = abs(x), math.sqrt(math.pi) / 2
    tail = sb.log((1 - size) * (1 + size))
    middle = 2 / (math.pi * 0.147) + tail / 2
    y = sb.sqrt(abs(sb.sqrt(middle * middle - tail / 0.147) - middle))
    y = sb.where(size < 0.1, size * slope, y)
    for _ in range(3):
        error = sb.where(size < 0.5, sb.erf(y) - size, (1 - size) - sb.erfc(y))
        y = y - error * slope * nn.exp(y * y)
    return sb.copysign(sb.where(sb.equal(size, 1), math.inf, y), x)


def _reflected(x: Array) -> tuple[Array, Array, Array]:
    """An argument that is not negative, that one moved until it is far, and πx less its turns."""
    near = sb.where(x < 0, 1 - x, x)
    return near, sb.where(near < _FAR, near + _FAR, near), (x - sb.round(x)) * math.pi


@pointwise("lgamma")
def _lgamma(x: Array) -> Array:
    near, far, angle = _reflected(x)
    series = (1 / 12 - (1 / 360 - 1 / (1260 * far * far)) / (far * far)) / far
    steps = sb.log(math.prod((near + n for n in range(1, _FAR)), start=near))
    y = (far - 0.5) * (sb.log(far) - 1) + (_HALF_LOG_TAU - 0.5) + series
    y = y - sb.where(near < _FAR, steps, 0.0)
    y = sb.where(x < 0, _LOG_PI - sb.log(abs(sb.sin(angle))) - y, y)
    return sb.where(sb.isinf(x), math.inf, sb.where(sb.equal(x, 1) | sb.equal(x, 2), 0.0, y))


@pointwise("digamma")
def _digamma(x: Array) -> Array:
    near, far, angle = _reflected(x)
    series = (1 / 12 - (1 / 120 - 1 / (252 * far * far)) / (far * far)) / (far * far)
    steps = sum((1 / (near + n) for n in range(1, _FAR)), start=1 / near)
    y = sb.log(far) - 0.5 / far - series - sb.where(near < _FAR, steps, 0.0)
    return sb.where(x < 0, sb.where(sb.equal(angle, 0), math.nan, y - math.pi / sb.tan(angle)), y)
