"""Sums and their kin, and scans."""

import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import torch

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array, cast
from samebits.dtypes import BOOL, UINT8
from samebits.torch.operators.declaring import composite, operator, wide
from samebits.torch.storage import Tensor, type_of

Dims = int | Sequence[int] | None


def axes_of(x: Array, dims: Dims) -> list[int]:
    """torch takes none to mean all, and lets a scalar have the axis 0."""
    given = [dims] if isinstance(dims, int) else dims or range(x.ndim)
    return sorted({axis % x.ndim for axis in given}) if x.ndim else []


def summed(x: Array, axes: Sequence[int]) -> Array:
    """Each run of neighbouring axes in turn, from the last, so that nothing is transposed."""
    runs: list[list[int]] = []
    for axis in sorted(axes):
        if runs and all(n == 1 for n in x.shape[runs[-1][-1] + 1 : axis]):
            runs[-1].append(axis)
        else:
            runs.append([axis])
    for run in reversed(runs):
        x = sb.sum(x, run, keepdims=True)
    return x


def lifted(x: Array) -> Array:
    return x if x.ndim else x.reshape(1)


def ordered(x: Array) -> Array:
    return lifted(cast(x, UINT8) if x.dtype == BOOL else x)


def _as(like: Tensor, x: Array) -> Array:
    return cast(cast(x, type_of(like.dtype)), wide(type_of(like.dtype)))


@operator("sum", shaped=True)
def _sum(like: Tensor, x: Array, dims: Dims = None, keepdim: bool = False, **_: Any) -> Array:
    return summed(_as(like, x), axes_of(x, dims))


def _reduction(function: Callable[..., Array], typed: bool) -> Callable[..., Array]:
    def reduce(like: Tensor, x: Array, dims: Dims = None, keepdim: bool = False, **_: Any) -> Array:
        return function(_as(like, x) if typed else x, axes_of(x, dims)) if like.numel() else x

    return reduce


for _name, _function in {"mean": sb.mean, "prod": sb.prod, "amax": sb.max, "amin": sb.min}.items():
    operator(_name, shaped=True)(_reduction(_function, typed=True))
for _name in ("argmax", "argmin"):
    operator(_name, shaped=True)(_reduction(getattr(sb, _name), typed=False))


def _truth(function: Callable[..., Array]) -> Callable[..., Array]:
    return lambda x, dims=None, keepdim=False: function(x, [] if dims == [] else axes_of(x, dims))


operator("any")(_truth(sb.any))
operator("all")(_truth(sb.all))


def _extreme(value: Callable[..., Array], index: Callable[..., Array]) -> Callable[..., Any]:
    def extreme(x: Array, dim: int | None = None, keepdim: bool = False) -> Any:
        return value(x) if dim is None else (value(lifted(x), dim), index(lifted(x), dim))

    return extreme


operator("max")(_extreme(sb.max, sb.argmax))
operator("min")(_extreme(sb.min, sb.argmin))


@operator("var")
def _var(x: Array, dims: Dims = None, *, correction: float | None = None, **_: Any) -> Array:
    axes = axes_of(x, dims)
    count = math.prod(x.shape[axis] for axis in axes)
    first = x - sb.mean(x, axes, keepdims=True)
    distances = first - sb.mean(first, axes, keepdims=True)
    divisor = max(count - (1 if correction is None else correction), 0)
    return summed(distances * distances, axes) / float(divisor)


@operator("linalg_vector_norm")
def _norm(x: Array, order: float, dims: Dims, keepdim: bool, **_: Any) -> Any:
    return sb.sqrt(summed(x * x, axes_of(x, dims))) if order == 2 else NotImplemented


@operator("cumsum", shaped=True)
def _cumsum(like: Tensor, x: Array, dim: int, **_: Any) -> Array:
    return sb.cumulative_sum(_as(like, x), dim)


@operator("cumprod", shaped=True)
def _cumprod(like: Tensor, x: Array, dim: int, **_: Any) -> Array:
    return sb.cumulative_prod(_as(like, x), dim)


@composite("equal")
def _equal(a: Tensor, b: Tensor) -> bool:
    return a.shape == b.shape and bool(torch.eq(a, b).all())


def _doubling(x: Array, dim: int, join: Callable[..., list[Array]], *more: Array) -> list[Array]:
    """A scan in which each element is joined to the one 1, 2, 4... places before it."""
    parts = [sb.moveaxis(each, dim, 0) for each in sb.broadcast_arrays(x, *more)]
    for reach in (2**power for power in range((len(parts[0]) - 1).bit_length() if x.size else 0)):
        joined = join([each[:-reach] for each in parts], [each[reach:] for each in parts])
        parts = [sb.concat([old[:reach], new]) for old, new in zip(parts, joined, strict=True)]
    return [sb.moveaxis(each, 0, dim) for each in parts]


@operator("logcumsumexp")
def _logcumsumexp(x: Array, dim: int) -> Array:
    return _doubling(lifted(x), dim, lambda a, b: [sb.logaddexp(a[0], b[0])])[0]


def _running(wins: Callable[[Array, Array], Array], x: Array, dim: int) -> list[Array]:
    """A tie goes to the later index, as in torch."""

    def join(earlier: list[Array], later: list[Array]) -> list[Array]:
        is_later = wins(later[0], earlier[0]) | sb.isnan(later[0])
        return [sb.where(is_later, *pair) for pair in zip(later, earlier, strict=True)]

    x = ordered(x)
    places = sb.arange(x.shape[dim]).reshape(x.shape[dim], *[1] * (x.ndim - 1 - dim % x.ndim))
    return _doubling(x, dim, join, places)


operator("cummax")(partial(_running, sb.greater_equal))
operator("cummin")(partial(_running, sb.less_equal))
