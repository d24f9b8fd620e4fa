"""Convolution of (N, C, ...) over the axes after the first two. docs/convolution.md defines it."""

import math
from collections.abc import Sequence

from samebits.arrays.array import Array, Operand, apply, place
from samebits.arrays.casting import astype
from samebits.arrays.compiling import remembered
from samebits.arrays.views import moveaxis
from samebits.dtypes import FLOAT32, INT8, INT32, NAMES, RANGES, UINT8
from samebits.errors import InputError
from samebits.nn.pooling import Padding, Sizes, _each, _sizes
from samebits.ops.convolution import CONV, MOST
from samebits.reference import shapes
from samebits.reference.convolution import Axis
from samebits.reference.shapes import Shape

__all__ = ["conv", "conv_input_gradient", "conv_int8", "conv_transpose", "conv_weight_gradient"]

# So many products of differences of bytes add up to less than 2^24, which float32 holds exactly.
_EXACT_TERMS = 2**24 // 255**2


@remembered
def conv(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """The weight (outputs, C / groups, ...) slid over x (N, C, ...), and then the bias added.

    Each result is a blocked product, with its terms in the weight's own order.
    """
    x, weight, *biases = _floats("conv", x, weight, bias)
    axes = _sliding("conv", x.shape, weight.shape, stride, padding, dilation, groups)
    return _biased(_convolved(_grouped(x, 1, groups), _grouped(weight, 0, groups), axes), biases)


@remembered
def conv_transpose(
    x: Operand,
    weight: Operand,
    bias: Operand | None = None,
    stride: Sizes = 1,
    padding: Padding = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Array:
    """The transpose of `conv`, with a weight (C, outputs / groups, ...).

    `padding` is cut from the ends of the result, and `output_padding` lengthens it.
    """
    x, weight, *biases = _floats("conv_transpose", x, weight, bias)
    rank, groups = _rank("conv_transpose", x.shape, weight.shape), _groups(groups)
    if x.shape[1] != len(weight) or len(weight) % groups:
        raise InputError(
            f"conv_transpose in {groups} groups needs x (N, C, ...) and a weight "
            f"(C, outputs / {groups}, ...), with whole groups, not {x.shape} and {weight.shape}"
        )
    axes = []
    for length, taps, extra, (step, apart, before, after) in zip(
        x.shape[2:],
        weight.shape[2:],
        _sizes("output_padding", output_padding, rank, least=0),
        _settings(rank, stride, padding, dilation),
        strict=True,
    ):
        whole = (length - 1) * step + (taps - 1) * apart + 1 + extra
        if whole <= before + after:
            raise InputError(f"a padding of {(before, after)} leaves nothing of an axis of {whole}")
        axes.append(Axis(whole - before - after, step, apart, before))
    return _biased(_transposed(x, weight, axes, groups), biases)


@remembered
def conv_input_gradient(
    gradient: Operand,
    weight: Operand,
    input_shape: Sequence[int],
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """The gradient by `conv`'s input, from that by its result. It is a `conv_transpose`."""
    name, shape = "conv_input_gradient", shapes.sizes(input_shape)
    gradient, weight = _floats(name, gradient, weight)
    axes = _sliding(name, shape, weight.shape, stride, padding, dilation, groups, gradient.shape)
    axes = [axis._replace(size=n) for axis, n in zip(axes, shape[2:], strict=True)]
    return _transposed(gradient, weight, axes, groups)


@remembered
def conv_weight_gradient(
    gradient: Operand,
    x: Operand,
    weight_shape: Sequence[int],
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """The gradient by `conv`'s weight. Its terms go by image, and then by place in the result."""
    name, shape = "conv_weight_gradient", shapes.sizes(weight_shape)
    gradient, x = _floats(name, gradient, x)
    axes = _sliding(name, x.shape, shape, stride, padding, dilation, groups, gradient.shape)
    # The gradient slides over x as a weight does, with the images for its channels.
    axes = [Axis(n, a.dilation, a.stride, a.before) for a, n in zip(axes, shape[2:], strict=True)]
    images = moveaxis(_grouped(x, 1, groups), (0, 2), (2, 0))
    found = _convolved(images, moveaxis(_grouped(gradient, 1, groups), 0, 2), axes)
    return moveaxis(found, 0, 1)


def conv_int8(
    x: Operand,
    weight: Operand,
    x_zero_point: Operand = 0,
    weight_zero_point: Operand = 0,
    stride: Sizes = 1,
    padding: Padding = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Array:
    """The exact `conv` of int8 or uint8 arrays less their zero points, wrapped to int32.

    The weight may have a zero point for each output. Padding adds nothing.
    """
    x, weight = place([x, weight], INT8)
    axes = _sliding("conv_int8", x.shape, weight.shape, stride, padding, dilation, groups)
    x, weight = _centred(x, x_zero_point, 1), _centred(weight, weight_zero_point, len(weight))
    return _exact(_grouped(x, 1, groups), _grouped(weight, 0, groups), axes)


def _centred(x: Array, zero_point: Operand, count: int) -> Array:
    if x.dtype not in (INT8, UINT8):
        raise InputError(
            f"conv_int8 takes int8 or uint8, not {NAMES[x.dtype]}: cast with sb.astype"
        )
    if isinstance(zero_point, int):
        shapes.whole(f"a zero point of {NAMES[x.dtype]}", zero_point, *RANGES[x.dtype])
    _, zero = place([x, zero_point], x.dtype)
    if zero.dtype != x.dtype or zero.shape not in ((), (1,), (count,)):
        raise InputError(
            f"a zero point of {NAMES[x.dtype]} {x.shape} has that type, and is one value"
            f"{f' or {count}' * (count > 1)}, not {NAMES[zero.dtype]} {zero.shape}"
        )
    return astype(x, FLOAT32) - astype(zero, FLOAT32).reshape(zero.size, *[1] * (x.ndim - 1))


def _exact(x: Array, weight: Array, axes: Sequence[Axis]) -> Array:
    """Cuts the terms into runs whose sums are exact, and adds those as integers."""
    if math.prod(weight.shape[2:]) <= _EXACT_TERMS:
        return astype(_convolved(x, weight, axes), INT32)
    cut = next(axis for axis in range(2, weight.ndim) if weight.shape[axis] > 1)
    step = max(_EXACT_TERMS // math.prod(weight.shape[cut + 1 :]), 1)

    def run(start: int) -> Array:
        part, moved = slice(start, start + step), list(axes)
        if cut == 2:
            return _exact(x._sliced(cut, part), weight._sliced(cut, part), axes)
        axis = axes[cut - 3]
        moved[cut - 3] = axis._replace(before=axis.before - start * axis.dilation)
        return _exact(x, weight._sliced(cut, part), moved)

    return sum(map(run, range(step, weight.shape[cut], step)), run(0))


def _floats(name: str, x: Operand, other: Operand, bias: Operand | None = None) -> list[Array]:
    arrays = place([x, other] if bias is None else [x, other, bias], FLOAT32)
    shapes.require_type(name, FLOAT32, *[x.dtype for x in arrays])
    return arrays


def _rank(name: str, x: Shape, weight: Shape) -> int:
    if len(x) != len(weight) or not 3 <= len(x) <= 5 or 0 in weight[2:]:
        raise InputError(
            f"{name} needs x (N, C, ...) and a weight with as many axes, from 3 to 5, and with "
            f"taps along each, not {x} and {weight}"
        )
    return len(x) - 2


def _groups(groups: int) -> int:
    return shapes.whole("groups", groups, 1)


def _settings(
    rank: int, stride: Sizes, padding: Padding, dilation: Sizes
) -> list[tuple[int, int, int, int]]:
    """For each axis, its stride and its dilation, and the padding before and after it."""
    pairs = [_sizes("an axis's padding", x, 2, -MOST) for x in _each("padding", padding, rank)]
    steps = _sizes("stride", stride, rank), _sizes("dilation", dilation, rank)
    return [(step, apart, a, b) for step, apart, (a, b) in zip(*steps, pairs, strict=True)]


def _sliding(
    name: str,
    x: Shape,
    weight: Shape,
    stride: Sizes,
    padding: Padding,
    dilation: Sizes,
    groups: int,
    gradient: Shape | None = None,
) -> list[Axis]:
    """The axes of `conv` on these shapes. Any gradient must have the shape of its result."""
    rank, groups, axes = _rank(name, x, weight), _groups(groups), []
    if x[1] != groups * weight[1] or weight[0] % groups:
        raise InputError(
            f"{name} in {groups} groups needs x (N, C, ...) and a weight "
            f"(outputs, C / {groups}, ...), with whole groups, not {x} and {weight}"
        )
    for length, taps, (step, apart, before, after) in zip(
        x[2:], weight[2:], _settings(rank, stride, padding, dilation), strict=True
    ):
        padded, span = before + length + after, (taps - 1) * apart + 1
        if padded < span:
            raise InputError(f"a window that spans {span} does not fit a padded axis of {padded}")
        axes.append(Axis((padded - span) // step + 1, step, apart, before))
    if gradient not in (None, result := (x[0], weight[0], *[axis.size for axis in axes])):
        raise InputError(f"{name} needs a gradient of the result's shape {result}, not {gradient}")
    return axes


def _grouped(x: Array, axis: int, groups: int) -> Array:
    return x.reshape(*x.shape[:axis], groups, x.shape[axis] // groups, *x.shape[axis + 1 :])


def _convolved(x: Array, weight: Array, axes: Sequence[Axis], transposed: bool = False) -> Array:
    found = apply(CONV, [x, weight], axes=tuple(map(tuple, axes)), transposed=transposed)
    return found.reshape(len(found), math.prod(found.shape[1:3]), *found.shape[3:])


def _transposed(x: Array, weight: Array, axes: Sequence[Axis], groups: int) -> Array:
    turned = moveaxis(_grouped(weight, 0, groups), 1, 2)
    return _convolved(_grouped(x, 1, groups), turned, axes, transposed=True)


def _biased(x: Array, biases: Sequence[Array]) -> Array:
    for bias in biases:
        if bias.shape != x.shape[1:2]:
            raise InputError(f"a bias needs the outputs' shape {x.shape[1:2]}, not {bias.shape}")
        x += bias.reshape(len(bias), *[1] * (x.ndim - 2))
    return x
