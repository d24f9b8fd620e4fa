"""The error function, and its complement."""

import math

import numpy as np

from samebits.ops.scalar.coefficients import ERF, ERF_TAIL, ERFC
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.exponential import exp_pair, exp_parts
from samebits.scalar.exponents import (
    ONE,
    SIGN,
    at_most,
    bits_of,
    normalised,
    scaled,
    signed_as,
    significand,
)
from samebits.scalar.pairs import Pair
from samebits.scalar.values import NAN, Float, horner, select, unguarded

exact_erfc = np.vectorize(math.erfc, [float])


@elementwise(accuracy=Accuracy(1.6, np.vectorize(math.erf, [float])))
@unguarded()
def erf(x: Float) -> Float:
    """The error function."""
    a = at_most(abs(x), 4)
    bits = normalised(a)
    m = significand(bits)
    near = select(a.bits == 0, 0, scaled(m + m * horner(a * a, *ERF), bits - m.bits))
    y, exponent = exp_parts(a * horner(a, *ERF_TAIL) - a)
    return signed_as(x, select(a.bits < ONE, near, 1 - (y.bits + exponent).as_float))


@elementwise(accuracy=Accuracy(2, exact_erfc))
@unguarded()
def erfc(x: Float) -> Float:
    """1 - erf(x)."""
    # erfc(a) is e^(g - a²)/(1 + 2a), where g is small, and smooth in (a - 1.25)/(a + 1.25).
    a = at_most(abs(x), 10.125)
    g = horner((Pair(a) + -1.25).over(Pair(a) + 1.25).rounded, *ERFC)
    y, exponent = exp_pair((Pair.square(a).times(-1) + g).tidy)
    tail = scaled(y.over(Pair(a + a) + 1).rounded, exponent)
    tail = select(a.bits < bits_of(2**-26), 1, tail)
    return select(x.is_nan, NAN, select(x.bits < SIGN, tail, 2 - tail))
