"""The blocked matrix product: in tiles, which may be split along k, or a few rows at a time."""

import math

from samebits.dtypes import BFLOAT16, FLOAT16, FLOAT32
from samebits.graph.layout import Layout, dense
from samebits.kernels import tiles
from samebits.kernels.boxes import ceil_div
from samebits.kernels.elementwise import copied
from samebits.kernels.kernel import kernel
from samebits.kernels.program import ALIGNMENT_WORDS, MAX_WORKGROUPS, Program, Strided, Tensor
from samebits.kernels.stacks import Stack, fits
from samebits.reference.fused import BLOCK

KINDS = {FLOAT32: 0, BFLOAT16: 1, FLOAT16: 2}

_MOST_LINES = MAX_WORKGROUPS * tiles.SMALL.rows

# What splitting costs, in terms: for the further dispatch, and for each sum that it stores.
_SPLIT_COST, _SUM_COST = 10**8, 80


def matmul(program: Program, a: Strided, b: Strided, *, variant: str | None = None) -> Tensor:
    """A variant names a tile, with "-split" after it or not. Each gives the same bits."""
    out = program.empty((*a.shape[:-1], b.shape[-1]), FLOAT32, "matmul")
    stack = Stack.of(within_reach(program, a), _mT(within_reach(program, _mT(b))), out)
    tile, _, split = (variant or _choose(stack)).partition("-")
    if split:
        _split(program, stack, tile)
        return out
    for piece, resumed in stack.pieces(program, (_MOST_LINES, _MOST_LINES, tiles.DEPTH), BLOCK):
        _tiles(program, piece, tile, resumed)
    return out


def within_reach(program: Program, x: Strided) -> Strided:
    """Lines of k, copied if their values lie so far apart that no binding holds a block."""
    return x if fits(program, x, BLOCK) else along_k(program, x)


def along_k(program: Program, x: Strided) -> Strided:
    """A row-major copy, in which what was broadcast still is."""
    *batch, depth = x.shape
    shape = (
        *(n if stride else 1 for n, stride in zip(batch, x.layout.strides, strict=False)),
        depth,
    )
    copy = copied(program, x._replace(layout=x.layout._replace(shape=shape)))
    return Strided(copy, dense(shape).broadcast(x.shape))


def _mT(x: Strided) -> Strided:
    *batch, row, column = range(len(x.shape))
    return x._replace(layout=x.layout.permuted([*batch, column, row]))


def _choose(stack: Stack) -> str:
    (rows, columns, depth), products = stack.sizes, stack.products
    costs = {tile: depth * tiles.cost(tile, rows, columns, products) for tile in tiles.TILES}
    if (blocks := _blocks_at_once(stack)) > 1:
        rounds, sums = ceil_div(depth, blocks * BLOCK), products * blocks * rows * columns
        for tile in tiles.TILES:
            cost = BLOCK * tiles.cost(tile, rows, columns, products * blocks)
            costs[f"{tile}-split"] = rounds * (cost + _SPLIT_COST + _SUM_COST * sums)
    return min(costs, key=costs.__getitem__)


def _blocks_at_once(stack: Stack) -> int:
    """Their sums take no more memory than the factors."""
    room = sum(x.tensor.words for x in (stack.a, stack.b)) // stack.out.tensor.size
    return min(ceil_div(stack.sizes[2], BLOCK), room, tiles.DEPTH)


def _tiles(program: Program, piece: Stack, tile: str, resumed: bool, stretch: int = 0) -> None:
    kinds = [KINDS[x.tensor.dtype] for x in (piece.a, piece.b)]
    products = piece.products * (ceil_div(piece.sizes[2], stretch) if stretch else 1)
    arguments = piece.arguments(stretch)
    arguments.update(kinds=kinds, resumed=resumed)
    quick = {"PACKED": any(kinds) or tile == "small"}
    source = "products/matrices.wgsl"
    tiles.launch(program, source, tile, products, arguments, {"PACKED": True}, quick)


def _split(program: Program, stack: Stack, tile: str) -> None:
    """Each block is a product of its own, and a further dispatch adds them up."""
    room = program.binding_words - ALIGNMENT_WORDS
    rows, columns, _ = stack.sizes
    side = math.isqrt(min(room, 64 * MAX_WORKGROUPS))
    rows, columns = min(rows, side), min(columns, side)
    blocks = max(min(_blocks_at_once(stack), room // (rows * columns)), 1)
    products = min(MAX_WORKGROUPS // blocks, room // (rows * columns * blocks))
    soft = program.arithmetic == "soft"
    arithmetic = "arithmetic/soft.wgsl" if soft else "arithmetic/auto.wgsl"
    fold = kernel(arithmetic, "products/add_blocks.wgsl", AHEAD=1 if soft else 8)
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
