"""Random words and floats from Philox4x32-10."""

import struct

from samebits.dtypes import FLOAT32, UINT32
from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.kernel import kernel
from samebits.kernels.program import MAX_WORKGROUPS, Program, Tensor, Window
from samebits.reference import shapes

# The blocks that an invocation makes. Several hide the wait for a store.
_EACH = 4


def philox(program: Program, blocks: int, *, key: tuple[int, int], counter: int = 0) -> Tensor:
    out = program.empty((shapes.whole("blocks", blocks), 4), UINT32, "philox")
    return _fill(program, out, *shapes.stream(key, counter))


def uniform(
    program: Program, shape: int | shapes.Shape, *, key: tuple[int, int], counter: int = 0
) -> Tensor:
    out = program.empty(shapes.sizes(shape), FLOAT32, "uniform")
    return _fill(program, out, *shapes.stream(key, counter))


def philox_from(program: Program, key: Tensor, counter: Tensor, *, blocks: int) -> Tensor:
    out = program.empty((blocks, 4), UINT32, "philox")
    generator, view = kernel("integer/philox_from.wgsl", EACH=_EACH), View(out, (4,), 4)
    most = min(blocks, MAX_WORKGROUPS * generator.threads * _EACH)
    for box in boxes(program, [blocks], [most], [view], [256]):
        program.launch(
            generator,
            [ceil_div(box.extents[0], generator.threads * _EACH)],
            keys=key,
            counters=counter,
            first=box.starts[0],
            count=box.extents[0],
            out=box.window(view),
        )
    return out


def _fill(program: Program, out: Tensor, key: tuple[int, int], counter: int) -> Tensor:
    def launch(file: str, first: int, count: int, window: Window | None) -> None:
        generator = kernel(f"integer/{file}.wgsl", EACH=_EACH)
        program.launch(
            generator,
            [ceil_div(count, generator.threads * _EACH)],
            counter=struct.unpack("<4I", ((counter + first) % 2**128).to_bytes(16, "little")),
            key=key,
            count=count,
            as_floats=out.dtype == FLOAT32,
            out=window,
        )

    blocks, rest = divmod(out.size, 4)
    view = View(out, (4,), 4)
    for box in boxes(program, [blocks], [blocks], [view], [256]) if blocks else ():
        launch("philox_blocks", box.starts[0], box.extents[0], box.window(view))
    if rest:
        launch("philox_tail", blocks, rest, Window(out, 4 * blocks, out.size))
    return out
