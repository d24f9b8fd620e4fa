"""Logarithms. x is 2^e·(1 + f), with 1 + f from √½ up to √2."""

import numpy as np

from samebits.ops.scalar.coefficients import LOG
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.exponential import LN2_HIGH, LN2_LOW
from samebits.scalar.values import INFINITY, NAN, Float, Int, horner, select, unguarded

_ROOT_HALF = 0x3F3504F3


def normalised(x: Float) -> Int:
    """The bits of a positive x, if the exponent's field could go below 1."""
    # A subnormal is an integer times 2^-149.
    return select(x.bits < 0x800000, (x.bits & 0x7FFFFF).to_float().bits - (149 << 23), x.bits)


def _reduced(bits: Int) -> tuple[Float, Float]:
    """e and f, both exact."""
    e = (bits - _ROOT_HALF).signed >> 23
    with unguarded():
        return e.to_float(), (bits - (e << 23)).as_float - 1


def _with_edges(x: Float, y: Float) -> Float:
    edge = select(x.bits << 1 == 0, -np.inf, select(x.bits == INFINITY.bits, x, NAN))
    return select(x.bits - 1 < 0x7F7FFFFF, select(x.bits == 0x3F800000, 0, y), edge)


@elementwise(accuracy=Accuracy(1.5, np.log))
def log(x: Float) -> Float:
    """The natural logarithm."""
    e, f = _reduced(normalised(x))
    with unguarded():
        y = ((horner(f, *LOG) * (f * f) + e * LN2_LOW) + f) + e * LN2_HIGH
    return _with_edges(x, y)
