"""Sums and their kin, over any axes. docs/reductions.md defines each to the bit."""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from samebits.arrays import host
from samebits.arrays.array import Array, Operand, apply, cast, place, store
from samebits.arrays.elementwise import sqrt
from samebits.dtypes import BOOL, FLOAT32, HALVES, INT64, NAMES, DType
from samebits.errors import InputError
from samebits.ops.folds import FOLD, PRODUCT, SCAN
from samebits.ops.reduce import SUM
from samebits.reference import shapes
from samebits.reference.folds import result_type
from samebits.reference.shapes import Shape

__all__ = [
    "all",
    "any",
    "argmax",
    "argmin",
    "count_nonzero",
    "cumulative_prod",
    "cumulative_sum",
    "max",
    "mean",
    "min",
    "prod",
    "std",
    "sum",
    "var",
]

Axes = int | Sequence[int] | None

# What each step gives for no values. The others refuse.
_OF_NOTHING = {"sum": 0, "prod": 1, "all": True, "any": False, "count_nonzero": 0, "mean": math.nan}


def sum(x: Operand, axis: Axes = None, *, dtype: Any = None, keepdims: bool = False) -> Array:
    """The exact sum of all values, or of those along some axes, rounded once.

    Integers add up in int64. With a `dtype`, the values and the result are cast to it.
    """
    return _in_type("sum", place([x], FLOAT32 if dtype is None else None)[0], axis, dtype, keepdims)


def prod(x: Operand, /, axis: Axes = None, *, dtype: Any = None, keepdims: bool = False) -> Array:
    """The product, of floats in pairs and of integers in int64. `dtype` is as for `sum`."""
    return _in_type("prod", x, axis, dtype, keepdims)


