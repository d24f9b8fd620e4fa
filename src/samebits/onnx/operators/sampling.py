"""Reading an image between its elements, at places that are data. All of it is float32."""

import math
from collections.abc import Sequence
from typing import Literal, NamedTuple

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.dtypes import BOOL, FLOAT32, INT32
from samebits.errors import InputError
from samebits.onnx.declaring import Flag, number, numbers, operator
from samebits.onnx.operators.convolution import by_channel, window_of
from samebits.onnx.operators.indexing import counting
from samebits.onnx.operators.resizing import cubic
from samebits.onnx.operators.windows import Ints

Mode = Literal["nearest", "linear", "bilinear", "cubic", "bicubic"]


class Neighbours(NamedTuple):
    """Along one axis of an image. Both end in an axis that has each neighbour."""

    places: Array
    weights: Array


def _around(at: Array, mode: Mode = "linear") -> Neighbours:
    if mode == "nearest":
        return Neighbours(sb.round(at)[..., None], sb.ones(1))
    below = sb.floor(at)[..., None]
    places = below + (sb.arange(-1.0, 3.0) if mode.endswith("cubic") else sb.arange(2.0))
    distance = abs(at[..., None] - places)
    if mode.endswith("linear"):
        return Neighbours(places, 1 - distance)
    return Neighbours(places, sb.where(distance <= 1, *cubic(distance, -0.75)))


def _terms(x: Array, image: Array, axes: Sequence[Neighbours]) -> Array:
    """From x (N, C, ...), each weighted neighbour, as (..., neighbours, C). Outside it is 0."""
    rank, index, weight = len(axes), [], sb.ones(())
    for axis, ((places, weights), length) in enumerate(zip(axes, x.shape[2:], strict=True)):
        spread = (..., *[None] * axis, slice(None), *[None] * (rank - axis - 1))
        index.append(sb.where(places >= 0, places.astype(INT32), length)[spread])
        weight = weight * weights[spread]
    values = sb.gather(sb.moveaxis(x, 1, -1), (image[(..., *[None] * rank)], *index))
    terms = values.astype(FLOAT32) * weight[..., None]
    return terms.reshape(
        *terms.shape[: -rank - 1], math.prod(terms.shape[-rank - 1 : -1]), x.shape[1]
    )


def _reflected(at: Array, least: float, most: float) -> Array:
    if least == most:
        return sb.zeros_like(at)
    folded = sb.fmod(abs(at - least), 2 * (most - least))
    return least + sb.minimum(folded, 2 * (most - least) - folded)


@operator("GridSample")
def grid_sample(
    x: Array,
    grid: Array,
    *,
    mode: Mode = "linear",
    padding_mode: Literal["zeros", "border", "reflection"] = "zeros",
    align_corners: Flag = 0,
) -> Array:
    if grid.shape[-1] != x.ndim - 2 or len(grid) != len(x):
        raise InputError(f"a grid of shape {grid.shape} does not go with an image of {x.shape}")
    axes, margin = [], 0 if align_corners else 0.5
    for length, unit in zip(x.shape[2:], sb.unstack(grid, axis=-1)[::-1], strict=True):
        at = (unit + 1) / 2 * (length - 1) if align_corners else ((unit + 1) * length - 1) / 2
        places, weights = _around(at, mode)
        if padding_mode == "border":
            places = sb.clip(places, 0, length - 1)
        elif padding_mode == "reflection":
            places = _reflected(places, -margin, length - 1 + margin)
        axes.append(Neighbours(places, weights))
    y = sb.sum(_terms(x, counting(len(x), 0, grid.ndim - 1), axes), -2)
    return sb.moveaxis(y, -1, 1).astype(x.dtype)


@operator("AffineGrid")
def affine_grid(theta: Array, size: Array, *, align_corners: Flag = 0) -> Array:
    sizes = numbers(size)[2:]
    lines = [
        (2 * sb.arange(n, dtype=FLOAT32) - (n - 1)) / (n - 1 if align_corners else n)
        if n > 1
        else sb.full(n, -1.0 if align_corners else 0.0)
        for n in sizes
    ]
    points = sb.stack([*sb.meshgrid(*lines, indexing="ij")[::-1], sb.ones(sizes)], axis=-1)
    moved = sb.matmul(points.reshape(math.prod(sizes), len(sizes) + 1), theta.mT, order="blocked")
    return moved.reshape(len(theta), *sizes, len(sizes))


