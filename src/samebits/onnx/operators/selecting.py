"""Choices whose number depends on the data. Each is read back, and the choosing is the host's."""

from collections.abc import Iterator
from itertools import islice, product
from typing import Any

import numpy as np
from numpy.typing import NDArray

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.dtypes import INT64
from samebits.errors import InputError
from samebits.onnx.bodies import Run
from samebits.onnx.declaring import Flag, number, operator


@operator("Unique")
def unique(x: Array, *, axis: int | None = None, sorted: Flag = 1) -> tuple[Array, ...]:
    """The zeros are one value, and each NaN is a value of its own."""
    x, axis = (x.reshape(x.size), 0) if axis is None else (x, axis)
    ranks = np.asarray(sb.unique_inverse(sb.moveaxis(x, axis, 0)).inverse_indices)
    rows = ranks.reshape(len(ranks), x.size // max(len(ranks), 1))
    _, firsts, inverse, counts = np.unique(rows, True, True, True, axis=0)
    if not sorted:
        order = np.argsort(firsts)
        firsts, inverse, counts = firsts[order], np.argsort(order)[inverse], counts[order]
    found = [sb.asarray(each.reshape(-1).astype(INT64)) for each in (firsts, inverse, counts)]
    return sb.take(x, found[0], axis=axis), *found


def _survivors(
    low: NDArray[Any], high: NDArray[Any], left: NDArray[Any], threshold: np.float32
) -> Iterator[int]:
    """Of the boxes that are `left`, best first, those that no better survivor overlaps too much."""
    while len(left):
        best, left = left[0], left[1:]
        yield int(best)
        with np.errstate(all="ignore"):
            sides = np.minimum(high[left], high[best]) - np.maximum(low[left], low[best])
            shared = np.maximum(sides, 0).prod(-1)
            both = (high[best] - low[best]).prod() + (high[left] - low[left]).prod(-1) - shared
            left = left[~((shared > 0) & (shared / both > threshold))]


@operator("NonMaxSuppression")
def non_max_suppression(
    boxes: Array,
    scores: Array,
    most: Array | None = None,
    overlap: Array | None = None,
    least: Array | None = None,
    *,
    center_point_box: Flag = 0,
    run: Run,
) -> Array:
    images, classes, count = scores.shape
    if boxes.shape != (images, count, 4):
        raise InputError(f"boxes of shape {boxes.shape} do not go with scores of {scores.shape}")
    wanted, threshold, floor = (
        usual if x is None or not x.size else number(x)
        for x, usual in ((most, 0), (overlap, 0), (least, None))
    )
    run.count_nodes(images * classes)
    first, second = boxes[..., :2], boxes[..., 2:]
    if center_point_box:
        first, second = first - second / 2, first + second / 2
    found = (
        sb.minimum(first, second),
        sb.maximum(first, second),
        sb.argsort(scores, descending=True),
    )
    good = ~sb.isnan(scores) if floor is None else scores > floor
    low, high, order, allowed = (np.asarray(x) for x in (*found, good))
    chosen = []
    for image, kind in product(range(images), range(classes)):
        left = order[image, kind][allowed[image, kind][order[image, kind]]]
        survivors = _survivors(low[image], high[image], left, np.float32(threshold))
        for box in islice(survivors, min(max(wanted or 0, 0), count)):
            run.count_nodes(1 + len(left) // 1024)
            chosen.append((image, kind, box))
    return sb.asarray(np.array(chosen, INT64).reshape(len(chosen), 3))
