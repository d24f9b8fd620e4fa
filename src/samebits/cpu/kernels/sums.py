"""The exact sum and mean.

Each lane adds into a double, and adds what that rounds off into another. The exponents then show
whether the second has rounded too. It seldom has, and so the pair is the exact total.

Otherwise the floats are sorted into 16 bins by the top four bits of their exponents. Those of one
bin are all multiples of one unit, and under 2^39 of it, so a double adds 2^14 of them without
rounding. The bins then join a wide integer whose unit is 2^-150, and that is rounded once.
"""

import math
from collections.abc import Callable
from functools import cache

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.packing import clear
from samebits.cpu.kernels.reducing import Reducer, State, along, down, run_down
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, parts
from samebits.cpu.values import DOUBLE, FLOAT, INDEX, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32, INT64
from samebits.reference import exact, shapes
from samebits.reference import ops as reference
from samebits.reference.words import Floats

_WIDE, _BINS, _EXACT = "i384", 16, 1 << 14

# Neighbours go to different sets of bins, so that one addition need not wait for the last.
_SETS = 8

# A longer row is cut into pieces of this length, for threads to share. Each leaves a record of
# 64-bit fields: its total, and then the sum of its infinities and NaNs.
_PIECE, _RECORD, _BEYOND = 1 << 16, 8, 6


def sum(x: Floats, axis: int | None = None) -> Floats:
    at = 0 if axis is None else axis % x.ndim
    shape = (1, -1, 1) if axis is None else (math.prod(x.shape[:at]), x.shape[at], -1)
    return _divided_sums(row_major(x).reshape(shape), 1).reshape(shapes.sum(x.shape, axis))


def mean(x: Floats) -> Floats:
    return _divided_sums(row_major(x), x.shape[1])


def _divided_sums(x: Floats, divisor: int) -> Floats:
    walk = "columns" if x.shape[2] > 1 else "pieces" if x.shape[1] > _PIECE else "rows"
    return _compiled(machine.target(), walk)(x, divisor, _PIECE)


