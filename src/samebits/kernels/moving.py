"""Copies between views of any type, with or without an index. No bit of a value changes."""

import math
from collections.abc import Sequence
from dataclasses import replace

from samebits.dtypes import UINT32
from samebits.graph.layout import Layout, dense, merged
from samebits.kernels.boxes import Box, View, boxes, ceil_div
from samebits.kernels.kernel import kernel
from samebits.kernels.program import MAX_WORKGROUPS, Argument, Program, Strided, Tensor, Window

_AXES, _THREADS = 6, 256
_EACH_GROUP = 4 * _THREADS

# A transpose takes square tiles of this side, if it can fill half of each side.
_TILE, _TILE_THREADS = 32, 128


def paste(
    program: Program, x: Strided, part: Strided, *, strides: tuple[int, ...], offset: int
) -> Tensor:
    """`x` is all of its tensor, which is overwritten."""
    _Move(part, Strided(x.tensor, Layout.of(part.shape, strides, offset))).run(program)
    return x.tensor


def concat(program: Program, *parts: Strided, axis: int) -> Tensor:
    shape = list(parts[0].shape)
    shape[axis] = sum(x.shape[axis] for x in parts)
    result, moves, start = program.empty(shape, parts[0].tensor.dtype, "concat"), [], 0
    for x in parts:
        place = result.whole.layout.sliced(axis, slice(start, start := start + x.shape[axis]))
        moves.append(_Move(x, Strided(result, place)))
    return _filled(program, result, moves)


def is_transposed(x: Strided) -> bool:
    """Whether a row-major copy of the view would go by tiles."""
    return _Move(x, Tensor("", x.shape, x.tensor.dtype).whole).turns


def gather(program: Program, table: Strided, keys: Strided) -> Tensor:
    shape = (*keys.shape, table.shape[1])
    result = program.empty(shape, table.tensor.dtype, "gather")
    return _filled(program, result, [_Move(table, result.whole, keys, gathers=True)])


def place_rows(program: Program, table: Tensor, keys: Strided, rows: Strided) -> None:
    """Writes rows into a table. No row of it may be named twice."""
    _Move(rows, table.whole, keys).run(program)


def _filled(program: Program, result: Tensor, moves: Sequence["_Move"]) -> Tensor:
    """A move of less than a word keeps the rest of it, so then the result starts as zeros."""
    if any(move.unit < 4 for move in moves):
        words = replace(result, shape=(result.words,), dtype=UINT32)
        zero = Strided(program.constant("zero", bytes(4)), dense(()).broadcast(words.shape))
        _Move(zero, words.whole).run(program)
    for move in moves:
        move.run(program)
    return result


