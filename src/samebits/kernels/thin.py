"""The blocked product of a few rows, whose time goes on reading the other factor."""

from samebits.dtypes import BFLOAT16, FLOAT32
from samebits.kernels.boxes import ceil_div
from samebits.kernels.kernel import Kernel, kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Strided, Tensor
from samebits.kernels.stacks import KINDS, Stack, along_k, in_runs
from samebits.reference.fused import BLOCK

VARIANTS = ("thin", "streamed")

# The most rows that are thin: beside bfloat16 that can be streamed, and beside anything else.
_MOST_STREAMED, _MOST_ROWS = 8, 4

# The blocks that an invocation may sum in one dispatch, and the workgroup of `thin.wgsl`.
_ROUNDS, _THREADS = 64, 128


def matmul(program: Program, lines: list[Strided], out: Tensor, variant: str | None) -> bool:
    """Appends the product if one factor has few lines, of whole quads of float32."""
    rows, columns, depth = Stack.of(lines, out).sizes
    turned = rows > columns
    few, many, dtype = lines[turned], lines[not turned], lines[not turned].tensor.dtype
    if program.arithmetic == "soft" or few.tensor.dtype != FLOAT32 or depth % 4:
        return False
    by_quads = in_runs(many, 16 // dtype.itemsize)
    streams = by_quads and dtype in (FLOAT32, BFLOAT16)
    streams &= variant == "streamed" if variant else depth > 2 * BLOCK
    most = _MOST_STREAMED if streams and dtype == BFLOAT16 else _MOST_ROWS
    if min(rows, columns) > most and not variant:
        return False
    few = few if in_runs(few, 4) else along_k(program, few)
    stack = Stack.of([many, few], out).T if turned else Stack.of([few, many], out)
    if streams:
        height = 4 if dtype == BFLOAT16 and stack.sizes[0] > 1 else 1
        module, width, blocks = _streamed(height, 4 // dtype.itemsize)
    else:
        # Where columns lie side by side, a workgroup should read whole lines of the cache.
        least = min(4 if by_quads else 32, 1 << (stack.sizes[1] - 1).bit_length())
        width = max(_THREADS >> (ceil_div(depth, BLOCK) - 1).bit_length(), least)
        module, height, blocks = (
            kernel("products/thin.wgsl", THREADS=_THREADS),
            1,
            _THREADS // width,
        )
    limits = (MAX_WORKGROUPS, MAX_WORKGROUPS * width, blocks * _ROUNDS * BLOCK)
    for piece, resumed in stack.pieces(program, limits, BLOCK):
        arguments, (rows, columns, _) = piece.arguments(), piece.sizes
        program.launch(
            module,
            [ceil_div(rows, height), ceil_div(columns, width), piece.products],
            **arguments,
            quads_a=arguments["a"],
            quads_b=arguments["b"] if by_quads else None,
            kinds=(0, KINDS[dtype]),
            resumed=resumed,
            sharing=width,
        )
    return True


def _streamed(rows: int, halves: int) -> tuple[Kernel, int, int]:
    """The module, the columns of a workgroup, and the blocks of a round."""
    threads, columns, blocks, run = _SHAPES[rows, halves]
    module = kernel(
        "products/streamed.wgsl",
        ROWS=rows,
        HALVES=halves,
        THREADS=threads,
        COLUMNS=columns,
        BLOCKS=blocks,
        RUN=run,
        STAGES=BLOCK // (4 * halves * run),
        LOADS_A=ceil_div(rows * blocks * run * halves, threads),
        LOADS_B=columns * blocks * run // threads,
    )
    return module, columns, blocks


# By rows and values in a word: the invocations, columns and blocks, and a chain's quads in a stage.
_SHAPES = {(1, 1): (256, 8, 8, 8), (1, 2): (128, 8, 8, 8), (4, 2): (256, 16, 4, 8)}
