"""Reads and writes by index. docs/indexing.md defines each function.

An index with arrays becomes rows of a matrix, which is a view of the array, and a key for each.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.array import Array, Operand, apply, cast, move, place
from samebits.arrays.compiling import remembered
from samebits.arrays.creation import arange, typed, zeros
from samebits.arrays.indexing import Selection, is_basic, require_inside, selection
from samebits.arrays.views import axis_of, broadcast_to, placed
from samebits.dtypes import BOOL, FLOAT32, HALVES, INT32, INT64, UINT32
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.kernels.tables import NO_ROW
from samebits.ops.movement import PASTE
from samebits.ops.scalar.places import locate
from samebits.ops.tables import FOLDED, FOLDS, GATHER, SCATTER
from samebits.reference import shapes
from samebits.reference.shapes import Shape
from samebits.runtime.device import Device
from samebits.runtime.tracing import TracingDevice, tracing

Index = Any


def gather(x: Operand, index: Index, /) -> Array:
    """`x[index]`, but an index on a device is never read back: one out of range gives zeros."""
    return read(x, index if isinstance(index, tuple) else (index,), checked=False)


@remembered
def take(x: Operand, indices: Operand, /, *, axis: int | None = None) -> Array:
    """`gather` along one axis. Without one, `x` is flattened."""
    x = _with(x, [indices])
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis_of(axis, x.ndim))
    return gather(x, (*[slice(None)] * axis, _integers(indices)))


def take_along_axis(x: Operand, indices: Operand, /, *, axis: int = -1) -> Array:
    """From each line of `x` along the axis, the elements that its own line of `indices` names."""
    x = _with(x, [indices])
    return gather(x, _along(x, indices, axis))


def scatter(x: Operand, index: Index, values: Operand, /, *, combine: str = "replace") -> Array:
    """A new array: `x` after `x[index] = values`. An index on a device may be out of range.

    Values are taken in row-major order, so the last for an element stays. With `combine` as "add",
    "multiply", "minimum" or "maximum", each in turn is combined with the element instead.
    """
    if combine not in ("replace", *FOLDS):
        raise InputError(f"scatter has no combine {combine!r}: choose replace, {', '.join(FOLDS)}")
    items = index if isinstance(index, tuple) else (index,)
    x = _with(x, [*items, values])
    given, dtype = typed(values, x.dtype, x.device), x.dtype
    if combine != "replace" and dtype not in FOLDED:
        x, given = (cast(each, FLOAT32 if dtype in HALVES else INT32) for each in (x, given))
    chosen = _chosen(dense(x.shape), items, x.device, checked=False)
    rows = _Rows(chosen)
    given = _fitted(given, rows.shape)
    if not given.size or not x.size:
        return cast(x, dtype)
    if not chosen.arrays:
        if combine != "replace":
            given = apply(FOLDS[combine], [gather(x, index), given])
        return cast(pasted(x, chosen.view, given), dtype)

    def table_of(row: Layout, starts: Layout) -> Layout | None:
        divides = not any(n % row.size for n in (x.size, starts.offset, *starts.strides))
        return dense((x.size // row.size, row.size)) if row.is_dense and divides else None

    table, keys = rows.keyed(table_of, x.device)
    operands = [x.reshape(table.shape), keys, given.reshape(-1, table.shape[1])]
    return cast(apply(SCATTER, operands, combine=combine).reshape(x.shape), dtype)


def scatter_add(x: Operand, index: Index, values: Operand, /) -> Array:
    """A new array: `x` with the values added at the index, one at a time, as by `np.add.at`."""
    return scatter(x, index, values, combine="add")


def put_along_axis(
    x: Operand, indices: Operand, values: Operand, /, *, axis: int = -1, combine: str = "replace"
) -> Array:
    """`scatter` to the elements that `take_along_axis` reads."""
    x = _with(x, [indices, values])
    return scatter(x, _along(x, indices, axis), values, combine=combine)


def nonzero(x: Operand, /) -> tuple[Array, ...]:
    """For each axis, the int64 places of the elements that are not zero. It reads `x` back."""
    x = placed(x)
    if not x.ndim:
        raise InputError("nonzero needs an array with at least one axis")
    return tuple(move(at.astype(INT64), x.device) for at in np.nonzero(known(cast(x, BOOL))))


def known(x: Operand) -> NDArray[Any]:
    """The values of something that a result's shape depends on."""
    if isinstance(x, Array) and x.size and _is_compiled(x.device):
        raise InputError(
            "a mask, nonzero or an array of repeats makes a shape depend on values, which "
            "sb.compile cannot trace: use sb.where, or do this outside the compiled function"
        )
    return np.asarray(x)


