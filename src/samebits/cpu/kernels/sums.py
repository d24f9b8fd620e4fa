"""The exact sum.

Floats are sorted into 16 bins by the top four bits of their exponents. Those of one bin are all
multiples of one unit, and under 2^39 of it, so a double adds 2^14 of them without rounding. The
bins then join a wide integer whose unit is 2^-150, and that is rounded once.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.packing import clear
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, parts
from samebits.cpu.values import DOUBLE, FLOAT, INDEX, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32, INT64
from samebits.reference import ops as reference
from samebits.reference.words import Floats

_WIDE, _BINS, _EXACT = "i384", 16, 1 << 14

# Neighbours go to different sets of bins, so that one addition need not wait for the last.
_SETS = 8

# A longer row is cut into pieces of this length, for threads to share. Each leaves a record of
# 64-bit fields: its total, and then the sum of its infinities and NaNs.
_PIECE, _RECORD, _BEYOND = 1 << 16, 8, 6


def sum(x: Floats, axis: int | None = None) -> Floats:
    moved = row_major(x).reshape(-1) if axis is None else row_major(np.moveaxis(x, axis, -1))
    *shape, length = moved.shape
    rows = moved.reshape(-1, length)
    return _compiled(machine.target(), length > _PIECE)(rows, _PIECE).reshape(shape)


@cache
def _compiled(target: Target, cut: bool) -> Callable[[Floats, int], Floats]:
    add = Routine(_write_pieces(Body(target), cut))
    join = Routine(_write_join(Body(target))) if cut else None

    def run(rows: Floats, piece: int) -> Floats:
        out, length = memory.empty((len(rows),), FLOAT32), rows.shape[1]
        if join is None:
            add(len(rows), 60 + length, rows, length, out)
        else:
            records = memory.empty((len(rows), parts(length, piece), _RECORD), INT64)
            add(records.size // _RECORD, piece, rows, piece, records)
            join(len(rows), records.size // len(rows), records, out)
        return out

    ties = [(one, 2.0**-24, nudge) for one in (1, -1 - 2.0**-23) for nudge in (0, 2.0**-100)]
    calls = [(trials.hard(1, 24, 43), 20), (np.array(ties, np.float32), 2)]
    return trials.tested("sum", run, lambda rows, _: reference.sum(rows, 1), calls)


def _write_pieces(code: Body, cut: bool) -> Body:
    x, piece, out = code.array(), code.number(), code.array(INDEX if cut else WORD)
    length = x.shape(2)[1]
    pieces = (length + piece - 1) // piece
    for item in code.items():
        first = item % pieces * piece
        total, beyond = _total(x + (item // pieces * length + first), (length - first).min(piece))
        if cut:
            (out + item * _RECORD).store(total)
            (out + (item * _RECORD + _BEYOND)).store(beyond)
        else:
            out[item] = _rounded(total, beyond)
    return code


def _write_join(code: Body) -> Body:
    records, out = code.array(INDEX), code.array(WORD)
    pieces = records.shape(2)[1]
    for item in code.items():
        total, beyond = Variable(code.constant(0, _WIDE)), Variable(code.constant(0, DOUBLE))
        for piece in code.loop(item * pieces, (item + 1) * pieces):
            record = records + piece * _RECORD
            total.value += record.view(_WIDE).load(1)
            beyond.value += (record + _BEYOND).view(DOUBLE)[0]
        out[item] = _rounded(total.value, beyond.value)
    return code


def _total(x: Pointer, length: Value) -> tuple[Value, Value]:
    """The exact total, which means nothing unless the sum of the infinities and NaNs is 0."""
    code = x.code
    total, beyond = Variable(code.constant(0, _WIDE)), Variable(code.constant(0, DOUBLE))
    bins = code.stack(DOUBLE, _SETS * _BINS)

    def add(at: Value, number: int) -> None:
        place = bins + number * _BINS + (x.view(WORD)[at] >> 27 & _BINS - 1).to(INDEX)
        place[0] += x[at].cast("fpext", DOUBLE)

    for start in code.loop(0, length, _EXACT):
        stop = (start + _EXACT).min(length)
        clear(bins, _SETS * _BINS)
        for at in code.loop(start, stop & -_SETS, _SETS):
            for number in range(_SETS):
                add(at + number, number)
        for at in code.loop(stop & -_SETS, stop):
            add(at, 0)
        sums = bins.load(_BINS)
        for number in range(1, _SETS):
            sums += (bins + number * _BINS).load(_BINS)
        highest = sums.lane(_BINS - 1)
        beyond.value += (highest.intrinsic("fabs") < np.inf).select(0, highest)
        units = sums * code.vector([math.ldexp(1, 150 - 16 * n) for n in range(_BINS)], DOUBLE)
        whole = units.truncated(INDEX)
        for n in range(_BINS):
            total.value += whole.lane(n).cast("sext", _WIDE) << 16 * n
    return total.value, beyond.value


def _rounded(total: Value, beyond: Value) -> Value:
    """The bits of the nearest float, with ties to even."""
    size = (total < 0).select(-total, total)
    dropped = (size.like(384 - 24) - size.leading_zeros()).max(1)
    # The kept bits and one more; and whether any below those is set.
    window = size >> dropped - 1
    kept, sticky = window.to(INDEX), (window << dropped - 1).differs(size).to(INDEX)
    nearest = kept + ((kept >> 1 | sticky) & 1) >> 1
    bits = ((dropped.to(INDEX) - 1 << 23) + nearest).min(0x7F800000).to(WORD)
    finite = bits | (total < 0).to(WORD) << 31
    return beyond.equals(0).select(finite, beyond.cast("fptrunc", FLOAT).canonical())
