"""Reads and writes by index. What is added to one element is added by rising source index."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import torch

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array, cast
from samebits.dtypes import BOOL, FLOAT32, INT32, INT64
from samebits.torch import faults
from samebits.torch.operators.declaring import composite, made, operand, operator, ruled
from samebits.torch.operators.reductions import lifted
from samebits.torch.storage import Tensor
from samebits.torch.tracing import number, read
from samebits.torch.transfers import from_numpy, to_numpy

aten = torch.ops.aten

_COMBINES = {
    None: "replace",
    "add": "add",
    "sum": "add",
    "mean": "add",
    "multiply": "multiply",
    "prod": "multiply",
    "amax": "maximum",
    "amin": "minimum",
}


def inside(index: Array, length: int, *, wraps: bool = False) -> Array:
    faults.refuse("index", (index < (-length if wraps else 0)) | (index >= length))
    return index


@operator("index_select")
def _index_select(x: Array, dim: int, index: Array) -> Array:
    return sb.take(lifted(x), inside(lifted(index), lifted(x).shape[dim]), axis=dim)


def _corner(x: Array, index: Array, whole: int | None = None) -> tuple[slice, ...]:
    """The part of `x` that the index covers, with all of one axis."""
    kept = None if whole is None else whole % x.ndim
    return tuple(slice(None if axis == kept else n) for axis, n in enumerate(index.shape))


@operator("gather")
def _gather(x: Array, dim: int, index: Array, **_: Any) -> Array:
    x, index = lifted(x), lifted(index)
    if not index.size:
        return index
    return sb.take_along_axis(x[_corner(x, index, dim)], inside(index, x.shape[dim]), axis=dim)


def _scattered(x: Array, dim: int, index: Array, values: Any, combine: str) -> Array:
    dim = dim % x.ndim
    values = lifted(values)[_corner(x, index)] if isinstance(values, Array) else values
    lines = [
        index if axis == dim else sb.arange(n).reshape(n, *[1] * (x.ndim - axis - 1))
        for axis, n in enumerate(index.shape)
    ]
    values = values if isinstance(values, Array) else number(values, x.dtype)
    return sb.scatter(x, tuple(lines), values, combine=combine)


@operator("scatter")
def _scatter(x: Array, dim: int, index: Array, values: Any, reduce: str | None = None) -> Array:
    if not index.size:
        return x
    index = inside(lifted(index), lifted(x).shape[dim])
    return _scattered(lifted(x), dim, index, values, _COMBINES[reduce])


operator("scatter_add")(lambda x, dim, index, values: _scatter(x, dim, index, values, "add"))


@operator("scatter_reduce")
def _scatter_reduce(
    x: Array, dim: int, index: Array, values: Array, reduce: str, include_self: bool = True
) -> Array:
    if not include_self:
        # The greatest and the least can start from any of their own values.
        start = {"sum": 0, "mean": 0, "prod": 1}.get(reduce, values)
        x = _scatter(x, dim, index, start)
    result = _scatter(x, dim, index, values, reduce)
    if reduce != "mean":
        return result
    counts = _scatter(sb.full(x.shape, int(include_self), dtype=INT32), dim, index, 1, "add")
    counts = cast(sb.maximum(counts, 1), x.dtype)
    return result / counts if x.dtype == FLOAT32 else result // counts


@composite("index_reduce")
def _index_reduce(
    x: Tensor, dim: int, index: Tensor, values: Tensor, *how: Any, **more: Any
) -> Any:
    lines = index.view([-1 if at == dim % x.ndim else 1 for at in range(x.ndim)] or index.shape)
    return x.scatter_reduce(dim, lines.expand(values.shape or lines.shape), values, *how, **more)


def _is_mask(index: Tensor) -> bool:
    return index is not None and index.dtype in (torch.bool, torch.uint8)


def _places(x: Tensor, indices: Sequence[Tensor]) -> list[Tensor]:
    """With the places that each mask picks, which takes its values."""
    found: list[Tensor] = []
    for index in indices:
        if not _is_mask(index):
            found.append(index)
        elif index.shape != x.shape[len(found) :][: index.ndim]:
            raise IndexError(
                f"The shape of the mask {list(index.shape)} does not match the shape of the "
                f"indexed tensor {list(x.shape)} at index {len(found)}"
            )
        else:
            found += index.nonzero().unbind(1)
    return found


def _selection(x: Tensor, indices: Sequence[Tensor]) -> tuple[Any, ...]:
    return tuple(
        slice(None) if index is None else inside(read(index), length, wraps=True)
        for index, length in zip(indices, x.shape, strict=False)
    )


@composite("index _unsafe_index")
def _index(x: Tensor, indices: Sequence[Tensor]) -> Tensor:
    if any(map(_is_mask, indices)):
        return aten.index(x, _places(x, indices))
    like = ruled(aten.index.Tensor, [x, indices], {})
    return made(like, sb.gather(read(x), _selection(x, indices)))


@composite("index_put _unsafe_index_put")
def _index_put(x: Tensor, indices: Sequence[Tensor], values: Tensor, accumulate: bool) -> Tensor:
    if values.dtype != x.dtype:
        raise RuntimeError(
            f"Index put requires the source and destination dtypes match, got {x.dtype} for the "
            f"destination and {values.dtype} for the source."
        )
    if any(map(_is_mask, indices)):
        mask = indices[0]
        if len(indices) == values.numel() == 1 and mask.shape == x.shape[: mask.ndim]:
            value, mask = values.reshape(()), mask.view(*mask.shape, *[1] * (x.ndim - mask.ndim))
            return torch.where(mask.bool(), x + value if accumulate else value, x)
        return aten.index_put(x, _places(x, indices), values, accumulate)
    ruled(aten.index.Tensor, [x, indices], {})
    combine = "add" if accumulate else "replace"
    result = sb.scatter(operand(x), _selection(x, indices), operand(values), combine=combine)
    return made(ruled(aten.clone.default, [x], {}), result)


@composite("_index_put_impl_")
def _index_put_in_place(x: Tensor, *args: Any) -> Tensor:
    return x.copy_(aten.index_put(x, *args[:3]))


@composite("put_")
def _put(x: Tensor, index: Tensor, values: Tensor, accumulate: bool) -> Tensor:
    flat = aten.index_put(x.reshape(-1), [index.reshape(-1)], values.reshape(-1), accumulate)
    return x.copy_(flat.view(x.shape))


@operator("masked_scatter")
def _masked_scatter(x: Array, mask: Array, values: Array) -> Array:
    x, mask = sb.broadcast_arrays(x, cast(mask, BOOL))
    counts = sb.cumulative_sum(mask.reshape(mask.size))
    faults.refuse("index", counts[-1:] > values.size)
    return sb.where(mask, sb.take(values, counts - 1).reshape(x.shape), x)


@composite("nonzero")
def _nonzero(x: Tensor) -> Tensor:
    return from_numpy(np.ascontiguousarray(np.argwhere(to_numpy(x.bool())), INT64))


@composite("masked_select")
def _masked_select(x: Tensor, mask: Tensor) -> Tensor:
    if mask.dtype != torch.bool:
        raise RuntimeError("masked_select: expected BoolTensor for mask")
    x, mask = torch.broadcast_tensors(x, mask)
    return x.reshape(-1)[mask.reshape(-1)]


@composite("repeat_interleave")
def _repeat_interleave(times: Tensor, output_size: int | None = None) -> Tensor:
    counts = to_numpy(times)
    if counts.size and counts.min() < 0:
        raise RuntimeError("repeats can not be negative")
    return from_numpy(np.repeat(np.arange(len(counts), dtype=counts.dtype), counts))


@composite("_assert_async")
def _assert(x: Tensor, message: str = "") -> None:
    faults.refuse("assertion", ~cast(read(x), BOOL))
