"""Convolution, in the order that `sb.nn` defines."""

import math
from typing import Literal

import samebits.arrays.namespace as sb
from samebits import nn
from samebits.arrays.array import Array
from samebits.errors import InputError
from samebits.onnx.declaring import numbers, operator
from samebits.onnx.operators.indexing import counting
from samebits.onnx.operators.quantised import requantised
from samebits.onnx.operators.windows import AutoPad, Ints, Sliding, each, halves, sliding, taps


def window_of(
    x: Array, w: Array, kernel: Ints, strides: Ints, pads: Ints, dilations: Ints, auto_pad: AutoPad
) -> Sliding:
    if kernel and kernel != w.shape[2:]:
        raise InputError(f"its kernel_shape {list(kernel)} is not that of its weight, {w.shape}")
    return sliding(x.shape[2:], w.shape[2:], strides, pads, dilations, auto_pad)


def by_channel(values: Array, rank: int) -> Array:
    return values.reshape(values.size, *[1] * (rank - 2))


@operator("Conv")
def conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    kernel_shape: Ints = (),
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    group: int = 1,
) -> Array:
    window = window_of(x, w, kernel_shape, strides, pads, dilations, auto_pad)
    return nn.conv(x, w, bias, window.strides, window.padding, window.dilations, group)


@operator("ConvTranspose")
def conv_transpose(
    x: Array,
    w: Array,
    bias: Array | None = None,
    *,
    kernel_shape: Ints = (),
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    group: int = 1,
    output_padding: Ints = (),
    output_shape: Ints = (),
) -> Array:
    sizes = x.shape[2:]
    window = window_of(x, w, kernel_shape, strides, pads, dilations, auto_pad)
    more, padding = each("output_padding", output_padding, len(sizes), 0), window.padding
    if output_shape or auto_pad.startswith("SAME"):
        axes = list(zip(sizes, window.strides, window.spans, more, strict=True))
        wanted = output_shape[-len(sizes) :] or [n * step for n, step, _, _ in axes]
        totals = [
            (n - 1) * step + span + extra - size
            for (n, step, span, extra), size in zip(axes, wanted, strict=True)
        ]
        padding = tuple(halves(n, auto_pad) if n > 0 else (0, n) for n in totals)
    padding = tuple((before, after - n) for (before, after), n in zip(padding, more, strict=True))
    return nn.conv_transpose(x, w, bias, window.strides, padding, 0, group, window.dilations)


@operator("ConvInteger")
def conv_integer(
    x: Array,
    w: Array,
    x_zero: Array | None = None,
    w_zero: Array | None = None,
    *,
    kernel_shape: Ints = (),
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    group: int = 1,
) -> Array:
    window = window_of(x, w, kernel_shape, strides, pads, dilations, auto_pad)
    left, right = (
        0 if z is None else z.reshape(-1 if z.size > 1 else ()) for z in (x_zero, w_zero)
    )
    return nn.conv_int8(x, w, left, right, window.strides, window.padding, window.dilations, group)


@operator("QLinearConv")
def qlinear_conv(
    x: Array,
    x_scale: Array,
    x_zero: Array,
    w: Array,
    w_scale: Array,
    w_zero: Array,
    scale: Array,
    zero: Array,
    bias: Array | None = None,
    *,
    kernel_shape: Ints = (),
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    auto_pad: AutoPad = "NOTSET",
    group: int = 1,
) -> Array:
    sums = conv_integer(
        x,
        w,
        x_zero,
        w_zero,
        kernel_shape=kernel_shape,
        strides=strides,
        pads=pads,
        dilations=dilations,
        auto_pad=auto_pad,
        group=group,
    )
    sums = sums if bias is None else sums + by_channel(bias, x.ndim)
    return requantised(sums, x_scale, by_channel(w_scale, x.ndim), scale, zero)


@operator("CausalConvWithState")
def causal_conv(
    x: Array,
    w: Array,
    bias: Array | None = None,
    past: Array | None = None,
    *,
    activation: Literal["none", "silu", "swish"] = "none",
    dilation: int = 1,
) -> tuple[Array, ...]:
    batch, channels, length = x.shape
    history = batch, channels, (w.shape[2] - 1) * dilation
    if past is not None and past.shape != history:
        raise InputError(f"its state must have the shape {history}, not {past.shape}")
    whole = sb.concat([sb.zeros(history) if past is None else past, x], axis=2)
    y = nn.conv(whole, w, bias, dilation=dilation, groups=channels) if x.size else x
    return y if activation == "none" else nn.silu(y), whole[..., length:]


@operator("Col2Im")
def col_to_image(
    x: Array,
    image_shape: Array,
    block_shape: Array,
    *,
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
) -> Array:
    """What meets in one element is added by rising place in the block."""
    sizes = numbers(image_shape)
    window = sliding(sizes, numbers(block_shape), strides, pads, dilations)
    count, block = math.prod(sizes), math.prod(window.kernel)
    # The elements count from 1, so all that falls on the padding goes to a spare one at 0.
    places = taps((counting(count, 0, 1) + 1).reshape(sizes), window).reshape(block, -1)
    batch, channels = len(x), x.shape[1] // block
    blocks = sb.moveaxis(x.reshape(batch * channels, *places.shape), 0, -1)
    sums = sb.scatter_add(sb.zeros((1 + count, batch * channels), dtype=x.dtype), places, blocks)
    return sums[1:].T.reshape(batch, channels, *sizes)
