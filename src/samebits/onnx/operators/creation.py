"""Tensors that are made from a few numbers."""

import math

import numpy as np

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array, Operand
from samebits.arrays.views import axis_of
from samebits.dtypes import FLOAT32, INT64, DType
from samebits.errors import InputError
from samebits.onnx.declaring import number, numbers, operator


@operator("Constant")
def constant(
    *,
    value: Array | None = None,
    value_float: float | None = None,
    value_floats: tuple[float, ...] | None = None,
    value_int: int | None = None,
    value_ints: tuple[int, ...] | None = None,
) -> Array:
    floats = [np.array(x, np.float32) for x in (value_float, value_floats) if x is not None]
    integers = [np.array(x, np.int64) for x in (value_int, value_ints) if x is not None]
    given: list[Operand] = [*floats, *integers, *([] if value is None else [value])]
    if len(given) != 1:
        raise InputError("it must have exactly one value")
    return sb.asarray(given[0])


@operator("ConstantOfShape")
def constant_of_shape(shape: Array, *, value: Array | None = None) -> Array:
    return sb.full(numbers(shape), 0.0 if value is None else value.reshape(()))


@operator("EyeLike", packed=True)
def eye_like(x: Array, *, dtype: DType | None = None, k: int = 0) -> Array:
    rows, columns = x.shape
    return sb.eye(rows, columns, k=k, dtype=x.dtype if dtype is None else dtype)


@operator("Range")
def range_(start: Array, limit: Array, delta: Array, *, stash_type: int = 1) -> Array:
    if start.dtype != FLOAT32:
        return sb.arange(number(start), number(limit), number(delta), dtype=start.dtype)
    count = max(math.ceil((number(limit) - number(start)) / number(delta)), 0)
    return start.reshape(()) + sb.arange(count, dtype=FLOAT32) * delta.reshape(())


@operator("OneHot")
def one_hot(indices: Array, depth: Array, values: Array, *, axis: int = -1) -> Array:
    count, at = int(number(depth)), indices.astype(INT64)
    hot = sb.equal(sb.where(at < 0, at + count, at)[..., None], sb.arange(count, dtype=INT64))
    off, on = values
    return sb.moveaxis(sb.where(hot, on, off), -1, axis_of(axis, hot.ndim))
