"""Pooling over the last two axes of (planes, height, width). docs/nn-rows.md defines it."""

from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.reference.words import Floats, canonical

MODES = ("max", "index", "sum")

Places = NDArray[np.int64]


class Windows(NamedTuple):
    """`number` windows along an axis. With no `size` they are adaptive, and share it out."""

    number: int
    size: int = 0
    stride: int = 1
    dilation: int = 1
    before: int = 0

    def taps(self, length: int) -> tuple[Places, Places]:
        """Each window's first place within an axis, and how many of its places are within it."""
        at = np.arange(self.number, dtype=np.int64)
        if not self.size:
            first = at * length // self.number
            return first, -(-(at + 1) * length // self.number) - first
        start = at * self.stride - self.before
        skipped = np.maximum(-(start // self.dilation), 0)
        end = np.minimum(-((start - length) // self.dilation), self.size)
        return (start + skipped * self.dilation).clip(0, length - 1), (end - skipped).clip(0)

    def most(self, length: int) -> int:
        """No window has more places than this within the axis."""
        return min(self.size or -(-length // self.number) + 1, -(-length // self.dilation))


def _turns(windows: Windows, length: int) -> Iterator[tuple[Places, NDArray[np.bool_]]]:
    """Each window's places in rising order, and whether it has that many."""
    first, count = windows.taps(length)
    for tap in range(count.max()):
        yield np.minimum(first + tap * windows.dilation, length - 1), tap < count


@np.errstate(all="ignore")
def pool(x: Floats, *, mode: str, rows: tuple[int, ...], columns: tuple[int, ...]) -> NDArray[Any]:
    down, across = Windows(*rows), Windows(*columns)
    shape, (_, height, width) = (len(x), down.number, across.number), x.shape
    result = np.full(shape, 0 if mode == "sum" else -np.inf, np.float32)
    index = np.full(shape, -1, np.int32)
    for row, has_row in _turns(down, height):
        lines, total = x[:, row], np.zeros(shape, np.float32)
        for column, has_column in _turns(across, width):
            tap, inside = lines[:, :, column], has_row[:, None] & has_column
            if mode == "sum":
                total += np.where(inside, tap, np.float32(0))
                continue
            above = ~(tap <= result) | ((tap == result) & np.signbit(result) & ~np.signbit(tap))
            wins = inside & ((index < 0) | above & ~np.isnan(result))
            np.copyto(result, tap, where=wins)
            np.copyto(index, row[:, None] * width + column, where=wins)
        if mode == "sum":
            result += total
    return index if mode == "index" else canonical(result)
