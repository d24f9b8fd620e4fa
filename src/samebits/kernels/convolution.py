"""Convolution: the blocked product's tiles on patches of the input. See `nn/patches.wgsl`."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import NamedTuple

from samebits.dtypes import FLOAT32
from samebits.graph.layout import Layout, dense, merged
from samebits.kernels import blocked, tiles
from samebits.kernels.boxes import ceil_div
from samebits.kernels.elementwise import copied
from samebits.kernels.kernel import kernel
from samebits.kernels.program import (
    ALIGNMENT_WORDS,
    MAX_WORKGROUPS,
    Argument,
    Program,
    Strided,
    Tensor,
    Window,
)
from samebits.kernels.stacks import Stack
from samebits.reference.convolution import Axes, Axis, phases, result_shape
from samebits.reference.fused import BLOCK
from samebits.reference.shapes import Shape

# The most outputs in a group for the depthwise kernel, and its workgroup.
_FEW_ROWS, _THREADS = 4, 128

# What keeps a big GPU busy: invocations of that kernel, and medium tiles.
_ENOUGH, _ENOUGH_TILES = 1 << 17, 192


class _Product(NamedTuple):
    """One phase. If it is split, `apart` is how far each block's sums are from those before."""

    x: Strided
    weight: Strided
    out: Strided
    axes: tuple[Axis, ...]
    apart: int = 0

    @property
    def depth(self) -> int:
        return math.prod(self.weight.shape[2:])


class _Piece(NamedTuple):
    """A range of blocks of k, and of each axis of the results."""

    blocks: range
    batch: range
    groups: range
    rows: range
    places: tuple[range, ...]

    @classmethod
    def of(cls, blocks: range, *box: range) -> "_Piece":
        return cls(blocks, box[0], box[1], box[2], box[3:])

    @property
    def columns(self) -> int:
        return len(self.batch) * math.prod(map(len, self.places))

    def halves(self) -> Iterator[list["_Piece"]]:
        """Each way to cut it in two."""
        ranges = [*self[:4], *self.places]
        for at, whole in enumerate(ranges):
            if cut := len(whole) // 2:
                parts = whole[:cut], whole[cut:]
                yield [_Piece.of(*ranges[:at], part, *ranges[at + 1 :]) for part in parts]


def convolve(
    program: Program,
    x: Strided,
    weight: Strided,
    *,
    axes: Axes,
    transposed: bool,
    variant: str | None = None,
) -> Tensor:
    """A variant is "depthwise", "small" or "medium", maybe with "-split". All give one result."""
    shape = result_shape(x.shape, weight.shape, axes)
    parts, gaps = phases(weight.shape[3:], axes, transposed)
    out = _zeros(program, shape) if gaps else program.empty(shape, FLOAT32, "conv")
    for phase in parts:
        taps = _sliced(weight, phase.taps)
        sliding = _fitted(program, x, taps.shape, phase.axes)
        if len(merged(taps.shape[3:], [taps.layout.strides[3:]])[0]) > 1:
            taps = copied(program, taps).whole
        taps = _fitted(program, taps, taps.shape, [Axis(1)] * len(axes))
        product = _Product(sliding, taps, _sliced(out.whole, phase.results), phase.axes)
        blocks = _blocks_at_once(program, product)
        kind, _, split = (variant or _choose(product, blocks)).partition("-")
        if (kind == "depthwise" and program.arithmetic == "soft") or (
            kind != "depthwise" and len(axes) == 3
        ):
            kind = "small"
        if split and blocks:
            _split(program, product, kind, blocks)
        else:
            _launch(program, product, kind, range(ceil_div(product.depth, BLOCK)))
    return out


def _zeros(program: Program, shape: Shape) -> Tensor:
    zero = replace(program.constant("zero", bytes(4)), dtype=FLOAT32)
    return copied(program, Strided(zero, dense(()).broadcast(shape)))


