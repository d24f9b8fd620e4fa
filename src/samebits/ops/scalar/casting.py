"""Changes of type."""

from typing import Any

from samebits.dtypes import NAMES, UINT32, DType
from samebits.ops.scalar.declaring import elementwise
from samebits.ops.scalar.families import Family
from samebits.scalar.casts import cast
from samebits.scalar.values import Float, Int, Value

casts = Family("casts", written=())


@casts(*NAMES, options=[{"dtype": dtype} for dtype in NAMES], public=False)
def astype(x: Value, *, dtype: DType) -> Any:
    """The value in another type."""
    return cast(x, dtype)


@elementwise(public=False)
def word_of_float(x: Float) -> Int:
    """The bits of a float."""
    return x.bits


@elementwise(UINT32, public=False)
def float_of_word(word: Int) -> Float:
    """The float that has these bits."""
    return word.as_float
