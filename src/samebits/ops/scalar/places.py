"""Functions of an element's place."""

from typing import Any

from samebits.dtypes import BOOL, HALVES, INT32, INT64, UINT32
from samebits.kernels.tables import NO_ROW
from samebits.ops.scalar.declaring import elementwise
from samebits.scalar.long import Long
from samebits.scalar.values import Bool, Int, Value, position, select, word


@elementwise(INT32, UINT32, INT64, public=False)
def ramp(start: Any, step: Any) -> Any:
    """`start + step * i` for the element `i` in row-major order. It wraps."""
    return start + step * (Long.of(position()) if isinstance(start, Long) else position())


@elementwise(*[(UINT32, dtype, UINT32, UINT32) for dtype in (INT32, UINT32, INT64)], public=False)
def locate(start: Int, index: Any, length: Int, stride: Int) -> Int:
    """`start + index * stride`, where a negative index counts from `length`.

    All ones stands for no place: that of an index outside the length, or of such a start.
    """
    wide = index if isinstance(index, Long) else Long.of(index)
    at = select(wide < 0, wide + Long.of(length), wide)
    inside = (at.high == 0) & (at.low < length) & (start != NO_ROW)
    return select(inside, start + at.low * stride, NO_ROW)


@elementwise(*[(BOOL, dtype) for dtype in HALVES], public=False)
def masked(kept: Bool, x: Value) -> Value:
    """The bits of `x` where it is kept, and +0 elsewhere. `where` would widen it."""
    return select(kept, x, Value(x.dtype, *word(0).terms))
