"""The reductions whose order cannot matter: extremes, their places, truth and integer sums."""

import math
from dataclasses import replace

from samebits.dtypes import FLOAT32, UINT32, DType
from samebits.graph.layout import Layout
from samebits.kernels import items
from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.elementwise import _copy, copied, each
from samebits.kernels.kernel import kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Strided, Tensor
from samebits.reference.folds import result_type

# As `fold.wgsl` has them.
_ITSELF, _TRUTH, _SIGNED_ZEROS = 0, 1, 2
_RECORD, _VALUE, _INDEX = 0, 1, 2
_THREADS, _RECORD_WORDS = 256, 3

# The items that an invocation takes: enough to pay for joining a team, and few enough to keep a
# GPU busy. Records are few, so they are spread more thinly.
_ELEMENTS_EACH = (32, 128)
_RECORDS_EACH = (2, 8)


def fold(program: Program, x: Tensor, step: str) -> Tensor:
    """Of the second axis of (outer, length, inner)."""
    outer, length, inner = x.shape
    if inner > 1 and min(length, _ELEMENTS_EACH[1]) * inner > items.part_length(program):
        turned = Layout((outer, inner, length), (length * inner, 1, inner))
        x = copied(program, Strided(x, turned)).reshape(outer * inner, length, 1)
    dtype = result_type(step, x.dtype)
    out = program.empty((outer, inner), UINT32 if dtype.itemsize < 4 else dtype, step)
    _fold(program, x, x.dtype, step, out)
    if out.dtype == dtype:
        return out
    return each(program, _copy(UINT32, dtype), out.shape, [out.whole])[0]


def _fold(program: Program, x: Tensor, dtype: DType, step: str, out: Tensor) -> None:
    """`x` has elements of that type, or records as (rows, length, 1, 3)."""
    outer, length, inner = x.shape[:3]
    unit = math.prod(x.shape[3:])
    size = unit * x.dtype.itemsize
    least, most = _ELEMENTS_EACH if unit == 1 else _RECORDS_EACH
    # Where the axis is not the last, neighbours read adjacent elements by taking separate rows.
    team = 1 if inner > 1 else items.power_above(ceil_div(length, least), _THREADS)
    span = min(team * most, length, items.part_length(program))
    segments = ceil_div(length, span)
    result, words = out, out.dtype.itemsize // 4
    if segments > 1:
        words = _RECORD_WORDS
        result = program.empty((outer * inner, segments, 1, words), UINT32, "records")
    strides, run = (length * inner, span * inner, 1), (span - 1) * inner + 1
    sink_strides = (inner * segments * words, words, segments * words)
    # A packed element is given a word here, which errs on the safe side.
    wide = ceil_div(size, 4)
    roomy = replace(x, shape=(outer * length * inner * wide,))
    source = View(roomy, tuple(wide * stride for stride in strides), wide * run)
    sink = View(result.reshape(result.words), sink_strides, words)

    counts_as = _SIGNED_ZEROS if dtype == FLOAT32 and step in ("max", "min") else _ITSELF
    teams = _THREADS // team
    jobs = MAX_WORKGROUPS * teams
    limits = (max(jobs // (segments * inner), 1), max(jobs // inner, 1), jobs)
    for box in boxes(program, (outer, segments, inner), limits, [source, sink]):
        start = unit * sum(at * stride for at, stride in zip(box.starts, strides, strict=True))
        stop = min(start + unit * View(x, strides, run).reach(box.extents), x.size)
        program.launch(
            kernel("integer/fold.wgsl"),
            [ceil_div(math.prod(box.extents), teams)],
            extents=(*box.extents, 0),
            x_strides=[size * stride % 2**32 for stride in (*strides, 0)],
            out_strides=[stride % 2**32 for stride in (*sink_strides, 0)],
            span=span,
            step=size * inner % 2**32,
            left=min(length - box.starts[1] * span, box.extents[1] * span),
            first=box.starts[1] * span,
            team=team,
            **items.described(dtype) | {"bytes": size},
            counts_as=_TRUTH if step in ("all", "any", "count_nonzero") else counts_as,
            adds=step in ("sum", "count_nonzero"),
            flip=items.ALL_ONES if step in ("max", "argmax", "any") else 0,
            writes=_RECORD if segments > 1 else _INDEX if step.startswith("arg") else _VALUE,
            out_words=words,
            **items.bound("x", x, start, stop),
            out=box.window(sink),
        )
    if result is not out:
        _fold(program, result, dtype, step, out)
