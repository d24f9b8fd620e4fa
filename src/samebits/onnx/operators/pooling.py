"""Pooling."""

import math
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.onnx.declaring import Flag, numbers, operator
from samebits.onnx.limits import require_table
from samebits.onnx.operators.indexing import counting
from samebits.onnx.operators.windows import AutoPad, Ints, sliding
from samebits.reference import shapes

operator("GlobalAveragePool")(nn.global_avg_pool)
operator("GlobalMaxPool")(nn.global_max_pool)


@operator("MaxPool")
def max_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    storage_order: Flag = 0,
    output_count: int,
) -> tuple[Array, ...]:
    sizes, ceil = x.shape[2:], bool(ceil_mode) and auto_pad == "NOTSET"
    window = sliding(sizes, kernel_shape, strides, pads, dilations, auto_pad)
    if output_count == 1:
        return (nn.max_pool(x, *window, ceil_mode=ceil),)
    y, at = nn.max_pool(x, *window, ceil_mode=ceil, return_indices=True)
    if storage_order:
        at = sb.take(counting(math.prod(sizes), 0, 1).reshape(sizes[::-1]).T, at)
    channel = counting(math.prod(x.shape[:2]), 0, 1).reshape(*x.shape[:2], *[1] * len(sizes))
    return y, channel * math.prod(sizes) + at


def _has_two_answers(attributes: Mapping[str, Any]) -> str | None:
    """ONNX's tests count the overhang of such a last window, and ONNX Runtime does not."""
    both = attributes.get("ceil_mode") and attributes.get("count_include_pad")
    dilated = any(n != 1 for n in attributes.get("dilations", ()))
    return "dilations, ceil_mode and count_include_pad together" if both and dilated else None


@operator("AveragePool", refuses=_has_two_answers)
def average_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    count_include_pad: Flag = 0,
) -> Array:
    window = sliding(x.shape[2:], kernel_shape, strides, pads, dilations, auto_pad)
    ceil = bool(ceil_mode) and auto_pad == "NOTSET"
    axes = zip(x.shape[2:], window.padding, window.strides, strict=True)
    require_table(math.prod((n + sum(ends)) // step for n, ends, step in axes))
    return nn.avg_pool(x, *window, ceil_mode=ceil, count_include_pad=bool(count_include_pad))


def _norm(x: Array, p: int, total: Callable[[Array], Array]) -> Array:
    if shapes.whole("its p", p, 1) == 1:
        return total(abs(x))
    return sb.sqrt(total(x * x)) if p == 2 else total(abs(x) ** float(p)) ** (1 / p)


@operator("LpPool")
def lp_pool(
    x: Array,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    ceil_mode: Flag = 0,
    p: int = 2,
) -> Array:
    window = sliding(x.shape[2:], kernel_shape, strides, pads, dilations, auto_pad)
    ceil = bool(ceil_mode) and auto_pad == "NOTSET"
    return _norm(x, p, lambda powers: nn.avg_pool(powers, *window, ceil_mode=ceil, divisor=1))


@operator("GlobalLpPool")
def global_lp_pool(x: Array, *, p: int = 2) -> Array:
    return _norm(x, p, partial(sb.sum, axis=tuple(range(2, x.ndim)), keepdims=True))


@operator("MaxUnpool")
def max_unpool(
    x: Array,
    indices: Array,
    output_shape: Array | None = None,
    *,
    kernel_shape: Ints,
    strides: Ints = (),
    pads: Ints = (),
) -> Array:
    axes = zip(x.shape[2:], *sliding(x.shape[2:], kernel_shape, strides, pads, ()), strict=True)
    sizes = [(n - 1) * step + width - sum(ends) for n, width, step, ends, _ in axes]
    shape = shapes.sizes(numbers(output_shape) or [*x.shape[:2], *sizes])
    return sb.scatter(sb.zeros(math.prod(shape), dtype=x.dtype), indices, x).reshape(shape)
