"""Views: which elements of a row-major result an operand reads. Making one moves no data."""

from __future__ import annotations

import math
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.reference.shapes import Shape


class Layout(NamedTuple):
    """The element at an index is `offset + index · strides` elements in.

    An axis of one element has the stride 0, so that equal views are equal tuples.
    """

    shape: Shape
    strides: tuple[int, ...]
    offset: int = 0

    @classmethod
    def of(cls, shape: Sequence[int], strides: Sequence[int], offset: int = 0) -> Layout:
        kept = [stride if n > 1 else 0 for n, stride in zip(shape, strides, strict=True)]
        return cls(tuple(shape), tuple(kept), offset)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def is_dense(self) -> bool:
        """Whether it reads one run of elements, in order."""
        return self.strides == dense(self.shape).strides

    @property
    def reach(self) -> tuple[int, int]:
        """The first element that it reads, and the one after the last."""
        moves = [(n - 1) * stride for n, stride in zip(self.shape, self.strides, strict=True)]
        back, on = sum(min(move, 0) for move in moves), sum(max(move, 0) for move in moves)
        return self.offset + back, self.offset + on + 1

    @property
    def may_overlap(self) -> bool:
        """False if each stride steps over all the shorter ones, so that no element comes twice."""
        covered = 1
        for stride, n in sorted(zip(map(abs, self.strides), self.shape, strict=True)):
            if n > 1 and stride < covered:
                return True
            covered += (n - 1) * stride
        return False

    def permuted(self, axes: Sequence[int]) -> Layout:
        shape, strides = (tuple(each[axis] for axis in axes) for each in self[:2])
        return Layout(shape, strides, self.offset)

    def sliced(self, axis: int, part: slice) -> Layout:
        picked = range(self.shape[axis])[part]
        shape, strides = list(self.shape), list(self.strides)
        shape[axis], strides[axis] = len(picked), strides[axis] * picked.step
        return Layout.of(shape, strides, self.offset + picked.start * self.strides[axis])

    def broadcast(self, shape: Shape) -> Layout:
        return Layout(shape, (0,) * (len(shape) - len(self.shape)) + self.strides, self.offset)

    def reshaped(self, shape: Shape) -> Layout | None:
        """The same elements in the same order, unless no strides can give that."""
        if self.is_dense:
            return Layout(shape, dense(shape).strides, self.offset)
        extents, (steps,) = merged(self.shape, [self.strides])
        strides, left, stride = [], 1, 0
        for n in reversed(shape):
            if left == 1 and n > 1:
                left, stride = extents.pop(), steps.pop()
            if left % n:
                return None
            strides.append(stride)
            left, stride = left // n, stride * n
        return Layout.of(shape, strides[::-1], self.offset)

    def read(self, values: NDArray[Any]) -> NDArray[Any]:
        """This view of a row-major array. NumPy refuses one that reaches outside it."""
        size = values.itemsize
        strides = [size * stride for stride in self.strides]
        return np.ndarray(self.shape, values.dtype, values, size * self.offset, strides)


@lru_cache(1024)
def dense(shape: Shape) -> Layout:
    return Layout.of(shape, [math.prod(shape[axis + 1 :]) for axis in range(len(shape))])


def merged(
    shape: Sequence[int], strides: Sequence[Sequence[int]]
) -> tuple[list[int], list[list[int]]]:
    """The same walk through each of several views, over the fewest axes, which is at least one."""
    axes: list[tuple[int, list[int]]] = []
    for axis, extent in enumerate(shape):
        steps = [each[axis] for each in strides]
        if extent > 1 and axes and axes[-1][1] == [extent * step for step in steps]:
            axes[-1] = (axes[-1][0] * extent, steps)
        elif extent > 1:
            axes.append((extent, steps))
    axes = axes or [(1, [1] * len(strides))]
    return [n for n, _ in axes], [[steps[i] for _, steps in axes] for i in range(len(strides))]
