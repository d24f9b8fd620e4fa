"""Matrix products. A lane holds one value of the result, and takes its terms by rising index."""

from collections.abc import Callable, Iterator
from functools import cache
from typing import Any, NamedTuple

import numpy as np
from numpy.lib.stride_tricks import as_strided
from numpy.typing import NDArray

from samebits.cpu import machine, memory, trials
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.fusing import fma, is_fused
from samebits.cpu.kernels.packing import ELEMENTS, Matrix, clear, pack
from samebits.cpu.machine import Target
from samebits.cpu.routine import Array, Body, Routine, even_part, parts, sharing
from samebits.cpu.values import FLOAT, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32, INT32, DType
from samebits.graph.layout import merged
from samebits.reference import fused, integer
from samebits.reference import ops as reference
from samebits.reference.words import Floats

Values = NDArray[Any]
Product = Callable[[Values, Values], Values]
Types = tuple[DType, DType]

# The terms of one block; the most rows and columns that an item has; and a side too short to halve.
BLOCK, _HEIGHT, _WIDTH, _LEAST = 256, 384, 256, 64
# The left factor's rows in scratch are this far apart, so that they share no set of the cache.
_PITCH = BLOCK + 16
# The rows whose sums are in registers together.
_ROWS = 6
# Up to this many rows, packing would cost more than it saves. Then an item has this many sums.
_THIN, _THIN_SUMS = 8, 4096
# The bytes in a cache line.
_LINE = 64


class Summation(NamedTuple):
    """How a product adds up. `step(total, a, b)` takes in one term.

    If it `restarts`, each block is summed from +0, and the blocks' sums are then added in order.
    """

    name: str
    step: Callable[[Value, Value, Value], Value]
    restarts: bool
    reference: Product
    result: DType = FLOAT32

    def joined(self, total: Value, block: Value) -> Value:
        """An int32 total is kept as a float's bits."""
        if self.result == FLOAT32:
            return total + block
        return (total.view(WORD) + block.truncated()).view(FLOAT)

    def finished(self, total: Value) -> Value:
        return total.canonical() if self.result == FLOAT32 else total


CHAIN = Summation("matmul", lambda total, a, b: total + a * b, False, reference.matmul)
BLOCKED = Summation("blocked product", lambda total, a, b: fma(a, b, total), True, fused.matmul)


def _exact_step(total: Value, a: Value, b: Value) -> Value:
    return fma(a, b, total) if is_fused(total.code.target) else total + a * b


# A block's sum of products of bytes is below 2^24, so floats hold it exactly.
BYTES = Summation("matmul_int8", _exact_step, True, integer.matmul_int8, INT32)


def matmul(a: Floats, b: Floats) -> Floats:
    result: Floats = product(CHAIN, a[None], b[None])[0]
    return result


def blocked(a: Values, b: Values) -> Values:
    return stacked(BLOCKED, a, b)


def int8(a: Values, b: Values) -> Values:
    return stacked(BYTES, a, b)


def stacked(summation: Summation, a: Values, b: Values) -> Values:
    """Of (..., M, K) and (..., K, N). Axes that strides can join go to the kernel together."""
    shape = (*a.shape[:-1], b.shape[-1])
    extents, (left, right) = merged(a.shape[:-1], [a.strides[:-1], [*b.strides[:-2], 0]])
    if right[-1]:
        extents, left, right = [*extents, 1], [*left, 0], [*right, 0]
    *batch, rows = [1] * (2 - len(extents)) + extents
    left, right = [0, *left][-len(batch) - 1 :], [0, *right][-len(batch) - 1 : -1]
    a = as_strided(a, (*batch, rows, a.shape[-1]), (*left, a.strides[-1]))
    b = as_strided(b, (*batch, *b.shape[-2:]), (*right, *b.strides[-2:]))
    parts = [product(summation, a[at], b[at]) for at in np.ndindex(*batch[:-1])]
    return (parts[0] if len(parts) == 1 else np.stack(parts)).reshape(shape)


def product(summation: Summation, a: Values, b: Values) -> Values:
    """Of stacks (B, M, K) and (B, K, N), with any strides."""
    target, types = machine.target(), (a.dtype, b.dtype)
    if _is_thin(a, b, target):
        return _thin(target, summation, b.strides[2] != b.itemsize, types)(a, b)
    if _is_thin(b.mT, a.mT, target):
        return row_major(product(summation, b.mT, a.mT).mT)
    return _tiled(target, summation, types)(a, b)


def _is_thin(a: Floats, b: Floats, target: Target) -> bool:
    return a.shape[1] <= _THIN and b.shape[2] >= target.lanes and b.itemsize in b.strides[1:]


