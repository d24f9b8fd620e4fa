"""Shapes, and other arrangements of the same elements."""

import itertools
import math
from collections.abc import Sequence
from typing import Literal

import numpy as np

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.arrays.views import axes_of, axis_of
from samebits.dtypes import INT64
from samebits.errors import InputError
from samebits.onnx.declaring import Flag, Integers, number, numbers, operator
from samebits.reference import shapes

PadMode = Literal["constant", "edge", "reflect", "wrap"]


@operator("Shape", packed=True)
def shape_(x: Array, *, start: int = 0, end: int | None = None) -> Array:
    return sb.asarray(np.array(x.shape[start:end], INT64))


@operator("Size", packed=True)
def size(x: Array) -> Array:
    return sb.asarray(np.array(x.size, INT64))


@operator("Reshape", packed=True)
def reshape(x: Array, shape: Array, *, allowzero: Flag = 0) -> Array:
    return x.reshape([n if n or allowzero else x.shape[at] for at, n in enumerate(numbers(shape))])


@operator("Flatten", packed=True)
def flatten(x: Array, *, axis: int = 1) -> Array:
    shapes.whole("its axis", axis, -x.ndim, x.ndim)
    return x.reshape(math.prod(x.shape[:axis]), math.prod(x.shape[axis:]))


@operator("Squeeze", since=13, packed=True, once_attributes="axes")
def squeeze(x: Array, axes: Integers | None = None) -> Array:
    return sb.squeeze(x, numbers(axes) or [at for at, n in enumerate(x.shape) if n == 1])


@operator("Unsqueeze", since=13, packed=True, once_attributes="axes")
def unsqueeze(x: Array, axes: Integers) -> Array:
    return sb.expand_dims(x, numbers(axes))


@operator("Transpose", packed=True)
def transpose(x: Array, *, perm: tuple[int, ...] = ()) -> Array:
    return sb.permute_dims(x, perm) if perm else x.T


@operator("Expand", packed=True)
def expand(x: Array, shape: Array) -> Array:
    return sb.broadcast_to(x, shapes.broadcast("Expand", x.shape, shapes.sizes(numbers(shape))))


@operator("Tile", packed=True)
def tile(x: Array, repeats: Array) -> Array:
    if repeats.size != x.ndim:
        raise InputError(f"the shape {x.shape} needs {x.ndim} repeats, not {repeats.size}")
    return sb.tile(x, numbers(repeats))


@operator("Concat")
def concat(*parts: Array, axis: int) -> Array:
    # Exporters begin a list with an empty vector, whatever the rank of the rest.
    return sb.concat([x for x in parts if x.shape != (0,)] or parts, axis=axis)


@operator("Split", since=13, packed=True, once_attributes="split")
def split_(
    x: Array,
    split: Integers | None = None,
    *,
    axis: int = 0,
    num_outputs: int | None = None,
    output_count: int,
) -> tuple[Array, ...]:
    count = shapes.whole("num_outputs", num_outputs or output_count, 1, output_count)
    length = x.shape[axis_of(axis, x.ndim)]
    each = -(-length // count)
    return parted(x, numbers(split) or [each] * (count - 1) + [length - each * (count - 1)], axis)


def parted(x: Array, lengths: Sequence[int], axis: int) -> tuple[Array, ...]:
    if sum(lengths) != x.shape[axis] or min(lengths, default=0) < 0:
        raise InputError(f"an axis of {x.shape[axis]} cannot be split into {list(lengths)}")
    return tuple(sb.split(x, list(itertools.accumulate(lengths))[:-1], axis))


@operator("Slice", since=10, packed=True, once_attributes="starts ends axes")
def slice_(
    x: Array,
    starts: Integers,
    ends: Integers,
    axes: Integers | None = None,
    steps: Array | None = None,
) -> Array:
    firsts, index = numbers(starts), [slice(None)] * x.ndim
    chosen = axes_of(numbers(axes) or range(len(firsts)), x.ndim)
    strides = numbers(steps) or [1] * len(firsts)
    for axis, first, end, step in zip(chosen, firsts, numbers(ends), strides, strict=True):
        # Going backwards from before the start, Python takes nothing, and ONNX the first element.
        index[axis] = slice(max(first, -x.shape[axis]), end, step)
    return x[tuple(index)]


@operator("Pad")
def pad_1(
    x: Array, *, pads: tuple[int, ...], mode: PadMode = "constant", value: float = 0.0
) -> Array:
    return padded(x, pads, range(x.ndim), mode, sb.asarray(value, dtype=x.dtype))


@operator("Pad", since=11)
def pad(
    x: Array,
    pads: Array,
    value: Array | None = None,
    axes: Array | None = None,
    *,
    mode: PadMode = "constant",
) -> Array:
    return padded(x, numbers(pads), numbers(axes) or range(x.ndim), mode, value)


def padded(
    x: Array,
    pads: Sequence[int],
    axes: Sequence[int],
    mode: PadMode = "constant",
    value: Array | None = None,
) -> Array:
    """`pads` has what goes before each of the axes, and then what goes after. Below 0, it crops."""
    if len(pads) != 2 * len(axes):
        raise InputError(f"{len(axes)} axes need {2 * len(axes)} pads, not {len(pads)}")
    kept, widths, sizes = [slice(None)] * x.ndim, [(0, 0)] * x.ndim, list(x.shape)
    for axis, before, after in zip(axes_of(axes, x.ndim), pads, pads[len(axes) :], strict=False):
        kept[axis] = slice(max(-before, 0), after if after < 0 else None)
        widths[axis] = max(before, 0), max(after, 0)
        sizes[axis] += before + after
    filling = np.zeros((), x.dtype) if value is None or not value.size else value
    y = sb.pad(x[tuple(kept)], widths, mode, constant_values=filling) if x.ndim else x
    return y[tuple(map(slice, shapes.sizes(sizes)))]  # A crop may reach into the far padding.


@operator("CenterCropPad")
def center_crop_pad(x: Array, shape: Array, *, axes: tuple[int, ...] = ()) -> Array:
    chosen = axes_of(axes or range(x.ndim), x.ndim)
    more = [n - x.shape[axis] for axis, n in zip(chosen, numbers(shape), strict=True)]
    before = [n // 2 if n > 0 else -(-n // 2) for n in more]
    return padded(x, [*before, *(n - first for n, first in zip(more, before, strict=True))], chosen)


@operator("DepthToSpace", packed=True)
def depth_to_space(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Array:
    (n, channels, height, width), b = x.shape, blocksize
    c = channels // b**2
    if mode == "DCR":
        y = sb.permute_dims(x.reshape(n, b, b, c, height, width), (0, 3, 4, 1, 5, 2))
    else:
        y = sb.permute_dims(x.reshape(n, c, b, b, height, width), (0, 1, 4, 2, 5, 3))
    return y.reshape(n, c, height * b, width * b)


@operator("SpaceToDepth", packed=True)
def space_to_depth(x: Array, *, blocksize: int, mode: Literal["DCR", "CRD"] = "DCR") -> Array:
    (n, c, height, width), b = x.shape, blocksize
    y = x.reshape(n, c, height // b, b, width // b, b)
    y = sb.permute_dims(y, (0, 3, 5, 1, 2, 4) if mode == "DCR" else (0, 1, 3, 5, 2, 4))
    return y.reshape(n, c * b * b, height // b, width // b)


@operator("Trilu", packed=True)
def trilu(x: Array, k: Array | None = None, *, upper: Flag = 1) -> Array:
    return (sb.triu if upper else sb.tril)(x, k=0 if k is None else number(k))
