"""Rotary position embedding."""

import math

from samebits.dtypes import FLOAT32
from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.kernel import float_bits, float_kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Tensor
from samebits.reference import shapes


def rope(
    program: Program,
    x: Tensor,
    positions: Tensor | None = None,
    *,
    base: float = 10000.0,
    offset: int = 0,
) -> Tensor:
    """`positions` gives each row's position, in place of `offset` and the row's index."""
    out = program.empty(shapes.rope(x.shape, base, offset), FLOAT32, "rope")
    if not out.size:
        return out
    kernel = float_kernel(program.arithmetic, "float/rope.wgsl")
    rows, heads, width = x.shape
    half = width // 2
    source, result = (View(t, (heads * width, width, 1), half + 1) for t in (x, out))
    listed = View(positions, (1, 0, 0)) if positions else None
    limit = MAX_WORKGROUPS * kernel.threads
    most = (max(limit // (heads * half), 1), max(limit // half, 1), limit)
    for box in boxes(program, (rows, heads, half), most, [source, result, listed]):
        program.launch(
            kernel,
            [ceil_div(math.prod(box.extents), kernel.threads)],
            rows=box.extents[0],
            heads=box.extents[1],
            pairs=box.extents[2],
            first_pair=box.starts[2],
            half_width=half,
            row_stride=heads * width,
            base=float_bits(base),
            listed=listed is not None,
            offset=int(offset) + box.starts[0],
            positions=box.window(listed),
            x=box.window(source),
            out=box.window(result),
        )
    return out
