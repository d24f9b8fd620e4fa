"""Turns what a user passes into NumPy arrays of our types. It rounds no array unasked."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.arrays import exchange
from samebits.dtypes import (
    BFLOAT16,
    BOOL,
    BY_NAME,
    FLOAT32,
    HALVES,
    INT32,
    INT64,
    NAMES,
    RANGES,
    DType,
)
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
        advice = ": WebGPU has none, so use sb.float32" * (name is not None and text == "float64")
        raise InputError(f"an array holds one of {', '.join(BY_NAME)}, not {name and text}{advice}")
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
    values = _array(x)
    if (dtype := values.dtype) not in NAMES:
        cast = FLOAT32 if dtype.kind in "fc" else INT32 if dtype.itemsize < 4 else INT64
        cure = f"x.astype(np.{cast})" if hasattr(x, "astype") else f"np.asarray(x, np.{cast})"
        raise InputError(
            f"an array holds one of {', '.join(BY_NAME)}, and {dtype} is never converted silently: "
            f"cast it with {cure}"
        )
    return values


def _array(x: Any) -> NDArray[Any]:
    """Any array of numbers, in this machine's byte order."""
    if isinstance(x, np.ma.MaskedArray):
        raise InputError("a masked array would lose its mask: pass x.filled(value)")
    foreign = None if isinstance(given := getattr(x, "dtype", None), np.dtype) else str(given)
    values = exchange.imported(x) if foreign == "torch.bfloat16" else np.asarray(x)
    require_axes(values.ndim)
    if values.dtype in NAMES:
        return values
    if values.dtype.name == "bfloat16":
        return values.view(BFLOAT16)
    if values.dtype.kind not in "biufc":
        raise InputError(f"an array of numbers is needed, not this {type(x).__name__}")
    return values.astype(values.dtype.newbyteorder("="), copy=False)


def toward(x: Any, dtype: DType) -> NDArray[Any]:
    """`x` in one of our types, from which a cast to `dtype` gives what casting `x` should."""
    if isinstance(x, (*_LISTS, int, float)):
        kind = kind_of(x)
        if (
            dtype == FLOAT32
            or not isinstance(kind, type)
            or (dtype in RANGES and kind is not float)
        ):
            return words(x, dtype)
        words(x, FLOAT32)  # It refuses what is no array.
        x = np.array(x, np.float64)
    values = _array(x)
    if values.dtype == np.float64:
        return _from_doubles(values, dtype)
    if values.dtype.kind in "iu" and values.dtype not in NAMES and not (values > 2**63 - 1).any():
        return values.astype(INT64)
    return words(values)


def _from_doubles(values: NDArray[Any], dtype: DType) -> NDArray[Any]:
    bits = values.view(np.int64)
    if dtype == BOOL:
        return np.asarray(bits << 1 != 0)
    if dtype in RANGES:
        least, most = RANGES[dtype]
        inside = np.where((values > least) & (values < most + 1), values, 0).astype(dtype)
        return np.where(values <= least, least, np.where(values >= most + 1, most, inside))
    if dtype in HALVES:
        # Rounded to odd at 13 bits, it is a float32 that rounds to either half as the double does.
        bits = (bits >> 40 | (bits << 24 != 0)) << 40
    return narrowed(np.asarray(bits).view(np.float64))


def from_bfloat16(values: NDArray[Any]) -> NDArray[Any]:
    """Values that NumPy can compute with: bfloat16 as float32, and the others as they are."""
    if values.dtype != BFLOAT16:
        return values
    return np.asarray(values.view(np.uint16).astype(np.uint32) << 16).view(np.float32)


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
