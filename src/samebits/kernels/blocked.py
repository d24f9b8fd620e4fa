"""The blocked matrix product: in tiles, which may be split along k, or a few rows at a time."""

import math

from samebits.dtypes import BFLOAT16, FLOAT16, FLOAT32
from samebits.graph.layout import Layout, dense
from samebits.kernels import tiles
from samebits.kernels.boxes import ceil_div
from samebits.kernels.kernel import kernel
from samebits.kernels.program import ALIGNMENT_WORDS, MAX_WORKGROUPS, Program, Strided, Tensor
from samebits.kernels.stacks import Stack, along_k, in_runs, lines_of
from samebits.reference.fused import BLOCK

KINDS = {FLOAT32: 0, BFLOAT16: 1, FLOAT16: 2}

# The most rows of a thin product, its workgroup, and the blocks that an invocation may sum.
_THIN_ROWS, _THIN_THREADS, _THIN_ROUNDS = 8, 128, 64

# What splitting costs, in terms: for the further dispatch, and for each sum that it stores.
_SPLIT_COST, _SUM_COST = 10**8, 80


def matmul(program: Program, a: Strided, b: Strided, *, variant: str | None = None) -> Tensor:
    """A variant is "thin", or names a tile with "-split" after it or not. All give one result."""
    out = program.empty((*a.shape[:-1], b.shape[-1]), FLOAT32, "matmul")
    lines = lines_of(program, a, b, BLOCK)
    stack = Stack.of(lines, out)
    if variant in (None, "thin") and _thin(program, lines, out, asked=bool(variant)):
        return out
    tile, _, split = (variant if variant and variant != "thin" else _choose(stack)).partition("-")
    if split:
        _split(program, stack, tile)
        return out
    most = (tiles.MOST_LINES, tiles.MOST_LINES, tiles.DEPTH)
    for piece, resumed in stack.pieces(program, most, BLOCK):
        _tiles(program, piece, tile, resumed)
    return out


def _thin(program: Program, lines: list[Strided], out: Tensor, *, asked: bool) -> bool:
    """Appends the product in one dispatch, if a factor has few lines, of quads of float32."""
    rows, columns, depth = Stack.of(lines, out).sizes
    turned = rows > columns
    few = lines[turned]
    if program.arithmetic == "soft" or few.tensor.dtype != FLOAT32 or depth % 4:
        return False
    if min(rows, columns) > _THIN_ROWS and not asked:
        return False
    lines = list(lines)
    lines[turned] = few if in_runs(few, 4) else along_k(program, few)
    stack = Stack.of(lines, out)
    stack = stack.T if turned else stack
    rows, columns, _ = stack.sizes
    height = 1 if rows <= 2 else 4
    thin = kernel("products/thin.wgsl", ROWS=height, THREADS=_THIN_THREADS)
    by_quads = in_runs(stack.b, 16 // stack.b.tensor.dtype.itemsize)
    # Where columns lie side by side, a workgroup should read whole lines of the cache.
    least = min(4 if by_quads else 32, 1 << (columns - 1).bit_length())
    width = max(_THIN_THREADS >> (ceil_div(depth, BLOCK) - 1).bit_length(), least)
    most = (MAX_WORKGROUPS, MAX_WORKGROUPS * width, _THIN_THREADS // width * _THIN_ROUNDS * BLOCK)
    for piece, resumed in stack.pieces(program, most, BLOCK):
        arguments, (rows, columns, _) = piece.arguments(), piece.sizes
        program.launch(
            thin,
            [ceil_div(rows, height), ceil_div(columns, width), piece.products],
            **arguments,
            quads_a=arguments["a"],
            quads_b=arguments["b"] if by_quads else None,
            kinds=(0, KINDS[stack.b.tensor.dtype]),
            resumed=resumed,
            sharing=width,
        )
    return True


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
