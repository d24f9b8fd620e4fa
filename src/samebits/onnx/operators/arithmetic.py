"""Arithmetic, comparisons and logic, on each element."""

from collections.abc import Callable
from functools import reduce
from typing import Literal

import numpy as np

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.dtypes import FLOAT32, INT64, DType
from samebits.onnx.declaring import Flag, constant, operator

_AS_THEY_ARE: dict[str, Callable[..., Array]] = {
    "Abs": sb.abs,
    "Acos": sb.acos,
    "Acosh": sb.acosh,
    "Add": sb.add,
    "And": sb.logical_and,
    "Asin": sb.asin,
    "Asinh": sb.asinh,
    "Atan": sb.atan,
    "Atanh": sb.atanh,
    "BitwiseAnd": sb.bitwise_and,
    "BitwiseNot": sb.bitwise_invert,
    "BitwiseOr": sb.bitwise_or,
    "BitwiseXor": sb.bitwise_xor,
    "Ceil": sb.ceil,
    "Cos": sb.cos,
    "Cosh": sb.cosh,
    "Equal": sb.equal,
    "Erf": sb.erf,
    "Exp": nn.exp,
    "Expm1": sb.expm1,
    "Floor": sb.floor,
    "Greater": sb.greater,
    "GreaterOrEqual": sb.greater_equal,
    "IsNaN": sb.isnan,
    "Less": sb.less,
    "LessOrEqual": sb.less_equal,
    "Log": sb.log,
    "Log1p": sb.log1p,
    "Mul": sb.multiply,
    "Neg": sb.negative,
    "Not": sb.logical_not,
    "Or": sb.logical_or,
    "Reciprocal": sb.reciprocal,
    "Round": sb.round,
    "Sign": sb.sign,
    "Sin": sb.sin,
    "Sinh": sb.sinh,
    "Sqrt": sb.sqrt,
    "Sub": sb.subtract,
    "Tan": sb.tan,
    "Tanh": sb.tanh,
    "Where": sb.where,
    "Xor": sb.logical_xor,
}
for name, function in _AS_THEY_ARE.items():
    operator(name)(function)

_LARGEST = float(np.finfo(np.float32).max)


@operator("Div")
def div(a: Array, b: Array) -> Array:
    return a / b if a.dtype == FLOAT32 else sb.trunc_divide(a, b)


@operator("Mod")
def mod(a: Array, b: Array, *, fmod: Flag = 0) -> Array:
    return sb.fmod(a, b) if fmod else a % b


@operator("Pow")
def pow_(x: Array, y: Array) -> Array:
    """The result has the type of `x`. An integer's whole power is exact, whatever type it has."""
    if y.size == 1 and y.ndim <= x.ndim and constant(y) == 2:
        return x * x  # The same bits, for less work.
    if x.dtype == FLOAT32:
        return x ** y.astype(FLOAT32)
    whole = x.astype(INT64) ** y.astype(INT64)
    if y.dtype == FLOAT32:
        whole = sb.where(sb.equal(y, sb.trunc(y)), whole, (x.astype(FLOAT32) ** y).astype(INT64))
    return whole.astype(x.dtype)


@operator("Sum")
def sum_(first: Array, *others: Array) -> Array:
    return reduce(sb.add, others, first)


@operator("Mean")
def mean(first: Array, *others: Array) -> Array:
    return sum_(first, *others) / (1 + len(others))


@operator("Max")
def max_(first: Array, *others: Array) -> Array:
    return reduce(sb.maximum, others, first)


@operator("Min")
def min_(first: Array, *others: Array) -> Array:
    return reduce(sb.minimum, others, first)


@operator("Clip")
def clip_1(x: Array, *, min: float = -_LARGEST, max: float = _LARGEST) -> Array:
    return sb.clip(x, min, max)


@operator("Clip", since=11)
def clip(x: Array, least: Array | None = None, most: Array | None = None) -> Array:
    return sb.clip(x, *(None if end is None else end.reshape(()) for end in (least, most)))


@operator("BitShift")
def bit_shift(x: Array, by: Array, *, direction: Literal["LEFT", "RIGHT"]) -> Array:
    return x << by if direction == "LEFT" else x >> by


@operator("IsInf")
def is_inf(x: Array, *, detect_negative: Flag = 1, detect_positive: Flag = 1) -> Array:
    return sb.isinf(x) & sb.where(x < 0, bool(detect_negative), bool(detect_positive))


@operator("Cast", packed=True)
def cast(x: Array, *, to: DType, saturate: int = 1, round_mode: str = "up") -> Array:
    """The last two attributes concern only types of 8 bits or less that samebits lacks."""
    return x.astype(to)


@operator("CastLike")
def cast_like(x: Array, like: Array, *, saturate: int = 1, round_mode: str = "up") -> Array:
    return x.astype(like.dtype)
