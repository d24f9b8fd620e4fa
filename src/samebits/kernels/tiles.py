"""The tiles of the blocked product, for any source of factors: see `products/walk.wgsl`."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from samebits.dtypes import UINT32
from samebits.kernels.boxes import ceil_div
from samebits.kernels.kernel import Kernel, kernel
from samebits.kernels.program import MAX_WORKGROUPS, Argument, Program

# The longest stretch of k that keeps every kernel within the loop budget. It is whole blocks.
DEPTH = 4096


class Tile(NamedTuple):
    """The invocations down and across it, the quads that each has, and the k of a slab."""

    down: int
    wide: int
    quads_a: int
    quads_b: int
    depth: int

    @property
    def rows(self) -> int:
        return 4 * self.down * self.quads_a

    @property
    def columns(self) -> int:
        return 4 * self.wide * self.quads_b

    def grid(self, rows: int, columns: int, products: int) -> list[int]:
        return [ceil_div(columns, self.columns), ceil_div(rows, self.rows), products]

    def kernel(self, *files: str, steps: int = 0, **constants: int) -> Kernel:
        """`steps` values of k are written out: by default a whole slab."""
        threads, steps = self.down * self.wide, steps or self.depth
        return kernel(
            *files,
            **constants,
            DOWN=self.down,
            WIDE=self.wide,
            QUADS_A=self.quads_a,
            QUADS_B=self.quads_b,
            DEPTH=self.depth,
            STEPS=steps,
            THREADS=threads,
            CELLS=4 * self.quads_a * self.quads_b,
            LOADS_A=self.rows * self.depth // (4 * threads),
            LOADS_B=self.columns * self.depth // (4 * threads),
            PARTS=self.depth // steps,
            WHOLE=steps == self.depth,
        )


# The tile of the kernels that are not quick. It divides each of the others.
SMALL = Tile(8, 8, 1, 1, 8)
MOST_LINES = MAX_WORKGROUPS * SMALL.rows
TILES = {
    "small": SMALL,
    "wide": Tile(8, 16, 1, 1, 16),
    "medium": Tile(8, 16, 2, 1, 16),
    "large": Tile(8, 16, 2, 2, 8),
    "huge": Tile(8, 16, 4, 2, 8),
}

# The multiprocessors of a big GPU. For a tile, its speed, and how many keep one of them busy.
_UNITS = 132
_SPEEDS = {"small": (0.68, 5.0), "wide": (0.76, 2.3), "large": (1.0, 1.6), "huge": (1.08, 2.0)}


def cost(variant: str, rows: int, columns: int, products: int) -> float:
    """About how long a step of k takes, in terms."""
    tile, (speed, enough) = TILES[variant], _SPEEDS[variant]
    each = max(ceil_div(math.prod(tile.grid(rows, columns, products)), _UNITS), enough)
    return each * _UNITS * tile.rows * tile.columns / speed


def launch(
    program: Program,
    source: str,
    variant: str,
    products: int,
    arguments: Mapping[str, Argument],
    constants: Mapping[str, int] | None = None,
    quick_constants: Mapping[str, int] | None = None,
) -> None:
    """Appends the dispatches of `products` blocked products, each at most `DEPTH` deep.

    `source` is the file that loads the factors, and the rest are its arguments and constants. Its
    `Params` must have a field `sharing`, which is filled in here. The quick kernel, on which speed
    depends, may be given constants of its own. Every variant gives the same bits.
    """
    rows, columns, constants = arguments["rows"], arguments["columns"], constants or {}
    assert isinstance(rows, int) and isinstance(columns, int)
    tile, small = TILES[variant], SMALL.grid(rows, columns, products)
    if program.arithmetic == "soft":
        soft = SMALL.kernel(source, "products/soft.wgsl", steps=1, **constants)
        program.launch(soft, small, sharing=0, **arguments)
        return
    grid = tile.grid(rows, columns, products)
    quick = tile.kernel(source, "products/quick.wgsl", **{**constants, **(quick_constants or {})})
    careful = SMALL.kernel(source, "products/careful.wgsl", steps=4, **constants)
    doubts, sharing = program.empty(grid, UINT32, "doubts"), tile.rows << 16 | tile.columns
    program.launch(quick, grid, doubts=doubts, sharing=sharing, **arguments)
    program.launch(careful, small, doubts=doubts, sharing=sharing, **arguments)
