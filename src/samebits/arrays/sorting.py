"""Sorting and searching. docs/reductions.md defines the order."""

import math
from typing import Literal, NamedTuple

from samebits.arrays import host, promotion
from samebits.arrays.array import Array, Operand, apply, cast, place
from samebits.arrays.compiling import remembered
from samebits.arrays.creation import zeros
from samebits.arrays.gathering import take_along_axis
from samebits.arrays.reductions import along, operand
from samebits.arrays.views import axis_of, placed
from samebits.dtypes import FLOAT32, HALVES, INT64
from samebits.errors import InputError
from samebits.ops.folds import ARGSORT, SEARCHSORTED, require_choice
from samebits.reference import shapes

__all__ = ["argsort", "searchsorted", "sort", "top_k"]


class TopK(NamedTuple):
    values: Array
    indices: Array


def argsort(
    x: Operand, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The int64 indices that sort an axis. Equal values always keep their order.

    The zeros are equal. NaNs are equal, and above every number.
    """
    return _first(operand(x), axis, bool(descending), None)


def sort(x: Operand, /, axis: int = -1, *, descending: bool = False, stable: bool = True) -> Array:
    """The values in the order of `argsort`, each with its own bits."""
    x = placed(x)
    return take_along_axis(x, argsort(x, axis, descending=descending), axis=axis)


@remembered
def top_k(
    x: Operand, k: int, /, *, axis: int = -1, mode: Literal["largest", "smallest"] = "largest"
) -> TopK:
    """The first `k` values and indices of a `sort`, which for the largest is `descending`."""
    x = placed(x)
    require_choice("mode", mode, ("largest", "smallest"))
    k = shapes.whole("k", k, 0, x.shape[axis_of(axis, x.ndim)])
    indices = _first(operand(x), axis, mode == "largest", k)
    return TopK(take_along_axis(x, indices, axis=axis), indices)


def _first(x: Array, axis: int, descending: bool, count: int | None) -> Array:
    def order(rows: Array) -> Array:
        keep = rows.shape[1] if count is None else count
        if not rows.size or not keep:
            return zeros((len(rows), keep), dtype=INT64, device=x.device)
        return apply(ARGSORT, [rows], descending=descending, keep=keep)

    return along(x, axis, order)


def searchsorted(
    x1: Operand,
    x2: Operand,
    /,
    *,
    side: Literal["left", "right"] = "left",
    sorter: Operand | None = None,
) -> Array:
    """For each of `x2`, how many of the sorted `x1` are below it; on the right, or equal to it.

    `x1` is one row, or has a row for each row of `x2`. `sorter` is its `argsort`, if it needs one.
    """
    require_choice("side", side, ("left", "right"))
    kinds = [x.dtype if isinstance(x, Array) else host.kind_of(x) for x in (x1, x2)]
    dtype = promotion.common("searchsorted", kinds)
    dtype = FLOAT32 if dtype in HALVES else dtype
    table, x = (cast(each, dtype) for each in place([x1, x2], dtype))
    if table.ndim != 1 and (not x.ndim or not table.ndim or table.shape[:-1] != x.shape[:-1]):
        raise InputError(
            "searchsorted needs one sorted row, or one for each row of the values, and the shapes "
            f"are {table.shape} and {x.shape}"
        )
    if sorter is not None:
        table = take_along_axis(table, sorter)
    rows = math.prod(table.shape[:-1])
    matrices = [each.reshape(rows, each.size // max(rows, 1)) for each in (table, x)]
    return apply(SEARCHSORTED, matrices, side=side).reshape(x.shape)
