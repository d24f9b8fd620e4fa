"""Sequences, which are lists of arrays, and optional values. Both live only inside a model."""

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.dtypes import BOOL, FLOAT32, INT64, DType
from samebits.errors import InputError
from samebits.onnx.bodies import Run, Subgraph, Value, widened
from samebits.onnx.declaring import Flag, number, numbers, operator
from samebits.onnx.operators.shapes import parted
from samebits.reference import shapes


def _place(position: Array | None, items: list[Array], last: int) -> int:
    if not isinstance(items, list):
        raise InputError("its first input must be a sequence")
    at = last if position is None else number(position)
    shapes.whole("its position", at, -len(items), last)
    return int(at + len(items) if at < 0 else at)


@operator("SequenceEmpty")
def empty(*, dtype: DType = FLOAT32) -> list[Array]:
    return []


@operator("SequenceConstruct")
def construct(*items: Array) -> list[Array]:
    return list(items)


@operator("SequenceLength")
def length(items: list[Array]) -> Array:
    return sb.asarray(len(items), dtype=INT64)


@operator("SequenceAt")
def at_(items: list[Array], position: Array) -> Array:
    return items[_place(position, items, len(items) - 1)]


@operator("SequenceInsert")
def insert(items: list[Array], x: Array, position: Array | None = None) -> list[Array]:
    at = _place(position, items, len(items))
    return [*items[:at], x, *items[at:]]


@operator("SequenceErase")
def erase(items: list[Array], position: Array | None = None) -> list[Array]:
    at = _place(position, items, len(items) - 1)
    return [*items[:at], *items[at + 1 :]]


@operator("SplitToSequence")
def split(
    x: Array, lengths: Array | None = None, *, axis: int = 0, keepdims: Flag = 1, run: Run
) -> list[Array]:
    if lengths is not None and lengths.ndim:
        return list(parted(x, numbers(lengths), axis))
    each = 1 if lengths is None else shapes.whole("the length of a part", number(lengths), 1)
    whole, rest = divmod(x.shape[axis], each)
    run.count_nodes(whole)
    if lengths is None and not keepdims:
        return list(sb.unstack(x, axis=axis))
    return list(parted(x, [each] * whole + [rest] * bool(rest), axis)) if whole or rest else []


@operator("ConcatFromSequence")
def concat(items: list[Array], *, axis: int, new_axis: Flag = 0, run: Run) -> Array:
    run.count_nodes(len(items))
    return (sb.stack if new_axis else sb.concat)([widened(x) for x in items], axis=axis)


@operator("SequenceMap")
def map_(items: list[Array], *others: Value, body: Subgraph) -> tuple[list[Array], ...]:
    body.run.count_passes(len(items))
    columns = [each if isinstance(each, list) else [each] * len(items) for each in others]
    made = [body(*row) for row in zip(items, *columns, strict=True)]
    return tuple([row[at] for row in made] for at in range(len(body.body.outputs)))


@operator("Optional")
def optional(x: Value = None, *, type: object = None) -> Value:
    return x


@operator("OptionalHasElement")
def has_element(x: Value = None) -> Array:
    return sb.asarray(x is not None, dtype=BOOL)


@operator("OptionalGetElement")
def get_element(x: Value) -> Value:
    if x is None:
        raise InputError("its optional is empty")
    return x
