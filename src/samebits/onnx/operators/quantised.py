"""Quantised arithmetic. Products of 8-bit integers are exact, and each float step rounds once."""

from typing import Literal

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array, Operand
from samebits.arrays.views import axis_of
from samebits.dtypes import FLOAT32, INT8, INT32, NAMES, RANGES, UINT8, DType
from samebits.errors import InputError
from samebits.onnx.declaring import operator


def _spread(values: Array, x: Array, axis: int, block_size: int) -> Array:
    """One for all of `x`, or for each index of an axis, or for each block of it."""
    if values.size == 1:
        return values.reshape(())
    axis = axis_of(axis, x.ndim)
    if not block_size:
        return values.reshape(x.shape[axis], *[1] * (x.ndim - axis - 1))
    if values.ndim != x.ndim or values.shape[axis] != -(-x.shape[axis] // block_size):
        raise InputError(f"{x.shape} does not have {values.shape} blocks of {block_size}")
    repeated = sb.repeat(values, min(block_size, x.shape[axis]), axis=axis)
    return repeated[(*[slice(None)] * axis, slice(x.shape[axis]))]


def _saturated(x: Array, zero: Operand, dtype: DType) -> Array:
    """To the nearest integer, with ties to even; then moved by the zero point, and clipped."""
    if dtype not in (INT8, UINT8):
        raise InputError(f"it quantises to int8 or uint8, not {NAMES[dtype]}")
    return sb.clip(sb.round(x) + sb.astype(zero, FLOAT32), *RANGES[dtype]).astype(dtype)


@operator("QuantizeLinear")
def quantize(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
    precision: Literal[0, 1] = 0,
    saturate: int = 1,
) -> Array:
    y = x.astype(FLOAT32) / _spread(scale, x, axis, block_size).astype(FLOAT32)
    if zero is None:
        return _saturated(y, 0.0, UINT8 if output_dtype is None else output_dtype)
    return _saturated(y, _spread(zero, x, axis, block_size), zero.dtype)


@operator("DequantizeLinear")
def dequantize(
    x: Array,
    scale: Array,
    zero: Array | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: DType | None = None,
) -> Array:
    y = x.astype(FLOAT32)
    if zero is not None:
        y = y - _spread(zero, x, axis, block_size).astype(FLOAT32)
    return y * _spread(scale, x, axis, block_size)


@operator("DynamicQuantizeLinear")
def dynamic_quantize(x: Array) -> tuple[Array, ...]:
    ends = x if x.size else sb.zeros(1)
    least, most = sb.minimum(sb.min(ends), 0), sb.maximum(sb.max(ends), 0)
    scale = sb.where(sb.equal(least, most), 1, (most - least) / 255)
    zero = _saturated(-least / scale, 0.0, UINT8)
    return _saturated(x / scale, zero, UINT8), scale, zero


def _by_rows(values: Array) -> Array:
    """A vector that goes with a left factor has a value for each row."""
    return (
        values.reshape(()) if values.size == 1 else values[:, None] if values.ndim == 1 else values
    )


@operator("MatMulInteger")
def matmul_integer(
    a: Array, b: Array, a_zero: Array | None = None, b_zero: Array | None = None
) -> Array:
    """The zero points are taken out after the product, which in wrapping integers is the same."""
    if a.ndim == 1:
        y = matmul_integer(a[None], b, a_zero, b_zero)
        return sb.squeeze(y, -min(b.ndim, 2))
    if b.ndim == 1:
        return matmul_integer(a, b[:, None], a_zero, b_zero)[..., 0]
    y, rows = sb.matmul_int8(a, b), sb.sum(a, -1, dtype=INT32, keepdims=True)
    if a_zero is not None:
        zero = _by_rows(a_zero).astype(INT32)
        y = y - zero * sb.sum(b, -2, dtype=INT32, keepdims=True)
        rows = rows - zero * a.shape[-1]
    return y if b_zero is None else y - rows * b_zero.astype(INT32)


def requantised(sums: Array, left: Array, right: Array, scale: Array, zero: Array) -> Array:
    """From a product's exact sums and its factors' scales, to the result's scale and zero point."""
    return _saturated(sums.astype(FLOAT32) * (left * right / scale), zero, zero.dtype)


@operator("QLinearMatMul")
def qlinear_matmul(
    a: Array,
    a_scale: Array,
    a_zero: Array,
    b: Array,
    b_scale: Array,
    b_zero: Array,
    scale: Array,
    zero: Array,
) -> Array:
    sums = matmul_integer(a, b, a_zero, b_zero)
    return requantised(sums, _by_rows(a_scale), b_scale, _by_rows(scale), _by_rows(zero))
