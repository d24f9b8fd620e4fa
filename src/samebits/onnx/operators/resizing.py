"""Resizing, one axis at a time from the first.

Where each result lies, and its neighbours' weights, are worked on the host with float64's
`+ - * /`, which every host rounds alike. The weights are then rounded to float32.
"""

import math
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.arrays.views import axes_of
from samebits.dtypes import FLOAT32, INT64, RANGES
from samebits.errors import InputError
from samebits.onnx.declaring import Flag, numbers, operator
from samebits.onnx.limits import require_table

Mapping = Literal[
    "half_pixel",
    "half_pixel_symmetric",
    "pytorch_half_pixel",
    "align_corners",
    "asymmetric",
    "tf_half_pixel_for_nn",
    "tf_crop_and_resize",
]
Nearest = Literal["round_prefer_floor", "round_prefer_ceil", "floor", "ceil"]
Reals = NDArray[np.float64]


def cubic(distance: Any, a: float) -> tuple[Any, Any]:
    """Keys' weight at a distance of up to 1, and at one from 1 to 2."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    return near, ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a


def _sources(how: Mapping, old: int, new: int, scale: float, crop: tuple[float, float]) -> Reals:
    """Where along the old axis each new element lies."""
    at = np.arange(new, dtype=np.float64)
    match how:
        case "asymmetric":
            return at / scale
        case "tf_half_pixel_for_nn":
            return (at + 0.5) / scale
        case "half_pixel_symmetric":
            return old / 2 * (1 - new / (scale * old)) + (at + 0.5) / scale - 0.5
        case "align_corners":
            return at * (old - 1) / max(new - 1, 1)
        case "tf_crop_and_resize":
            first, last = crop
            if new == 1:
                return at + (first + last) * (old - 1) / 2
            return at * (last - first) * (old - 1) / (new - 1) + first * (old - 1)
    return at if how == "pytorch_half_pixel" and new == 1 else (at + 0.5) / scale - 0.5


def _nearest(sources: Reals, how: Nearest) -> Reals:
    below = np.floor(sources)
    part = sources - below
    up = {
        "floor": part > 1,
        "ceil": part > 0,
        "round_prefer_floor": part > 0.5,
        "round_prefer_ceil": part >= 0.5,
    }
    return np.asarray(below + up[how])


def _neighbours(sources: Reals, a: float | None, shrink: float) -> tuple[Reals, Reals]:
    """A row of places for each neighbour, and one of weights. Without `a`, they are linear."""
    reach = math.ceil((1 if a is None else 2) / shrink)
    require_table(2 * reach * len(sources))
    places: Reals = np.ceil(sources) + np.arange(-reach, reach, dtype=np.float64)[:, None]
    distance = np.abs(places - sources) * shrink
    if a is None:
        return places, np.maximum(1 - distance, 0)
    return places, np.select([distance <= 1, distance < 2], cubic(distance, a), 0)


def _picked(x: Array, axis: int, places: Reals) -> Array:
    # An index on the device is combined with the other axes there, and not on the host.
    return sb.take(x, sb.asarray(np.clip(places, 0, x.shape[axis] - 1).astype(INT64)), axis=axis)


def _blended(x: Array, axis: int, places: Reals, weights: Reals) -> Array:
    """Up to four neighbours are added in turn, and more by `sb.sum`."""
    factors = sb.asarray(weights.astype(FLOAT32)).reshape(*places.shape, *[1] * (x.ndim - axis - 1))
    if len(places) > 4:
        return sb.sum(_picked(x, axis, places) * factors, axis)
    first, *rest = (_picked(x, axis, at) * by for at, by in zip(places, factors, strict=True))
    return sum(rest, first)


def _new_sizes(
    old: list[int], scales: list[float], sizes: list[int], policy: str
) -> tuple[list[int], list[float]]:
    if bool(scales) == bool(sizes) or len(scales or sizes) != len(old):
        raise InputError(f"it needs either {len(old)} scales or {len(old)} sizes")
    if scales:
        if not all(0 < scale < math.inf for scale in scales):
            raise InputError(f"its scales must be above 0, and these are {scales}")
        # In float32, as ONNX Runtime has it: 10 times 0.7 is then 7.
        return [int(np.float32(n * by)) for n, by in zip(old, scales, strict=True)], scales
    scales = [new / n if n else 1.0 for new, n in zip(sizes, old, strict=True)]
    if policy == "stretch":
        return sizes, scales
    scale = min(scales) if policy == "not_larger" else max(scales)
    return [int(scale * n + 0.5) for n in old], [scale] * len(old)


@operator("Resize", since=11)
def resize(
    x: Array,
    roi: Array | None = None,
    scales: Array | None = None,
    sizes: Array | None = None,
    *,
    mode: Literal["nearest", "linear", "cubic"] = "nearest",
    coordinate_transformation_mode: Mapping = "half_pixel",
    nearest_mode: Nearest = "round_prefer_floor",
    cubic_coeff_a: float = -0.75,
    antialias: Flag = 0,
    exclude_outside: Flag = 0,
    extrapolation_value: float = 0.0,
    axes: tuple[int, ...] = (),
    keep_aspect_ratio_policy: Literal["stretch", "not_larger", "not_smaller"] = "stretch",
) -> Array:
    how, chosen = coordinate_transformation_mode, axes_of(axes or range(x.ndim), x.ndim)
    olds = [x.shape[axis] for axis in chosen]
    news, factors = _new_sizes(olds, numbers(scales), numbers(sizes), keep_aspect_ratio_policy)
    ends = numbers(roi) if how == "tf_crop_and_resize" else []
    if not all(map(math.isfinite, ends)):
        raise InputError(f"its region must be finite, and is {ends}")
    ends = ends or [0.0] * len(olds) + [1.0] * len(olds)
    crops = zip(ends[: len(olds)], ends[len(olds) :], strict=True)
    y, beyond = x if mode == "nearest" else x.astype(FLOAT32), []
    for axis, old, new, scale, crop in sorted(zip(chosen, olds, news, factors, crops, strict=True)):
        if (new, scale, crop) == (old, 1, (0, 1)):
            continue
        require_table(new)
        if not (old and new):
            y = sb.zeros((*y.shape[:axis], new, *y.shape[axis + 1 :]), dtype=y.dtype)
            continue
        sources = _sources(how, old, new, scale, crop)
        if mode == "nearest":
            y = _picked(y, axis, _nearest(sources, nearest_mode))
        else:
            shrink = min(scale, 1) if antialias else 1
            places, weights = _neighbours(
                sources, cubic_coeff_a if mode == "cubic" else None, shrink
            )
            if exclude_outside:
                weights = np.where((places < 0) | (places >= old), 0, weights)
            if exclude_outside or antialias:
                totals = np.add.accumulate(weights)[-1]  # Unlike `sum`, it has one order.
                weights = weights / np.where(totals == 0, 1, totals)
            y = _blended(y, axis, places, weights)
        if how == "tf_crop_and_resize":
            outside = (sources < 0) | (sources > old - 1)
            beyond.append(outside.reshape(new, *[1] * (x.ndim - axis - 1)))
    for outside in beyond:
        y = sb.where(outside, sb.asarray(extrapolation_value).astype(y.dtype), y)
    if y.dtype != x.dtype and x.dtype in RANGES:
        y = sb.clip(sb.round(y), *map(float, RANGES[x.dtype]))
    return y.astype(x.dtype)


@operator("Upsample", since=9, once_attributes="scales")
@operator("Resize")
def upsample(
    x: Array, scales: Array | tuple[float, ...], *, mode: Literal["nearest", "linear"] = "nearest"
) -> Array:
    """As in ONNX Runtime, the nearest element is the one before, or in shrinking the one after."""
    given = np.array(numbers(scales), FLOAT32)
    ways: dict[Nearest, Any] = {"ceil": np.minimum(given, 1), "floor": np.maximum(given, 1)}
    for nearest, part in ways.items():
        x = resize(
            x,
            None,
            sb.asarray(part),
            mode=mode,
            coordinate_transformation_mode="asymmetric",
            nearest_mode=nearest,
        )
    return x
