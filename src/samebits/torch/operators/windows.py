"""Convolution, pooling and resizing, with their gradients."""

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce
from typing import Any

import numpy as np
import torch

from samebits import nn
from samebits.arrays import namespace as sb
from samebits.arrays.array import Array
from samebits.torch.operators.declaring import composite, operator
from samebits.torch.operators.reductions import summed
from samebits.torch.storage import DEVICE, Tensor

Sizes = Sequence[int]

_MOST_COVERS = 9


def _each(sizes: Sizes, rank: int) -> list[int]:
    return list(sizes) * rank if len(sizes) == 1 else list(sizes)


@operator("convolution")
def _convolution(
    x: Array,
    weight: Array,
    bias: Array | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
) -> Array:
    stride, padding, dilation, extra = (
        _each(sizes, x.ndim - 2) for sizes in (stride, padding, dilation, extra)
    )
    if transposed:
        return nn.conv_transpose(x, weight, bias, stride, padding, extra, groups, dilation)
    return nn.conv(x, weight, bias, stride, padding, dilation, groups)


@operator("convolution_backward")
def _convolution_backward(
    grad: Array,
    x: Array,
    weight: Array,
    bias_shape: Sizes | None,
    stride: Sizes,
    padding: Sizes,
    dilation: Sizes,
    transposed: bool,
    extra: Sizes,
    groups: int,
    wanted: Sequence[bool],
) -> tuple[Array, Array, Array]:
    stride, padding, dilation = (_each(sizes, x.ndim - 2) for sizes in (stride, padding, dilation))
    how = stride, padding, dilation, groups
    of_bias = summed(grad, [0, *range(2, grad.ndim)])
    if not transposed:
        of_input = nn.conv_input_gradient(grad, weight, x.shape, *how)
        return of_input, nn.conv_weight_gradient(grad, x, weight.shape, *how), of_bias
    ends = [
        (before, before - more)
        for before, more in zip(padding, _each(extra, x.ndim - 2), strict=True)
    ]
    back = stride, ends, dilation, groups
    of_weight = nn.conv_weight_gradient(x, grad, weight.shape, *back)
    return nn.conv(grad, weight, None, *back), of_weight, of_bias


def _planes(x: Array, rank: int) -> Array:
    """With one channel, and all else that is not pooled as the batch."""
    return x.reshape(math.prod(x.shape[:-rank]), 1, *x.shape[-rank:])


def _max_pool(
    rank: int, x: Array, size: Sizes, stride: Sizes, padding: Sizes, dilation: Sizes, ceil: bool
) -> tuple[Array, Array]:
    size, stride, padding, dilation = (
        _each(sizes, rank) for sizes in (size, stride or size, padding, dilation)
    )
    planes = _planes(x, rank)
    return nn.max_pool(planes, size, stride, padding, dilation, ceil_mode=ceil, return_indices=True)


