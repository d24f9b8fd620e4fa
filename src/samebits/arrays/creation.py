"""Arrays made from a shape. docs/indexing.md defines each."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from samebits.arrays import host
from samebits.arrays.array import Array, Operand, Where, apply, cast, move, place, target
from samebits.arrays.elementwise import equal, where
from samebits.arrays.views import broadcast_arrays, broadcast_to, placed
from samebits.dtypes import BOOL, FLOAT32, HALVES, INT32, INT64, NAMES, RANGES, UINT32, DType
from samebits.errors import InputError
from samebits.ops.scalar.places import masked, ramp
from samebits.reference import shapes
from samebits.runtime.device import Device

__all__ = [
    "arange",
    "empty",
    "empty_like",
    "eye",
    "full",
    "full_like",
    "linspace",
    "meshgrid",
    "ones",
    "ones_like",
    "tril",
    "triu",
    "zeros",
    "zeros_like",
]

Sizes = int | Sequence[int]

_LARGEST = float(np.finfo(np.float32).max)


def full(shape: Sizes, fill_value: Operand, *, dtype: Any = None, device: Where = None) -> Array:
    """An array with one value everywhere. It takes the memory of that value alone."""
    shape = shapes.sizes(shape)
    home = _home(fill_value, device)
    dtype = BOOL if dtype is None and isinstance(fill_value, bool) else dtype
    x = move(fill_value, home) if dtype is None else typed(fill_value, host.dtype_of(dtype), home)
    home._admit(math.prod(shape), x.dtype)
    return broadcast_to(x, shape)


def typed(values: Operand, dtype: DType, device: Device) -> Array:
    """Numbers take the type if it can hold them. An array must have it already."""
    given = values.dtype if isinstance(values, Array) else host.kind_of(values)
    x = move(values, device, FLOAT32 if dtype in HALVES else dtype)
    if dtype in HALVES and isinstance(given, type):
        return cast(x, dtype)
    if x.dtype != dtype:
        raise InputError(
            f"values of {NAMES[dtype]} are needed, not {NAMES[x.dtype]}, and nothing is converted "
            "silently: cast with sb.astype"
        )
    return x


def _home(x: Operand, device: Where) -> Device:
    return target(x.device if device is None and isinstance(x, Array) else device)


def _or_float(dtype: Any) -> DType:
    return FLOAT32 if dtype is None else host.dtype_of(dtype)


def zeros(shape: Sizes, *, dtype: Any = None, device: Where = None) -> Array:
    """An array of +0, by default of float32."""
    return full(shape, np.zeros((), _or_float(dtype)), device=device)


def ones(shape: Sizes, *, dtype: Any = None, device: Where = None) -> Array:
    """An array of 1, by default of float32."""
    return full(shape, 1, dtype=_or_float(dtype), device=device)


def empty(shape: Sizes, *, dtype: Any = None, device: Where = None) -> Array:
    """The same as `zeros`, since every result is defined."""
    return zeros(shape, dtype=dtype, device=device)


def full_like(
    x: Operand, /, fill_value: Operand, *, dtype: Any = None, device: Where = None
) -> Array:
    """`full` with the shape of `x`, and by default its type and device."""
    model = x if isinstance(x, Array) else host.words(x)
    dtype = model.dtype if dtype is None else dtype
    return full(model.shape, fill_value, dtype=dtype, device=_home(x, device))


def zeros_like(x: Operand, /, *, dtype: Any = None, device: Where = None) -> Array:
    """`zeros` with the shape of `x`, and by default its type and device."""
    return full_like(x, 0, dtype=dtype, device=device)


def ones_like(x: Operand, /, *, dtype: Any = None, device: Where = None) -> Array:
    """`ones` with the shape of `x`, and by default its type and device."""
    return full_like(x, 1, dtype=dtype, device=device)


def empty_like(x: Operand, /, *, dtype: Any = None, device: Where = None) -> Array:
    """The same as `zeros_like`, since every result is defined."""
    return zeros_like(x, dtype=dtype, device=device)


def arange(
    start: float,
    /,
    stop: float | None = None,
    step: float = 1,
    *,
    dtype: Any = None,
    device: Where = None,
) -> Array:
    """`start + step * i` up to `stop`, which is left out. By default int32, or else float32.

    With a float among the three, each is rounded to float32, and so are `i` and each operation.
    """
    start, stop = (0, start) if stop is None else (start, stop)
    if not step:
        raise InputError("the step of arange cannot be 0")
    if all(isinstance(number, int | np.integer) for number in (start, stop, step)):
        dtype = INT32 if dtype is None else host.dtype_of(dtype)
        return _integers(int(start), int(stop), int(step), dtype, target(device))
    first, _, each = (_finite("arange", number) for number in (start, stop, step))
    count = max(math.ceil(min((float(stop) - float(start)) / float(step), 2.0**63)), 0)
    values = first + _integers(0, count, 1, FLOAT32, target(device)) * each
    return cast(values, _or_float(dtype))


def _finite(name: str, number: float) -> np.float32:
    number = int(number) if isinstance(number, np.integer) else number
    return shapes.finite(f"each number of {name}", number, -math.inf)


def _integers(start: int, stop: int, step: int, dtype: DType, device: Device) -> Array:
    count = max(-((start - stop) // step), 0)
    if not count:
        return zeros(0, dtype=dtype, device=device)
    device._admit(count, dtype)
    if count > 2**32:
        raise InputError(f"a range has at most 2^32 values, not {count}")
    least, most = sorted((start, start + step * (count - 1)))
    holding = [t for t, (low, high) in RANGES.items() if low <= least and most <= high]
    if not holding or (dtype in RANGES and dtype not in holding):
        raise InputError(f"the integers from {least} to {most} do not fit {NAMES[dtype]}")
    wide = next(t for t in (dtype, INT32, UINT32, INT64) if t in holding and t.itemsize >= 4)
    first, each = np.array([start % 2**64, step % 2**64], np.uint64).astype(wide)
    operands = place([full(count, np.array(first), device=device), np.array(each)])
    return cast(apply(ramp, operands), dtype)


def linspace(
    start: float,
    stop: float,
    /,
    num: int,
    *,
    dtype: Any = None,
    device: Where = None,
    endpoint: bool = True,
) -> Array:
    """`num` evenly spaced values. Each half is counted from its own end, so the ends are exact."""
    num = shapes.whole("num", num)
    first, last = _finite("linspace", start), _finite("linspace", stop)
    steps = max(num - bool(endpoint), 1)
    # Only a single step can be too long, and that is taken no times.
    step = max(-_LARGEST, min((float(stop) - float(start)) / steps, _LARGEST))
    at = arange(num, dtype=INT32 if num < 2**31 else INT64, device=device)
    early = first + cast(at, FLOAT32) * step
    late = last - cast(steps - at, FLOAT32) * step
    return cast(where(at <= steps // 2, early, late), _or_float(dtype))


def eye(
    n_rows: int,
    n_cols: int | None = None,
    /,
    *,
    k: int = 0,
    dtype: Any = None,
    device: Where = None,
) -> Array:
    """A matrix with ones on the diagonal `k` places above the main one, and zeros elsewhere."""
    shape = shapes.sizes((n_rows, n_rows if n_cols is None else n_cols))
    return cast(equal(*_diagonal(shape, k, target(device))), _or_float(dtype))


def tril(x: Operand, /, *, k: int = 0) -> Array:
    """Each matrix of the last two axes, with zeros above the diagonal `k`."""
    x = placed(x)
    diagonal, column = _diagonal(x.shape[-2:], k, x.device)
    return _kept(column <= diagonal, x)


def triu(x: Operand, /, *, k: int = 0) -> Array:
    """Each matrix of the last two axes, with zeros below the diagonal `k`."""
    x = placed(x)
    diagonal, column = _diagonal(x.shape[-2:], k, x.device)
    return _kept(column >= diagonal, x)


def _kept(mask: Array, x: Array) -> Array:
    return apply(masked, [mask, x]) if x.dtype in HALVES else where(mask, x, np.zeros((), x.dtype))


def _diagonal(shape: Sequence[int], k: int, device: Device) -> tuple[Array, Array]:
    """The column in which each row meets the diagonal, and each column's number."""
    if len(shape) != 2:
        raise InputError(f"an array of shape {shape} has no diagonal")
    rows, columns = shape
    k = max(-rows, min(shapes.whole("k", k, -(2**63)), columns))
    dtype = INT32 if rows + columns < 2**31 else INT64
    met = _integers(k, k + rows, 1, dtype, device)
    return met.reshape(rows, 1), _integers(0, columns, 1, dtype, device)


def meshgrid(*arrays: Operand, indexing: str = "xy") -> list[Array]:
    """Each vector repeated along the others' axes. With "xy", the first two swap axes."""
    if indexing not in ("xy", "ij"):
        raise InputError(f'the indexing of meshgrid is "xy" or "ij", not {indexing!r}')
    vectors = place(arrays) if arrays else []
    axes = list(range(len(vectors)))
    if indexing == "xy":
        axes[:2] = axes[:2][::-1]
    lines = [
        x.reshape([x.size if at == axis else 1 for at in range(len(axes))])
        for x, axis in zip(vectors, axes, strict=True)
    ]
    return broadcast_arrays(*lines)
