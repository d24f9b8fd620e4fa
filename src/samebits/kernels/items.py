"""What the kernels that read elements of any type share. See `items.wgsl`."""

from collections.abc import Iterator
from typing import NamedTuple

from samebits.dtypes import DType
from samebits.kernels.boxes import ceil_div
from samebits.kernels.program import Argument, Program, Tensor, Window

ALL_ONES = 0xFFFFFFFF


class Part(NamedTuple):
    """Some whole rows, or `length` items of one row from the index `first` on."""

    row: int
    rows: int
    first: int
    length: int

    def of(self, x: Tensor) -> Window:
        start = self.row * x.shape[1] + self.first
        return elements(x, start, start + self.rows * self.length)

    def bound(self, name: str, x: Tensor) -> dict[str, Argument]:
        start = self.row * x.shape[1] + self.first
        return bound(name, x, start, start + self.rows * self.length)


def part_length(program: Program) -> int:
    """A power of two, so many items of three words as fit one binding."""
    return 1 << program.binding_words.bit_length() - 3


def parts(program: Program, rows: int, length: int, weight: int = 1) -> Iterator[Part]:
    """Covers a matrix. A row counts as at least `weight` items."""
    most = part_length(program)
    height = max(most // max(length, weight), 1)
    for row in range(0, rows, height):
        for first in range(0, length, most):
            yield Part(row, min(height, rows - row), first, min(most, length - first))


def power_above(length: int, most: int) -> int:
    """The least power of two that holds the length, up to `most`."""
    return min(1 << (length - 1).bit_length(), most)


def elements(x: Tensor, start: int, stop: int) -> Window:
    return Window(x, start * x.dtype.itemsize // 4, ceil_div(stop * x.dtype.itemsize, 4))


def bound(name: str, x: Tensor, start: int, stop: int) -> dict[str, Argument]:
    """Some elements, and the byte of their binding at which they begin."""
    window = elements(x, start, stop)
    return {name: window, f"{name}_byte": 4 * window.skipped + start * x.dtype.itemsize % 4}


def described(dtype: DType) -> dict[str, Argument]:
    return {"bytes": dtype.itemsize, "kind": {"i": 1, "f": 2}.get(dtype.kind, 0)}
