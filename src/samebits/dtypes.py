"""The types of an array's elements. Each is a NumPy dtype, held as NumPy holds it."""

from typing import Any

import numpy as np

DType = np.dtype[Any]

BOOL, INT8, UINT8 = np.dtype(np.bool_), np.dtype(np.int8), np.dtype(np.uint8)
INT32, UINT32, INT64 = np.dtype(np.int32), np.dtype(np.uint32), np.dtype(np.int64)
FLOAT16, FLOAT32 = np.dtype(np.float16), np.dtype(np.float32)

# NumPy has no such type, so it is a record of its 16 bits, which NumPy moves and never computes on.
BFLOAT16 = np.dtype([("bfloat16", "<u2")])

NAMES: dict[DType, str] = {
    **{dtype: dtype.name for dtype in (BOOL, INT8, UINT8, INT32, UINT32, INT64, FLOAT16, FLOAT32)},
    BFLOAT16: "bfloat16",
}
BY_NAME = {name: dtype for dtype, name in NAMES.items()}

INTEGERS = (INT8, UINT8, INT32, UINT32, INT64)
RANGES = {dtype: (int(np.iinfo(dtype).min), int(np.iinfo(dtype).max)) for dtype in INTEGERS}
NUMBERS = (FLOAT32, *INTEGERS)

# The halves are only stored: they compute as float32.
HALVES = (FLOAT16, BFLOAT16)
COMPUTED = (BOOL, *NUMBERS)


def words_of(count: int, dtype: DType) -> int:
    """The 32-bit words that this many elements fill. The rest of the last word is zeros."""
    return -(-count * dtype.itemsize // 4)
