"""Turns what a user passes into NumPy arrays of 32-bit words, without ever rounding an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import FLOAT32, INT32, NAMES
from samebits.errors import InputError
from samebits.reference.shapes import require_axes
from samebits.reference.words import narrowed, to_f32

_LISTS = (list, tuple, range)


def words(x: Any, wanted: np.dtype[Any] | None = None) -> NDArray[Any]:
    """`x` as a NumPy array. Numbers and lists take the `wanted` type, if they can."""
    if isinstance(x, _LISTS):
        has_float = _has_float(x)
        return _converted(x, FLOAT32 if wanted is None and has_float else wanted)
    return _converted(x, wanted)


def _has_float(items: Any, depth: int = 1) -> bool:
    """It looks at every list, and so also refuses those that are nested too deeply."""
    require_axes(depth)
    kinds = set(map(type, items))
    found = any(issubclass(kind, float | np.floating) for kind in kinds)
    if any(issubclass(kind, _LISTS) for kind in kinds):
        found |= sum(_has_float(x, depth + 1) for x in items if isinstance(x, _LISTS)) > 0
    return found


def _converted(x: Any, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    if isinstance(x, float):
        return np.asarray(to_f32(x))
    if isinstance(x, int) or (isinstance(x, np.integer) and wanted is not None):
        return np.asarray(to_f32(int(x))) if wanted == FLOAT32 else _int32([int(x)]).reshape(())
    if isinstance(x, _LISTS):
        return _from_list(x, wanted)
    if isinstance(x, np.ma.MaskedArray):
        raise InputError("a masked array would lose its mask: pass x.filled(value)")
    values = np.asarray(x)
    require_axes(values.ndim)
    dtype = values.dtype.newbyteorder("=") if values.dtype.kind in "fiu" else values.dtype
    if dtype not in NAMES:
        if dtype.kind not in "biufc":
            raise InputError(f"an array of numbers is needed, not this {type(x).__name__}")
        cast = wanted or (INT32 if dtype.kind in "iu" else FLOAT32)
        raise InputError(
            f"arrays are float32, int32 or uint32, and {dtype} is never converted silently: "
            f"cast it with x.astype(np.{cast})"
        )
    return values.astype(dtype, copy=False)


def _from_list(items: Any, wanted: np.dtype[Any] | None) -> NDArray[Any]:
    kinds = set(map(type, items))
    if not kinds:
        return np.empty(0, FLOAT32 if wanted is None else wanted)
    if kinds == {float}:
        return narrowed(np.array(items))
    if kinds == {int} and wanted != FLOAT32:
        return _int32(items)
    parts = [_converted(item, wanted) for item in items]
    if len({(part.shape, part.dtype) for part in parts}) > 1:
        raise InputError("the items of a list must all have one shape and one type")
    require_axes(1 + parts[0].ndim)
    return np.array(parts)


def _int32(numbers: Sequence[int]) -> NDArray[Any]:
    for number in (min(numbers), max(numbers)):
        if not -(2**31) <= number < 2**31:
            raise InputError(f"{number} does not fit int32: pass a float, or a NumPy uint32 array")
    return np.array(numbers, INT32)
