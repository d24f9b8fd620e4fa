"""The types, and the ways between them."""

from typing import Any

from samebits import dtypes
from samebits.arrays import array, host
from samebits.arrays.array import Array, Operand, Where

__all__ = [
    "astype",
    "bfloat16",
    "bool",
    "float16",
    "float32",
    "int8",
    "int32",
    "int64",
    "uint8",
    "uint32",
]


def astype(x: Operand, dtype: Any, /, *, copy: Any = True, device: Where = None) -> Array:
    """`x` in another type. docs/types.md defines each cast.

    Floats round to nearest even, and integers wrap. A float goes toward zero to an integer, or to
    the nearest end of its range, and a NaN gives 0. Arrays never change, so `copy` has no effect.
    """
    (x,) = array.place([x]) if device is None else [array.move(x, array.target(device))]
    return array.cast(x, host.dtype_of(dtype))


bool, int8, uint8 = dtypes.BOOL, dtypes.INT8, dtypes.UINT8
int32, uint32, int64 = dtypes.INT32, dtypes.UINT32, dtypes.INT64
float16, bfloat16, float32 = dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT32
