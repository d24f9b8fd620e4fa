"""Runs a scalar function at each index of strided arrays. A copy is the simplest such function."""

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import cache

from samebits.dtypes import UINT32, DType
from samebits.graph.layout import Layout, dense, merged
from samebits.kernels import machine, moving
from samebits.kernels.boxes import Box, View, boxes, ceil_div
from samebits.kernels.generating import AXES, Quads, generated
from samebits.kernels.program import MAX_WORKGROUPS, Argument, Program, Strided, Tensor, Window
from samebits.reference.shapes import Shape
from samebits.scalar.function import Function
from samebits.scalar.terms import Step

# The words that `places.wgsl` has for an axis: a stride for each array, and last the extent.
_AXIS_WORDS = 12

# Boxes of this many elements begin on a whole word of any type.
_GRAIN = 4

# Fewer elements than this do not pay for compiling a second kernel.
QUADS_FROM = 1 << 16


def each(
    program: Program,
    function: Function,
    shape: Shape,
    operands: Sequence[Strided],
    literals: tuple[int, ...] = (),
    quads_from: int = QUADS_FROM,
) -> list[Tensor]:
    """The function's results, row-major. The operands have the results' shape."""
    extents, strides = merged(shape, [*(x.layout.strides for x in operands), dense(shape).strides])
    walk = dense(tuple(extents))
    views = [
        Strided(x.tensor, Layout(walk.shape, tuple(steps), x.layout.offset))
        for x, steps in zip(operands, strides, strict=False)
    ]
    made = [Strided(Tensor("", walk.shape, dtype), walk) for dtype in function.outputs]
    parts = _boxes(program, walk.shape, [*views, *made])
    if len(parts) > 1 and len(extents) > 1 and any(x.itemsize < 4 for x in function.outputs):
        # Two boxes could then share a word of a packed result, so packing is a pass of its own.
        wide = tuple(UINT32 if dtype.itemsize < 4 else dtype for dtype in function.outputs)
        results = each(program, replace(function, outputs=wide), shape, operands, literals)
        return [
            x if x.dtype == dtype else each(program, _copy(UINT32, dtype), shape, [x.whole])[0]
            for x, dtype in zip(results, function.outputs, strict=True)
        ]
    results = [program.empty(shape, dtype, function.name) for dtype in function.outputs]
    for box in parts:
        outputs = [Strided(x, walk) for x in results]
        quads = _quads(box, [*views, *outputs]) if walk.size >= quads_from else None
        _launch(program, function, literals, box, views, outputs, quads and quads[: len(views)])
    return results


def row_major(program: Program, x: Strided) -> Tensor:
    """The view as a tensor of its own. That takes a copy only if it is not one run of words."""
    start, rest = divmod(x.layout.offset * x.tensor.dtype.itemsize, 4)
    if x.layout.is_dense and not rest:
        return replace(x.tensor, shape=x.shape, start=x.tensor.start + start)
    return copied(program, x)


def copied(program: Program, x: Strided) -> Tensor:
    """A transpose goes by tiles, as the one part of a concat would."""
    if moving.is_transposed(x):
        return moving.concat(program, x, axis=0)
    return each(program, _copy(x.tensor.dtype, x.tensor.dtype), x.shape, [x])[0]


def forwards(program: Program, x: Strided) -> Strided:
    """The same values, with no negative stride."""
    return copied(program, x).whole if min(x.layout.strides, default=0) < 0 else x