def _sliced(x: Strided, parts: Sequence[slice]) -> Strided:
    for axis, part in enumerate(parts, 3):
        x = x._replace(layout=x.layout.sliced(axis, part))
    return x


def block_reach(x: Layout, weight: Shape, axes: Sequence[Axis]) -> int:
    """No block of one result's terms has values that are further apart."""
    channels = min((BLOCK - 2) // math.prod(weight[3:]) + 1, weight[2] - 1)
    spans = [(n - 1) * abs(axis.dilation) for n, axis in zip(weight[3:], axes, strict=True)]
    moves = zip([channels, *spans], x.shape[2:], x.strides[2:], strict=True)
    return sum(min(move, n - 1) * abs(stride) for move, n, stride in moves)


def arrangements(shape: Shape) -> list[tuple[list[int], Layout]]:
    """For a copy that is row-major, or has its channels last: its order, and how to read it."""
    rank = len(shape)
    last = dense((*shape[:2], *shape[3:], shape[2])).permuted([0, 1, rank - 1, *range(2, rank - 1)])
    return [(list(range(rank)), dense(shape)), ([0, 1, *range(3, rank), 2], last)]


def _fitted(program: Program, x: Strided, weight: Shape, axes: Sequence[Axis]) -> Strided:
    """The same values, copied if a block of them would take over half a binding."""
    if block_reach(x.layout, weight, axes) <= program.binding_words // 2:
        return x
    order, layout = min(arrangements(x.shape), key=lambda way: block_reach(way[1], weight, axes))
    return Strided(copied(program, x._replace(layout=x.layout.permuted(order))), layout)


def _blocks_at_once(program: Program, product: _Product) -> int:
    """How many can be split. Their sums take no more memory than the operands, nor a binding."""
    x, weight, out = product[:3]
    if out.layout.size < out.tensor.size:
        return 0
    room = min(x.tensor.words + weight.tensor.words, program.binding_words - ALIGNMENT_WORDS)
    if out.tensor.size > 64 * MAX_WORKGROUPS:
        return 0
    return min(ceil_div(product.depth, BLOCK), room // out.tensor.size, tiles.DEPTH)


def _choose(product: _Product, blocks: int) -> str:
    batch, groups, rows, *places = product.out.shape
    columns = batch * math.prod(places)
    if rows <= _FEW_ROWS:
        idle = groups * ceil_div(columns, 4) < _ENOUGH
        return "depthwise-split" if idle and blocks > 1 else "depthwise"
    count = math.prod(tiles.TILES["medium"].grid(rows, columns, groups))
    split = blocks > 1 and count < _ENOUGH_TILES
    filled = min(rows, columns) > tiles.SMALL.rows
    kind = "medium" if filled and 2 * count * (blocks if split else 1) >= _ENOUGH_TILES else "small"
    return f"{kind}-split" if split else kind


def _split(program: Program, product: _Product, kind: str, most: int) -> None:
    """Each block is a product of its own, and a further dispatch adds them up."""
    out, count = product.out.tensor, ceil_div(product.depth, BLOCK)
    fold = blocked.adder(program)
    most = ceil_div(count, ceil_div(count, most))
    for first in range(0, count, most):
        blocks = range(first, min(first + most, count))
        sums = program.empty((len(blocks), out.size), FLOAT32, "blocks")
        apart = product._replace(out=Strided(sums, dense(out.shape)), apart=out.size)
        _launch(program, apart, kind, blocks)
        shape = (1, out.size, len(blocks))
        each = Strided(sums, Layout(shape, (0, 1, out.size)))
        program.launch(
            fold,
            [ceil_div(out.size, fold.threads)],
            **Stack(each, each, Strided(out, Layout(shape, (0, 1, 0)))).arguments(),
            kinds=(0, 0),
            resumed=first > 0,
            sharing=0,
        )


def _launch(program: Program, product: _Product, kind: str, blocks: range) -> None:
    whole = _Piece.of(blocks, *map(range, product.out.shape))
    for piece in _pieces(program, product, whole, kind, blocks.start):
        arguments = _arguments(product, piece, blocks.start)
        if kind == "depthwise":
            rows = _rows_at_once(product)
            module = kernel("nn/depthwise.wgsl", THREADS=_THREADS, ROWS=rows, VOLUME=rows > 1)
            grid = [ceil_div(_invocations(product, piece), _THREADS)]
            program.launch(module, grid, sharing=0, **arguments)
        else:
            products, quick = _products(product, piece), {"VOLUME": kind == "small"}
            source = "nn/patches.wgsl"
            tiles.launch(program, source, kind, products, arguments, {"VOLUME": True}, quick)


def _products(product: _Product, piece: _Piece) -> int:
    return len(piece.groups) * (len(piece.blocks) if product.apart else 1)


def _rows_at_once(product: _Product) -> int:
    """One module is for a layer that is truly depthwise, and the other for all the rest."""
    return 1 if product.weight.shape[1] == 1 and len(product.axes) < 3 else _FEW_ROWS


def _invocations(product: _Product, piece: _Piece) -> int:
    down = ceil_div(len(piece.rows), _rows_at_once(product))
    return _products(product, piece) * down * ceil_div(piece.columns, 4)


def _pieces(
    program: Program, product: _Product, whole: _Piece, kind: str, first: int
) -> Iterator[_Piece]:
    """Halves it until each piece fits a dispatch. A result's blocks stay in rising order."""

    def excess(piece: _Piece) -> float:
        room = program.binding_words - ALIGNMENT_WORDS
        loads = [(x.stop - x.start) / room for x in _windows(product, piece, first)]
        loads.append(0 if product.apart else len(piece.blocks) * BLOCK / tiles.DEPTH)
        if kind == "depthwise":
            loads.append(_invocations(product, piece) / (MAX_WORKGROUPS * _THREADS))
        else:
            loads.append(_products(product, piece) / MAX_WORKGROUPS)
            loads.append(max(len(piece.rows), piece.columns) / tiles.MOST_LINES)
        return sum(load for load in loads if load > 1)

    if not excess(whole):
        yield whole
    elif ways := list(whole.halves()):
        for half in min(ways, key=lambda halves: sum(map(excess, halves))):
            yield from _pieces(program, product, half, kind, first)
    else:
        raise OverflowError("a block of a convolution's terms does not fit one binding")


def _terms(product: _Product, blocks: range) -> list[tuple[int, int]]:
    """The least and the greatest channel, and then tap of each axis, that some blocks may have."""
    first, last = blocks.start * BLOCK, min(blocks.stop * BLOCK, product.depth) - 1
    ends, inner = [], product.depth
    for n in product.weight.shape[2:]:
        inner //= n
        wraps = first // inner // n < last // inner // n
        ends.append((0, n - 1) if wraps else (first // inner % n, last // inner % n))
    return ends


def _windows(product: _Product, piece: _Piece, first: int) -> list[Window]:
    """What a piece touches of the weight, the input and the output."""
    batch, groups, rows, *places = [(each[0], each[-1]) for each in (*piece[1:4], *piece.places)]
    channels, *taps = _terms(product, piece.blocks)
    spans = []
    for axis, n, place, tap in zip(product.axes, product.x.shape[3:], places, taps, strict=True):
        ends = [p * axis.stride + t * axis.dilation - axis.before for p in place for t in tap]
        spans.append((min(max(min(ends), 0), n - 1), min(max(max(ends), 0), n - 1)))
    out = _window(product.out, [batch, groups, rows, *places])
    lead, trail = ((block - first) * product.apart for block in (piece.blocks[0], piece.blocks[-1]))
    return [
        _window(product.weight, [groups, rows, channels, *taps]),
        _window(product.x, [batch, groups, channels, *spans]),
        Window(out.tensor, out.start + lead, out.stop + trail),
    ]


def _window(x: Strided, ends: Sequence[tuple[int, int]]) -> Window:
    moves = [(a * step, b * step) for (a, b), step in zip(ends, x.layout.strides, strict=True)]
    start, last = (x.layout.offset + sum(map(end, moves)) for end in (min, max))
    return Window(x.tensor, start, last + 1)


def _arguments(product: _Product, piece: _Piece, first: int) -> dict[str, Argument]:
    x, weight, out, axes, apart = product
    a, b, to = weight.layout.strides, x.layout.strides, out.layout.strides
    places, taps = [len(each) for each in piece.places], weight.shape[3:]
    corner = [p[0] * axis.stride - axis.before for p, axis in zip(piece.places, axes, strict=True)]
    batch, group, row = (each[0] for each in piece[1:4])
    starts = [
        weight.layout.offset + _dot([group, row], a[:2]),
        x.layout.offset + _dot([batch, group, 0, *corner], b),
        out.layout.offset
        + _dot([batch, group, row, *[each[0] for each in piece.places]], to)
        + (piece.blocks[0] - first) * apart,
    ]
    windows = _windows(product, piece, first)
    starts = [at - each.start + each.skipped for at, each in zip(starts, windows, strict=True)]
    tap_step = merged(taps, [a[3:]])[1][0][0]
    column_steps = [axis.stride * step for axis, step in zip(axes, b[3:], strict=True)]
    k_steps = [axis.dilation * step for axis, step in zip(axes, b[3:], strict=True)]
    extents, (out_steps,) = merged(places, [to[3:]])
    scattered = len(extents) > 1 or out_steps[0] != to[-1]
    first_k = piece.blocks[0] * BLOCK
    depth = min(len(piece.blocks) * BLOCK, product.depth - first_k)
    stretch = BLOCK if apart else depth
    next_column = _next_step([len(piece.batch), *places], [b[0], *column_steps])
    vectors = {
        "places": _vector(places, math.prod(places), 1),
        "taps": _vector(taps, math.prod(taps), 1),
        "sizes": _vector(x.shape[3:], 1, 1),
        "corner": _vector(corner),
        "strides": _vector([axis.stride for axis in axes]),
        "dilations": _vector([axis.dilation for axis in axes]),
        "column_steps": _vector(column_steps, b[0]),
        "k_steps": _vector(k_steps, b[2]),
        "out_steps": _vector(to[3:], to[0]),
        "row_steps": [a[1], tap_step, a[2], to[2]],
        "starts": [*starts, 0],
        "group_steps": [a[0], b[1], to[1], apart],
    }
    return {
        **{name: [number % 2**32 for number in vector] for name, vector in vectors.items()},
        **dict(zip(("a", "b", "out"), windows, strict=True)),
        "along_k": [
            _next_step(weight.shape[2:], a[2:]) < _next_step(weight.shape[1:2], a[1:2]),
            _next_step(weight.shape[2:], [b[2], *k_steps]) < next_column,
        ],
        "rows": len(piece.rows),
        "columns": piece.columns,
        "first_k": first_k,
        "depth": depth,
        "stretch": stretch,
        "stretches": ceil_div(depth, stretch),
        "products": _products(product, piece),
        "scattered": scattered,
        "resumed": not apart and first_k > 0,
    }


def _next_step(extents: Sequence[int], steps: Sequence[int]) -> float:
    """About how much of memory a walk passes for each value. A short run wastes most of a line."""
    (*_, run), ((*_, step),) = merged(extents, [steps])
    return min(abs(step), 32) + 32 / run


def _vector(space: Sequence[int], w: int = 0, unused: int = 0) -> list[int]:
    return [*space[::-1], *[unused] * (3 - len(space)), w]


def _dot(index: Sequence[int], steps: Sequence[int]) -> int:
    return sum(at * step for at, step in zip(index, steps, strict=True))