@operator("DeformConv")
def deform_conv(
    x: Array,
    w: Array,
    offset: Array,
    bias: Array | None = None,
    mask: Array | None = None,
    *,
    kernel_shape: Ints = (),
    strides: Ints = (),
    pads: Ints = (),
    dilations: Ints = (),
    group: int = 1,
    offset_group: int = 1,
) -> Array:
    window = window_of(x, w, kernel_shape, strides, pads, dilations, "NOTSET")
    rank, sizes, images = x.ndim - 2, offset.shape[2:], len(x) * offset_group
    moves, axes = offset.reshape(images, *window.kernel, rank, *sizes), []
    for axis, (taps, step, (before, _), apart) in enumerate(zip(*window, strict=True)):
        at = counting(taps, axis, 2 * rank) * apart + counting(sizes[axis], axis, rank) * step
        axes.append(_around((at - before).astype(FLOAT32) + sb.moveaxis(moves, 1 + rank, 0)[axis]))
    parts = x.reshape(images, x.shape[1] // offset_group, *x.shape[2:])
    columns = sb.sum(_terms(parts, counting(images, 0, 1 + 2 * rank), axes), -2)
    if mask is not None:
        columns = columns * mask.reshape(images, *window.kernel, *sizes, 1)
    depth = math.prod(w.shape[1:])
    columns = sb.moveaxis(columns, -1, 1).reshape(len(x), group, depth, math.prod(sizes))
    y = sb.matmul(w.reshape(group, len(w) // group, depth), columns, order="blocked")
    y = y.reshape(len(x), len(w), *sizes)
    return y if bias is None else y + by_channel(bias, x.ndim)


def _roi_align(since: int, usual: str) -> None:
    @operator("RoiAlign", since=since)
    def roi_align(
        x: Array,
        regions: Array,
        images: Array,
        *,
        mode: Literal["avg", "max"] = "avg",
        output_height: int = 1,
        output_width: int = 1,
        sampling_ratio: int = 0,
        spatial_scale: float = 1.0,
        coordinate_transformation_mode: Literal["half_pixel", "output_half_pixel"] | None = None,
    ) -> Array:
        """Every region takes as many samples as the largest, and those that it lacks are masked."""
        if not len(regions):
            return sb.zeros((0, x.shape[1], output_height, output_width))
        centred = (coordinate_transformation_mode or usual) == "half_pixel"
        corners = regions.reshape(len(regions), 1, 1, 1, 1, 4) * spatial_scale - 0.5 * centred
        axes, count, taken = [], sb.ones(()), sb.ones((), dtype=BOOL)
        for axis, (bins, length) in enumerate(
            zip((output_height, output_width), x.shape[2:], strict=True)
        ):
            start = corners[..., 1 - axis]
            extent = corners[..., 3 - axis] - start
            size = (extent if centred else sb.maximum(extent, 1)) / bins
            samples = (
                sb.full_like(size, float(sampling_ratio)) if sampling_ratio > 0 else sb.ceil(size)
            )
            sample = counting(max(int(number(sb.max(samples))), 1), 3 + axis, 5).astype(FLOAT32)
            at = start + counting(bins, 1 + axis, 5).astype(FLOAT32) * size
            at = at + (sample + 0.5) * size / samples
            places, weights = _around(sb.clip(at, 0, length - 1))
            inside = ((at >= -1) & (at <= length))[..., None]
            axes.append(Neighbours(places, sb.where(inside, weights, 0)))
            count, taken = count * samples, taken & (sample < samples)
        terms = _terms(x, images.reshape(len(regions), 1, 1, 1, 1), axes)
        if mode == "max":
            y = sb.max(sb.where(taken[..., None], sb.max(terms, -2), -math.inf), (3, 4))
            y = sb.where(sb.any(taken, (3, 4))[..., None], y, 0)
        else:
            y = sb.sum(sb.sum(sb.where(taken[..., None], sb.sum(terms, -2), 0), 4), 3)
            y = y / sb.maximum(count, 1).reshape(-1, 1, 1, 1)
        return sb.moveaxis(y, -1, 1)


_roi_align(1, "output_half_pixel")
_roi_align(16, "half_pixel")
