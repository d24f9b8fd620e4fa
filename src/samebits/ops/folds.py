"""Reductions, scans and sorting, on every type but the two that are only stored."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu.kernels import folds as cpu
from samebits.dtypes import BOOL, FLOAT32, INT8, INT32, INT64, NAMES, UINT8, UINT32, DType
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import folds, scans, sorting
from samebits.reference import folds as reference
from samebits.reference import shapes
from samebits.reference.samples import hard_rows, scalars, spread, words

TYPES = (FLOAT32, BOOL, INT8, UINT8, INT32, UINT32, INT64)

# An index fits a word, with room to spare.
LONGEST = 2**31


def _require(name: str, x: Spec, rank: int) -> None:
    if x.dtype not in TYPES or len(x.shape) != rank:
        raise InputError(f"{name} cannot take {NAMES[x.dtype]} {x.shape}")
    if x.shape[1] > LONGEST:
        raise InputError(f"{name} takes at most {LONGEST} values together, not {x.shape[1]}")


def require_choice(name: str, value: Any, choices: tuple[Any, ...]) -> None:
    if type(value) is not type(choices[0]) or value not in choices:
        raise InputError(f"{name} must be {' or '.join(map(repr, choices))}, not {value!r}")


def _drawn(dtype: DType, *shape: int) -> NDArray[Any]:
    """A type's edges in seeded order, with many ties."""
    edges = scalars(dtype)
    return edges[words(len(shape), shape) % len(edges)]


def _fold_rule(x: Spec, *, step: str) -> Spec:
    require_choice("the step", step, reference.FOLDS)
    _require(step, x, 3)
    if step == "sum" and x.dtype == FLOAT32:
        raise InputError("a fold cannot add floats")
    return Spec((x.shape[0], x.shape[2]), reference.result_type(step, x.dtype))


def _fold_edges(trace: Tracer) -> list[Ref]:
    rows = hard_rows()
    floats = [trace.constant(x) for x in (rows[:, :, None], rows.T[None])]
    calls = [(x, step) for x in floats for step in reference.FOLDS[1:]]
    for at, dtype in enumerate(TYPES[1:]):
        x = trace.constant(_drawn(dtype, *[(7, 3, 5), (2, 131, 3), (3, 70, 1)][at % 3]))
        calls += [(x, step) for step in reference.FOLDS]
    return [trace(FOLD, x, step=step) for x, step in calls]


# Folds the second axis of (outer, length, inner) with a step whose order cannot matter.
FOLD: Primitive = Primitive(
    "fold",
    _fold_rule,
    reference.fold,
    folds.fold,
    compiled=cpu.fold,
    examples=[
        Example("fold-edges", _fold_edges, ()),
        Example("fold-small", lambda t: t(FOLD, _drawn(INT8, 3, 2, 1), step="sum"), (), small=True),
    ],
)


def _scan_rule(x: Spec, *, step: str) -> Spec:
    require_choice("the step", step, reference.SCANS)
    _require(f"cumulative_{step}", x, 2)
    return Spec(x.shape, reference.result_type(step, x.dtype))


def _product_rule(x: Spec) -> Spec:
    _require("prod", x, 2)
    return Spec(x.shape[:1], reference.result_type("prod", x.dtype))


def _near_one(*shape: int) -> NDArray[Any]:
    return (words(4, shape) % 0x100000 + 0x3F768000).view(FLOAT32)


def _scan_edges(trace: Tracer) -> list[Ref]:
    arrays = [hard_rows()[:, :23], _drawn(FLOAT32, 60, 3), *(_drawn(t, 5, 7) for t in TYPES[1:])]
    short = [trace(SCAN, x, step=step) for x in arrays for step in reference.SCANS]
    long = [spread(1, (1, 3700)), _drawn(INT64, 2, 520)]
    return [*short, *(trace(SCAN, x, step="sum") for x in long)]


def _product_edges(trace: Tracer) -> list[Ref]:
    arrays = [_drawn(FLOAT32, 200, 3), _near_one(3, 1100), _drawn(INT64, 2, 600) | 1]
    return [trace(PRODUCT, x) for x in (*arrays, _drawn(INT8, 9, 3))]


# The running sums or products of each row.
SCAN: Primitive = Primitive(
    "scan",
    _scan_rule,
    reference.scan,
    scans.scan,
    compiled=cpu.scan,
    examples=[
        Example("scan-edges", _scan_edges),
        Example("scan-small", lambda t: t(SCAN, spread(1, (3, 2)), step="sum"), small=True),
    ],
)

# The last of each row's running products.
PRODUCT = Primitive(
    "product",
    _product_rule,
    reference.product,
    scans.product,
    compiled=cpu.product,
    examples=[Example("product-edges", _product_edges)],
)


def _argsort_rule(x: Spec, *, descending: bool, keep: int) -> Spec:
    _require("a sort", x, 2)
    require_choice("descending", descending, (False, True))
    return Spec((x.shape[0], shapes.whole("k", keep, 1, x.shape[1])), INT64)


def _argsort_edges(trace: Tracer) -> list[Ref]:
    calls = [(_drawn(dtype, 3, 21), 21) for dtype in TYPES]
    calls += [(_drawn(FLOAT32, 1, 2100), 2100), (_drawn(FLOAT32, 2, 1100), 40)]
    calls += [(_drawn(INT64, 2, 1100), 300), (_drawn(INT64, 1, 1100), 40)]
    return [
        trace(ARGSORT, x, descending=at % 2 == 1, keep=keep) for at, (x, keep) in enumerate(calls)
    ]


def _argsort_small(trace: Tracer) -> Ref:
    return trace(ARGSORT, _drawn(FLOAT32, 1, 1025), descending=True, keep=257)


# The first `keep` indices of each row's stable order.
ARGSORT = Primitive(
    "argsort",
    _argsort_rule,
    reference.argsort,
    sorting.argsort,
    compiled=cpu.argsort,
    examples=[
        Example("argsort-edges", _argsort_edges, ()),
        Example("argsort-small", _argsort_small, (), small=True),
    ],
)


def _search_rule(table: Spec, x: Spec, *, side: str) -> Spec:
    for operand in (table, x):
        _require("searchsorted", operand, 2)
    require_choice("side", side, ("left", "right"))
    if table.dtype != x.dtype:
        raise InputError(
            f"searchsorted takes arrays of one type, not {NAMES[table.dtype]} and "
            f"{NAMES[x.dtype]}, and converts nothing silently: cast with sb.astype"
        )
    if table.shape[0] != x.shape[0]:
        raise InputError(f"searchsorted cannot find {x.shape} values in the rows of {table.shape}")
    return Spec(x.shape, INT64)


def _search_edges(trace: Tracer) -> list[Ref]:
    """The second row of each table is not sorted."""
    calls = []
    for dtype in TYPES:
        table = _drawn(dtype, 2, 45)
        table[0] = table[0, reference.argsort(table, False, 45)[0]]
        x = _drawn(dtype, 2, 1, 33)[:, 0]
        calls += [trace(SEARCHSORTED, table, x, side=side) for side in ("left", "right")]
    return calls


def _search_small(trace: Tracer) -> Ref:
    return trace(SEARCHSORTED, np.array([[1, 3, 3]], INT32), np.array([[3, 4]], INT32), side="left")


# Where each value of a row of `x` belongs in that row of the table.
SEARCHSORTED = Primitive(
    "searchsorted",
    _search_rule,
    reference.searchsorted,
    sorting.searchsorted,
    examples=[
        Example("searchsorted-edges", _search_edges, ()),
        Example("searchsorted-small", _search_small, (), small=True),
    ],
)