@cache
def _compiled(target: Target, walk: str) -> Callable[[Floats, int, int], Floats]:
    write = {"columns": _write_columns, "rows": _write_rows, "pieces": _write_pieces}[walk]
    add = Routine(write(Body(target)))
    join = Routine(_write_join(Body(target))) if walk == "pieces" else None

    def run(x: Floats, divisor: int, piece: int) -> Floats:
        outer, length, inner = x.shape
        out = memory.empty((outer, inner), FLOAT32)
        if walk == "columns":
            run_down(add, x, divisor, out)
        elif join is None:
            add(outer, 40 + length // 3, x, divisor, out)
        else:
            records = memory.empty((outer, parts(length, piece), _RECORD), INT64)
            add(records.size // _RECORD, 40 + piece // 3, x, piece, records)
            join(outer, records.size // outer, records, divisor, out)
        return out

    def wanted(x: Floats, divisor: int, _: int) -> Floats:
        return reference.sum(x, 1) if divisor == 1 else exact.mean(x)

    nudges = (0, 2.0**-60, 2.0**-100)
    ties = np.array([(one, 2.0**-24, n) for one in (1, -1 - 2.0**-23) for n in nudges], np.float32)
    calls = [
        (rows.T[None].copy() if walk == "columns" else rows[:, :, None], divisor, piece)
        for rows, piece in ((trials.hard(1, 24, 43), 20), (ties, 2))
        for divisor in (1, rows.shape[1])
    ]
    return trials.tested("sum", run, wanted, calls)


def _write_rows(code: Body) -> Body:
    x, divisor, out = code.array(), code.number(), code.array(WORD)
    length = x.shape(2)[1]
    for item in code.items():
        state = along(_pairs(code), x + item * length, length)
        out[item] = _nearest(state, divisor)
        with code.when(_doubted(state, length)):
            out[item] = _rounded(*_total(x + item * length, length, 1), divisor)
    return code


def _write_columns(code: Body) -> Body:
    x, width, divisor, out = code.array(), code.number(), code.number(), code.array(WORD)
    _, length, inner = x.shape(3)
    flags = code.stack(WORD, code.lanes)
    for state, top, place, mask in down(_pairs(code), code, x, width):
        (out + place).store(_nearest(state, divisor), mask)
        doubted = (_doubted(state, length) & mask).to(WORD)
        with code.when(doubted.folded(Value.max).differs(0)):
            flags.store(doubted)
            for lane in code.loop(0, code.lanes):
                with code.when(flags[lane].differs(0)):
                    out[place + lane] = _rounded(*_total(top + lane, length, inner), divisor)
    return code


def _write_pieces(code: Body) -> Body:
    x, piece, records = code.array(), code.number(), code.array(INDEX)
    length = x.shape(2)[1]
    pieces = (length + piece - 1) // piece
    for item in code.items():
        first, record = item % pieces * piece, records + item * _RECORD
        start, count = x + (item // pieces * length + first), (length - first).min(piece)
        state = along(_pairs(code), start, count)
        with code.when(~_doubted(state, count)):
            record.store(_widened(state[0]) + _widened(state[1]))
            record[_BEYOND] = code.index(0)
        with code.when(_doubted(state, count)):
            total, beyond = _total(start, count, 1)
            record.store(total)
            (record + _BEYOND).store(beyond)
    return code


def _write_join(code: Body) -> Body:
    records, divisor, out = code.array(INDEX), code.number(), code.array(WORD)
    pieces = records.shape(2)[1]
    for item in code.items():
        total, beyond = Variable(code.constant(0, _WIDE)), Variable(code.constant(0, DOUBLE))
        for piece in code.loop(item * pieces, (item + 1) * pieces):
            record = records + piece * _RECORD
            total.value += record.view(_WIDE).load(1)
            beyond.value += (record + _BEYOND).view(DOUBLE)[0]
        out[item] = _rounded(total.value, beyond.value, divisor)
    return code


def _two_sum(a: Value, b: Value) -> tuple[Value, Value]:
    """Knuth's: the rounded sum, and exactly what it lacks."""
    total = a + b
    part = total - a
    return total, (a - (total - part)) + (b - part)


def _pairs(code: Body) -> Reducer:
    """A state is a sum, what that lacks, and the least and the greatest size that is not zero."""

    def join(a: State, b: State) -> State:
        total, lost = _two_sum(a[0], b[0])
        return [total, a[1] + (b[1] + lost), a[2].intrinsic("umin", b[2]), a[3].max(b[3])]

    def take(state: State, x: Value, _: Value) -> State:
        size, wide = x.view(WORD) & 0x7FFFFFFF, x.cast("fpext", DOUBLE)
        return join(state, [wide, wide.like(-0.0), size - 1, size])

    starts = ((0, DOUBLE), (0, DOUBLE), (-1, WORD), (0, WORD))
    return Reducer([code.constant(*start, code.lanes) for start in starts], take, join)


def _doubted(state: State, length: Value) -> Value:
    """Each of n sums lacks at most 2^-53 of n times the greatest value, and all that they lack must
    add up to under 2^53 last places of the least. `_nearest` needs a length of at most 2^28."""
    least, most = state[2] >> 23, state[3] >> 23
    bits = (length.like(64) - (length - 1).leading_zeros()).to(WORD)
    return (most - least + 2 * bits > 80) | most.equals(255) | (bits > 28)


def _nearest(state: State, divisor: Value) -> Value:
    """The bits of the float nearest to the pair over the divisor.

    Every float and every tie has 25 bits. So it is enough to find such a number that is beside the
    quotient, and on which side of it the quotient lies.
    """
    high, low = _two_sum(state[0], state[1])
    count = divisor.cast("uitofp", DOUBLE)
    near = ((high / count).view(INDEX) + (1 << 27) & -(1 << 28)).view(DOUBLE)
    rest, nudge = (high - near * count) + low, near.intrinsic("fabs") * 2.0**-40
    beside = near + (rest > 0).select(nudge, (rest < 0).select(-nudge, 0))
    return beside.cast("fptrunc", FLOAT).view(WORD)


def _widened(x: Value) -> Value:
    """A double that is a sum of floats, as a wide integer."""
    bits = x.view(INDEX)
    field = bits >> 52 & 0x7FF
    # The shift is made 64 too long and then undone, so that it is never negative.
    places = (field - (1075 - 150 - 64)).max(0).to("i448")
    size = ((bits & (1 << 52) - 1 | 1 << 52).to("i448") << places >> 64).to(_WIDE)
    return (bits < 0).select(-size, size)


def _total(x: Pointer, length: Value, step: Value | int) -> tuple[Value, Value]:
    """The exact total, which means nothing unless the sum of the infinities and NaNs is 0."""
    code = x.code
    total, beyond = Variable(code.constant(0, _WIDE)), Variable(code.constant(0, DOUBLE))
    bins = code.stack(DOUBLE, _SETS * _BINS)

    def add(at: Value, number: int) -> None:
        place = bins + number * _BINS + (x.view(WORD)[at * step] >> 27 & _BINS - 1).to(INDEX)
        place[0] += x[at * step].cast("fpext", DOUBLE)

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


def _rounded(total: Value, beyond: Value, divisor: Value) -> Value:
    """The bits of the float nearest to the total over the divisor, with ties to even."""
    quarters = Variable((total < 0).select(-total, total) << 2)
    with total.code.when(divisor > 1):
        quotient = quarters.value // divisor.to(_WIDE)
        inexact = (quotient.to(INDEX) * divisor).differs(quarters.value.to(INDEX))
        quarters.value = quotient | inexact.to(_WIDE)
    size = quarters.value
    dropped = (size.like(384 - 24) - size.leading_zeros()).max(3)
    # The kept bits and one more; and whether any below those is set.
    window = size >> dropped - 1
    kept, sticky = window.to(INDEX), (window << dropped - 1).differs(size).to(INDEX)
    nearest = kept + ((kept >> 1 | sticky) & 1) >> 1
    bits = ((dropped.to(INDEX) - 3 << 23) + nearest).min(0x7F800000).to(WORD)
    finite = bits | (total < 0).to(WORD) << 31
    return beyond.equals(0).select(finite, beyond.cast("fptrunc", FLOAT).canonical())
