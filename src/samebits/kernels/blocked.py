"""The blocked matrix product: in tiles, which may be split along k, or a few rows at a time."""

import math

from samebits.dtypes import BFLOAT16, FLOAT32
from samebits.graph.layout import Layout, dense
from samebits.kernels import thin, tiles
from samebits.kernels.boxes import ceil_div
from samebits.kernels.kernel import Kernel, kernel
from samebits.kernels.program import ALIGNMENT_WORDS, MAX_WORKGROUPS, Program, Strided, Tensor
from samebits.kernels.stacks import KINDS, Stack, lines_of
from samebits.reference.fused import BLOCK

# What splitting costs, in terms: for the further dispatch, and for each sum that it stores.
_SPLIT_COST, _SUM_COST = 10**8, 130

# The depth from which the huge tile makes up for the longer time that it takes to store.
_HUGE_FROM = 2048


def matmul(program: Program, a: Strided, b: Strided, *, variant: str | None = None) -> Tensor:
    """A variant is a thin kernel, or a tile with "-split" after it or not. All give one result."""
    out = program.empty((*a.shape[:-1], b.shape[-1]), FLOAT32, "matmul")
    lines = lines_of(program, a, b, BLOCK)
    if variant in (None, *thin.VARIANTS):
        if thin.matmul(program, lines, out, variant):
            return out
        variant = None
    stack = Stack.of(lines, out)
    tile, _, split = (variant or _choose(program, stack)).partition("-")
    if split:
        _split(program, stack, tile)
        return out
    most = (tiles.MOST_LINES, tiles.MOST_LINES, tiles.DEPTH)
    for piece, resumed in stack.pieces(program, most, BLOCK):
        _tiles(program, piece, tile, resumed)
    return out


def _choose(program: Program, stack: Stack) -> str:
    (rows, columns, depth), products = stack.sizes, stack.products
    names = ["wide", "large"] if _is_usual(stack) else ["small"]
    deep = _is_usual(stack) and program.headroom.registers and depth >= _HUGE_FROM
    whole = [*names, "huge"] if deep else names
    costs = {tile: depth * tiles.cost(tile, rows, columns, products) for tile in whole}
    if (blocks := _blocks_at_once(stack)) > 1:
        rounds, sums = ceil_div(depth, blocks * BLOCK), products * blocks * rows * columns
        for tile in names:
            cost = BLOCK * tiles.cost(tile, rows, columns, products * blocks)
            costs[f"{tile}-split"] = rounds * (cost + _SPLIT_COST + _SUM_COST * sums)
    return min(costs, key=costs.__getitem__)


def _is_usual(stack: Stack) -> bool:
    """Whether these types have modules of their own. The small tile's takes any."""
    return stack.a.tensor.dtype == FLOAT32 and stack.b.tensor.dtype in (FLOAT32, BFLOAT16)


def _blocks_at_once(stack: Stack) -> int:
    """Their sums take no more memory than the factors."""
    room = sum(x.tensor.words for x in (stack.a, stack.b)) // stack.out.tensor.size
    return min(ceil_div(stack.sizes[2], BLOCK), room, tiles.DEPTH)


def _tiles(program: Program, piece: Stack, tile: str, resumed: bool, stretch: int = 0) -> None:
    kinds = [KINDS[x.tensor.dtype] for x in (piece.a, piece.b)]
    products = piece.products * (ceil_div(piece.sizes[2], stretch) if stretch else 1)
    arguments = piece.arguments(stretch)
    arguments.update(kinds=kinds, resumed=resumed)
    general, usual = {"ANY_KINDS": True, "KIND": 0}, _is_usual(piece) and tile != "small"
    quick = {"ANY_KINDS": False, "KIND": kinds[1]} if usual else general
    source = "products/matrices.wgsl"
    tiles.launch(program, source, tile if usual else "small", products, arguments, general, quick)


def adder(program: Program) -> Kernel:
    """The kernel that adds up the blocks of a split product."""
    soft = program.arithmetic == "soft"
    arithmetic = "arithmetic/soft.wgsl" if soft else "arithmetic/auto.wgsl"
    return kernel(arithmetic, "products/add_blocks.wgsl", AHEAD=1 if soft else 16)


def _split(program: Program, stack: Stack, tile: str) -> None:
    """Each block is a product of its own, and a further dispatch adds them up."""
    room = program.binding_words - ALIGNMENT_WORDS
    rows, columns, _ = stack.sizes
    most = min(room, 64 * MAX_WORKGROUPS)
    rows = min(rows, max(math.isqrt(most), most // columns), tiles.MOST_LINES)
    columns = min(columns, most // rows, tiles.MOST_LINES)
    blocks = max(min(_blocks_at_once(stack), room // (rows * columns)), 1)
    products = min(MAX_WORKGROUPS // blocks, room // (rows * columns * blocks))
    fold = adder(program)
    for piece, resumed in stack.pieces(program, (rows, columns, blocks * BLOCK), BLOCK, products):
        *batch, height, width, depth = piece.a.shape
        shape = (*batch, height, width, ceil_div(depth, BLOCK))
        sums = program.empty((shape[-1], *shape[:-1]), FLOAT32, "blocks")
        across, *strides = dense(sums.shape).strides
        each = Strided(sums, Layout(shape, (*strides, across)))
        _tiles(program, piece._replace(out=each), tile, False, BLOCK)
        program.launch(
            fold,
            [ceil_div(height * width, fold.threads), 1, piece.products],
            **Stack(each, each, piece.out).arguments(),
            kinds=(0, 0),
            resumed=resumed,
            sharing=0,
        )
