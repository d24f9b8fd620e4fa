"""The activations that need more than plain array code to be accurate far from 0, or quick."""

import math

import numpy as np
from numpy.typing import NDArray

from samebits.ops.scalar.coefficients import GELU
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.exponential import exp_parts, falling
from samebits.ops.scalar.gaussian import exact_erfc
from samebits.ops.scalar.logarithmic import log1p_exp
from samebits.scalar.exponents import SIGN, at_most, bits_of, scaled, signed_as
from samebits.scalar.pairs import Pair, upper
from samebits.scalar.values import NAN, Bool, Float, Int, horner, select, unguarded

Reals = NDArray[np.float64]

# GELU's tanh form is x·sigmoid(_LINEAR·x + _CUBIC·x³).
_LINEAR = math.sqrt(8 / math.pi)
_CUBIC = 0.044715 * _LINEAR


def _exact_sigmoid(x: Reals) -> Reals:
    return np.exp(-np.logaddexp(0, -x))


def _exact_silu(x: Reals) -> Reals:
    return np.maximum(x, -1e3) * _exact_sigmoid(x)


def _exact_gelu(x: Reals, approximate: str) -> Reals:
    x = np.maximum(x, -1e3)
    if approximate == "tanh":
        return x * _exact_sigmoid(_LINEAR * x + _CUBIC * x**3)
    return np.asarray(x * exact_erfc(-x / math.sqrt(2)) / 2)


def _logistic(negative: Bool, t: Pair) -> tuple[Float, Int]:
    """sigmoid(t) if `negative` and else sigmoid(-t), for t up to 0, as `scaled` takes it."""
    y, exponent = exp_parts(t.high, t.low)
    small = select(exponent.signed < -40 << 23, 0, (y.bits + exponent).as_float)
    ratio = Pair(select(negative, y, 1)).over(Pair.ordered_sum(y.like(1), small))
    return ratio.rounded, select(negative, exponent, 0)


def _gated(x: Float, size: Float, gate: Float, exponent: Int) -> Float:
    """x times a gate that is 1/2 at 0, and 1 from 20 up. `size` is |x|, or where the gate shuts."""
    # Below 2^-125, a float's bits are in proportion to it.
    y = select(size.bits < 1 << 24, (size.bits >> 1).as_float, scaled(size * gate, exponent))
    return signed_as(x, select(x.bits.signed > size.bits.signed, x, y))


@elementwise(public="nn.sigmoid", accuracy=Accuracy(2, _exact_sigmoid))
@unguarded()
def nn_sigmoid(x: Float) -> Float:
    """1/(1 + e^-x), down to the least subnormal."""
    return select(x.is_nan, NAN, scaled(*_logistic(x.bits >= SIGN, Pair(falling(abs(x), 110)))))


@elementwise(public="nn.silu", accuracy=Accuracy(3.5, _exact_silu))
@unguarded()
def silu(x: Float) -> Float:
    """x·sigmoid(x)."""
    gate = _logistic(x.bits >= SIGN, Pair(falling(abs(x), 110)))
    return _gated(x, at_most(abs(x), 110), *gate)


@elementwise(
    public="nn.gelu",
    options=[{"approximate": "none"}, {"approximate": "tanh"}],
    accuracy=Accuracy(8, _exact_gelu),
)
@unguarded()
def gelu(x: Float, *, approximate: str = "none") -> Float:
    """x·Φ(x), where Φ is the normal distribution; or with "tanh", the usual approximation to it."""
    a, negative = at_most(abs(x), 14.5 if approximate == "none" else 11), x.bits >= SIGN
    if approximate == "tanh":
        slope = Pair.square(a) * Pair.constant(-_CUBIC) + Pair.constant(-_LINEAR)
        return _gated(x, a, *_logistic(negative, (slope * Pair(a)).tidy))
    high = upper(a)
    y, exponent = exp_parts(high * high * -0.5, (high - a) * (high + a) * 0.5)
    tail = Pair(y * horner(a, *GELU[:5])).over(Pair(horner(a, *GELU[5:]))).rounded
    gate = select(negative, tail, 1 - (tail.bits + exponent).as_float)
    return _gated(x, a, select(x.bits.signed > bits_of(6), 1, gate), select(negative, exponent, 0))


@elementwise(public="nn.softplus", accuracy=Accuracy(2, lambda x: np.logaddexp(0, x)))
@unguarded()
def softplus(x: Float) -> Float:
    """ln(1 + e^x)."""
    y = log1p_exp(Pair(falling(abs(x), 110)))
    y = select(x.bits >= SIGN, y, select(x.bits > bits_of(20), x, x + y))
    return select(x.is_nan, NAN, y)
