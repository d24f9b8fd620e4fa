"""Running sums and products along rows, and the product of each row, which is its last."""

from samebits.kernels import items
from samebits.kernels.boxes import ceil_div
from samebits.kernels.items import Part
from samebits.kernels.kernel import float_kernel
from samebits.kernels.program import Argument, Program, Tensor
from samebits.reference.folds import result_type

# As `scan.wgsl` has them.
_TILE = 512
_TOTALS, _LEVELS, _RESULTS = 0, 1, 2


def scan(program: Program, x: Tensor, step: str) -> Tensor:
    rows, length = x.shape
    out = program.empty(x.shape, result_type(step, x.dtype), "scan")
    tiles = ceil_div(length, _TILE)
    tree = _totals(program, x, step) if tiles > 1 else None

    def entries(part: Part) -> dict[str, Argument]:
        return {"tree": tree and part._replace(first=0, length=tiles).of(tree), "tree_row": tiles}

    apart = 1
    while tree and tiles // apart > 1:
        for part in items.parts(program, rows, 1, tiles):
            part = part._replace(length=tiles // apart)
            _launch(program, tree, step, part, _LEVELS, tree_step=apart, **entries(part))
        apart *= _TILE
    for part in items.parts(program, rows, length):
        given = entries(part) | part.bound("x", x)
        _launch(program, x, step, part, _RESULTS, out=part.of(out), **given)
    return out


def product(program: Program, x: Tensor) -> Tensor:
    x = _totals(program, x, "prod")
    return x if x.shape[1] == 1 else product(program, x)


def _totals(program: Program, x: Tensor, step: str) -> Tensor:
    rows, length = x.shape
    out = program.empty((rows, ceil_div(length, _TILE)), result_type(step, x.dtype), "totals")
    for part in items.parts(program, rows, length):
        tiles = part._replace(first=part.first // _TILE, length=ceil_div(part.length, _TILE))
        _launch(program, x, step, part, _TOTALS, out=tiles.of(out), **part.bound("x", x))
    return out


def _launch(
    program: Program, x: Tensor, step: str, part: Part, writes: int, /, **given: Argument
) -> None:
    width = items.power_above(part.length, _TILE)
    unused = {"x": None, "tree": None, "out": None, "x_byte": 0, "tree_row": 0, "tree_step": 0}
    program.launch(
        float_kernel(program.arithmetic, "float/scan.wgsl"),
        [ceil_div(part.rows * ceil_div(part.length, width) * width, _TILE)],
        rows=part.rows,
        length=part.length,
        width=width,
        tiles_before=part.first // _TILE,
        multiplies=step == "prod",
        writes=writes,
        **items.described(x.dtype),
        **unused | given,
    )
