"""Sums and their kin, over any axes. docs/reductions.md defines each to the bit."""

import math
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import numpy as np

from samebits.arrays import host
from samebits.arrays.array import Array, Operand, apply, cast, place
from samebits.arrays.compiling import compile
from samebits.arrays.creation import full
from samebits.arrays.elementwise import sqrt
from samebits.arrays.manipulation import pad
from samebits.arrays.views import axes_of, axis_of, moveaxis
from samebits.dtypes import BOOL, FLOAT32, HALVES, INT64, NAMES, DType
from samebits.errors import InputError
from samebits.graph.layout import dense
from samebits.ops.folds import FOLD, PRODUCT, SCAN
from samebits.ops.reduce import MEAN, SUM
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
    if dtype is None:
        return _reduced("sum", place([x], FLOAT32)[0], axis, keepdims)
    return _in_type("sum", x, axis, dtype, keepdims)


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
    count = math.prod(x.shape[at] for at in _axes(x, axis))
    # The second mean takes out what rounding left of the first.
    first = mean(x, axis, keepdims=True)
    squares = _squares(x, first, mean(x - first, axis, keepdims=True))
    divisor = count - float(correction)
    return sum(squares, axis, keepdims=keepdims) / (divisor if divisor > 0 else math.nan)


@compile
def _squares(x: Array, first: Array, second: Array) -> Array:
    """Compiled, so that it takes the memory of one array."""
    distances = x - first - second
    return distances * distances


def std(
    x: Operand, /, axis: Axes = None, *, correction: float = 0, keepdims: bool = False
) -> Array:
    """The square root of `var`."""
    return sqrt(var(_floats("std", x), axis, correction=correction, keepdims=keepdims))


def cumulative_sum(
    x: Operand, /, axis: int | None = None, *, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running sums along an axis, of floats in pairs and of integers in int64."""
    return _scanned("sum", x, axis, dtype, include_initial)


def cumulative_prod(
    x: Operand, /, axis: int | None = None, *, dtype: Any = None, include_initial: bool = False
) -> Array:
    """The running products along an axis. Each is the `prod` of the values so far."""
    return _scanned("prod", x, axis, dtype, include_initial)


def operand(x: Operand) -> Array:
    """On its device, and widened if it is float16 or bfloat16."""
    (x,) = place([x])
    return cast(x, FLOAT32) if x.dtype in HALVES else x


def along(x: Array, axis: int, work: Callable[[Array], Array]) -> Array:
    """Gives `work` a matrix with that axis along its rows, and puts the axes of its result back."""
    x = moveaxis(x, axis_of(axis, x.ndim), -1)
    rows = work(x.reshape(math.prod(x.shape[:-1]), x.shape[-1]))
    return moveaxis(rows.reshape(*x.shape[:-1], rows.shape[1]), -1, axis)


def _axes(x: Array, axis: Axes) -> tuple[int, ...]:
    return tuple(range(x.ndim) if axis is None else sorted(axes_of(axis, x.ndim)))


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


@lru_cache(1024)
def _arranged(shape: Shape, axes: Shape, keepdims: bool, last: bool) -> tuple[Shape, Shape, Shape]:
    """An order of the axes, their sizes as (outer, length, inner), and the result's shape.

    The axes are brought together at the end, or else where their last is: that often moves nothing.
    """
    kept = [at for at in range(len(shape)) if at not in axes]
    before = [at for at in kept if last or not axes or at < axes[-1]]
    groups = before, axes, kept[len(before) :]
    return (
        tuple(at for group in groups for at in group),
        tuple(math.prod(shape[at] for at in group) for group in groups),
        tuple(1 if at in axes else n for at, n in enumerate(shape) if keepdims or at in kept),
    )


def _reduced(step: str, x: Array, axis: Axes, keepdims: bool) -> Array:
    order, sizes, shape = _arranged(x.shape, _axes(x, axis), bool(keepdims), step == "prod")
    if 0 in sizes:
        if not sizes[1] and step not in _OF_NOTHING:
            raise InputError(f"{step} needs at least one value, and the shape is {x.shape}")
        dtype = FLOAT32 if step == "mean" else result_type(step, x.dtype)
        return full(shape, np.array(_OF_NOTHING.get(step, 0), dtype), device=x.device)
    layout = x._layout.permuted(order)
    x = x._viewed(view) if (view := layout.reshaped(sizes)) else x._viewed(layout).reshape(sizes)
    if step == "prod":
        result = apply(PRODUCT, [x.reshape(sizes[:2])])
    elif step == "mean":
        result = apply(MEAN, [x])
    elif step == "sum" and x.dtype == FLOAT32:
        result = apply(SUM, [x], axis=1)
    else:
        result = apply(FOLD, [x], step=step)
    return result._viewed(dense(shape))


def _scanned(step: str, x: Operand, axis: int | None, dtype: Any, include_initial: bool) -> Array:
    x, dtype = _typed(x, dtype)
    if axis is None and x.ndim > 1:
        raise InputError(f"cumulative_{step} of the shape {x.shape} needs an axis")

    def running(rows: Array) -> Array:
        rows = cast(apply(SCAN, [rows], step=step), dtype)
        if not include_initial:
            return rows
        return pad(rows, ((0, 0), (1, 0)), constant_values=_OF_NOTHING[step])

    return along(x if x.ndim else x.reshape(1), 0 if axis is None else axis, running)