def _tested(
    summation: Summation, kind: str, run: Product, types: Types, rows: int, *orders: str
) -> Product:
    def calls() -> Iterator[tuple[Floats, Floats]]:
        for order in orders:
            for depth, edges in ((35, True), (BLOCK + 19, False)):
                a = _narrowed(trials.hard(1, 1, rows, depth, edges=edges), types[0])
                b = _narrowed(trials.hard(2, 1, 19 + 51 * edges, depth, edges=edges), types[1]).mT
                yield a, b.copy() if order == "rows" else b

    def each(a: Floats, b: Floats) -> Floats:
        return summation.reference(a[0], b[0])

    return trials.tested(f"{summation.name} ({kind})", run, each, calls())


def _narrowed(x: Floats, dtype: DType) -> Values:
    """The upper bits of each value, as this type."""
    size = dtype.itemsize
    return (x.view(np.uint32) >> 32 - 8 * size).astype(f"u{size}").view(dtype)


def _matrix(stack: Array, dtype: DType = FLOAT32) -> Callable[[Value], Matrix]:
    between, down, across = stack.strides(3)
    return lambda number: Matrix(stack + number * between, down, across, ELEMENTS[dtype][1])


def _places(code: Body, *extents: tuple[Value, Value]) -> Iterator[list[Value]]:
    """Each item's place in the stack, and its start along axes of these lengths and steps."""
    for item in code.items():
        starts: list[Value] = []
        for length, step in reversed(extents):
            count = (length + step - 1) // step
            item, starts = item // count, [item % count * step, *starts]
        yield [item, *starts]