def pasted(x: Array, view: Layout, values: Array) -> Array:
    """`x` with other values in a view of its row-major elements. The view has their shape."""
    if view == dense(view.shape) and view.size == x.size:
        return values.reshape(x.shape)
    return apply(PASTE, [x, values], strides=view.strides, offset=view.offset)


def read(x: Operand, items: tuple[Any, ...], *, checked: bool) -> Array:
    """With `checked`, indices on a device are checked too, unless they have no values yet."""
    x = placed(x) if checked else _with(x, items)
    chosen = _chosen(x._layout, items, x.device, checked=checked and not _is_compiled(x.device))
    if not chosen.arrays:
        return x._viewed(chosen.view)
    rows = _Rows(chosen)
    if not x.size or 0 in rows.shape:
        return zeros(rows.shape, dtype=x.dtype, device=x.device)

    def table_of(row: Layout, starts: Layout) -> Layout | None:
        step, (first, end) = math.gcd(*starts.strides) or 1, starts.reach
        table = Layout.of(((end - first - 1) // step + 1, row.size), (step, *row.strides), first)
        return None if table.may_overlap else table

    table, keys = rows.keyed(table_of, x.device)
    return apply(GATHER, [x._viewed(table), keys]).reshape(rows.shape)


def _is_compiled(device: Device) -> bool:
    return type(device) is TracingDevice


def _with(x: Operand, others: Any) -> Array:
    """`x` on the device that it shares with the arrays among these."""
    return place([x, *[other for other in others if isinstance(other, Array)]])[0]


def _fitted(values: Array, shape: Shape) -> Array:
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values[0]
    return broadcast_to(values, shape)


def _index_array(item: Any) -> Any:
    try:
        values = item if isinstance(item, Array) else np.asarray(item)
    except ValueError as error:
        raise InputError(f"this index is not an array: {error}") from None
    if values.dtype.kind in "iu" or (values.dtype == BOOL and values.ndim):
        return values
    if not values.size:
        return np.empty(values.shape, INT64)
    raise InputError(
        "an index is made of integers, slices, None, ..., arrays of integers and masks, "
        f"not of {values.dtype} {values.shape}"
    )


def _integers(indices: Operand) -> Any:
    if (values := _index_array(indices)).dtype == BOOL:
        raise InputError("indices must be integers: use a mask as x[mask]")
    return values


def _along(x: Array, indices: Operand, axis: int) -> tuple[Any, ...]:
    given, axis = _integers(indices), axis_of(axis, x.ndim)
    if given.ndim != x.ndim:
        raise InputError(f"indices of shape {given.shape} need as many axes as {x.shape}")
    return tuple(
        given if at == axis else _counting(n, x.ndim - at, x.device) for at, n in enumerate(x.shape)
    )


def _counting(length: int, axes: int, device: Device) -> Array:
    return arange(length, dtype=UINT32, device=device).reshape(length, *[1] * (axes - 1))


def _chosen(layout: Layout, items: tuple[Any, ...], device: Device, *, checked: bool) -> Selection:
    """Arrays on the host are checked, and made to count from 0."""
    masked: dict[int, int] = {}

    def unmasked() -> Iterator[Any]:
        for item in items:
            if is_basic(item) or (item := _index_array(item)).dtype != BOOL:
                yield item
                continue
            mask = known(move(item, device) if isinstance(item, Array) and tracing.get() else item)
            for places, length in zip(np.nonzero(mask), mask.shape, strict=True):
                masked[id(places)] = length
                yield places

    chosen, arrays = selection(layout, tuple(unmasked())), {}
    for axis, index in chosen.arrays.items():
        length = chosen.view.shape[axis]
        if (covered := masked.get(id(index), length)) != length:
            raise IndexError(f"a mask's axis of {covered} does not fit an axis of {length}")
        on_device = isinstance(index, Array)
        if index.size and (checked or not on_device):
            values = np.asarray(index)
            for end in (values.min(), values.max()):
                require_inside(int(end), length)
            if not on_device or not (index.device is device or tracing.get()):
                index = np.asarray(values.astype(INT64) % length)
        arrays[axis] = index
    return chosen._replace(arrays=arrays)


class _Rows:
    """What a selection picks: the axes `_leading`, then the arrays' own, then `_trailing`."""

    def __init__(self, chosen: Selection) -> None:
        self._view, self._arrays, before = chosen
        others = [axis for axis in range(len(self._view.shape)) if axis not in self._arrays]
        self._leading, self._trailing = others[:before], others[before:]
        self._together: Shape = ()
        for index in self._arrays.values():
            self._together = shapes.broadcast("an index", self._together, index.shape)
        self.shape = self._shape(len(self._trailing))
        shapes.require_axes(len(self.shape))

    def _shape(self, trailing: int) -> Shape:
        ends = self._leading, self._trailing[:trailing]
        first, last = (self._view.permuted(axes).shape for axes in ends)
        return (*first, *self._together, *last)

    def keyed(
        self, table_of: Callable[[Layout, Layout], Layout | None], device: Device
    ) -> tuple[Layout, Array]:
        """The table with the longest rows that will do, and a vector of keys into it.

        `table_of` takes a row, and the view of where rows start. It accepts rows of one element.
        """
        for cut in range(len(self._trailing) + 1):
            rest = self._view.permuted(self._trailing[cut:])
            starts = self._view.permuted([*self._arrays, *self._leading, *self._trailing[:cut]])
            if (row := rest.reshaped((rest.size,))) and (table := table_of(row, starts)):
                break
        assert table
        shape = self._shape(cut)
        device._admit(math.prod(shape), UINT32)
        indices = [index.reshape(index.shape + (1,) * cut) for index in self._arrays.values()]
        for at, axis in enumerate(self._leading):
            indices.append(_counting(self._view.shape[axis], len(shape) - at, device))
        for at, axis in enumerate(self._trailing[:cut]):
            indices.append(_counting(self._view.shape[axis], cut - at, device))
        return table, broadcast_to(_keys(table, starts, indices, device), shape).reshape(-1)


def _keys(table: Layout, starts: Layout, indices: list[Any], device: Device) -> Array:
    """The row of the table at each place of `starts` that the indices name."""
    if max(table.shape[0], *starts.shape) > NO_ROW:
        raise InputError("an index chooses among fewer than 2^32 places: split the array")
    step = table.strides[0] or 1
    terms = [
        (i, n, s // step) for i, n, s in zip(indices, starts.shape, starts.strides, strict=True)
    ]
    first = (starts.offset - table.offset) // step
    match terms:
        case [(Array(dtype=dtype) as index, length, stride)] if dtype == UINT32:
            if (first, length, stride) == (0, table.shape[0], min(length - 1, 1)):
                return move(index, device)
    on_host = sum((i * stride for i, _, stride in terms if not isinstance(i, Array)), first)
    keys = move(np.asarray(on_host).astype(UINT32), device)
    for index, *numbers in sorted(terms, key=lambda term: term[0].size):
        if isinstance(index, Array):
            index = move(index, device)
            index = cast(index, INT32) if index.dtype.itemsize < 4 else index
            words = [np.array(number % 2**32, UINT32) for number in numbers]
            keys = apply(locate, place([keys, index, *words]))
    return keys