@cache
def _copy(source: DType, result: DType) -> Function:
    words = range(max(source.itemsize // 4, 1))
    steps = tuple(Step("input", number=word) for word in words)
    return Function((source,), (result,), steps, tuple(words), "copy")


def _boxes(program: Program, shape: Shape, arrays: Sequence[Strided]) -> list[Box]:
    """An element is given at least a word here, which errs on the safe side for packed types."""
    most, room = [1] * len(shape), MAX_WORKGROUPS * (256 if program.arithmetic == "soft" else 1024)
    for axis in range(len(shape))[::-1][:AXES]:
        most[axis] = min(shape[axis], room)
        room //= most[axis]
    views = []
    for tensor, layout in arrays:
        run, (first, end) = max(tensor.dtype.itemsize // 4, 1), layout.reach
        span = Tensor("", (run * (end - first),), start=_window(tensor, first, end).skipped)
        views.append(View(span, tuple(run * abs(stride) for stride in layout.strides), run))
    return list(boxes(program, shape, most, views, [_GRAIN] * len(shape)))


def _quads(box: Box, arrays: Sequence[Strided]) -> Quads:
    """Each array's last stride, if that is 0, or is 1 with every four elements aligned."""
    if not box.extents or box.extents[-1] % 4:
        return None
    for tensor, layout in arrays:
        *outer, last = layout.strides
        if last and (last != 1 or math.gcd(tensor.start, _part(layout, box).offset, *outer) % 4):
            return None
    return tuple(x.layout.strides[-1] for x in arrays)


def _window(tensor: Tensor, first: int, end: int) -> Window:
    """The words that hold these elements."""
    size = tensor.dtype.itemsize
    return Window(tensor, first * size // 4, ceil_div(end * size, 4))


def _launch(
    program: Program,
    function: Function,
    literals: tuple[int, ...],
    box: Box,
    operands: Sequence[Strided],
    results: Sequence[Strided],
    quads: Quads,
) -> None:
    arguments: dict[str, Argument] = {}
    inputs: list[Strided | None] = list(operands)
    if program.arithmetic == "soft":
        kernel, each_thread = machine.machine(), max(4 // function.outputs[0].itemsize, 1)
        steps, words = machine.encoded(function, literals)
        arguments["steps"] = program.constant("steps", steps)
        inputs += [None] * (machine.INPUTS - len(inputs))
        quads = None
    else:
        kernel, each_thread, words = generated(function, program.arithmetic, quads), 4, literals
    program.functions.setdefault((function, quads), (kernel.module.name, literals))

    named = {f"in{at}": x for at, x in enumerate(inputs)}
    named |= {f"out{at}": x for at, x in enumerate(results)}
    starts, strides = [], []
    for name, x in named.items():
        arguments[name], start = _bound(x, box) if x else (None, 0)
        starts.append(start)
        strides.append(x.layout.strides if x else (0,) * len(box.extents))
    starts.append(_part(results[0].layout, box).offset)
    strides.append(results[0].layout.strides)

    axes = [
        [*_padded(steps, _AXIS_WORDS - 1), extent]
        for *steps, extent in zip(*strides, box.extents, strict=True)
    ][::-1][:AXES]
    unused = [0] * _AXIS_WORDS * (AXES - len(axes))
    count = math.prod(box.extents)
    program.launch(
        kernel,
        [ceil_div(count, each_thread * kernel.threads)],
        axes=[*(word for axis in axes[:-1] for word in axis), *unused, *axes[-1]],
        starts=_padded(starts, _AXIS_WORDS),
        literals=_padded(words, max(4 * ceil_div(len(words), 4), 4)),
        rank=len(axes),
        count=count,
        **arguments,
    )


def _part(layout: Layout, box: Box) -> Layout:
    moved = sum(at * stride for at, stride in zip(box.starts, layout.strides, strict=True))
    return Layout(box.extents, layout.strides, layout.offset + moved)


def _bound(x: Strided, box: Box) -> tuple[Window, int]:
    """The words that the box touches, and how many elements into their binding its first is."""
    part = _part(x.layout, box)
    window = _window(x.tensor, *part.reach)
    return window, part.offset - 4 * (window.start - window.skipped) // x.tensor.dtype.itemsize


def _padded(words: Sequence[int], length: int) -> list[int]:
    return [word % 2**32 for word in words] + [0] * (length - len(words))
