"""What an index means, by NumPy's rules, and what `x[index]` picks."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from samebits.graph.layout import Layout
from samebits.reference import shapes

if TYPE_CHECKING:
    from samebits.arrays.array import Array


class Selection(NamedTuple):
    """A view, and arrays of integers for some of its axes.

    The shape that the arrays have together stands after `before` of the other axes.
    """

    view: Layout
    arrays: dict[int, Any]
    before: int


def picked(x: Array, index: Any) -> Array:
    items = index if isinstance(index, tuple) else (index,)
    if all(map(is_basic, items)):
        return x._viewed(selection(x._layout, items).view)
    # That module is array code, so it cannot be loaded before the class that calls this.
    result: Array = import_module("samebits.arrays.gathering").read(x, items, checked=True)
    return result


def is_basic(item: Any) -> bool:
    """Whether it makes a view."""
    return _spaces(item) or type(item) is int or isinstance(item, np.integer)


def _spaces(item: Any) -> bool:
    return item is None or item is ... or isinstance(item, slice)


def selection(layout: Layout, items: tuple[Any, ...]) -> Selection:
    """Each item is basic, or else an array of integers."""
    ellipses = [at for at, item in enumerate(items) if item is ...]
    spare = len(layout.shape) + len(ellipses) - sum(item is not None for item in items)
    if spare < 0:
        raise IndexError(f"these are too many indices for an array of shape {layout.shape}")
    if len(ellipses) > 1:
        raise IndexError("an index has at most one ellipsis")
    cut = ellipses[0] if ellipses else len(items)
    axes, offset, before = zip(*layout[:2], strict=True), layout.offset, None
    shape, strides, arrays = list[int](), list[int](), dict[int, Any]()
    for item in (*items[:cut], *[slice(None)] * spare, *items[cut + 1 :]):
        length, stride = (1, 0) if item is None else next(axes)
        if before is None and not _spaces(item):
            before = len(shape)
        if not is_basic(item):
            arrays[len(shape)] = item
        elif isinstance(item, slice):
            part = range(length)[item]
            length, offset, stride = len(part), offset + part.start * stride, stride * part.step
        elif item is not None:
            require_inside(int(item), length)
            offset += int(item) % length * stride
            continue
        shape.append(length)
        strides.append(stride)
    shapes.require_axes(len(shape))
    # Where anything stands between two of the integers and arrays, their shape comes first.
    places = [at for at, item in enumerate(items) if not _spaces(item)]
    together = before and places[-1] - places[0] < len(places)
    return Selection(
        Layout.of(shape, strides, offset), arrays, before if before and together else 0
    )


def require_inside(index: int, length: int) -> None:
    if not -length <= index < length:
        raise IndexError(f"the index {index} is outside an axis of {length}")
