"""Reads and writes the rows of a matrix by key. A key past its end names no row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu.kernels import tables as compiled
from samebits.dtypes import FLOAT16, FLOAT32, INT8, INT32, INT64, NAMES, UINT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import COPY, Example, Tracer
from samebits.kernels import moving, tables
from samebits.ops.movement import part_of, require_alike, sample
from samebits.ops.scalar import arithmetic
from samebits.reference import tables as reference
from samebits.reference.samples import hard_rows, spread, words
from samebits.reference.words import Words

FOLDS = {
    fold.name: fold
    for fold in (arithmetic.add, arithmetic.multiply, arithmetic.minimum, arithmetic.maximum)
}
FOLDED = (FLOAT32, INT32, UINT32, INT64)


def _gather_rule(table: Spec, keys: Spec) -> Spec:
    if len(table.shape) != 2 or len(keys.shape) != 1 or keys.dtype != UINT32:
        raise InputError(
            f"rows are those of a matrix, named by a vector of uint32: not those of {table.shape}, "
            f"by {NAMES[keys.dtype]} {keys.shape}"
        )
    if max(table.shape[0], keys.shape[0]) > tables.NO_ROW:
        raise InputError("an index has fewer than 2^32 values, and chooses among fewer than 2^32")
    return Spec((*keys.shape, table.shape[1]), table.dtype)


def _scatter_rule(table: Spec, keys: Spec, rows: Spec, *, combine: str) -> Spec:
    require_alike("scatter", table, rows)
    if rows != _gather_rule(table, keys):
        raise InputError(f"rows of shape {rows.shape} do not fit {keys.shape} of {table.shape}")
    if combine != "replace" and (combine not in FOLDS or table.dtype not in FOLDED):
        raise InputError(f"scatter cannot combine {NAMES[table.dtype]} by {combine!r}")
    return table


def _compiled(table: NDArray[Any], keys: Words, rows: NDArray[Any], *, combine: str) -> Any:
    return compiled.scatter(table, keys, rows, combine, FOLDS.get(combine))


def _moves(trace: Tracer) -> list[Ref]:
    table, order = trace.constant(hard_rows()[:, :70]), np.array([9, 0, 31, 4], "u4")
    rows = trace(GATHER, table, order)
    copy = trace(COPY, trace(COPY, table.T).T)
    part = trace(COPY, part_of(rows, slice(None), slice(3, 40)))
    return [part, trace(SCATTER, copy, order[::-1], rows, combine="replace")]


# Some come again, and some name no row of five.
_KEYS = np.array([3, 0, 5, 3, 2**32 - 1, 4, 3, 2**31, 0, 3, 3, 3, 3, 3, 3, 3, 3], np.uint32)


def _packed(trace: Tracer) -> list[Ref]:
    """Rows that share words, and a row that is named too often for the keys to be one tile."""
    results = []
    for dtype, keys in ((FLOAT16, _KEYS), (INT8, words(1, (1030,)) % 6)):
        table, rows = sample(trace, dtype, 3, 5).T, sample(trace, dtype, len(keys), 3)
        results.append(trace(GATHER, table, _KEYS))
        results.append(trace(SCATTER, table, keys, rows, combine="replace"))
    return results


def _folds(trace: Tracer) -> list[Ref]:
    """Ordinary floats show the order of a run, and the edge values meet in short ones."""
    results = []
    for dtype in FOLDED:
        width = 26 if dtype == FLOAT32 else 3
        table, rows = sample(trace, dtype, 5, width), sample(trace, dtype, width, len(_KEYS)).T
        results += [trace(SCATTER, table, _KEYS, rows, combine=name) for name in FOLDS]
    for fields in ((120, 130), (0, 1)):
        start, terms = spread(1, (5, 4), *fields), spread(2, (len(_KEYS), 4), *fields)
        results.append(trace(SCATTER, start, _KEYS, terms, combine="add"))
    return results


def _added(trace: Tracer) -> Ref:
    return trace(SCATTER, spread(1, (5, 3)), _KEYS, spread(2, (len(_KEYS), 3)), combine="add")


def _runs(trace: Tracer) -> list[Ref]:
    """Each column of the floats is a long run, whose terms are ordinary but for a few."""
    keys, terms = np.repeat(np.array([1, 0], np.uint32), [96, 35]), spread(3, (131, 8))
    terms[:, 1], terms[:, 2], terms[:, 3] = -0.0, spread(4, (131,), 0, 24), 0
    terms[40:42, 3], terms[70, 4], terms[5:9, 5] = (
        (1, -1),
        -np.float32(np.nan),
        (3e38, 3e38, -3e38, -3e38),
    )
    terms[1:100:2, 6], terms[::3, 7] = -terms[:100:2, 6], 0
    return [
        trace(SCATTER, np.full((2, 8), -0.0, np.float32), keys, terms, combine="add"),
        trace(SCATTER, words(5, (2, 3)), keys, words(6, (131, 3)), combine="add"),
    ]


_EXAMPLES = [
    Example("moves", _moves, (), small=True),
    Example("moves-packed", _packed, ()),
    Example("scatter", _folds),
    Example("scatter-add", _added, small=True),
    Example("scatter-runs", _runs),
]

# The rows that the keys name, or zeros.
GATHER = Primitive(
    "gather",
    _gather_rule,
    reference.gather,
    moving.gather,
    compiled.gather,
    examples=_EXAMPLES[:2],
    strided=True,
)

# The table after each row in turn has replaced, or been combined with, the one that its key names.
SCATTER = Primitive(
    "scatter",
    _scatter_rule,
    reference.scatter,
    tables.scatter,
    _compiled,
    examples=_EXAMPLES,
    strided=True,
    overwrites=True,
)
