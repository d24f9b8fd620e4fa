"""Pooling: an invocation for each result, which looks its window up in a table for each axis."""

import math
from collections.abc import Iterator

import numpy as np

from samebits.dtypes import FLOAT32, INT32
from samebits.kernels.boxes import Box, View, ceil_div, row_major
from samebits.kernels.kernel import float_kernel
from samebits.kernels.program import ALIGNMENT_WORDS, MAX_WORKGROUPS, Program, Tensor, Window
from samebits.reference.pooling import MODES, Windows


def pool(
    program: Program, x: Tensor, *, mode: str, rows: tuple[int, ...], columns: tuple[int, ...]
) -> Tensor:
    kernel = float_kernel(program.arithmetic, "nn/pool.wgsl")
    planes, height, width = x.shape
    down, across = Windows(*rows), Windows(*columns)
    shape = (planes, down.number, across.number)
    out = program.empty(shape, INT32 if mode == "index" else FLOAT32, "pool")
    results = View(out, row_major(shape))
    taps = down.taps(height), across.taps(width)
    tables = [program.constant("taps", np.stack(each, 1).astype("<u4").tobytes()) for each in taps]
    lasts = [
        first + (count - 1).clip(0) * windows.dilation
        for (first, count), windows in zip(taps, (down, across), strict=True)
    ]

    def reach(box: Box) -> tuple[int, int]:
        """The first and the last place in a plane that its windows touch."""
        ys, xs = (slice(box.starts[at], box.starts[at] + box.extents[at]) for at in (1, 2))
        first = taps[0][0][ys].min() * width + taps[1][0][xs].min()
        return int(first), int(lasts[0][ys].max() * width + lasts[1][xs].max())

    def parts(box: Box) -> Iterator[Box]:
        first, last = reach(box)
        read = (box.extents[0] - 1) * height * width + last + 1 - first
        room = program.binding_words - ALIGNMENT_WORDS
        count, words = math.prod(box.extents), max(read, results.reach(box.extents))
        if count == 1 or (
            count <= min(MAX_WORKGROUPS * kernel.threads, room // 2) and words <= room
        ):
            yield box
        else:
            for half in _halves(box):
                yield from parts(half)

    for box in parts(Box((0, 0, 0), shape)):
        (first, last), count = reach(box), math.prod(box.extents)
        start, stop = (height * width * (box.starts[0] + n) for n in (0, box.extents[0] - 1))
        program.launch(
            kernel,
            [ceil_div(count, kernel.threads)],
            mode=MODES.index(mode),
            count=count,
            rows=box.extents[1],
            columns=box.extents[2],
            out_row=results.strides[1] % 2**32,
            out_plane=results.strides[0] % 2**32,
            width=width,
            plane=height * width,
            down=down.dilation * width % 2**32,
            across=across.dilation,
            origin=first,
            x=Window(x, start + first, stop + last + 1),
            out=box.window(results),
            row_taps=box.window(View(tables[0], (0, 2, 0), 2)),
            column_taps=box.window(View(tables[1], (0, 0, 2), 2)),
        )
    return out


def _halves(box: Box) -> Iterator[Box]:
    """Cut along its first axis that can be."""
    axis = next(at for at, n in enumerate(box.extents) if n > 1)
    half = box.extents[axis] // 2
    for skipped, extent in ((0, half), (half, box.extents[axis] - half)):
        starts, extents = list(box.starts), list(box.extents)
        starts[axis], extents[axis] = starts[axis] + skipped, extent
        yield Box(tuple(starts), tuple(extents))
