"""One kernel for each scalar function, whatever the shapes and strides. `tiling` plans its walk."""

from collections.abc import Callable, Sequence
from functools import cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import functions, machine, memory, trials
from samebits.cpu.kernels import tiling
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine
from samebits.cpu.values import INDEX, WORD, Pointer, Value, Variable
from samebits.graph.evaluation import Kernel, Values
from samebits.reference.shapes import Shape
from samebits.scalar.evaluation import evaluate
from samebits.scalar.function import Function, function_of, leaves
from samebits.scalar.trials import inputs_for

_BYTE = "i8"

# Literals for the self-test: a float that rounds, a subnormal, and all ones.
_LITERALS = (0x3FAAAAAB, 0x80000003, 0xFFFFFFFF)


def kernel(function: Function, shape: Shape, literals: Sequence[int]) -> Kernel:
    return partial(_compiled(machine.target(), function), shape, literals)


def row_major(x: NDArray[Any]) -> NDArray[Any]:
    """`x`, or a copy if it is not one run. NumPy is slow to transpose a large array."""
    if x.flags.c_contiguous:
        return x
    if x.nbytes < memory.LEAST_BYTES:
        return x.copy()
    copy = function_of("copy", [x.dtype], leaves("input", [x.dtype]))
    return kernel(copy, x.shape, ())(x)[0]


@cache
def _compiled(target: Target, function: Function) -> Callable[..., list[Values]]:
    routine, lanes = Routine(_write(Body(target), function)), target.lanes
    sizes = tuple(dtype.itemsize for dtype in function.inputs)
    # Nanoseconds for each vector: its arithmetic, then its memory.
    cost = len(function.steps) // 4 + 2 * (len(sizes) + len(function.outputs))

    def run(shape: Shape, literals: Sequence[int], *views: Values) -> list[Values]:
        plan = tiling.plan(shape, tuple([x.strides for x in views]), sizes, lanes)
        room = shape if plan.size >= lanes else (lanes,)
        outputs = [memory.empty(room, dtype) for dtype in function.outputs]
        each = plan.vectors * cost + plan.copies
        routine(plan.tiles, each, plan.fields, *views, *outputs, *literals, scratch=plan.scratch)
        return outputs if room is shape else [x[: plan.size].reshape(shape) for x in outputs]

    def reference(shape: Shape, literals: Sequence[int], *views: Values) -> list[Values]:
        return evaluate(function, shape, views, literals)

    inputs = inputs_for(function)
    shape = inputs[0].shape if inputs else (67,)
    literals = [np.resize(np.roll(_LITERALS, -n), function.literals).tolist() for n in (0, 1)]
    backwards = [x[::-1][:67] for x in inputs]
    calls = [(shape, literals[0], *inputs), ((min(*shape, 67),), literals[1], *backwards)]
    return trials.tested(function.name, run, reference, calls)


def _write(code: Body, function: Function) -> Body:
    fields = code.array(INDEX)
    inputs = [(code.array(_BYTE), f"i{8 * dtype.itemsize}") for dtype in function.inputs]
    outputs = [code.array(f"i{8 * dtype.itemsize}") for dtype in function.outputs]
    literals = [code.number().to(WORD) for _ in range(function.literals)]
    axes, rows, run, pitch = (fields[at] for at in range(tiling.HEAD))
    operands = [fields + (tiling.HEAD + at * tiling.OPERAND) for at in range(len(inputs))]
    walk = fields + (tiling.HEAD + len(inputs) * tiling.OPERAND)
    for tile in code.items():
        corner, *offsets = _corner(code, walk, axes, tile, 1 + len(inputs))
        sources = [
            _source(code, array + offset, kind, fields, operand)
            for (array, kind), offset, operand in zip(inputs, offsets, operands, strict=True)
        ]
        last = (run - code.lanes).max(0)
        for row in code.loop(0, rows):
            starts = [(start + row * down, along) for start, down, along in sources]
            first = corner + row * pitch
            for column in code.loop(0, run, code.lanes):
                # The last vector steps back to end with the run, and does some elements again.
                at = column.min(last)
                loaded = [(start + (at & along)).load() for start, along in starts]
                given = {
                    "input": [word for x in loaded for word in _words(x)],
                    "literal": literals,
                    "position": [(first + at).to(WORD) + code.lane_numbers],
                }
                words = (x.bits for x in functions.write(code, function, code.lanes, given))
                for output in outputs:
                    value = next(words).to(output.kind)
                    if output.kind == INDEX:
                        value |= next(words).to(INDEX) << 32
                    (output + first + at).store(value)
    return code


def _words(x: Value) -> list[Value]:
    return [x.to(WORD), (x >> 32).to(WORD)] if x.kind == INDEX else [x.to(WORD)]


def _corner(code: Body, walk: Pointer, axes: Value, tile: Value, arrays: int) -> list[Value]:
    """Where a tile starts: in elements of the outputs, and then in bytes of each input."""
    offsets, left = [Variable(code.index(0)) for _ in range(arrays)], Variable(tile)
    for axis in code.loop(0, axes):
        fields = walk + axis * (tiling.AXIS + arrays)
        tiles, extent, last = (fields[at] for at in range(tiling.AXIS))
        start = (left.value % tiles * extent).min(last)
        left.value //= tiles
        for at, offset in enumerate(offsets, tiling.AXIS):
            offset.value += start * fields[at]
    return [offset.value for offset in offsets]


def _source(
    code: Body, corner: Pointer, kind: str, fields: Pointer, operand: Pointer
) -> tuple[Pointer, Value, Value]:
    """Where an input's tile is in runs, after a copy if need be; its pitch; and its column mask."""
    copies, table, room, down, along = (operand[at] for at in range(tiling.OPERAND))
    staged = (code.scratch.view(_BYTE) + room).view(kind)
    moves = fields + table
    for at in code.loop(0, copies * 2, 2):
        staged[moves[at + 1]] = (corner + moves[at]).view(kind)[0]
    return code.pointer((copies > 0).select(staged.address, corner.address), kind), down, along
