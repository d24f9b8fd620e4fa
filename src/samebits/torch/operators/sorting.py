"""Sorting, and what is picked or counted by order."""

from functools import partial
from typing import Any

import torch

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array, cast
from samebits.dtypes import INT64
from samebits.torch.operators.declaring import composite, operator
from samebits.torch.operators.reductions import lifted, ordered
from samebits.torch.storage import DEVICE, Tensor


@operator("sort")
def _sort(x: Array, dim: int = -1, descending: bool = False, **_: Any) -> tuple[Array, Array]:
    order = sb.argsort(ordered(x), dim, descending=descending)
    return sb.take_along_axis(lifted(x), order, axis=dim), order


@operator("topk")
def _topk(x: Array, k: int, dim: int, largest: bool, is_sorted: bool) -> Any:
    return sb.top_k(ordered(x), k, axis=dim, mode="largest" if largest else "smallest")


@operator("kthvalue")
def _kthvalue(x: Array, k: int, dim: int, keepdim: bool) -> list[Array]:
    return [sb.moveaxis(each, dim, 0)[k - 1] for each in _sort(x, dim)]


def _median(skips_nans: bool, x: Array, dim: int | None = None, keepdim: bool = False) -> Any:
    """The lower of two. NaNs are sorted last."""
    if dim is None:
        return _median(skips_nans, x.reshape(x.size), 0)[0] if x.size else sb.full((), sb.nan)
    values, order = _sort(x, dim)
    numbers = sb.count_nonzero(~sb.isnan(values), dim, keepdims=True)
    middle = sb.maximum(numbers - 1, 0) // 2
    place = middle if skips_nans else sb.where(numbers < values.shape[dim], numbers, middle)
    return [sb.take_along_axis(each, place, axis=dim) for each in (values, order)]


operator("median")(partial(_median, False))
operator("nanmedian")(partial(_median, True))


@operator("searchsorted")
def _searchsorted(
    line: Array,
    x: Any,
    *,
    right: bool = False,
    side: str | None = None,
    sorter: Array | None = None,
    **_: Any,
) -> Array:
    """Bisects each row of `line` for the values in the same row of `x`."""
    line = line if sorter is None else sb.take_along_axis(line, sorter)
    x = x if isinstance(x, Array) else sb.asarray(x)
    dtype = sb.float32 if sb.float32 in (line.dtype, x.dtype) else INT64
    line, x = cast(line, dtype), cast(x.reshape(x.size) if line.ndim == 1 else x, dtype)
    found, length = sb.zeros(x.shape, dtype=INT64), line.shape[-1]
    for power in reversed(range(length.bit_length())):
        edge = sb.take_along_axis(line, found + (2**power - 1))
        stops = edge > x if right or side == "right" else edge >= x
        found = sb.where(stops | (found > length - 2**power), found, found + 2**power)
    return found


@composite("bincount")
def _bincount(x: Tensor, weights: Tensor, least: int) -> Tensor:
    if x.ndim != 1 or x.is_floating_point() or least < 0 or (len(x) and x.min() < 0):
        raise RuntimeError("bincount only supports 1-d non-negative integral inputs.")
    weights = torch.ones_like(x, dtype=torch.int64) if weights is None else weights
    length = max(int(x.max()) + 1 if len(x) else 0, least)
    return weights.new_zeros(length).index_add(0, x.long(), weights)


@composite("unique_consecutive")
def _runs(x: Tensor, with_inverse: bool, with_counts: bool, dim: int | None) -> Any:
    if dim is not None:
        return NotImplemented
    flat = x.reshape(-1)
    first = torch.ones(min(len(flat), 1), dtype=torch.bool, device=DEVICE)
    begins = torch.cat([first, flat[1:] != flat[:-1]])
    starts = begins.nonzero()[:, 0]
    counts = starts.diff(append=starts.new_full((1,), len(flat)))
    return flat[starts], (begins.cumsum(0) - 1).view(x.shape), counts


@composite("_unique2")
def _unique(x: Tensor, is_sorted: bool, with_inverse: bool, with_counts: bool) -> Any:
    values, order = x.reshape(-1).sort()
    values, inverse, counts = _runs(values, True, True, None)
    return values, inverse.scatter(0, order, inverse).view(x.shape), counts


composite("_unique")(lambda x, is_sorted, with_inverse: _unique(x, True, True, False)[:2])


@operator("mode")
def _mode(x: Array, dim: int, keepdim: bool) -> list[Array]:
    """The least of the commonest values, and its last place."""
    values, order = (sb.moveaxis(each, dim, -1) for each in _sort(x, dim))
    values = ordered(values)
    counts = _searchsorted(values, values, right=True) - _searchsorted(values, values)
    last = sb.argmax(counts, -1, keepdims=True) + sb.max(counts, -1, keepdims=True) - 1
    return [sb.take_along_axis(each, last) for each in (values, order)]


@composite("histc")
def _histogram(x: Tensor, count: int, least: Any, most: Any) -> Tensor:
    if least == most and x.numel():
        least, most = x.min().item(), x.max().item()
    least, most = (least - 1, most + 1) if least == most else (least, most)
    x = x.reshape(-1)
    bins = ((x - least) * count / (most - least)).long().clamp(0, count - 1)
    return x.new_zeros(count).index_add(0, bins, ((x >= least) & (x <= most)).to(x.dtype))