def _max_pool_backward(rank: int, grad: Array, x: Array, *options: Any) -> Array:
    """Where few windows cover an element, it asks each of them, which takes no sorting."""
    size, stride, padding, dilation, _, winners = options
    size, stride, padding, dilation = (
        _each(sizes, rank) for sizes in (size, stride or size, padding, dilation)
    )
    covers = [(n - 1) * d // step + 1 for n, d, step in zip(size, dilation, stride, strict=True)]
    shape = x.shape[-rank:]
    if rank > 2 or math.prod(covers) > _MOST_COVERS or math.prod(shape) >= 2**31:
        return _to_winners(rank, grad, x, winners)
    # The padded plane is cut into cells of one stride, and a window starts in the cell of its own.
    cells, margins, lines = [], [(0, 0)], []
    for length, count, step, before, cover in zip(
        shape, grad.shape[-2:], stride, padding, covers, strict=True
    ):
        cells.append(max(-(-(before + length) // step), count))
        margins.append((cover - 1, cells[-1] - count))
        lines.append(sb.arange(cells[-1] * step).reshape(cells[-1], step) - before)
    places = lines[0][:, :, None, None] * shape[1] + lines[1]
    grad, winners = (
        sb.pad(_planes(each, 2)[:, 0], margins) for each in (grad, sb.astype(winners, sb.int32))
    )
    total = sb.zeros(())
    for row, column in np.ndindex(*covers):
        part = np.s_[:, row : row + cells[0], None, column : column + cells[1], None]
        total = total + sb.where(sb.equal(winners[part], places), grad[part], 0.0)
    total = total.reshape(len(total), cells[0] * stride[0], cells[1] * stride[1])
    return total[:, padding[0] :, padding[1] :][:, : shape[0], : shape[1]]


def _to_winners(rank: int, grad: Array, x: Array, winners: Array) -> Array:
    planes, area = math.prod(x.shape[:-rank]), math.prod(x.shape[-rank:])
    grad, winners = (y.reshape(planes, math.prod(y.shape[-rank:])) for y in (grad, winners))
    return sb.put_along_axis(sb.zeros((planes, area)), winners, grad, combine="add")


def _avg_pool(
    rank: int,
    x: Array,
    size: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Array:
    pooled = nn.avg_pool(
        _planes(x, rank),
        *(_each(sizes, rank) for sizes in (size, stride or size, padding)),
        ceil_mode=ceil,
        count_include_pad=counts_padding,
        divisor=divisor and abs(divisor),
    )
    return -pooled if divisor and divisor < 0 else pooled


def _avg_pool_backward(
    rank: int,
    grad: Array,
    x: Array,
    size: Sizes,
    stride: Sizes,
    padding: Sizes,
    ceil: bool,
    counts_padding: bool,
    divisor: int | None,
) -> Array:
    windows, counts = [], []
    sizes = (_each(each, rank) for each in (size, stride or size, padding))
    for n, length, taps, step, before in zip(
        grad.shape[-rank:], x.shape[-rank:], *sizes, strict=True
    ):
        starts = range(-before, n * step - before, step)
        windows.append([range(max(at, 0), min(at + taps, length)) for at in starts])
        padded = [min(taps, length + before - at) for at in starts]
        counts.append(padded if counts_padding else list(map(len, windows[-1])))
    return _spread(grad / (float(divisor) if divisor else _areas(counts)), x, windows)


def _adaptive_avg_pool_backward(rank: int, grad: Array, x: Array) -> Array:
    windows = [
        [range(at * length // n, -(-(at + 1) * length // n)) for at in range(n)]
        for n, length in zip(grad.shape[-rank:], x.shape[-rank:], strict=True)
    ]
    return _spread(grad / _areas([list(map(len, each)) for each in windows]), x, windows)


def _areas(counts: Sequence[Sizes]) -> Any:
    return reduce(np.multiply.outer, map(np.array, counts)).astype(np.float32)


def _spread(shares: Array, x: Array, windows: Sequence[Sequence[range]]) -> Array:
    """Adds each share to all of its window, an axis at a time."""
    for axis, each in enumerate(windows, x.ndim - len(windows)):
        sources, targets = np.array([(n, at) for n, places in enumerate(each) for at in places]).T
        rows = sb.moveaxis(shares, axis, 0)
        sums = sb.scatter_add(sb.zeros((x.shape[axis], *rows.shape[1:])), targets, rows[sources])
        shares = sb.moveaxis(sums, 0, axis)
    return shares


_POOLS: dict[str, Callable[..., Any]] = {
    "max_pool{}d_with_indices": _max_pool,
    "max_pool{}d_with_indices_backward": _max_pool_backward,
    "adaptive_max_pool{}d_backward": _to_winners,
    "avg_pool{}d": _avg_pool,
    "avg_pool{}d_backward": _avg_pool_backward,
    "_adaptive_avg_pool{}d": lambda rank, x, size: nn.adaptive_avg_pool(_planes(x, rank), size),
    "_adaptive_avg_pool{}d_backward": _adaptive_avg_pool_backward,
    "adaptive_max_pool{}d": lambda rank, x, size: nn.adaptive_max_pool(
        _planes(x, rank), size, return_indices=True
    ),
}
for _names, _function in _POOLS.items():
    for _rank in (2, 3):
        operator(_names.format(_rank))(partial(_function, _rank))


def _resized_backward(forward: Any, grad: Tensor, size: Sizes, shape: Sizes, *rest: Any) -> Tensor:
    """Resizing is linear along each axis, so what it makes of the identity is its matrix."""
    rank, dtype = len(size), grad.dtype
    options, scales, grad = rest[:-rank], rest[-rank:], grad.float()
    for axis, (new, old, scale) in enumerate(zip(size, shape[2:], scales, strict=True), 2):
        ones, unscaled = [1] * (rank - 1), [None] * (rank - 1)
        identity = torch.eye(old, device=DEVICE, dtype=torch.float32).view(old, 1, *ones, old)
        matrix = forward(identity, [*ones, new], *options, *unscaled, scale).reshape(old, new)
        grad = (grad.movedim(axis, -1) @ matrix.T).movedim(-1, axis)
    return grad.to(dtype).contiguous()


_RESIZINGS = """upsample_nearest1d upsample_nearest2d upsample_nearest3d _upsample_nearest_exact1d
_upsample_nearest_exact2d _upsample_nearest_exact3d upsample_linear1d upsample_bilinear2d
upsample_trilinear3d upsample_bicubic2d"""
for _name in _RESIZINGS.split():
    _forward = getattr(torch.ops.aten, _name).default
    composite(f"{_name}_backward")(partial(_resized_backward, _forward))


@composite("replication_pad1d_backward replication_pad2d_backward replication_pad3d_backward")
def _replicated_backward(grad: Tensor, x: Tensor, padding: Sizes) -> Tensor:
    for axis, before in zip(range(-1, -4, -1), padding[::2], strict=False):
        places = (torch.arange(grad.shape[axis], device=DEVICE) - before).clamp(
            0, x.shape[axis] - 1
        )
        grad = grad.new_zeros(*grad.shape[:axis], *x.shape[axis:]).index_add(axis, places, grad)
    return grad
