"""The exact product of bytes."""

from samebits.dtypes import INT32, UINT8
from samebits.kernels import tiles
from samebits.kernels.boxes import ceil_div
from samebits.kernels.program import Program, Strided, Tensor
from samebits.kernels.stacks import Stack, along_k, in_runs, lines_of

# A dispatch's k, which is within the loop budget.
_DEPTH = 1 << 16

# The small tile loads single bytes.
_SLOWNESS = {"small": 1.5, "large": 1.0}


def matmul(program: Program, a: Strided, b: Strided, *, variant: str | None = None) -> Tensor:
    """The variant "large" loads four k as a word, and "small" takes any strides."""
    out = program.empty((*a.shape[:-1], b.shape[-1]), INT32, "matmul_int8")
    factors = lines_of(program, a, b, 4)
    whole = Stack.of(factors, out)
    costs = {name: tiles.cost(name, *whole.sizes[:2], whole.products) for name in _SLOWNESS}
    variant = variant or min(costs, key=lambda name: costs[name] * _SLOWNESS[name])
    aligned = variant != "small" and a.shape[-1] % 4 == 0
    if aligned:
        factors = [x if in_runs(x, 4) else along_k(program, x) for x in factors]
    tile = tiles.TILES["large"] if aligned else tiles.SMALL
    kernel = tile.kernel("products/int8.wgsl", steps=0 if aligned else 4, ALIGNED=aligned)
    most = (tiles.MOST_LINES, tiles.MOST_LINES, _DEPTH)
    for piece, resumed in Stack.of(factors, out).pieces(program, most, 4):
        rows, columns, depth = piece.sizes
        arguments = piece.arguments()
        arguments.update(depth=ceil_div(depth, 4), sharing=depth, resumed=resumed)
        kinds = [x.tensor.dtype == UINT8 for x in factors]
        program.launch(kernel, tile.grid(rows, columns, piece.products), kinds=kinds, **arguments)
    return out
