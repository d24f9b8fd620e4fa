"""Pooling of (N, C, ...) over all the axes after the first two. docs/nn-rows.md defines it."""

import math
from collections.abc import Sequence
from functools import reduce
from typing import Any, Literal, overload

import numpy as np

from samebits.arrays import reductions
from samebits.arrays.array import Array, Operand, apply, place
from samebits.arrays.casting import astype
from samebits.arrays.compiling import remembered
from samebits.arrays.elementwise import where
from samebits.arrays.gathering import take_along_axis
from samebits.dtypes import FLOAT32, INT8, INT64, UINT8
from samebits.errors import InputError
from samebits.ops.pooling import MOST_TAPS, POOL
from samebits.reference import shapes
from samebits.reference.pooling import Places, Windows
from samebits.reference.words import narrowed

__all__ = [
    "adaptive_avg_pool",
    "adaptive_max_pool",
    "avg_pool",
    "global_avg_pool",
    "global_max_pool",
    "max_pool",
]

# One number for every axis, or one for each. An axis's padding may be a pair: before and after.
Sizes = int | Sequence[int]
Padding = int | Sequence[int | Sequence[int]]

_ONE = Windows(1, 1)


@overload
def max_pool(
    x: Operand,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    ceil_mode: bool = False,
    return_indices: Literal[False] = False,
) -> Array: ...
@overload
def max_pool(
    x: Operand,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    ceil_mode: bool = False,
    return_indices: Literal[True],
) -> tuple[Array, Array]: ...
@remembered
def max_pool(
    x: Operand,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Array | tuple[Array, Array]:
    """The greatest value in each window, and on request its int64 index within its channel.

    The stride is by default the kernel's size. Padding never wins, and a NaN always does.
    """
    x = _channels("max_pool", x, small=True)
    windows, _ = _sliding(x, kernel_size, stride, padding, dilation, ceil_mode)
    return _greatest(x, windows, return_indices)


@remembered
def avg_pool(
    x: Operand,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Padding = 0,
    dilation: Sizes = 1,
    *,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor: int | None = None,
) -> Array:
    """Each window's sum, divided by the number of its values or else by `divisor`."""
    x = _channels("avg_pool", x)
    windows, lengths = _sliding(x, kernel_size, stride, padding, dilation, ceil_mode)
    if divisor is not None:
        return _pooled(x, windows, "sum") / float(shapes.whole("divisor", divisor, 1, 2**31))
    sums = _pooled(x, windows, "sum")
    if count_include_pad:
        windows = [each._replace(before=0) for each in windows]
    return _divided(sums, windows, lengths if count_include_pad else x.shape[2:])


def adaptive_max_pool(x: Operand, output_size: Sizes, *, return_indices: bool = False) -> Any:
    """`max_pool` over windows that share each axis out among so many results."""
    x = _channels("adaptive_max_pool", x, small=True)
    windows = _adaptive(x, output_size)
    if any(each.number > 1 for each in windows):
        return _greatest(x, windows, return_indices)
    values = global_max_pool(x)
    if not return_indices:
        return values
    flat = x.reshape(*x.shape[:2], math.prod(x.shape[2:]))
    return values, reductions.argmax(flat, -1).reshape(values.shape)


def adaptive_avg_pool(x: Operand, output_size: Sizes) -> Array:
    """`avg_pool` over windows that share each axis out. With one result it is `global_avg_pool`."""
    x = _channels("adaptive_avg_pool", x)
    windows = _adaptive(x, output_size)
    if all(each.number == 1 for each in windows):
        return global_avg_pool(x)
    return _divided(_pooled(x, windows, "sum"), windows, x.shape[2:])


def global_max_pool(x: Operand) -> Array:
    """The `max` of each channel, with the axes kept."""
    x = _channels("global_max_pool", x, small=True)
    return reductions.max(x, tuple(range(2, x.ndim)), keepdims=True)


def global_avg_pool(x: Operand) -> Array:
    """The `mean` of each channel, with the axes kept."""
    x = _channels("global_avg_pool", x)
    return reductions.mean(x, tuple(range(2, x.ndim)), keepdims=True)


def _channels(name: str, x: Operand, small: bool = False) -> Array:
    """With `small`, 8-bit integers are taken too."""
    if not (small and getattr(x, "dtype", None) in (INT8, UINT8)):
        (x,) = place([x], FLOAT32)
        shapes.require_type(name, FLOAT32, x.dtype)
    (x,) = place([x])
    if x.ndim < 3 or 0 in x.shape[2:]:
        raise InputError(f"{name} needs a shape (N, C, ...) with values to pool, not {x.shape}")
    return x


def _each(name: str, given: Any, count: int) -> list[Any]:
    each = list(given) if np.iterable(given) else [given] * count
    if len(each) != count:
        raise InputError(f"{name} must be one integer or {count}, not {given!r}")
    return each


def _sizes(name: str, given: Sizes, count: int, least: int = 1) -> list[int]:
    return [shapes.whole(name, n, least, 2**30) for n in _each(name, given, count)]


def _adaptive(x: Array, output_size: Sizes) -> list[Windows]:
    return [Windows(n) for n in _sizes("output_size", output_size, x.ndim - 2)]


def _sliding(
    x: Array, size: Sizes, stride: Sizes | None, padding: Padding, dilation: Sizes, ceil: bool
) -> tuple[list[Windows], list[int]]:
    """Each axis's windows, and its length with the padding."""
    rank, windows, lengths = x.ndim - 2, [], []
    for length, taps, step, pair, apart in zip(
        x.shape[2:],
        _sizes("kernel_size", size, rank),
        _sizes("stride", size if stride is None else stride, rank),
        _each("padding", padding, rank),
        _sizes("dilation", dilation, rank),
        strict=True,
    ):
        before, after = _sizes("an axis's padding", pair, 2, least=0)
        padded, span = before + length + after, (taps - 1) * apart + 1
        number = (padded - span + (step - 1 if ceil else 0)) // step + 1
        if number < 1:
            raise InputError(f"a window that spans {span} does not fit a padded axis of {padded}")
        if ceil and (number - 1) * step >= before + length:
            number -= 1
        windows.append(Windows(number, taps, step, apart, before))
        lengths.append(padded)
    return windows, lengths


def _greatest(x: Array, windows: Sequence[Windows], indices: bool) -> Array | tuple[Array, Array]:
    floats = astype(x, FLOAT32)
    values = astype(_pooled(floats, windows, "max"), x.dtype)
    return (values, _indices(floats, windows)) if indices else values


def _indices(x: Array, windows: Sequence[Windows]) -> Array:
    """Past two axes, each slice along the first has its own winners, and then those compete."""
    if len(windows) <= 2:
        return astype(_pooled(x, windows, "index"), INT64)
    planes, depth = x.shape[0] * x.shape[1], x.shape[2]
    slices, rest = x.reshape(planes, *x.shape[2:]), windows[1:]
    width = math.prod(each.number for each in rest)
    tops = _pooled(slices, rest, "max").reshape(planes, depth, width)
    best = _planes(tops, "index", windows[0], Windows(width, 1))
    best = astype(best, INT64).reshape(planes, windows[0].number * width)
    within = take_along_axis(_indices(slices, rest).reshape(planes, depth * width), best)
    found = where((best < 0) | (within < 0), -1, best // width * math.prod(x.shape[3:]) + within)
    return found.reshape(*x.shape[:2], *[each.number for each in windows])


def _pooled(x: Array, windows: Sequence[Windows], mode: str) -> Array:
    """The last two axes at once if they can be, and then each other. The bits are the same."""
    *others, last = windows
    rows, height = _ONE, 1
    if others:
        taps = others[-1].most(x.shape[-2]) * last.most(x.shape[-1])
        if mode == "index" or taps <= MOST_TAPS:
            rows, height = others.pop(), x.shape[-2]
    leading = x.shape[: 2 + len(others)]
    x = _planes(x.reshape(math.prod(leading), height, x.shape[-1]), mode, rows, last)
    for axis in reversed(range(2, len(leading))):
        width = math.prod(each.number for each in windows[axis - 1 :])
        x = x.reshape(math.prod(leading[:axis]), leading[axis], width)
        x = _planes(x, mode, windows[axis - 2], Windows(width, 1))
    return x.reshape(*leading[:2], *[each.number for each in windows])


def _planes(x: Array, mode: str, rows: Windows, columns: Windows) -> Array:
    return apply(POOL, [x], mode=mode, rows=tuple(rows), columns=tuple(columns))


def _divided(sums: Array, windows: Sequence[Windows], lengths: Sequence[int]) -> Array:
    counts = [_alike(each.taps(n)[1]) for each, n in zip(windows, lengths, strict=True)]
    return sums / narrowed(reduce(np.multiply.outer, counts).astype(np.float64))


def _alike(counts: Places) -> Places:
    """One that broadcasts, if all are the same."""
    return counts[:1] if (counts == counts[0]).all() else counts
