"""The exact sum or mean of floats, of a whole array or along one axis."""

import math

from samebits.dtypes import FLOAT32, UINT32
from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.elementwise import copied
from samebits.kernels.kernel import kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Strided, Tensor
from samebits.reference import shapes

# As `sum.wgsl` has them.
_RECORD, _ROUNDED, _LIMBS = 0, 1, 2
_DIGITS, _RECORD_WORDS = 20, 24
_THREADS = 128
_BATCH = 32
_LONGEST_SEGMENT = 1 << 15

# The items that an invocation takes: at least enough to pay for joining a team, and few enough to
# keep a GPU busy. Records are few, so they are spread more thinly.
_WORDS_EACH = (64, 512)
_RECORDS_EACH = (1, 2)

# So many invocations keep a large GPU busy, and more would only have more records to join.
_BUSY = 1 << 16

# Where the axis is not the last, so many neighbours read adjacent words by taking separate sums.
_ACROSS = 16


def mean(program: Program, x: Tensor) -> Tensor:
    """Of the second axis of (outer, length, inner)."""
    return sum(program, x, 1, x.shape[1])


def sum(program: Program, x: Tensor, axis: int | None = None, divisor: int = 1) -> Tensor:
    out = program.empty(shapes.sum(x.shape, axis), FLOAT32, "sum")
    if axis is None:
        x, axis = x.reshape(x.size), 0
    axis %= len(x.shape)
    outer, length, inner = math.prod(x.shape[:axis]), x.shape[axis], math.prod(x.shape[axis + 1 :])
    x = x.reshape(outer, length, inner)
    if inner > 1 and min(length, _WORDS_EACH[0]) * inner > program.binding_words // 2:
        x = copied(program, Strided(x, x.whole.layout.permuted((0, 2, 1))))
        x = x.reshape(outer * inner, length, 1)
    if out.size:
        _reduce(program, x, out, _ROUNDED, divisor)
    return out


def sum_record(program: Program, words: Tensor) -> Tensor:
    """K1's twelve words: the ten limbs of the exact total, the flags and the count."""
    out = program.empty((12,), UINT32, "sum")
    _reduce(program, words.reshape(1, words.size, 1), out, _LIMBS, 1)
    return out


def _reduce(program: Program, x: Tensor, out: Tensor, writes: int, divisor: int) -> None:
    """Sums the second axis of words (outer, length, inner), or of records (rows, length, 1, 24)."""
    outer, length, inner = x.shape[:3]
    unit = math.prod(x.shape[3:])
    least, most = _WORDS_EACH if unit == 1 else _RECORDS_EACH
    each = min(max(_power_within(x.size // _BUSY), least), most)
    across = min(_power_within(inner), _ACROSS)
    room = min(max(program.binding_words // 2 // (inner * unit), 1), _LONGEST_SEGMENT)
    team = min(_power_within(min(length, room) // each), _THREADS // across)
    span = length if length <= min(team * most, room) else min(team * each, room)
    segments = max(ceil_div(length, span), 1)
    result = out
    if segments > 1:
        result = program.empty((outer * inner, segments, 1, _RECORD_WORDS), UINT32, "records")
    words = result.size // (outer * segments * inner)
    step = inner * unit
    source = View(x, (length * step, span * step, unit), (span - 1) * step + unit)
    sink = View(result, (inner * segments * words, words, segments * words), words)

    batches = "integer/sum_window.wgsl" if program.arithmetic == "soft" else "float/sum_slices.wgsl"
    teams = _THREADS // team
    jobs = MAX_WORKGROUPS * teams
    limits = (max(jobs // (segments * inner), 1), max(jobs // inner, 1), jobs)
    for box in boxes(program, (outer, segments, inner), limits, [source, sink]):
        program.launch(
            kernel(batches, "integer/sum.wgsl", BATCH=_BATCH),
            [ceil_div(math.prod(box.extents), teams)],
            extents=(*box.extents, 0),
            x_strides=[stride % 2**32 for stride in (*source.strides, 0)],
            out_strides=(*sink.strides, 0),
            span=span,
            step=step,
            left=min(length - box.starts[1] * span, box.extents[1] * span),
            team=team,
            across=across,
            divisor=divisor,
            digits=_DIGITS,
            reads_records=unit > 1,
            writes=writes if result is out else _RECORD,
            x=box.window(source),
            out=box.window(sink),
        )
    if result is not out:
        _reduce(program, result, out, writes, divisor)


def _power_within(number: int) -> int:
    return 1 << max(number, 1).bit_length() - 1
