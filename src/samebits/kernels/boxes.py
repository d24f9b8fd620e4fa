"""Cuts an operation's index space into boxes that each fit one dispatch."""

import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from samebits.kernels.program import ALIGNMENT_WORDS, Program, Strided, Tensor, Window


@dataclass(frozen=True)
class View:
    """How an operation reads a tensor: a stride for each axis, and `run` words at each index.

    Its binding may hold `most_words`, if that is more than the program's limit.
    """

    tensor: Tensor
    strides: tuple[int, ...]
    run: int = 1
    most_words: int = 0

    @classmethod
    def of(cls, x: Strided, strides: tuple[int, ...]) -> "View":
        """Of 32-bit values, none of whose strides is negative, under other axes."""
        first, end = x.layout.reach
        return cls(replace(x.tensor, shape=(end - first,), start=x.tensor.start + first), strides)

    def reach(self, extents: Sequence[int]) -> int:
        """The words from the first that a box of these extents touches to the last."""
        if any(stride and not n for n, stride in zip(extents, self.strides, strict=True)):
            return 0
        return self.run + sum((n - 1) * s for n, s in zip(extents, self.strides, strict=True))


@dataclass(frozen=True)
class Box:
    starts: tuple[int, ...]
    extents: tuple[int, ...]

    def window(self, view: View | None) -> Window | None:
        if view is None:
            return None
        start = sum(at * stride for at, stride in zip(self.starts, view.strides, strict=True))
        return Window(view.tensor, start, min(start + view.reach(self.extents), view.tensor.size))


def ceil_div(a: int, b: int) -> int:
    return -(-a // b)


def row_major(shape: Sequence[int]) -> tuple[int, ...]:
    return tuple(math.prod(shape[axis + 1 :]) for axis in range(len(shape)))


def box_extents(
    program: Program,
    most: Sequence[int],
    views: Sequence[View | None],
    grains: Sequence[int] | None = None,
) -> tuple[int, ...]:
    """The largest extents, up to `most`, at which every view fits a binding.

    An extent that has to shrink stays a multiple of its grain for as long as it can.
    """
    extents = [max(n, 1) for n in most]
    for view in filter(None, views):
        limit = max(program.binding_words, view.most_words)
        if view.tensor.start % ALIGNMENT_WORDS + view.tensor.size <= limit:
            continue
        room = limit - ALIGNMENT_WORDS
        while (reach := view.reach(extents)) > room:
            spread = [(n - 1) * stride for n, stride in zip(extents, view.strides, strict=True)]
            axis = spread.index(max(spread))
            if not spread[axis]:
                raise OverflowError(f"a run of {view.run} words does not fit one binding")
            smaller = max(extents[axis] * room // reach, 1)
            grain = grains[axis] if grains else 1
            extents[axis] = smaller - smaller % grain or smaller
    return tuple(extents)


def boxes(
    program: Program,
    shape: Sequence[int],
    most: Sequence[int],
    views: Sequence[View | None],
    grains: Sequence[int] | None = None,
) -> Iterator[Box]:
    """Boxes that cover `shape`, in rising order on every axis. An empty axis gives empty boxes."""
    steps = box_extents(program, list(map(min, shape, most)), views, grains)
    axes = [range(0, max(n, 1), step) for n, step in zip(shape, steps, strict=True)]
    for starts in itertools.product(*axes):
        sizes = zip(shape, starts, steps, strict=True)
        yield Box(starts, tuple(min(step, n - at) for n, at, step in sizes))