@cache
def _tiled(target: Target, summation: Summation, types: Types) -> Product:
    vectors = target.registers // 8
    routine = Routine(_write_tiled(Body(target), summation, vectors, types))
    panel = vectors * target.lanes

    def run(a: Floats, b: Floats) -> Floats:
        (stack, rows, depth), columns = a.shape, b.shape[2]
        out = memory.empty((stack, rows, columns), summation.result)
        height, width = even_part(rows, _HEIGHT, _ROWS), even_part(columns, _WIDTH, panel)
        rate = 3 * target.lanes  # Terms in a nanosecond.
        # Each further thread should have several items, while those stay worth their packing.
        wanted = 4 * sharing(out.size, depth // rate + 1) - 3
        while (items := stack * parts(rows, height) * parts(columns, width)) < wanted:
            if max(height, width) <= _LEAST:
                break
            if height > width:
                height = parts(height, 2 * _ROWS) * _ROWS
            else:
                width = parts(width, 2 * panel) * panel
        scratch = 4 * (height * (_PITCH + width) + BLOCK * panel)
        cost = (height + 16) * width * (depth + 16) // rate
        routine(items, cost, a, b, out, height, width, scratch=scratch)
        return out

    return _tested(summation, "tiled", run, types, 13, "rows", "columns")


def _write_tiled(code: Body, summation: Summation, vectors: int, types: Types) -> Body:
    a, b = (code.array(ELEMENTS[dtype][0]) for dtype in types)
    out, height, width = code.array(), code.number(), code.number()
    (_, rows, columns), depth, panel = out.shape(3), a.shape(3)[2], vectors * code.lanes
    a_of, b_of, out_of = _matrix(a, types[0]), _matrix(b, types[1]), _matrix(out)
    # The sums are kept a panel of columns at a time.
    left = code.scratch
    right = left + height * _PITCH
    sums = right + BLOCK * panel
    for number, top, first in _places(code, (rows, height), (columns, width)):
        tall, wide = (rows - top).min(height), (columns - first).min(width)
        clear(sums, height * width)
        for start in code.loop(0, depth, BLOCK):
            terms = (depth - start).min(BLOCK)
            pack(left, _PITCH, a_of(number).at(top, start), tall, terms)
            for column in code.loop(0, wide, panel):
                with code.when(wide - column < panel):
                    clear(right, terms * panel)
                source = b_of(number).at(start, first + column)
                pack(right, panel, source, terms, (wide - column).min(panel))
                for row in code.loop(0, tall, _ROWS):
                    # Rows past the end repeat the last.
                    factors = [left + (row + n).min(tall - 1) * _PITCH for n in range(_ROWS)]
                    held = sums + (column * height + row * panel)
                    _tile(summation, factors, right, vectors, terms, held)
        for row in code.loop(0, tall):
            place = out_of(number).at(top + row, first).start
            for at, mask in code.across(wide):
                total = sums + ((at & -panel) * height + row * panel + (at & panel - 1))
                (place + at).store(summation.finished(total.load()), mask)
    return code


def _tile(
    summation: Summation,
    left: list[Pointer],
    right: Pointer,
    vectors: int,
    terms: Value,
    sums: Pointer,
) -> None:
    """Takes one block's terms into a tile of sums, which stay in registers meanwhile."""
    code = sums.code
    places = [sums + at * code.lanes for at in range(len(left) * vectors)]
    zero = code.constant(0, FLOAT, code.lanes)
    totals = [Variable(zero if summation.restarts else place.load()) for place in places]
    for k in code.loop(0, terms):
        panel = right + k * (vectors * code.lanes)
        others = [(panel + at * code.lanes).load() for at in range(vectors)]
        for row, factors in enumerate(left):
            factor = factors[k].spread(code.lanes)
            for total, other in zip(totals[row * vectors :], others, strict=False):
                total.value = summation.step(total.value, factor, other)
    for place, total in zip(places, totals, strict=True):
        block = total.value
        place.store(summation.joined(place.load(), block) if summation.restarts else block)


@cache
def _thin(target: Target, summation: Summation, by_columns: bool, types: Types) -> Product:
    routine, lanes = Routine(_write_thin(Body(target), summation, by_columns, types)), target.lanes

    def run(a: Floats, b: Floats) -> Floats:
        (stack, rows, depth), columns = a.shape, b.shape[2]
        out = memory.empty((stack, rows, columns), summation.result)
        cost = depth * (3 + rows) // 32 + 1  # For each column.
        # Each item reads the right factor once, in runs that are as long as they can be.
        if by_columns:
            width = 2 * lanes  # Two chains, so that neither waits for its last step.
        else:
            share = parts(columns, sharing(columns, cost))
            width = even_part(share, _THIN_SUMS // rows, lanes)
        items, a = stack * parts(columns, width), row_major(a)
        routine(items, cost * width, a, b, out, width, scratch=8 * rows * width)
        return out

    order = "columns" if by_columns else "rows"
    return _tested(summation, f"thin, by {order}", run, types, _THIN, order)


def _write_thin(code: Body, summation: Summation, by_columns: bool, types: Types) -> Body:
    """Takes the right factor straight from memory, a square of vectors at a time."""
    a, b = (code.array(ELEMENTS[dtype][0]) for dtype in types)
    out, width, widen = code.array(), code.number(), ELEMENTS[types[0]][1]
    (_, rows, columns), depth, lanes = out.shape(3), a.shape(3)[2], code.lanes
    b_of, sums = _matrix(b, types[1]), code.scratch
    paired = by_columns and types[1].itemsize == 2
    step = 2 * lanes if paired else lanes
    totals = sums + rows * width if summation.restarts else sums
    for number, first in _places(code, (columns, width)):
        left, right = a + number * rows * depth, b_of(number)

        def vectors(first: Value = first) -> Iterator[tuple[Value, Value]]:
            """Each one's place in the item, and its column. The last steps back to fit."""
            for at in code.loop(0, (columns - first).min(width), lanes):
                yield at, (first + at).min(columns - lanes)

        def take(k: Value, at: Value, others: list[Value], left: Pointer = left) -> None:
            for row in code.loop(0, rows):
                place, factors = sums + (at * rows + row * lanes), left + (row * depth + k)
                total = place.load()
                for n, other in enumerate(others):
                    total = summation.step(total, widen(factors[n]).spread(lanes), other)
                place.store(total)

        clear(sums, rows * width * (1 + summation.restarts))
        for start in code.loop(0, depth, BLOCK):
            stop = (start + BLOCK).min(depth)
            for k in code.loop(start, stop & -step, step):
                for at, column in vectors():
                    square = right.at(k, column)
                    if by_columns:
                        # Many short runs at once defeat the CPU's own guesses, so the columns
                        # that come next are fetched meanwhile, in the order that memory has them.
                        ahead = right.at(0, column + width).start + k * lanes
                        for line in range(0, lanes * step, _LINE // types[1].itemsize):
                            (ahead + line).prefetch()
                    take(k, at, square.T.columns(paired) if by_columns else square.rows())
            for k in code.loop(stop & -step, stop):
                for at, column in vectors():
                    row_of_b = code.stack(FLOAT, lanes)
                    for lane in code.loop(0, lanes):
                        row_of_b[lane] = right.widen(right.at(k, column + lane).start[0])
                    take(k, at, [row_of_b.load()])
            if summation.restarts:
                for at in code.loop(0, rows * width, lanes):
                    (totals + at).store(summation.joined((totals + at).load(), (sums + at).load()))
                clear(sums, rows * width)
        for at, column in vectors():
            for row in code.loop(0, rows):
                total = (totals + (at * rows + row * lanes)).load()
                (out + ((number * rows + row) * columns + column)).store(summation.finished(total))
    return code
