"""Convolution: the blocked product's tiles, on patches that are gathered a panel at a time.

A column is one place of one image. An item has some groups, some of their rows and some columns.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from functools import cache, partial

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.fusing import fma
from samebits.cpu.kernels.matmul import _PITCH, _ROWS, BLOCK, BLOCKED, _places, _tile
from samebits.cpu.kernels.packing import Matrix, clear, pack
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, even_part, parts, sharing
from samebits.cpu.values import BIT, FLOAT, INDEX, WORD, Pointer, Value, Variable
from samebits.dtypes import FLOAT32
from samebits.reference import convolution as reference
from samebits.reference.convolution import Axes, Axis, sliced
from samebits.reference.words import Floats

Loader = Callable[[Value], list[Value]]

# The most rows and columns of an item; and the most rows in a group that are done without tiles.
_HEIGHT, _WIDTH, _FEW_ROWS = 384, 256, 2
# With few rows: the groups that share an item's columns, and those that are summed side by side.
_GROUPS, _CHAINS = 32, 4
# A place that no tap brings into the input.
_NOWHERE = -(2**31)


def convolve(x: Floats, weight: Floats, *, axes: Axes, transposed: bool) -> Floats:
    kernel = _kernel(machine.target(), weight.shape[1] <= _FEW_ROWS)
    return kernel(x, weight, axes, transposed)


@cache
def _kernel(target: Target, few: bool) -> Callable[[Floats, Floats, Axes, bool], Floats]:
    vectors = 1 if few else target.registers // 8
    routine = Routine(_write(Body(target), few, vectors))

    def run(x: Floats, weight: Floats, axes: Axes, transposed: bool) -> Floats:
        out = memory.empty(reference.result_shape(x.shape, weight.shape, axes), FLOAT32)
        phases, gaps = reference.phases(weight.shape[3:], axes, transposed)
        if gaps:
            out.fill(0)
        for phase in phases:
            views = x, row_major(sliced(weight, phase.taps)), sliced(out, phase.results)
            _run(routine, target.lanes, vectors * target.lanes, few, views, phase.axes)
        return out

    def wanted(x: Floats, weight: Floats, axes: Axes, transposed: bool) -> Floats:
        return reference.convolve(x, weight, axes=axes, transposed=transposed)

    rows, hard, plain = 2 if few else 7, trials.hard, partial(trials.hard, edges=False)
    calls = [
        (hard(1, 2, 2, 1, 3, 19), hard(2, 2, rows, 1, 2, 3), ((3, 1, 1, 1), (19, 1, 1, 1)), False),
        (plain(5, 1, 1, 1, 40), plain(6, 1, rows, 1, 3), ((20, 2, 1, 1),), False),
        (plain(3, 2, 1, 130, 5), plain(4, 1, rows, 130, 3), ((11, 2, 1, 0),), True),
    ]
    return trials.tested(f"convolution ({'depthwise' if few else 'tiled'})", run, wanted, calls)


def _run(
    routine: Routine,
    lanes: int,
    panel: int,
    few: bool,
    views: Sequence[Floats],
    axes: Sequence[Axis],
) -> None:
    added = tuple(range(3, 6 - len(axes)))
    x, weight, out = (np.expand_dims(view, added) for view in views)
    (groups, rows), depth = weight.shape[:2], math.prod(weight.shape[2:])
    columns, unit = out.size // (groups * rows), 1 if few else _ROWS
    together = even_part(groups, _GROUPS, _CHAINS) if few else 1
    height, width = even_part(rows, _HEIGHT, unit), even_part(columns, _WIDTH, panel)
    rate = lanes // 2 if few else 3 * lanes  # Terms in a nanosecond.
    wanted = 4 * sharing(out.size, depth // rate + 1) - 3
    while (items := parts(groups, together) * parts(rows, height) * parts(columns, width)) < wanted:
        if together > _CHAINS:
            together = parts(together, 2 * _CHAINS) * _CHAINS
        elif width > max(panel, height // 2):
            width = parts(width, 2 * panel) * panel
        elif height > 8 * _ROWS:
            height = parts(height, 2 * _ROWS) * _ROWS
        else:
            break
    sizes = [n for axis in [*[Axis(1)] * len(added), *axes] for n in axis[1:]]
    words = 8 * (width + BLOCK) + together * height * width + BLOCK * panel + height * _PITCH
    cost = together * (height + 2 * unit) * width * (depth + 4) // rate + 1
    routine(items, cost, x, weight, out, together, height, width, *sizes, scratch=4 * words)


def _counting(
    code: Body, first: Value, count: Value, extents: Sequence[Value]
) -> Iterator[tuple[Value, list[Value]]]:
    """Counts from 0, beside the index that goes on from `first`. Its first axis has no end."""
    index: list[Variable] = []
    for extent in reversed(extents):
        first, index = first // extent, [Variable(first % extent), *index]
    index.insert(0, Variable(first))
    for at in code.loop(0, count):
        values, carry = [digit.value for digit in index], code.index(1)
        yield at, values
        for digit, value, extent in zip(index[::-1], values[::-1], extents[::-1], strict=False):
            wraps = (value + carry).equals(extent)
            digit.value, carry = wraps.select(0, value + carry), wraps.to(INDEX)
        index[0].value = values[0] + carry


def _dot(index: Sequence[Value], steps: Sequence[Value]) -> Value:
    first, *others = (at * step for at, step in zip(index, steps, strict=True))
    return sum(others, first)


class _Table:
    """For each column or each k: how far it moves in memory, and along each axis of the input."""

    def __init__(self, room: Pointer, count: Value | int) -> None:
        self.offsets = room.view(INDEX)
        self.moves = [room.view(WORD) + count * (2 + axis) for axis in range(3)]
        self.end = room + count * 5

    def put(self, at: Value, offset: Value, moves: Sequence[Value]) -> None:
        self.offsets[at] = offset
        for table, move in zip(self.moves, moves, strict=True):
            table[at] = move.to(WORD)


def _patches(
    x: Sequence[Pointer], sizes: Sequence[Value], columns: _Table, column: Value, terms: _Table
) -> Iterator[Loader]:
    """Branches, of which one runs. Each loads a vector of columns at any k, from each of `x`."""
    code, offsets = column.code, (columns.offsets + column).load()
    lanes, first = code.lanes, offsets.lane(0)
    corners = [(table + column).load() for table in columns.moves]
    limits, starts = [n.to(WORD).spread(lanes) for n in sizes], [each + first for each in x]

    def inside(k: Value) -> Value:
        a, b, c = (
            (corner + table[k]).apply("icmp ult", limit)
            for corner, table, limit in zip(corners, terms.moves, limits, strict=True)
        )
        return a & b & c

    def adjacent(k: Value) -> list[Value]:
        mask, offset = inside(k), terms.offsets[k]
        return [(start + offset).load(mask=mask) for start in starts]

    def alternate(k: Value) -> list[Value]:
        picks = [lanes if at % 2 else at // 2 for at in range(2 * lanes)]
        mask, offset = inside(k).shuffled(picks, code.constant(0, BIT, lanes)), terms.offsets[k]
        both = [(start + offset).load(2 * lanes, mask) for start in starts]
        return [each.shuffled(range(0, 2 * lanes, 2)) for each in both]

    def anywhere(k: Value) -> list[Value]:
        mask = inside(k)
        safe, name = mask.select(offsets + terms.offsets[k], 0), f"v{lanes}f32.v{lanes}p0"
        places = [code.value("ptr", lanes, f"getelementptr float, {each}, {safe}") for each in x]
        rest = code.constant(1, WORD), code.constant(1, BIT, lanes), code.constant(0, FLOAT, lanes)
        found = [code.call(FLOAT, lanes, f"llvm.masked.gather.{name}", at, *rest) for at in places]
        return [mask.select(each, 0) for each in found]

    left = code.constant(1, BIT)
    for step, loader in ((1, adjacent), (2, alternate)):
        apart = offsets - first - code.vector(range(0, step * lanes, step), INDEX)
        with code.when(fits := apart.folded(lambda a, b: a | b).equals(0)):
            yield loader
        left &= ~fits
    with code.when(left):
        yield anywhere


def _write(code: Body, few: bool, vectors: int) -> Body:
    x, weight, out = code.array(), code.array(), code.array()
    together, height, width = code.number(), code.number(), code.number()
    strides, dilations, befores = zip(*[[code.number() for _ in "sdb"] for _ in "zyx"], strict=True)
    (batch, groups, rows, *places), (_, _, channels, *taps) = out.shape(6), weight.shape(6)
    count, depth = math.prod(places, start=batch), math.prod(taps, start=channels)
    image, plane, channel, *steps = x.strides(6)
    out_image, out_plane, out_row, *out_steps = out.strides(6)
    lanes, panel, lines, sizes = code.lanes, vectors * code.lanes, together * height, x.shape(6)[3:]

    columns = _Table(code.scratch + 3 * width, width)
    results, terms = code.scratch.view(INDEX), _Table(columns.end, BLOCK)
    right = columns.end + 8 * BLOCK
    left = right + BLOCK * panel
    sums = left + height * _PITCH
    for _, group, top, first in _places(code, (groups, together), (rows, height), (count, width)):
        tall, wide = (rows - top).min(height), (count - first).min(width)
        many, offset = (groups - group).min(together), Variable(code.index(0))
        for at, (n, *place) in _counting(code, first, width, places):
            corner = [p * s - b for p, s, b in zip(place, strides, befores, strict=True)]
            # Columns past the end go on in a run, and read nothing.
            offset.value = (at < wide).select(n * image + _dot(corner, steps), offset.value + 1)
            columns.put(at, offset.value, [(at < wide).select(corner[0], _NOWHERE), *corner[1:]])
            results[at] = n * out_image + _dot(place, out_steps)
        clear(sums, lines * width)
        for start in code.loop(0, depth, BLOCK):
            length = (depth - start).min(BLOCK)
            for k, (c, *tap) in _counting(code, start, length, taps):
                moves = [t * d for t, d in zip(tap, dilations, strict=True)]
                terms.put(k, c * channel + _dot(moves, steps), moves)
            factors = Matrix(weight + group * rows * depth, depth, code.index(1)).at(top, start)
            if not few:
                pack(left, _PITCH, factors, tall, length)
            for column in code.loop(0, wide, panel):
                held = sums + column * lines
                if few:
                    for member in code.loop(0, many, _CHAINS):
                        # Groups past the end repeat the last, into sums that nothing reads.
                        members = [(member + n).min(many - 1) for n in range(_CHAINS)]
                        own = [x + (group + n) * plane for n in members]
                        for load in _patches(own, sizes, columns, column, terms):
                            for row in code.loop(0, tall):
                                starts = [factors.at(n * rows + row, 0).start for n in members]
                                totals = held + (member * height + row) * lanes
                                _chains(starts, load, length, totals, height * lanes)
                    continue
                for at in code.loop(0, panel, lanes):
                    for load in _patches([x + group * plane], sizes, columns, column + at, terms):
                        for k in code.loop(0, length):
                            (right + (k * panel + at)).store(load(k)[0])
                for row in code.loop(0, tall, _ROWS):
                    # Rows past the end repeat the last.
                    starts = [left + (row + n).min(tall - 1) * _PITCH for n in range(_ROWS)]
                    _tile(BLOCKED, starts, right, vectors, length, held + row * panel)
        for member in code.loop(0, many):
            for row in code.loop(0, tall):
                line = out + ((group + member) * out_plane + (top + row) * out_row)
                _store(line, results, sums + (member * height + row) * panel, wide, panel, lines)
    return code


def _chains(
    factors: Sequence[Pointer], load: Loader, length: Value, totals: Pointer, apart: Value
) -> None:
    """Takes one block's terms into a vector of sums for each of several groups."""
    code = totals.code
    blocks = [Variable(code.constant(0, FLOAT, code.lanes)) for _ in factors]
    for k in code.loop(0, length):
        for block, line, values in zip(blocks, factors, load(k), strict=True):
            block.value = fma(line[k].spread(code.lanes), values, block.value)
    for n, block in enumerate(blocks):
        (totals + apart * n).store((totals + apart * n).load() + block.value)


def _store(
    line: Pointer, results: Pointer, sums: Pointer, wide: Value, panel: int, lines: Value
) -> None:
    """A row's totals, which are kept a panel of columns at a time."""
    code = line.code
    for at in code.loop(0, wide, code.lanes):
        totals, last = sums + ((at & -panel) * lines + (at & panel - 1)), at + (code.lanes - 1)
        # Offsets rise, so these are consecutive if the last is no further.
        is_run = (last < wide) & (results[last] - results[at]).equals(code.lanes - 1)
        with code.when(is_run):
            (line + results[at]).store(totals.load().canonical())
        for lane in code.loop(0, is_run.select(0, (wide - at).min(code.lanes))):
            line[results[at + lane]] = totals[lane].canonical()
