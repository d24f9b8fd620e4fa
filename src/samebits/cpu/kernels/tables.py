"""Reads and writes the rows of a table by key."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import functions, machine, memory, trials
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, even_part, parts, sharing
from samebits.cpu.values import INDEX, WORD, Value
from samebits.dtypes import DType
from samebits.reference import tables as reference
from samebits.reference.samples import scalars
from samebits.reference.words import Words
from samebits.scalar.function import function_of, leaves

Values = NDArray[Any]

# An item of a gather is about so many elements.
_ITEM = 4096

# Threads that share a table's columns take at least so many each, or they would share cache lines.
_COLUMNS = 64


def gather(table: Values, keys: Words) -> Values:
    return _gatherer(machine.target(), table.itemsize)(table, keys)


def scatter(
    table: Values, keys: Words, rows: Values, combine: str, definition: Callable[..., Any] | None
) -> Values:
    """`definition` is the scalar function that `combine` names, or None to replace."""
    dtype = table.dtype if definition else np.dtype(f"u{table.itemsize}")
    return _scatterer(machine.target(), dtype, combine, definition)(table, keys, rows)


def _columns(code: Body, first: Value, stop: Value, step: Value) -> Iterator[tuple[Value, int]]:
    """Each place and its lanes: whole vectors if the source's `step` is 1, then single values."""
    whole = step.equals(1).select(first + (stop - first & -code.lanes), first)
    for at in code.loop(first, whole, code.lanes):
        yield at, code.lanes
    for at in code.loop(whole, stop):
        yield at, 1


@cache
def _gatherer(target: Target, size: int) -> Callable[[Values, Words], Values]:
    code, kind = Body(target), f"i{8 * size}"
    table, keys, out, each = code.array(kind), code.array(WORD), code.array(kind), code.number()
    (length, width), (down, along), (count,) = table.shape(2), table.strides(2), keys.shape(1)
    for item in code.items():
        for at in code.loop(item * each, (item * each + each).min(count)):
            key = keys[at].to(INDEX)
            inside = key < length
            source, destination = table + inside.select(key, 0) * down, out + at * width
            for column, lanes in _columns(code, code.index(0), width, along):
                values = (source + column * along).load(lanes)
                (destination + column).store(inside.select(values, 0))
    routine = Routine(code)

    def run(table: Values, keys: Words) -> Values:
        width = table.shape[1]
        out, each = (
            memory.empty((len(keys), width), table.dtype),
            min(parts(_ITEM, width), len(keys)),
        )
        routine(parts(len(keys), each), each * (4 + width // 4), table, row_major(keys), out, each)
        return out

    matrix, named, _ = _trial(np.dtype(f"u{size}"))
    return trials.tested("gather", run, reference.gather, [(matrix, named), (matrix.T, named)])


@cache
def _scatterer(
    target: Target, dtype: DType, combine: str, definition: Callable[..., Any] | None
) -> Callable[[Values, Words, Values], Values]:
    """An item is some columns, and takes every row in order."""
    code, kind = Body(target), f"i{8 * dtype.itemsize}"
    table, keys, rows, each = code.array(kind), code.array(WORD), code.array(kind), code.number()
    (length, width), (down, along), (count,) = table.shape(2), rows.strides(2), keys.shape(1)
    for item in code.items():
        stop = (item * each + each).min(width)
        for at in code.loop(0, count):
            key = keys[at].to(INDEX)
            with code.when(key < length):
                source, destination = rows + at * down, table + key * width
                for column, lanes in _columns(code, item * each, stop, along):
                    values = (source + column * along).load(lanes)
                    if definition:
                        values = _joined(
                            definition, dtype, (destination + column).load(lanes), values
                        )
                    (destination + column).store(values)
    routine = Routine(code)

    def run(table: Values, keys: Words, rows: Values) -> Values:
        width = table.shape[1]
        shares = sharing(parts(width, _COLUMNS), len(keys) * _COLUMNS // 4)
        each = even_part(width, parts(width, shares), _COLUMNS)
        routine(parts(width, each), len(keys) * each // 4, table, row_major(keys), rows, each)
        return table

    def on_a_copy(kernel: Callable[..., Values], table: Values, *rest: Values) -> Values:
        return kernel(table.copy(), *rest)

    wanted = partial(on_a_copy, partial(reference.scatter, combine=combine))
    trials.tested(f"scatter-{combine}", partial(on_a_copy, run), wanted, [_trial(dtype)])
    return run


def _joined(definition: Callable[..., Any], dtype: DType, a: Value, b: Value) -> Value:
    function = function_of("combine", [dtype] * 2, [definition(*leaves("input", [dtype] * 2))])
    shifts = range(0, 8 * dtype.itemsize, 32)
    given = {"input": [(x >> shift).to(WORD) for x in (a, b) for shift in shifts]}
    low, *high = (x.bits.to(a.kind) for x in functions.write(a.code, function, a.lanes, given))
    return low | high[0] << 32 if high else low


def _trial(dtype: DType) -> tuple[Values, Words, Values]:
    values, keys = scalars(dtype), np.array([3, 0, 3, 5, 2**32 - 1, 4, 3, 2**31], np.uint32)
    return np.resize(values, (5, 37)), keys, np.resize(values[::-1], (len(keys), 37))
