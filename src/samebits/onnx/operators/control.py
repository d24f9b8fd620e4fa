"""Branches and loops. A branch or a count that is data is read, which ends a stretch."""

from collections.abc import Sequence

import numpy as np

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.onnx.bodies import Subgraph, Value, widened
from samebits.onnx.declaring import number, operator


@operator("Identity", packed=True)
def identity(x: Value) -> Value:
    return x


@operator("If")
def if_(condition: Array, *, then_branch: Subgraph, else_branch: Subgraph) -> tuple[Value, ...]:
    return tuple((then_branch if number(condition) else else_branch)())


@operator("Loop", packed=True)
def loop(
    count: Array | None = None, going: Array | None = None, *carried: Value, body: Subgraph
) -> tuple[Value, ...]:
    most, kept = None if count is None else number(count), len(carried)
    # Without a condition of its own, a loop ignores that of its body.
    heeded, going = going is not None, sb.asarray(np.True_) if going is None else going
    passes: list[list[Value]] = []
    if not heeded:
        body.run.count_passes(body.run.limits.loop_passes + 1 if most is None else max(most, 0))
    while (most is None or len(passes) < most) and (not heeded or number(going)):
        body.run.count_passes(heeded)
        going, *made = body(sb.asarray(np.int64(len(passes))), going, *carried)
        carried = tuple(made[:kept])
        passes.append(made[kept:])
    return (*carried, *_stacked(body, 1 + kept, passes))


def _stacked(body: Subgraph, first: int, passes: Sequence[Sequence[Array]]) -> list[Array]:
    """What the passes gave for each of the body's outputs from `first` on, along a new axis."""
    if passes:
        return [sb.stack([widened(x) for x in each]) for each in zip(*passes, strict=True)]
    return [sb.zeros((0, *shape), dtype=dtype) for shape, dtype in body.body.declared[first:]]


@operator("Scan", since=9, packed=True)
def scan(
    *inputs: Array,
    body: Subgraph,
    num_scan_inputs: int,
    scan_input_axes: tuple[int, ...] = (),
    scan_input_directions: tuple[int, ...] = (),
    scan_output_axes: tuple[int, ...] = (),
    scan_output_directions: tuple[int, ...] = (),
) -> tuple[Value, ...]:
    def each(
        arrays: Sequence[Array], axes: Sequence[int], ways: Sequence[int]
    ) -> list[tuple[Array, int, int]]:
        zeros = [0] * len(arrays)
        return list(zip(arrays, axes or zeros, ways or zeros, strict=True))

    kept = len(inputs) - num_scan_inputs
    carried = list(inputs[:kept])
    scanned = [
        sb.moveaxis(x, axis, 0)[:: -1 if backwards else 1]
        for x, axis, backwards in each(inputs[kept:], scan_input_axes, scan_input_directions)
    ]
    body.run.count_passes(len(scanned[0]))
    passes = []
    for items in zip(*scanned, strict=True):
        made = body(*carried, *items)
        carried = made[:kept]
        passes.append(made[kept:])
    stacks = each(_stacked(body, kept, passes), scan_output_axes, scan_output_directions)
    return (*carried, *(sb.moveaxis(x[:: -1 if back else 1], 0, axis) for x, axis, back in stacks))