def max(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The greatest value. A NaN wins, and -0 is below +0."""
    return _reduced("max", operand(x), axis, keepdims)


def min(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The least value. A NaN wins, and -0 is below +0."""
    return _reduced("min", operand(x), axis, keepdims)


def argmax(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The index of the first NaN, or else of the first greatest value, as int64."""
    return _reduced("argmax", operand(x), axis, keepdims)


def argmin(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The index of the first NaN, or else of the first least value, as int64."""
    return _reduced("argmin", operand(x), axis, keepdims)


def all(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether no value is zero."""
    return _reduced("all", operand(x), axis, keepdims)


def any(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """Whether some value is not zero."""
    return _reduced("any", operand(x), axis, keepdims)


def count_nonzero(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """How many values are not zero, as int64."""
    return _reduced("count_nonzero", operand(x), axis, keepdims)


def mean(x: Operand, /, axis: Axes = None, *, keepdims: bool = False) -> Array:
    """The exact mean of floats, rounded once."""
    return _reduced("mean", _floats("mean", x), axis, keepdims)


def var(
    x: Operand, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False
) -> Array:
    """The squared distances from the mean, summed and divided by their number less `correction`."""
    x = _floats("var", x)
    shapes.finite("correction", correction, 0)
    count = math.prod(x.shape[at] for at in axes_of("var", x.shape, axis))
    # The second mean takes out what rounding left of the first.
    x = x - mean(x, axis, keepdims=True)
    x = x - mean(x, axis, keepdims=True)
    divisor = count - float(correction)
    return sum(x * x, axis, keepdims=keepdims) / (divisor if divisor > 0 else math.nan)


def std(
    x: Operand, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False
) -> Array:
    """The square root of `var`."""
    return sqrt(var(_floats("std", x), axis, correction=correction, keepdims=keepdims))


def cumulative_sum(x: Operand, /, axis: int | None = None, *, dtype: Any = None) -> Array:
    """The running sums along an axis, of floats in pairs and of integers in int64."""
    return _scanned("sum", x, axis, dtype)


def cumulative_prod(x: Operand, /, axis: int | None = None, *, dtype: Any = None) -> Array:
    """The running products along an axis. Each is the `prod` of the values so far."""
    return _scanned("prod", x, axis, dtype)


def operand(x: Operand) -> Array:
    """On its device, and widened if it is float16 or bfloat16."""
    (x,) = place([x])
    return cast(x, FLOAT32) if x.dtype in HALVES else x


def axis_of(name: str, shape: Shape, axis: Any) -> int:
    if not shape:
        raise InputError(f"an array of shape () has no axis to {name} over")
    what = f"the axis of a {name} over the shape {shape}"
    return shapes.whole(what, axis, -len(shape), len(shape) - 1) % len(shape)


def axes_of(name: str, shape: Shape, axis: Axes) -> list[int]:
    if axis is None:
        return list(range(len(shape)))
    given = axis if isinstance(axis, tuple | list) else [axis]
    axes = sorted({axis_of(name, shape, one) for one in given})
    if len(axes) < len(given):
        raise InputError(f"{name} is given an axis twice, in {axis}")
    return axes


def permuted(x: Array, order: Sequence[int]) -> Array:
    return x._viewed(x._layout.permuted(order))


def filled(like: Array, shape: Shape, value: float, dtype: DType) -> Array:
    return store(np.broadcast_to(np.array(value, dtype), shape), like.device)


class Rows(NamedTuple):
    """An array as a matrix, with one of its axes along the rows."""

    matrix: Array
    others: Shape
    axis: int

    @classmethod
    def of(cls, name: str, x: Array, axis: Any) -> "Rows":
        axis = axis_of(name, x.shape, axis)
        x = permuted(x, [*range(axis), *range(axis + 1, x.ndim), axis])
        return cls(x.reshape(math.prod(x.shape[:-1]), x.shape[-1]), x.shape[:-1], axis)

    def restored(self, matrix: Array) -> Array:
        last = len(self.others)
        order = [*range(self.axis), last, *range(self.axis, last)]
        return permuted(matrix.reshape(*self.others, matrix.shape[1]), order)


def _floats(name: str, x: Operand) -> Array:
    (x,) = place([x], FLOAT32)
    if x.dtype != FLOAT32:
        raise InputError(f"{name} takes floats, not {NAMES[x.dtype]}: cast with sb.astype")
    return x


def _typed(x: Operand, dtype: Any) -> tuple[Array, DType]:
    """The values to add or multiply, and the result's type."""
    if dtype is None:
        x = operand(x)
        return x, FLOAT32 if x.dtype == FLOAT32 else INT64
    dtype = host.dtype_of(dtype)
    if dtype == BOOL:
        raise InputError("sums and products cannot be taken in bool: use any or all")
    return operand(cast(place([x], dtype)[0], dtype)), dtype


def _in_type(step: str, x: Operand, axis: Axes, dtype: Any, keepdims: bool) -> Array:
    x, dtype = _typed(x, dtype)
    return cast(_reduced(step, x, axis, keepdims), dtype)


def _reduced(step: str, x: Array, axis: Axes, keepdims: bool) -> Array:
    axes = axes_of(step, x.shape, axis)
    kept = [at for at in range(x.ndim) if at not in axes]
    length = math.prod(x.shape[at] for at in axes)
    shape = tuple(x.shape[at] for at in kept)
    if keepdims:
        shape = tuple(1 if at in axes else n for at, n in enumerate(x.shape))
    if not x.size:
        if not length and step not in _OF_NOTHING:
            raise InputError(f"{step} needs at least one value, and the shape is {x.shape}")
        dtype = FLOAT32 if step == "mean" else result_type(step, x.dtype)
        return filled(x, shape, _OF_NOTHING.get(step, 0), dtype)
    # The axes are brought together where the last of them is, which often moves nothing.
    before = [at for at in kept if step == "prod" or not axes or at < axes[-1]]
    x = permuted(x, [*before, *axes, *kept[len(before) :]])
    x = x.reshape(math.prod(x.shape[: len(before)]), length, -1)
    if step == "prod":
        return apply(PRODUCT, [x.reshape(-1, length)]).reshape(shape)
    if step == "mean":
        return apply(SUM, [x], axis=1).reshape(shape) / length
    if step == "sum" and x.dtype == FLOAT32:
        return apply(SUM, [x], axis=1).reshape(shape)
    return apply(FOLD, [x], step=step).reshape(shape)


def _scanned(step: str, x: Operand, axis: int | None, dtype: Any) -> Array:
    name, (x, dtype) = f"cumulative_{step}", _typed(x, dtype)
    if axis is None and x.ndim > 1:
        raise InputError(f"{name} of the shape {x.shape} needs an axis")
    rows = Rows.of(name, x if x.ndim else x.reshape(1), 0 if axis is None else axis)
    return rows.restored(cast(apply(SCAN, [rows.matrix], step=step), dtype))
