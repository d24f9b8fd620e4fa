"""Other arrangements of the same elements. docs/indexing.md defines each."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from samebits.arrays.array import Array, Operand, apply, place
from samebits.arrays.creation import full
from samebits.arrays.views import (
    axis_of,
    broadcast_arrays,
    broadcast_to,
    expand_dims,
    flip,
    matrix_transpose,
    moveaxis,
    permute_dims,
    placed,
    reshape,
    split,
    squeeze,
    unstack,
)
from samebits.errors import InputError
from samebits.graph.layout import dense
from samebits.graph.nodes import Spec
from samebits.ops.movement import CONCAT, PASTE, concat_rule
from samebits.reference import shapes

__all__ = [
    "broadcast_arrays",
    "broadcast_to",
    "concat",
    "expand_dims",
    "flip",
    "matrix_transpose",
    "moveaxis",
    "pad",
    "permute_dims",
    "reshape",
    "split",
    "squeeze",
    "stack",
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


def pad(x: Operand, pad_width: Any, mode: str = "constant", *, constant_values: Any = 0) -> Array:
    """The array with more elements before and after each axis, as NumPy's `pad` gives it."""
    x = placed(x)
    widths = _widths(pad_width, x.ndim)
    if mode != "constant":
        raise InputError(f"pad has no mode {mode!r}")
    shape = tuple(n + sum(ends) for n, ends in zip(x.shape, widths, strict=True))
    result, inner = full(shape, constant_values, dtype=x.dtype, device=x.device), dense(shape)
    if shape == x.shape or not x.size:
        return x if x.size else result
    for axis, (before, _) in enumerate(widths):
        inner = inner.sliced(axis, slice(before, before + x.shape[axis]))
    return apply(PASTE, [result, x], strides=inner.strides, offset=inner.offset)


def _widths(given: Any, rank: int) -> list[tuple[int, int]]:
    try:
        pairs = np.broadcast_to(np.array(given, object), (rank, 2)).tolist()
    except ValueError:
        raise InputError(
            f"pad takes one width, one (before, after) or {rank} such pairs, not {given!r}"
        ) from None
    return [(shapes.whole("a width", a), shapes.whole("a width", b)) for a, b in pairs]