class _Move:
    """A walk over bytes, taken in the largest `unit` up to a word that it can be cut into.

    With `keys`, both views are matrices, and the keys name the source's rows if it `gathers`, or
    else the destination's. The walk's first axis is that table's rows, or else has the size 1.
    """

    def __init__(
        self,
        source: Strided,
        destination: Strided,
        keys: Strided | None = None,
        *,
        gathers: bool = False,
    ) -> None:
        size, sides = source.tensor.dtype.itemsize, (source.layout, destination.layout)
        shape, rows, down = sides[gathers].shape, 1, [0, 0]
        strides = [[size * stride for stride in side.strides] for side in sides]
        if keys:
            table = int(not gathers)
            rows, down[table], strides[table][0] = sides[table].shape[0], strides[table][0], 0
        named = (*keys.layout.strides, 0) if keys else (0,) * len(shape)
        extents, steps = merged((*shape, size), [[*strides[0], 1], [*strides[1], 1], [*named, 0]])
        offsets = [size * side.offset for side in sides]
        self.gathers = gathers
        self.unit = 1
        if [each[-1] for each in steps] == [1, 1, 0]:
            self.unit = math.gcd(4, extents[-1], *down, *offsets, *steps[0][:-1], *steps[1][:-1])
            extents[-1] //= self.unit
            for each in steps[:2]:
                each[:-1] = [step // self.unit for step in each[:-1]]
            extents, steps = merged(extents, steps)
        across = None if keys or self.unit < 4 else _turned_axis(extents, *steps[:2])
        self.turns = across is not None
        if across is not None:
            for each in (extents, *steps):
                each.insert(-1, each.pop(across))
        self.shape = (rows, *extents)
        self.tensors = [source.tensor, destination.tensor, keys.tensor if keys else None]
        self.layouts = [
            Layout(self.shape, (row // self.unit, *each), offset // self.unit)
            for row, each, offset in zip(down, steps, offsets, strict=False)
        ]
        self.layouts.append(Layout(self.shape, (0, *steps[2]), keys.layout.offset if keys else 0))

    def run(self, program: Program) -> None:
        grains = [1] * (len(self.shape) - 2) + [_TILE if self.turns else 1] * 2
        most = [self.shape[0]] + [1] * (len(self.shape) - 1)
        room = MAX_WORKGROUPS * (1 if self.turns else _EACH_GROUP)
        for axis in range(1, len(self.shape))[::-1][:_AXES]:
            most[axis] = min(self.shape[axis], room * grains[axis])
            room //= ceil_div(most[axis], grains[axis])
        # A unit is given a word here, which errs on the safe side.
        views = [
            View(tensor, tuple(map(abs, layout.strides)))
            for tensor, layout in zip(self.tensors, self.layouts, strict=True)
            if tensor
        ]
        views = [replace(v, tensor=_in_units(v.tensor, self.unit)) for v in views]
        for box in boxes(program, self.shape, most, views, grains):
            for shift in range(0, 32, 8 * self.unit):
                self._launch(program, box, shift)

    def _launch(self, program: Program, box: Box, shift: int) -> None:
        windows: dict[str, Argument] = {}
        starts = []
        names, units = ("source", "destination", "index"), (self.unit, self.unit, 4)
        for name, tensor, layout, unit in zip(
            names, self.tensors, self.layouts, units, strict=True
        ):
            windows[name], start = _bound(tensor, layout, box, unit) if tensor else (None, 0)
            starts.append(start)
        axes = list(zip(*[x.strides for x in self.layouts], box.extents, strict=True))
        walk = axes[:0:-1][:_AXES]
        count = math.prod(box.extents[1:])
        if self.turns:
            sizes = {"TILE": _TILE, "THREADS": _TILE_THREADS, "EACH": _TILE**2 // _TILE_THREADS}
            mover = kernel("movement/transpose.wgsl", AXES=_AXES, **sizes)
            tiles = [ceil_div(n, _TILE) for n in box.extents[-2:]]
            groups = math.prod((*box.extents[1:-2], *tiles))
        else:
            mover = kernel("movement/move.wgsl", AXES=_AXES, THREADS=_THREADS)
            groups = ceil_div(count, _EACH_GROUP)
        program.launch(
            mover,
            [groups],
            axes=[word % 2**32 for axis in walk for word in axis] + [0] * 4 * (_AXES - len(walk)),
            starts=[*starts, 0],
            rank=len(walk),
            count=count,
            bits=8 * self.unit,
            shift=shift,
            rows=self.shape[0] if self.tensors[2] else 0,
            row_strides=[stride % 2**32 for stride in axes[0][:2]],
            fills=self.gathers,
            first_row=box.starts[0],
            bound_rows=box.extents[0],
            **windows,
        )


def _turned_axis(extents: Sequence[int], read: Sequence[int], written: Sequence[int]) -> int | None:
    """The axis that the source runs along, if the destination runs along another, the last."""
    if written[-1] != 1 or read[-1] in (-1, 0, 1) or 1 not in read:
        return None
    axis = read.index(1)
    return axis if min(extents[axis], extents[-1]) >= _TILE // 2 else None


def _in_units(tensor: Tensor, unit: int) -> Tensor:
    return replace(tensor, shape=(tensor.words * 4 // unit,))


def _bound(tensor: Tensor, layout: Layout, box: Box, unit: int) -> tuple[Window, int]:
    """The words that a box touches, and how many units of bytes into their binding it starts."""
    start = layout.offset + sum(map(math.prod, zip(box.starts, layout.strides, strict=True)))
    first, end = Layout(box.extents, layout.strides, start).reach
    window = Window(tensor, first * unit // 4, ceil_div(end * unit, 4))
    return window, start - 4 * (window.start - window.skipped) // unit
