"""Cuts an elementwise step into tiles, so that one loop over vectors serves any strides.

A tile is a box of indices. In the outputs it is some rows, each of which is one run of elements. An
input that is not in such runs is first copied to scratch, by a table of moves that serves every
tile. For that, all tiles have one size: the last along an axis steps back, and does some elements
again.
"""

import math
from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.cpu.routine import even_part, parts
from samebits.graph.layout import dense, merged
from samebits.reference.shapes import Shape

# How many fields a plan has: at its head, for each input, and for each axis before its strides.
HEAD, OPERAND, AXIS = 4, 5, 3

# Elements in a tile; in a row of one that an input crosses; and in an axis that can be a row alone.
_TILE, _CROSSED, _LONG = 2048, 64, 32


class Plan(NamedTuple):
    """`fields` is what the kernel reads. `vectors`, `copies` and `scratch` are for one tile."""

    fields: NDArray[np.int64]
    size: int
    tiles: int
    vectors: int
    copies: int
    scratch: int


@lru_cache(512)
def plan(shape: Shape, strides: tuple[Shape, ...], sizes: tuple[int, ...], lanes: int) -> Plan:
    """For inputs with these strides and elements of these sizes, both in bytes."""
    extents, (places, *steps) = merged(shape, [dense(shape).strides, *strides])
    # A first axis of one element gives the rows an axis even where the run takes all the others.
    extents, places, steps = [1, *extents], [0, *places], [[0, *each] for each in steps]
    box, down, inner = _box(extents, steps, sizes)
    rows, run = box[down], math.prod(box[inner:])
    walk = [
        field
        for axis in reversed(range(len(box)))
        if box[axis] < extents[axis]
        for field in (
            *(parts(extents[axis], box[axis]), box[axis], extents[axis] - box[axis]),
            *(each[axis] for each in (places, *steps)),
        )
    ]
    head = [len(walk) // (AXIS + 1 + len(steps)), rows, run, places[down]]
    tables, table, scratch, copies = [], HEAD + OPERAND * len(steps) + len(walk), 0, 0
    for each, size in zip(steps, sizes, strict=True):
        in_runs = all(each[a] == places[a] * size for a in range(inner, len(box)) if box[a] > 1)
        if in_runs and run >= lanes and each[down] % size == 0:
            head += [0, 0, 0, each[down] // size, -1]
            continue
        # An input that is the same all along a run needs one vector of it.
        varies, descends = any(each[inner:]), bool(each[down])
        columns = _offsets(box[inner:], each[inner:]) if varies else np.zeros(lanes, np.int64)
        sources = np.add.outer(np.arange(rows if descends else 1) * each[down], columns).ravel()
        order = np.argsort(sources, kind="stable")
        tables.append(np.stack([sources[order], order], axis=1).ravel())
        head += [len(order), table, scratch, len(columns) * descends, -varies]
        table, copies = table + 2 * len(order), copies + len(order)
        scratch += parts(max(len(order), lanes) * size, 64) * 64
    fields = np.concatenate([head + walk, *tables], dtype=np.int64)
    tiles = math.prod(map(parts, extents, box))
    return Plan(fields, math.prod(shape), tiles, rows * parts(run, lanes), copies, scratch)


def _box(
    extents: list[int], steps: list[list[int]], sizes: tuple[int, ...]
) -> tuple[list[int], int, int]:
    """A tile's extents, the axis of its rows, and the first axis of its runs."""
    # An input that is transposed is read in whole cache lines if the rows follow its own runs.
    crossing = [
        axis
        for each, size in zip(steps, sizes, strict=True)
        for axis in range(len(extents) - 1)
        if abs(each[axis]) == size < abs(each[-1])
    ]
    box, inner, most = [1] * len(extents), len(extents), _CROSSED if crossing else _TILE
    while inner > 1 and extents[inner:] == box[inner:] and math.prod(box) < _LONG:
        inner -= 1
        box[inner] = even_part(extents[inner], most // math.prod(box))
    down = next((axis for axis in crossing if axis < inner), inner - 1)
    box[down] = even_part(extents[down], _TILE // math.prod(box))
    return box, down, inner


def _offsets(extents: list[int], strides: list[int]) -> NDArray[np.int64]:
    return np.array(strides, np.int64) @ np.indices(extents).reshape(len(extents), -1)
