"""Pooling. An item is a row of results, and each looks its window up in a table for each axis."""

from collections.abc import Callable
from functools import cache, lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import machine, memory, trials
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.folding import height_of, of_height
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine
from samebits.cpu.values import FLOAT, INDEX, WORD, Variable
from samebits.dtypes import FLOAT32, INT32
from samebits.reference import pooling as reference
from samebits.reference.pooling import Places, Windows
from samebits.reference.words import Floats

# The heights of -inf and of the first NaN. All NaNs count as that one.
_LOWEST, _NAN = -(2**31), 0x7F000002


def pool(x: Floats, *, mode: str, rows: tuple[int, ...], columns: tuple[int, ...]) -> NDArray[Any]:
    return _pool(machine.target(), mode)(x, rows, columns)


@lru_cache(64)
def _table(windows: Windows, length: int) -> Places:
    """Each window's first place, and one that is past its last."""
    first, count = windows.taps(length)
    return np.stack([first, first + count * windows.dilation], 1)


def _run(routine: Routine, mode: str, x: Floats, *both: tuple[int, ...]) -> NDArray[Any]:
    (planes, height, width), (down, across) = x.shape, (Windows(*each) for each in both)
    out = memory.empty((planes, down.number, across.number), INT32 if mode == "index" else FLOAT32)
    cost = 20 + across.number * down.most(height) * across.most(width)
    tables = _table(down, height), _table(across, width)
    routine(planes * down.number, cost, row_major(x), out, *tables, down.dilation, across.dilation)
    return out


@cache
def _pool(target: Target, mode: str) -> Callable[..., NDArray[Any]]:
    code = Body(target)
    x, out, row_taps, column_taps = (code.array(kind) for kind in (WORD, WORD, INDEX, INDEX))
    down, across = code.number(), code.number()
    (_, height, width), (_, rows, columns) = x.shape(3), out.shape(3)
    for item in code.items():
        plane, vertical = x + item // rows * height * width, row_taps + item % rows * 2
        for column in code.loop(0, columns):
            result, top = Variable(code.constant(0, FLOAT)), Variable(code.constant(_LOWEST, WORD))
            index = Variable(code.index(-1))
            for r in code.loop(vertical[0], vertical[1], down):
                total = Variable(code.constant(0, FLOAT))
                for c in code.loop(column_taps[2 * column], column_taps[2 * column + 1], across):
                    tap = plane[r * width + c]
                    total.value += tap.view(FLOAT)
                    mine = height_of(tap).min(_NAN)
                    wins = (mine > top.value) | (index.value < 0)
                    index.value = wins.select(r * width + c, index.value)
                    top.value = top.value.max(mine)
                result.value += total.value
            # LLVM drops the work of the other modes.
            out[item * columns + column] = {
                "max": of_height(top.value).view(FLOAT).canonical(),
                "index": index.value.to(WORD),
                "sum": result.value.canonical(),
            }[mode]

    def wanted(x: Floats, rows: tuple[int, ...], columns: tuple[int, ...]) -> NDArray[Any]:
        return reference.pool(x, mode=mode, rows=rows, columns=columns)

    calls = [(trials.hard(5, 3, 11, 13), (7, 2, 2, 2, 3), (5,))]
    return trials.tested(f"pool ({mode})", partial(_run, Routine(code), mode), wanted, calls)
