"""What `x[index]` picks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from samebits.errors import InputError
from samebits.graph.layout import Layout
from samebits.ops.movement import TAKE
from samebits.reference import shapes

if TYPE_CHECKING:
    from samebits.arrays.array import Array


def picked(x: Array, index: Any) -> Array:
    items = index if isinstance(index, tuple) else (index,)
    if all(i is None or i is ... or isinstance(i, slice | int | np.integer) for i in items):
        return x._viewed(_view(x._layout, items))
    length = len(x)
    rows = np.asarray(None if isinstance(index, tuple) else index)
    if rows.dtype.kind not in "iu" and rows.size:
        raise InputError("only the first axis can be indexed by an array of integers")
    if ((rows < -length) | (rows >= length)).any():
        raise IndexError(f"an index is outside the array's {length} rows")
    rows = np.asarray(rows.astype(np.int64) % max(length, 1))
    return x._apply(TAKE, rows.astype(np.uint32))


def _view(layout: Layout, items: tuple[Any, ...]) -> Layout:
    spare = len(layout.shape) - sum(i is not None and i is not ... for i in items)
    if spare < 0 or items.count(...) > 1:
        raise IndexError(f"these are too many indices for an array of shape {layout.shape}")
    at = items.index(...) if ... in items else len(items)
    axes, shape, strides, offset = zip(*layout[:2], strict=True), [], [], layout.offset
    for item in (*items[:at], *[slice(None)] * spare, *items[at + 1 :]):
        length, stride = (1, 0) if item is None else next(axes)
        part = range(length)[slice(None) if item is None else item]
        if isinstance(part, range):
            shape.append(len(part))
            strides.append(stride * part.step)
        offset += stride * (part.start if isinstance(part, range) else part)
    shapes.require_axes(len(shape))
    return Layout.of(shape, strides, offset)
