"""Primitives that make few values of many."""

import numpy as np

from samebits.cpu.kernels import sums as cpu
from samebits.dtypes import FLOAT32, NAMES, UINT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import counting, sha256, sums
from samebits.ops.rules import on_floats, require_words
from samebits.plan import SENTINEL
from samebits.reference import exact, inputs, shapes
from samebits.reference import ops as reference
from samebits.reference.samples import hard_rows, near_ties, spread, words
from samebits.reference.words import Floats


def _sum_edges(trace: Tracer) -> list[Ref]:
    x = trace.constant(hard_rows())
    by_axis = [trace(SUM, x, axis=axis) for axis in (0, 1)]
    whole = trace(SUM, spread(1, (9, 4100), 100, 150))
    return [*by_axis, whole, trace(SUM, near_ties(), axis=1)]


def _wide_rows() -> Floats:
    """Pairs that cancel but for their last bits, in ranges beside each bound of a slice."""
    bounds = [(1, 22), (12, 40), (23, 60), (24, 47), (104, 127), (30, 251), (240, 252), (230, 254)]
    rows = np.stack([spread(at, (75,), *fields) for at, fields in enumerate(bounds)])
    rows[:, 40:] = -(rows[:, :35].view(np.uint32) & 0xFFFFFFFE).view(FLOAT32)
    rows[:, 35:40] = 0
    # What the first slice leaves of the last value is subnormal.
    faint = np.zeros((1, 75), np.uint32)
    faint[0, :3] = 40 << 23, 40 << 23 | 1 << 31, 23 << 23 | 1
    return np.concatenate([rows, faint.view(FLOAT32)])


def _sum_slices(trace: Tracer) -> list[Ref]:
    columns = trace(SUM, spread(2, (2, 1100, 37), 90, 127), axis=1)
    return [*_sum_edges(trace), trace(SUM, _wide_rows(), axis=1), columns]


SUM: Primitive = Primitive(
    "sum",
    on_floats("sum", shapes.sum),
    reference.sum,
    sums.sum,
    compiled=cpu.sum,
    examples=[Example("sum-edges", _sum_edges, ()), Example("sum-slices", _sum_slices)],
)


def _mean_rule(x: Spec) -> Spec:
    if x.dtype != FLOAT32 or len(x.shape) != 3 or x.shape[1] >= 2**32:
        raise InputError(f"mean cannot take {NAMES[x.dtype]} {x.shape}")
    return Spec((x.shape[0], x.shape[2]), FLOAT32)


def _mean_edges(trace: Tracer) -> list[Ref]:
    rows = [hard_rows(), near_ties(), _wide_rows(), spread(1, (1, 33001)), spread(2, (99, 2), 0, 2)]
    return [trace(MEAN, x[:, :, None]) for x in rows]


# The exact mean of the second axis of (outer, length, inner), rounded once.
MEAN = Primitive(
    "mean",
    _mean_rule,
    exact.mean,
    sums.mean,
    compiled=cpu.mean,
    examples=[Example("mean-edges", _mean_edges)],
)


def _sum_record_rule(x: Spec) -> Spec:
    require_words("sum_record", x)
    return Spec((12,), UINT32)


# REPROGPU's K1: the ten limbs of the exact total, the flags and the count.
SUM_RECORD: Primitive = Primitive(
    "sum_record",
    _sum_record_rule,
    lambda x: reference.sum_record(np.ascontiguousarray(x)),
    sums.sum_record,
    examples=[Example("sum-record-edges", lambda trace: trace(SUM_RECORD, near_ties()), ())],
)


def _count_written_rule(x: Spec) -> Spec:
    require_words("count_written", x, 2)
    return Spec((1,), UINT32)


def _count_written_edges(trace: Tracer) -> Ref:
    rows = words(1, (300, 3))
    rows[::7, 1] = SENTINEL
    return trace(COUNT_WRITTEN, rows)


# How many rows hold the sentinel nowhere, so that a case's count comes from its work.
COUNT_WRITTEN = Primitive(
    "count_written",
    _count_written_rule,
    lambda x: np.array([(x.view(np.uint32) != SENTINEL).all(axis=1).sum()], np.uint32),
    counting.count_written,
    examples=[Example("count-written-edges", _count_written_edges, ())],
)


def _sha256_rule(x: Spec, *, length: int) -> Spec:
    require_words("sha256", x, 1)
    shapes.whole("length", length, 0, 4 * x.shape[0])
    return Spec((9,), UINT32)


def sha256_of(trace: Tracer, message: bytes) -> Ref:
    padded = message + b"\xff" * (-len(message) % 4) or b"\xff" * 4
    return trace(SHA256_RECORD, np.frombuffer(padded, "<u4"), length=len(message))


def _sha256_edges(trace: Tracer) -> list[Ref]:
    """Lengths on each side of where the padding needs a block of its own."""
    return [sha256_of(trace, inputs.message(n)) for n in (0, 1, 55, 56, 63, 64, 4099)]


# REPROGPU's K4, of the first `length` bytes: the number of blocks, then the digest.
SHA256_RECORD = Primitive(
    "sha256_record",
    _sha256_rule,
    lambda x, length: reference.sha256_record(x.tobytes()[:length]),
    sha256.sha256_record,
    examples=[Example("sha256-edges", _sha256_edges, ())],
)
