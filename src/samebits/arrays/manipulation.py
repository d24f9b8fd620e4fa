"""Other arrangements of the same elements. docs/indexing.md defines each."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samebits.arrays.array import Array, Operand, apply, place
from samebits.arrays.creation import full, typed
from samebits.arrays.elementwise import not_equal
from samebits.arrays.gathering import (
    gather,
    known,
    nonzero,
    pasted,
    put_along_axis,
    scatter,
    scatter_add,
    take,
    take_along_axis,
)
from samebits.arrays.views import (
    Axes,
    axis_of,
    broadcast_arrays,
    broadcast_shapes,
    broadcast_to,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    permute_dims,
    placed,
    reshape,
    several,
    split,
    squeeze,
    unstack,
)
from samebits.dtypes import BOOL
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Spec
from samebits.ops.movement import CONCAT, concat_rule
from samebits.reference import shapes

__all__ = [
    "broadcast_arrays",
    "broadcast_shapes",
    "broadcast_to",
    "concat",
    "diff",
    "expand_dims",
    "flip",
    "gather",
    "matrix_transpose",
    "moveaxis",
    "nonzero",
    "pad",
    "permute_dims",
    "put_along_axis",
    "repeat",
    "reshape",
    "roll",
    "scatter",
    "scatter_add",
    "split",
    "squeeze",
    "stack",
    "take",
    "take_along_axis",
    "tile",
    "unstack",
]


def concat(arrays: Sequence[Operand], /, *, axis: int | None = 0) -> Array:
    """The arrays joined along an axis. With None, each is flattened first."""
    parts = _parts("concat", arrays)
    if axis is None:
        parts, axis = [x.reshape(-1) for x in parts], 0
    axis = axis_of(axis, parts[0].ndim)
    shape, _ = concat_rule(*[Spec(x.shape, x.dtype) for x in parts], axis=axis)
    if len(kept := [x for x in parts if x.size]) > 1:
        return apply(CONCAT, kept, axis=axis)
    return kept[0] if kept else parts[0]._viewed(dense(shape))


def stack(arrays: Sequence[Operand], /, *, axis: int = 0) -> Array:
    """Arrays of one shape, joined along a new axis."""
    parts = _parts("stack", arrays)
    if len(found := list(dict.fromkeys(x.shape for x in parts))) > 1:
        raise InputError(f"stack takes arrays of one shape, not {found[0]} and {found[1]}")
    return concat([expand_dims(x, axis) for x in parts], axis=axis)


def _parts(name: str, arrays: Sequence[Operand]) -> list[Array]:
    if not np.iterable(arrays) or not len(arrays := list(arrays)):
        raise InputError(f"{name} takes a list of at least one array")
    return place(arrays)


def tile(x: Operand, repetitions: int | Sequence[int], /) -> Array:
    """The whole array repeated along each axis. The shorter of the two shapes gains leading 1s."""
    x, times = placed(x), shapes.sizes(repetitions)
    times = (1,) * (x.ndim - len(times)) + times
    x = x.reshape((1,) * (len(times) - x.ndim) + x.shape)
    shape = [n for pair in zip(times, x.shape, strict=True) for n in pair]
    strides = [stride for each in x._layout.strides for stride in (0, each)]
    view = x._viewed(Layout.of(shape, strides, x._layout.offset))
    return view.reshape([n * length for n, length in zip(times, x.shape, strict=True)])


def repeat(x: Operand, repeats: Operand, /, *, axis: int | None = None) -> Array:
    """Each element so many times along an axis, or each by its own count. None flattens."""
    x = placed(x)
    x, axis = (x.reshape(-1), 0) if axis is None else (x, axis_of(axis, x.ndim))
    length, counts = x.shape[axis], known(repeats)
    if counts.size and (counts.dtype.kind not in "iu" or counts.min() < 0):
        raise InputError("repeats must be integers, of at least 0")
    if counts.shape not in ((), (1,), (length,)):
        raise InputError(f"repeats of shape {counts.shape} do not fit an axis of {length}")
    if counts.size != 1:
        x.device._admit(sum(counts.tolist()), x.dtype)
        return take(x, np.repeat(np.arange(length), counts.astype(np.intp)), axis=axis)
    shape, strides, offset = x._layout
    before, after = shape[:axis], shape[axis + 1 :]
    steps = (*strides[: axis + 1], 0, *strides[axis + 1 :])
    view = x._viewed(Layout.of((*before, length, counts.item(), *after), steps, offset))
    return view.reshape(*before, length * counts.item(), *after)


def roll(x: Operand, /, shift: Axes, *, axis: Axes | None = None) -> Array:
    """The elements moved on along these axes, and round to the start. None flattens."""
    x = placed(x)
    if axis is None:
        return roll(x.reshape(-1), shift, axis=0).reshape(x.shape)
    shifts, axes = several(shift), several(axis)
    if len(shifts) != len(axes) and 1 not in (len(shifts), len(axes)):
        raise InputError(f"roll cannot pair the shifts {shift} with the axes {axis}")
    for by, at in np.broadcast(np.array(shifts, object), np.array(axes, object)):
        at = axis_of(at, x.ndim)
        cut = -shapes.whole("a shift", by, -(2**63)) % max(x.shape[at], 1)
        x = concat(split(x, [cut], at)[::-1], axis=at)
    return x


def diff(
    x: Operand,
    /,
    *,
    axis: int = -1,
    n: int = 1,
    prepend: Operand | None = None,
    append: Operand | None = None,
) -> Array:
    """Each element less the one before it, `n` times over. Of bools, whether the two differ."""
    x = placed(x)
    axis = axis_of(axis, x.ndim)
    line = [1 if at == axis else size for at, size in enumerate(x.shape)]
    if n := shapes.whole("n", n):
        parts = [
            typed(part, x.dtype, x.device) for part in (prepend, x, append) if part is not None
        ]
        x = concat([part if part.ndim else broadcast_to(part, line) for part in parts], axis=axis)
    for _ in range(min(n, x.shape[axis])):
        later, earlier = x._sliced(axis, slice(1, None)), x._sliced(axis, slice(-1))
        x = not_equal(later, earlier) if x.dtype == BOOL else later - earlier
    return x


# What follows an axis, in turn and again: parts of it, by mode.
_CONTINUATIONS = {
    "edge": [slice(-1, None)],
    "reflect": [slice(-2, None, -1), slice(1, None)],
    "symmetric": [slice(None, None, -1), slice(None)],
    "wrap": [slice(None)],
}


def pad(x: Operand, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    """The array with more elements before and after each axis, as NumPy's `pad` gives it.

    The modes are "constant", with one value, "edge", "reflect", "symmetric" and "wrap".
    """
    x = placed(x)
    widths = _widths(pad_width, x.ndim)
    if mode == "constant":
        return _framed(x, widths, typed(constant_values, x.dtype, x.device))
    if mode not in tuple(_CONTINUATIONS):
        raise InputError(f"pad has no mode {mode!r}: choose constant, {', '.join(_CONTINUATIONS)}")
    for axis, (before, after) in enumerate(widths):
        if before or after:
            start = flip(_continued(flip(x, axis=axis), axis, before, mode), axis=axis)
            x = concat([start, x, _continued(x, axis, after, mode)], axis=axis)
    return x


def _framed(x: Array, widths: Sequence[tuple[int, int]], value: Array) -> Array:
    if value.size != 1:
        raise InputError(f"pad takes one constant value, not an array of shape {value.shape}")
    shape = tuple(n + sum(ends) for n, ends in zip(x.shape, widths, strict=True))
    result, inner = full(shape, value.reshape(())), dense(shape)
    for axis, (before, _) in enumerate(widths):
        inner = inner.sliced(axis, slice(before, before + x.shape[axis]))
    return pasted(result, inner, x) if x.size else result


def _continued(x: Array, axis: int, count: int, mode: str) -> Array:
    if not x.shape[axis]:
        raise InputError(f"an axis of size 0 cannot be padded in the mode {mode!r}")
    parts = [
        x._sliced(axis, part) for part in _CONTINUATIONS[mode if x.shape[axis] > 1 else "edge"]
    ]
    period = parts[0] if count <= parts[0].shape[axis] else concat(parts, axis=axis)
    times = [-(-count // n) if at == axis else 1 for at, n in enumerate(period.shape)]
    return tile(period, times)._sliced(axis, slice(count))


def _widths(given: Any, rank: int) -> list[tuple[int, int]]:
    try:
        pairs = np.broadcast_to(np.array(given, object), (rank, 2)).tolist()
    except ValueError:
        raise InputError(
            f"pad takes one width, one (before, after) or {rank} such pairs, not {given!r}"
        ) from None
    return [(shapes.whole("a width", a), shapes.whole("a width", b)) for a, b in pairs]
