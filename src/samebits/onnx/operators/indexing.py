"""Reads and writes by index. An index that is out of range reads zeros, and writes nothing."""

from typing import Literal

import numpy as np

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.arrays.views import axis_of
from samebits.dtypes import FLOAT32, INT32, INT64
from samebits.errors import InputError
from samebits.onnx.declaring import constant, operator

Reduction = Literal["none", "add", "mul", "max", "min", "mean"]

_COMBINE = {"none": "replace", "add": "add", "mul": "multiply", "max": "maximum", "min": "minimum"}


def counting(length: int, axis: int, rank: int) -> Array:
    """0, 1, 2 and so on, along one of so many axes."""
    return sb.arange(length, dtype=INT64).reshape(length, *[1] * (rank - axis - 1))


@operator("Gather", packed=True)
def gather(x: Array, indices: Array, *, axis: int = 0) -> Array:
    axis, at = axis_of(axis, x.ndim), constant(indices)
    if isinstance(at, int) and -x.shape[axis] <= at < x.shape[axis]:
        return x[(*[slice(None)] * axis, at, *[None] * indices.ndim)]  # A view, with no copy.
    return sb.take(x, indices, axis=axis)


def _elements(x: Array, indices: Array, axis: int) -> tuple[Array, ...]:
    """Unlike NumPy's, these indices may be shorter than `x` along any axis."""
    if indices.ndim != x.ndim:
        raise InputError(f"indices of shape {indices.shape} need as many axes as {x.shape}")
    axis = axis_of(axis, x.ndim)
    return tuple(
        indices if at == axis else counting(n, at, x.ndim) for at, n in enumerate(indices.shape)
    )


@operator("GatherElements", packed=True)
def gather_elements(x: Array, indices: Array, *, axis: int = 0) -> Array:
    return sb.gather(x, _elements(x, indices, axis))


def _scattered(x: Array, index: tuple[Array, ...], updates: Array, reduction: Reduction) -> Array:
    if reduction != "mean":
        return sb.scatter(x, index, updates, combine=_COMBINE[reduction])
    wide = FLOAT32 if x.dtype == FLOAT32 else INT64
    sums = sb.scatter_add(x.astype(wide), index, updates.astype(wide))
    counts = sb.scatter_add(sb.ones(x.shape, dtype=INT32), index, 1).astype(wide)
    return sums / counts if wide == FLOAT32 else (sums // counts).astype(x.dtype)


@operator("Scatter")
@operator("ScatterElements")
def scatter_elements(
    x: Array, indices: Array, updates: Array, *, axis: int = 0, reduction: Reduction = "none"
) -> Array:
    return _scattered(x, _elements(x, indices, axis), updates, reduction)


def _coordinates(x: Array, indices: Array) -> tuple[Array, ...]:
    if not indices.ndim or indices.shape[-1] > x.ndim:
        raise InputError(f"indices of shape {indices.shape} do not name places in {x.shape}")
    return sb.unstack(indices, axis=-1)


@operator("GatherND", packed=True)
def gather_nd(x: Array, indices: Array, *, batch_dims: int = 0) -> Array:
    batch = [counting(n, at, indices.ndim - 1) for at, n in enumerate(indices.shape[:batch_dims])]
    return sb.gather(x, (*batch, *_coordinates(x, indices)))


@operator("ScatterND")
def scatter_nd(x: Array, indices: Array, updates: Array, *, reduction: Reduction = "none") -> Array:
    return _scattered(x, _coordinates(x, indices), updates, reduction)


@operator("TensorScatter")
def tensor_scatter(
    cache: Array,
    update: Array,
    starts: Array | None = None,
    *,
    axis: int = -2,
    mode: Literal["linear", "circular"] = "linear",
) -> Array:
    x, new = sb.moveaxis(cache, axis, 1), sb.moveaxis(update, axis, 1)
    places = counting(new.shape[1], 1, 2) + (0 if starts is None else starts[:, None])
    index = counting(len(x), 0, 2), places % x.shape[1] if mode == "circular" else places
    return sb.moveaxis(sb.scatter(x, index, new), 1, axis)


@operator("ReverseSequence", packed=True)
def reverse_sequence(
    x: Array, lengths: Array, *, batch_axis: Literal[0, 1] = 1, time_axis: Literal[0, 1] = 0
) -> Array:
    x = sb.moveaxis(x, (time_axis, batch_axis), (0, 1))
    time = counting(len(x), 0, 2)
    index = sb.where(time < lengths, lengths - 1 - time, time), counting(x.shape[1], 1, 2)
    return sb.moveaxis(sb.gather(x, index), (0, 1), (time_axis, batch_axis))


@operator("NonZero")
def non_zero(x: Array) -> Array:
    found = sb.stack(sb.nonzero(x if x.ndim else x[None]))
    return found if x.ndim else found[:0]


@operator("Compress", packed=True)
def compress(x: Array, condition: Array, *, axis: int | None = None) -> Array:
    return sb.take(x, np.flatnonzero(np.asarray(condition)), axis=axis)
