"""Turns what a user passes into NumPy arrays of 32-bit words, without ever rounding an array."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BOOL, BY_NAME, FLOAT32, INT32, NAMES, RANGES, DType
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


def dtype_of(name: Any) -> DType:
    """The type that this names: ours, NumPy's, ml_dtypes' or torch's."""
    try:
        text = NAMES.get(dtype := np.dtype(name), dtype.name)
    except (TypeError, ValueError):
        text = str(name).removeprefix("torch.")
    if name is None or text not in BY_NAME:
        raise InputError(f"an array holds one of {', '.join(BY_NAME)}, not {name and text}")
    return BY_NAME[text]


def kind_of(x: Any) -> Any:
    """The type of an array; or for numbers and lists of them, `bool`, `int` or `float`."""
    if isinstance(x, float):
        return float
    if isinstance(x, int | np.integer):
        return bool if isinstance(x, bool) else int
    if not isinstance(x, _LISTS):
        return words(x).dtype
    if _has_float(x):
        return float
    items = {type(item): item for item in x}
    some = x if any(issubclass(kind, _LISTS) for kind in items) else items.values()
    kinds = list(map(kind_of, some))
    dtypes = [kind for kind in kinds if not isinstance(kind, type)]
    return dtypes[0] if dtypes else int if int in kinds else bool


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
        if wanted == FLOAT32:
            return np.asarray(to_f32(int(x)))
        return _integers([int(x)], wanted).reshape(())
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
        return _integers(items, wanted)
    parts = [_converted(item, wanted) for item in items]
    if len({(part.shape, part.dtype) for part in parts}) > 1:
        raise InputError("the items of a list must all have one shape and one type")
    require_axes(1 + parts[0].ndim)
    return np.array(parts)


def _integers(numbers: Sequence[int], wanted: DType | None) -> NDArray[Any]:
    dtype = wanted if wanted is not None and wanted.kind in "biu" else INT32
    least, most = (0, 1) if dtype == BOOL else RANGES[dtype]
    for number in (min(numbers), max(numbers)):
        if not least <= number <= most:
            raise InputError(f"{number} does not fit {dtype}: pass a float, or use a wider type")
    return np.array(numbers, dtype)
