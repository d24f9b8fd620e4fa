"""Turns what a user passes into NumPy arrays of 32-bit words, without ever rounding an array."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.reference.words import to_f32

FLOAT32, INT32, UINT32 = np.dtype(np.float32), np.dtype(np.int32), np.dtype(np.uint32)

NUMBERS = (int, float, np.integer)


def words(x: Any, wanted: np.dtype[Any] | None = None) -> NDArray[Any]:
    """`x` as a NumPy array. Numbers and lists take the `wanted` type, if they can."""
    if isinstance(x, list | tuple | range) or (
        isinstance(x, NUMBERS) and (wanted is not None or not isinstance(x, np.integer))
    ):
        return _from_python(x, wanted)
    if isinstance(x, np.ma.MaskedArray):
        raise InputError("a masked array would lose its mask: pass x.filled(value)")
    values = np.asarray(x)
    dtype = values.dtype.newbyteorder("=") if values.dtype.kind in "fiu" else values.dtype
    if dtype not in (FLOAT32, INT32, UINT32):
        if dtype.kind not in "biufc":
            raise InputError(f"an array of numbers is needed, not this {type(x).__name__}")
        cast = wanted or (INT32 if dtype.kind in "iu" else FLOAT32)
        raise InputError(
            f"arrays are float32, int32 or uint32, and {dtype} is never converted silently: "
            f"cast it with x.astype(np.{cast})"
        )
    return values.astype(dtype, copy=False)


def _from_python(x: Any, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    if isinstance(x, NUMBERS):
        if wanted == FLOAT32 or isinstance(x, float):
            return np.asarray(to_f32(x if isinstance(x, float) else int(x)))
        if not -(2**31) <= int(x) < 2**31:
            raise InputError(f"{x} does not fit int32: pass a float, or a NumPy uint32 array")
        return np.asarray(x, INT32)
    if all(type(item) is float for item in x):
        with np.errstate(over="ignore", under="ignore"):
            return np.array(x, FLOAT32 if x else wanted or FLOAT32)
    if wanted is None and any(map(_has_float, x)):
        wanted = FLOAT32
    parts = [words(item, wanted) for item in x]
    if len({(part.shape, part.dtype) for part in parts}) > 1:
        raise InputError("the items of a list must all have one shape and one type")
    return np.array(parts)


def _has_float(x: Any) -> bool:
    return (
        any(map(_has_float, x))
        if isinstance(x, list | tuple)
        else isinstance(x, float | np.floating)
    )
