"""Folds, scans and sorting. What NumPy already does quickly and exactly is left to it."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.code import Code
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.reducing import Reducer, State, along, down, run_down
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine
from samebits.cpu.values import FLOAT, INDEX, WORD, Value, Variable
from samebits.dtypes import FLOAT32, INT64, UINT32, DType
from samebits.reference import folds as reference
from samebits.reference.folds import Values
from samebits.reference.samples import scalars, words

_SIGN = 1 << 31


def fold(x: Values, step: str) -> Values:
    return _fold(machine.target(), step, x.dtype, x.shape[2] > 1)(row_major(x))


def _rank(word: Value) -> Value:
    """Rises with the float, with -0 below +0. It is its own inverse."""
    return word ^ word.apply("ashr", 31) >> 1


def _reducer(code: Code, step: str, dtype: DType) -> tuple[Reducer, Callable[[State], Value]]:
    """With what makes a result of a state. All but the sums look for the least of some keys."""
    kind = INDEX if dtype == INT64 else WORD
    flip, most = -(step in ("max", "argmax", "any")), 2 ** (63 if kind == INDEX else 31) - 1
    counts = step in ("all", "any", "count_nonzero")

    def number(x: Value, kind: str) -> Value:
        if counts:
            return (x << 1 if dtype == FLOAT32 else x).differs(0).to(kind)
        return x.cast("sext" if dtype.kind == "i" else "zext", kind)

    if step in ("sum", "count_nonzero"):
        return Reducer(
            [code.constant(0, INDEX, code.lanes)],
            lambda state, x, _: [state[0] + number(x, INDEX)],
            lambda a, b: [a[0] + b[0]],
        ), lambda state: state[0]

    flip ^= _SIGN if dtype.kind == "u" else 0

    def key(x: Value) -> Value:
        if dtype != FLOAT32 or counts:
            return number(x, kind) ^ flip
        counted = x.equals(_SIGN).select(0, x) if step.startswith("arg") else x
        return (x & ~_SIGN > 0x7F800000).select(_SIGN, _rank(counted) ^ flip)

    def value(state: State) -> Value:
        if dtype != FLOAT32 or counts:
            return state[0] ^ flip
        return state[0].equals(_SIGN).select(0x7FC00000, _rank(state[0] ^ flip))

    def take(state: State, x: Value, index: Value) -> State:
        new = key(x)
        return [state[0].min(new), *((new < state[0]).select(index, old) for old in state[1:])]

    def join(a: State, b: State) -> State:
        if len(a) == 1:
            return [a[0].min(b[0])]
        tied = a[0].equals(b[0]).select(a[1].min(b[1]), a[1])
        return [a[0].min(b[0]), (b[0] < a[0]).select(b[1], tied)]

    start = [code.constant(most, kind, code.lanes), code.constant(0, WORD, code.lanes)]
    if step.startswith("arg"):
        return Reducer(start, take, join), lambda state: state[1]
    return Reducer(start[:1], take, join), value


@cache
def _fold(target: Target, step: str, dtype: DType, by_columns: bool) -> Callable[[Values], Values]:
    code, result = Body(target), reference.result_type(step, dtype)
    x, width = code.array(f"i{8 * dtype.itemsize}"), code.number()
    out = code.array(f"i{8 * result.itemsize}")
    reducer, finished = _reducer(code, step, dtype)
    if by_columns:
        for columns in down(reducer, code, x, width):
            (out + columns.place).store(finished(columns.state).to(out.kind), columns.mask)
    else:
        for item in code.items():
            out[item] = finished(along(reducer, x + item * width, width)).to(out.kind)
    routine = Routine(code)

    def run(x: Values) -> Values:
        outer, length, inner = x.shape
        out = memory.empty((outer, inner), result)
        if by_columns:
            run_down(routine, x, out)
        else:
            routine(outer, 10 + length // 5, x, length, out)
        return out

    edges, shape = scalars(dtype), (2, 11, 19) if by_columns else (20, 19, 1)
    call = [edges[words(1, shape) % len(edges)]]
    return trials.tested(step, run, partial(reference.fold, step=step), [call])


def scan(x: Values, step: str) -> Values:
    if (x.dtype, step) == (UINT32, "sum"):
        return _running_sums(machine.target())(row_major(x))
    if x.dtype != FLOAT32:
        return reference.scan(x, step)
    return _scan(machine.target(), step, True)(row_major(x))


@cache
def _running_sums(target: Target) -> Callable[[Values], Values]:
    """Of words, such as the weights that a token is drawn by. An item is a row."""
    code = Body(target)
    x, out = code.array(WORD), code.array(INDEX)
    length = x.shape(2)[1]
    for item in code.items():
        total = Variable(code.index(0))
        for at in code.loop(item * length, item * length + length):
            total.value += x[at].to(INDEX)
            out[at] = total.value
    routine = Routine(code)

    def run(x: Values) -> Values:
        out = memory.empty(x.shape, INT64)
        routine(len(x), x.shape[1], x, out)
        return out

    wanted = partial(reference.scan, step="sum")
    return trials.tested("running sums", run, wanted, [[words(1, (3, 37))]])


def product(x: Values) -> Values:
    if x.dtype != FLOAT32:
        return reference.product(x)
    return _scan(machine.target(), "prod", False)(row_major(x))


@cache
def _scan(target: Target, step: str, keeps_all: bool) -> Callable[[Values], Values]:
    """A vector does the tree's lowest levels. `blocks` has the last whole run of each above."""
    code = Body(target)
    x, out, lanes = code.array(), code.array(WORD), range(code.lanes)
    length, blocks = x.shape(2)[1], code.stack(FLOAT, 64)
    join = Value.__add__ if step == "sum" else Value.__mul__

    def zeros(number: Value) -> Value:
        return number.intrinsic("cttz", code.constant(0, "i1"))

    def take_in(running: Variable, levels: Value) -> None:
        left, going = Variable(levels), Variable(levels.differs(0))
        with code.repeat(going):
            running.value = join(blocks[zeros(left.value)], running.value)
            left.value &= left.value - 1
            going.value = left.value.differs(0)

    for item in code.items():
        for at, mask in code.across(length):
            vector, number = (x + (item * length + at)).load(mask=mask), at // code.lanes
            for half in (1 << level for level in range(code.lanes.bit_length() - 1)):
                lower = vector.shuffled(lane & -2 * half | half - 1 for lane in lanes)
                picks = [lane + code.lanes * bool(lane & half) for lane in lanes]
                vector = vector.shuffled(picks, join(lower, vector))
            running, higher = Variable(vector), number & number + 1
            take_in(running, number ^ higher)
            blocks[zeros(~number)] = running.value.lane(code.lanes - 1)
            if keeps_all:
                take_in(running, higher)
                (out + (item * length + at)).store(running.value.canonical(), mask)
                continue
            with code.when(at + code.lanes >= length):
                take_in(running, higher)
                blocks.view(WORD).store(running.value.canonical())
                out[item] = blocks.view(WORD)[length - 1 - at]
    routine = Routine(code)

    def run(x: Values) -> Values:
        out = memory.empty(x.shape if keeps_all else x.shape[:1], FLOAT32)
        routine(len(x), 10 + x.shape[1] // 2, x, out)
        return out

    wanted = partial(reference.scan, step=step) if keeps_all else reference.product
    near_one = (words(1, (2, 101)) % 0x100000 + 0x3F768000).view(FLOAT32)
    return trials.tested(f"{step} in pairs", run, wanted, [[trials.hard(1, 24, 5)], [near_one]])


def argsort(x: Values, descending: bool, keep: int) -> Values:
    """With its index below it no key equals another, so NumPy's quickest sort is a stable one."""
    if x.dtype == INT64:
        return reference.argsort(x, descending, keep)
    records = reference.keys(x).astype(INT64, order="C")
    records *= -_SIGN if descending else _SIGN
    records += np.arange(x.shape[1])
    if keep < x.shape[1]:
        records.partition(keep - 1, axis=1)
    return np.sort(records[:, :keep], axis=1) & _SIGN - 1
