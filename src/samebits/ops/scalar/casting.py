"""Changes of type."""

from typing import Any

from samebits.dtypes import NAMES, DType
from samebits.ops.scalar.families import Family
from samebits.scalar.casts import cast
from samebits.scalar.values import Value

casts = Family("casts", written=())


@casts(*NAMES, options=[{"dtype": dtype} for dtype in NAMES], public=False)
def astype(x: Value, *, dtype: DType) -> Any:
    """The value in another type."""
    return cast(x, dtype)
