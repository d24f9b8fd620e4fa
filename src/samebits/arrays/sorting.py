"""Sorting and searching. docs/reductions.md defines the order."""

from samebits.arrays.array import Array, Operand, apply
from samebits.arrays.reductions import Rows, filled, operand
from samebits.dtypes import INT64
from samebits.ops.folds import ARGSORT

__all__ = ["argsort"]


def argsort(
    x: Operand, /, axis: int = -1, *, descending: bool = False, stable: bool = True
) -> Array:
    """The int64 indices that sort an axis. Equal values always keep their order.

    The zeros are equal. NaNs are equal, and above every number.
    """
    rows = Rows.of("sort", operand(x), axis)
    return rows.restored(_order(rows.matrix, bool(descending), rows.matrix.shape[1]))


def _order(matrix: Array, descending: bool, keep: int) -> Array:
    if not matrix.size or not keep:
        return filled(matrix, (len(matrix), keep), 0, INT64)
    return apply(ARGSORT, [matrix], descending=descending, keep=keep)
