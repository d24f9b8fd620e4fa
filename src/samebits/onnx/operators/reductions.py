"""Sums and their kin, sorting and scans."""

import math
from collections.abc import Callable
from typing import Literal

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.arrays.views import axis_of
from samebits.dtypes import BOOL, FLOAT32, RANGES
from samebits.onnx.declaring import Flag, Integers, number, numbers, operator

Axes = tuple[int, ...]

# From an array and some axes, to an array with one element along each of those.
Reduce = Callable[[Array, Axes], Array]


def _reduction(name: str, since: int = 18) -> Callable[[Reduce], Reduce]:
    def declare(reduce: Reduce) -> Reduce:
        @operator(name, since=since, once_attributes="axes")
        def reduced(
            x: Array,
            axes: Integers | None = None,
            *,
            keepdims: Flag = 1,
            noop_with_empty_axes: Flag = 0,
        ) -> Array:
            chosen = tuple(numbers(axes) or ([] if noop_with_empty_axes else range(x.ndim)))
            y = reduce(x, chosen).astype(x.dtype)
            return y if keepdims else sb.squeeze(y, chosen)

        return reduce

    return declare


@_reduction("ReduceSum", since=13)
def total(x: Array, axes: Axes) -> Array:
    return sb.sum(x, axes, keepdims=True)


@_reduction("ReduceMean")
def mean(x: Array, axes: Axes) -> Array:
    if x.dtype == FLOAT32:
        return sb.mean(x, axes, keepdims=True)
    return sb.trunc_divide(total(x, axes), math.prod(x.shape[at] for at in axes))


@_reduction("ReduceProd")
def product(x: Array, axes: Axes) -> Array:
    return sb.prod(x, axes, keepdims=True)


def _extreme(x: Array, axes: Axes, greatest: bool) -> Array:
    """Of no values, it is the other end of the type's range."""
    if x.size:
        return (sb.max if greatest else sb.min)(x, axes, keepdims=True)
    least, most = (False, True) if x.dtype == BOOL else RANGES.get(x.dtype, (-math.inf, math.inf))
    return sb.full(total(x, axes).shape, least if greatest else most, dtype=x.dtype)


@_reduction("ReduceMax")
def greatest(x: Array, axes: Axes) -> Array:
    return _extreme(x, axes, True)


@_reduction("ReduceMin")
def least(x: Array, axes: Axes) -> Array:
    return _extreme(x, axes, False)


@_reduction("ReduceL1")
def l1(x: Array, axes: Axes) -> Array:
    return total(abs(x), axes)


@_reduction("ReduceSumSquare")
def squares(x: Array, axes: Axes) -> Array:
    return total(x * x, axes)


@_reduction("ReduceL2")
def l2(x: Array, axes: Axes) -> Array:
    return sb.sqrt(squares(x.astype(FLOAT32), axes))


@_reduction("ReduceLogSum")
def log_sum(x: Array, axes: Axes) -> Array:
    return sb.log(total(x.astype(FLOAT32), axes))


@_reduction("ReduceLogSumExp")
def log_sum_exp(x: Array, axes: Axes) -> Array:
    x = x.astype(FLOAT32)
    top = greatest(x, axes)
    shift = sb.where(sb.isfinite(top), top, 0)
    return log_sum(nn.exp(x - shift), axes) + shift


def _place(name: str, find: Callable[..., Array]) -> None:
    @operator(name)
    def place(x: Array, *, axis: int = 0, keepdims: Flag = 1, select_last_index: Flag = 0) -> Array:
        if not select_last_index:
            return find(x, axis, keepdims=keepdims)
        return x.shape[axis] - 1 - find(sb.flip(x, axis=axis), axis, keepdims=keepdims)


_place("ArgMax", sb.argmax)
_place("ArgMin", sb.argmin)


@operator("TopK")
def top_k_1(x: Array, *, k: int, axis: int = -1) -> tuple[Array, ...]:
    return sb.top_k(x, k, axis=axis)


@operator("TopK", since=10)
def top_k(
    x: Array, k: Array, *, axis: int = -1, largest: Flag = 1, sorted: Flag = 1
) -> tuple[Array, ...]:
    mode: Literal["largest", "smallest"] = "largest" if largest else "smallest"
    return sb.top_k(x, number(k), axis=axis, mode=mode)


def _running(name: str, scan: Callable[..., Array]) -> None:
    @operator(name)
    def running(x: Array, axis: Array, *, exclusive: Flag = 0, reverse: Flag = 0) -> Array:
        at, way = axis_of(number(axis), x.ndim), -1 if reverse else 1
        rows = sb.moveaxis(x, at, -1)[..., ::way]
        y = scan(rows, -1, dtype=x.dtype, include_initial=exclusive)[..., : x.shape[at]]
        return sb.moveaxis(y[..., ::way], -1, at)


_running("CumSum", sb.cumulative_sum)
_running("CumProd", sb.cumulative_prod)


@operator("LogCumSumExp")
def log_cum_sum_exp(x: Array, *, axis: int = 0) -> Array:
    """Each element takes in the one before it, then the second before, the fourth, and so on."""
    y = sb.moveaxis(x, axis, 0)
    for step in (2**n for n in range(max(len(y) - 1, 0).bit_length())):
        y = sb.concat([y[:step], sb.logaddexp(y[:-step], y[step:])])
    return sb.moveaxis(y, 0, axis)
