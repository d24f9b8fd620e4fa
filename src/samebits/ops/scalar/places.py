"""Functions of an element's place."""

from typing import Any

from samebits.dtypes import INT32, INT64, UINT32
from samebits.ops.scalar.declaring import elementwise
from samebits.scalar.long import Long
from samebits.scalar.values import position


@elementwise(INT32, UINT32, INT64, public=False)
def ramp(start: Any, step: Any) -> Any:
    """`start + step * i` for the element `i` in row-major order. It wraps."""
    return start + step * (Long.of(position()) if isinstance(start, Long) else position())
