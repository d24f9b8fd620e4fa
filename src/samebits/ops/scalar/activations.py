"""The activations that need more than plain array code to be accurate far from 0, or quick."""

import math

import numpy as np
from numpy.typing import NDArray

from samebits.ops.scalar.coefficients import BELL, GELU
from samebits.ops.scalar.declaring import Accuracy, elementwise
from samebits.ops.scalar.exponential import LN2_HIGH, LN2_LOW, LOG2_E, ROUNDER, exp_parts, falling
from samebits.ops.scalar.gaussian import exact_erfc
from samebits.ops.scalar.logarithmic import log1p_exp
from samebits.scalar.exponents import SIGN, at_most, bits_of, scaled, signed_as
from samebits.scalar.pairs import Pair, reciprocal, upper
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


def _bell(a: Float) -> tuple[Float, Int]:
    """e^(-a²/2), as `exp_parts` gives it. The square is exact, and the constants take the -1/2."""
    high = upper(a)
    square = high * high
    rounded = square * (LOG2_E / -2) + ROUNDER
    k = rounded - ROUNDER
    r = (a - high) * (a + high) + (k * (2 * LN2_LOW) + (k * (2 * LN2_HIGH) + square))
    return horner(r, *BELL, 1), rounded.bits << 23


def _gated(x: Float, size: Float, gate: Float, exponent: Int, opens: float) -> Float:
    """x times a gate that is 1/2 at 0, and 1 past `opens`. `size` is |x|, or where it has shut."""
    # Below 2^-125, a float's bits are in proportion to it.
    y = select(size.bits < 1 << 24, (size.bits >> 1).as_float, scaled(size * gate, exponent))
    return signed_as(x, select(x.bits.signed > bits_of(opens), x, y))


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
    return _gated(x, at_most(abs(x), 110), *gate, opens=20)


@elementwise(
    public="nn.gelu",
    options=[{"approximate": "none"}, {"approximate": "tanh"}],
    accuracy=Accuracy(10, _exact_gelu),
)
@unguarded()
def gelu(x: Float, *, approximate: str = "none") -> Float:
    """x·Φ(x), where Φ is the normal distribution; or with "tanh", the usual approximation to it."""
    a, negative = at_most(abs(x), 14.5 if approximate == "none" else 11), x.bits >= SIGN
    if approximate == "tanh":
        slope = Pair.square(a) * Pair.constant(-_CUBIC) + Pair.constant(-_LINEAR)
        return _gated(x, a, *_logistic(negative, (slope * Pair(a)).tidy), opens=6)
    y, exponent = _bell(a)
    tail = y * horner(a, *GELU[:5]) * reciprocal(horner(a, *GELU[5:]))
    gate = select(negative, tail, 1 - (tail.bits + exponent).as_float)
    return _gated(x, a, gate, select(negative, exponent, 0), opens=6)


@elementwise(public="nn.softplus", accuracy=Accuracy(2, lambda x: np.logaddexp(0, x)))
@unguarded()
def softplus(x: Float) -> Float:
    """ln(1 + e^x)."""
    y = log1p_exp(Pair(falling(abs(x), 110)))
    y = select(x.bits >= SIGN, y, select(x.bits > bits_of(20), x, x + y))
    return select(x.is_nan, NAN, y)
