"""What `x[index]` picks."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from samebits.errors import InputError
from samebits.ops.movement import TAKE

if TYPE_CHECKING:
    from samebits.arrays.array import Array


def picked(x: Array, index: Any) -> Array:
    length = len(x)
    if isinstance(index, slice):
        return x._sliced(0, index)
    rows = np.asarray(None if isinstance(index, tuple) else index)
    if rows.dtype.kind not in "iu" and rows.size:
        raise InputError(
            "only the first axis can be indexed, by an integer, a slice or an array of integers; "
            "for more, use .T, reshape or np.asarray"
        )
    if ((rows < -length) | (rows >= length)).any():
        raise IndexError(f"an index is outside the array's {length} rows")
    rows = np.asarray(rows.astype(np.int64) % max(length, 1))
    if not rows.ndim:
        return x._sliced(0, slice(rows, rows + 1)).reshape(x.shape[1:])
    return x._apply(TAKE, rows.astype(np.uint32))
