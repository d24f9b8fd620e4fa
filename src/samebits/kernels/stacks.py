"""Stacks of matrix products with any strides, cut to fit dispatches: see `products/stacks.wgsl`."""

import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from samebits.dtypes import BFLOAT16, FLOAT16, FLOAT32
from samebits.graph.layout import Layout, dense, merged
from samebits.kernels.boxes import View, boxes, ceil_div
from samebits.kernels.elementwise import copied
from samebits.kernels.program import MAX_WORKGROUPS, Argument, Program, Strided, Tensor, Window

# The axes of a stack that one dispatch can walk, beside that of a split.
_AXES = 3

# What `products/widening.wgsl` calls each type.
KINDS = {FLOAT32: 0, BFLOAT16: 1, FLOAT16: 2}


class Stack(NamedTuple):
    """Two factors and their product, each as a view over the axes (..., row, column, k)."""

    a: Strided
    b: Strided
    out: Strided

    @classmethod
    def of(cls, lines: Sequence[Strided], out: Tensor) -> "Stack":
        """Of lines (..., M, K) and (..., N, K). Matrices that share their B become one."""
        a, b = lines
        *batch, rows, depth = a.shape
        (*stack_b, column, k_b), (*stack_a, k_a) = b.layout.strides, a.layout.strides
        strides = [stack_a, [*stack_b, 0], dense(out.shape).strides[:-1]]
        extents, steps = merged([*batch, rows], strides)
        if steps[1][-1]:
            extents, steps = [*extents, 1], [[*each, 0] for each in steps]
        shape = (*extents, b.shape[-2], depth)
        return cls(
            Strided(a.tensor, Layout.of(shape, [*steps[0], 0, k_a], a.layout.offset)),
            Strided(b.tensor, Layout.of(shape, [*steps[1], column, k_b], b.layout.offset)),
            Strided(out, Layout.of(shape, [*steps[2], 1, 0])),
        )

    @property
    def products(self) -> int:
        return math.prod(self.a.shape[:-3])

    @property
    def sizes(self) -> tuple[int, int, int]:
        rows, columns, depth = self.a.shape[-3:]
        return rows, columns, depth

    @property
    def T(self) -> "Stack":
        """The same terms, with the factors exchanged."""
        *batch, row, column, k = range(len(self.a.shape))
        a, b, out = (Strided(x, layout.permuted([*batch, column, row, k])) for x, layout in self)
        return Stack(b, a, out)

    def pieces(
        self, program: Program, most: Sequence[int], grain: int, products: int = MAX_WORKGROUPS
    ) -> Iterator[tuple["Stack", bool]]:
        """Parts of at most so many rows, columns and k, and whether each resumes earlier ones.

        k is cut only at multiples of `grain`, whatever the strides and the size of a binding.
        """
        *batch, rows, columns, depth = self.a.shape
        limits = [1] * len(batch)
        for axis in range(len(batch))[::-1][:_AXES]:
            limits[axis] = min(batch[axis], products)
            products //= limits[axis]
        shape = (*batch, rows, columns, ceil_div(depth, grain))
        factors = [_words(x, grain, program.headroom.factor_words) for x in (self.a, self.b)]
        views = [*factors, _words(self.out, grain)]
        grains = (*[1] * len(batch), 128, 128, 1)
        for box in boxes(program, shape, (*limits, *most[:2], most[2] // grain), views, grains):
            starts = (*box.starts[:-1], box.starts[-1] * grain)
            extents = (*box.extents[:-1], min(box.extents[-1] * grain, depth - starts[-1]))
            yield Stack(*(_part(x, starts, extents) for x in self)), starts[-1] > 0

    def arguments(self, stretch: int = 0) -> dict[str, Argument]:
        """With a `stretch`, each so many k are a product, and the output's k goes by stretches."""
        (rows, columns, depth), (a, b, out) = self.sizes, (x.layout.strides for x in self)
        (window_a, start_a), (window_b, start_b) = bound(self.a), bound(self.b)
        count = ceil_div(depth, stretch or depth)
        sums = self.out._replace(layout=self.out.layout.sliced(-1, slice(count)))

        def stack(values: Sequence[int], split: int, unused: int = 0) -> list[int]:
            return _wrapped([split, *values[-4::-1], *[unused] * _AXES][: _AXES + 1])

        return {
            "extents": stack(self.a.shape, count, 1),
            "stack_a": stack(a, a[-1] * stretch),
            "stack_b": stack(b, b[-1] * stretch),
            "stack_out": stack(out, out[-1]),
            "strides": _wrapped([a[-3], a[-1], b[-2], b[-1]]),
            "out_strides": out[-3:-1],
            "starts": (start_a, start_b),
            "rows": rows,
            "columns": columns,
            "depth": depth,
            "stretch": stretch or depth,
            "a": window_a,
            "b": window_b,
            "out": bound(sums)[0],
        }


def bound(x: Strided) -> tuple[Window, int]:
    """The words that a view touches, and how many elements into their binding its first is."""
    (first, end), size = x.layout.reach, x.tensor.dtype.itemsize
    window = Window(x.tensor, first * size // 4, ceil_div(end * size, 4))
    return window, x.layout.offset - 4 * (window.start - window.skipped) // size


def lines_of(program: Program, a: Strided, b: Strided, grain: int) -> list[Strided]:
    """A's rows and B's columns, copied if no binding would hold `grain` values of one."""
    *batch, k, column = range(len(b.shape))
    lines = a, b._replace(layout=b.layout.permuted([*batch, column, k]))
    room = max(program.binding_words, program.headroom.factor_words) // 2
    return [x if _words(x, grain).run <= room else along_k(program, x) for x in lines]


def in_runs(x: Strided, unit: int) -> bool:
    """Whether its last axis is whole runs of `unit` elements, which are aligned in memory."""
    *strides, k = x.layout.strides
    start = 4 * x.tensor.start // x.tensor.dtype.itemsize + x.layout.offset
    return k == 1 and not any(n % unit for n in (*strides, start, x.shape[-1]))


def along_k(program: Program, x: Strided) -> Strided:
    """A row-major copy, in which what was broadcast still is."""
    *batch, depth = x.shape
    shape = (
        *(n if stride else 1 for n, stride in zip(batch, x.layout.strides, strict=False)),
        depth,
    )
    copy = copied(program, x._replace(layout=x.layout._replace(shape=shape)))
    return Strided(copy, dense(shape).broadcast(x.shape))


def _words(x: Strided, grain: int, most: int = 0) -> View:
    """No less than a view's reach in words, with its last axis in steps of `grain`."""
    size, window = x.tensor.dtype.itemsize, bound(x)[0]
    *strides, k = (abs(stride) * size for stride in x.layout.strides)
    span = Tensor("", (window.stop - window.start,), start=window.skipped)
    run = ceil_div((min(grain, x.shape[-1]) - 1) * k, 4) + 2
    return View(span, tuple(ceil_div(step, 4) for step in (*strides, k * grain)), run, most)


def _part(x: Strided, starts: Sequence[int], extents: Sequence[int]) -> Strided:
    moved = sum(at * stride for at, stride in zip(starts, x.layout.strides, strict=True))
    return Strided(x.tensor, Layout(tuple(extents), x.layout.strides, x.layout.offset + moved))


def _wrapped(numbers: Sequence[int]) -> list[int]:
    return [number % 2**32 for number in numbers]
