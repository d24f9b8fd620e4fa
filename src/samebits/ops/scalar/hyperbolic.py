"""The hyperbolic functions and their inverses."""

import numpy as np

from samebits.ops.scalar.coefficients import ASINH, COSH, SINH, TANH
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.exponential import exp_parts, reduced
from samebits.ops.scalar.logarithmic import log1p_of
from samebits.scalar.exponents import ONE, SIGN, at_most, bits_of, enlarged, odd
from samebits.scalar.pairs import Pair, plus, reciprocal
from samebits.scalar.values import INFINITY, NAN, Float, horner, select, unguarded

# From here up, √(x² ± 1) is as good as x.
_LARGE = bits_of(2**12)


@unguarded()
def _half_sum(x: Float, sign: int) -> Float:
    """(e^|x| ± e^-|x|)/2, which is 2^(k-1)·((1 + w)·cosh r + (1 - w)·sinh r) with w = ±4^-k."""
    exact, less, exponent = reduced(at_most(abs(x), 90))
    w = select(exponent > 20 << 23, 0, ((sign | ONE) - (exponent << 1)).as_float)
    r = exact - less
    z = r * r
    rest = (1 + w) * (z * horner(z, *COSH)) + (1 - w) * (r * z * horner(z, *SINH) - less)
    first = Pair.ordered_sum(w.like(1), w) + exact + -(w * exact)
    return enlarged(first.high + plus(rest, first.low), exponent - (1 << 23))


@elementwise(accuracy=Accuracy(1.5, np.sinh))
def sinh(x: Float) -> Float:
    """The hyperbolic sine."""
    return odd(x, _half_sum(x, SIGN))


@elementwise(accuracy=Accuracy(1.5, np.cosh))
def cosh(x: Float) -> Float:
    """The hyperbolic cosine."""
    return select(x.is_nan, NAN, _half_sum(x, 0))


@elementwise(accuracy=Accuracy(1.8, np.tanh))
@unguarded()
def tanh(x: Float) -> Float:
    """The hyperbolic tangent."""
    a = at_most(abs(x), 10)
    y, exponent = exp_parts(a + a)
    far = 1 - reciprocal((y.bits + exponent - (1 << 23)).as_float + 0.5)
    z = a * a
    return odd(x, select(a.bits < bits_of(0.625), a + a * (z * horner(z, *TANH)), far))


@elementwise(accuracy=Accuracy(1.5, np.arcsinh))
@unguarded()
def asinh(x: Float) -> Float:
    """The inverse of `sinh`."""
    a = abs(x)
    large, z = a.bits >= _LARGE, a * a
    total = (Pair.square(a) + 1).tidy.sqrt() + -1 + a
    far = select(a.bits == INFINITY.bits, a, log1p_of(Pair(a - 1).where(large, total.tidy), large))
    return odd(x, select(a.bits < bits_of(0.5), a + a * (z * horner(z, *ASINH)), far))


@elementwise(accuracy=Accuracy(1.5, np.arccosh))
@unguarded()
def acosh(x: Float) -> Float:
    """The inverse of `cosh`."""
    large, t = x.bits >= _LARGE, x - 1
    total = (Pair.square(t) + (t + t)).tidy.sqrt() + t
    y = select(x.bits == ONE, 0, log1p_of(Pair(t).where(large, total.tidy), large))
    return select(x.bits - ONE < INFINITY.bits - ONE, y, select(x.bits == INFINITY.bits, x, NAN))


@elementwise(accuracy=Accuracy(1.5, np.arctanh))
@unguarded()
def atanh(x: Float) -> Float:
    """The inverse of `tanh`."""
    a = abs(x)
    y = 0.5 * log1p_of(Pair(a + a).over(Pair.ordered_sum(a.like(1), -a)).tidy)
    return select(a.bits > ONE, NAN, odd(x, select(a.bits == ONE, INFINITY, y)))
