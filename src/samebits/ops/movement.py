"""Primitives that move values and change none, not even a NaN's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import memory
from samebits.cpu.kernels.elementwise import row_major
from samebits.dtypes import FLOAT16, FLOAT32, INT8, INT64, NAMES, DType
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import moving
from samebits.reference import shapes
from samebits.reference.samples import scalars, words
from samebits.reference.tables import raw


def require_alike(name: str, *operands: Spec) -> None:
    if len(types := dict.fromkeys(NAMES[x.dtype] for x in operands)) > 1:
        raise InputError(
            f"{name} takes arrays of one type, not {' and '.join(types)}, and converts nothing "
            "silently: cast with sb.astype"
        )


def _paste_rule(x: Spec, part: Spec, *, strides: tuple[int, ...], offset: int) -> Spec:
    require_alike("paste", x, part)
    if not isinstance(strides, tuple) or len(strides) != len(part.shape):
        raise InputError(f"a part of shape {part.shape} cannot have the strides {strides!r}")
    size = dense(x.shape).size
    steps = [shapes.whole("a stride", stride, -size, size) for stride in strides]
    place = Layout.of(part.shape, steps, shapes.whole("an offset", offset))
    if place.reach[0] < 0 or place.reach[1] > size or place.may_overlap:
        raise InputError(f"{place} leaves an array of shape {x.shape}, or has an element twice")
    return x


def _paste(
    x: NDArray[Any], part: NDArray[Any], *, strides: tuple[int, ...], offset: int
) -> NDArray[Any]:
    Layout.of(part.shape, strides, offset).read(raw(x))[...] = raw(part)
    return x


def concat_rule(*parts: Spec, axis: int) -> Spec:
    if not parts or not parts[0].shape:
        raise InputError("concat needs at least one array, with at least one axis")
    require_alike("concat", *parts)
    shape = parts[0].shape
    shapes.whole("the axis", axis, 0, len(shape) - 1)
    before, after = shape[:axis], shape[axis + 1 :]
    for other, _ in parts:
        if (len(other), other[:axis], other[axis + 1 :]) != (len(shape), before, after):
            raise InputError(f"concat cannot join the shapes {shape} and {other} on axis {axis}")
    return Spec((*before, sum(x.shape[axis] for x in parts), *after), parts[0].dtype)


def _concat(*parts: NDArray[Any], axis: int) -> NDArray[Any]:
    return np.concatenate(list(map(raw, parts)), axis).view(parts[0].dtype)


def _quick_concat(*parts: NDArray[Any], axis: int) -> NDArray[Any]:
    """Into memory that has been used before, which is quicker to write."""
    out = memory.empty(*concat_rule(*[Spec(x.shape, x.dtype) for x in parts], axis=axis))
    runs = [x if x.strides[-1] <= x.itemsize else row_major(x) for x in parts]
    np.concatenate(list(map(raw, runs)), axis, out=raw(out))
    return out


def sample(trace: Tracer, dtype: DType, *shape: int) -> Ref:
    return trace.constant(np.resize(scalars(dtype)[::-1], shape))


def part_of(x: Ref, *parts: slice) -> Ref:
    layout = x.layout
    for axis, part in enumerate(parts):
        layout = layout.sliced(axis, part)
    return x._replace(layout=layout)


def _joins(trace: Tracer) -> list[Ref]:
    results = []
    for dtype in (INT8, FLOAT16, FLOAT32, INT64):
        x = sample(trace, dtype, 3, 5, 7)
        part = part_of(x, slice(None, None, -1), slice(1, 4, 2), slice(2, 6))
        _, strides, offset = part_of(x, slice(3), slice(4, 1, -2), slice(0, 7, 2)).layout
        results.append(trace(PASTE, x, part, strides=strides, offset=offset))
        results.append(trace(CONCAT, part_of(x, slice(3), slice(2)), part, part, axis=2))
    x = trace.constant(words(1, (2, 35, 17)))
    turned = x._replace(layout=x.layout.permuted((0, 2, 1)))
    return [*results, trace(CONCAT, turned, part_of(turned, slice(1)), axis=0)]


_JOINS = [Example("joins", _joins, (), small=True)]

# The array with one of its views replaced by `part`. No element is in that view twice.
PASTE = Primitive(
    "paste", _paste_rule, _paste, moving.paste, examples=_JOINS, strided=True, overwrites=True
)
CONCAT = Primitive(
    "concat", concat_rule, _concat, moving.concat, _quick_concat, examples=_JOINS, strided=True
)
