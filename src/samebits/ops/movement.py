"""Primitives that move words and change none, not even a NaN's."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import COPY, Example, Tracer
from samebits.kernels import tables
from samebits.ops.rules import require_indices, require_words
from samebits.reference import ops as reference
from samebits.reference import shapes
from samebits.reference.samples import hard_rows
from samebits.reference.words import Words


def _take_rule(table: Spec, indices: Spec) -> Spec:
    require_words("take", table)
    require_indices("the indices", indices, indices.shape)
    return Spec(shapes.take(table.shape, indices.shape), table.dtype)


def _put_rule(table: Spec, indices: Spec, rows: Spec) -> Spec:
    if rows != _take_rule(table, indices):
        raise InputError(f"rows of shape {rows.shape} do not fit a table of shape {table.shape}")
    return table


def _put(table: NDArray[Any], indices: Words, rows: NDArray[Any]) -> NDArray[Any]:
    inside = indices < len(table)
    table[indices[inside]] = rows[inside]
    return table


def _moves(trace: Tracer) -> list[Ref]:
    table, order = trace.constant(hard_rows()[:, :70]), np.array([9, 0, 31, 4], "u4")
    rows = trace(TAKE, table, order)
    copy = trace(COPY, trace(COPY, table.T).T)
    part = trace(COPY, rows._replace(layout=rows.layout.sliced(1, slice(3, 40))))
    return [part, trace(PUT, copy, order[::-1], rows)]


_EXAMPLES = [Example("moves", _moves, (), small=True)]

# The rows that the indices name, each of which must be one of the table's.
TAKE = Primitive("take", _take_rule, reference.take, tables.take, examples=_EXAMPLES)

# The table with other rows at indices that all differ. An index past its end changes nothing.
PUT = Primitive("put", _put_rule, _put, tables.put, examples=_EXAMPLES, overwrites=True)
