"""Convolution, as a blocked product with patches of the input. docs/convolution.md defines it.

`x` is (batch, groups, channels, ...), the weight is (groups, outputs, channels, ...), and the
result is (batch, groups, outputs, ...).
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np

from samebits.reference import fused
from samebits.reference.shapes import Shape
from samebits.reference.words import Floats

Axes = tuple[tuple[int, ...], ...]

# The values of patches that are gathered at once.
_GATHERED = 1 << 20


class Axis(NamedTuple):
    """Of `size` results, the one at p has the tap t at `p·stride + t·dilation − before`."""

    size: int
    stride: int = 1
    dilation: int = 1
    before: int = 0


class Phase(NamedTuple):
    """An ordinary convolution with a slice of the taps, which gives a slice of the results."""

    axes: tuple[Axis, ...]
    taps: tuple[slice, ...]
    results: tuple[slice, ...]


def result_shape(x: Shape, weight: Shape, axes: Axes) -> Shape:
    return (*x[:2], weight[1], *[each[0] for each in axes])


def phases(kernel: Shape, axes: Axes, transposed: bool) -> tuple[list[Phase], bool]:
    """A convolution's phases, and whether they leave gaps: results that no tap reaches."""
    given = [Axis(*each) for each in axes]
    if not transposed:
        return [Phase(tuple(given), *[(slice(None),) * len(axes)] * 2)], False
    each = [list(_transposed(axis, taps)) for axis, taps in zip(given, kernel, strict=True)]
    gaps = any(len(found) < min(axis[:2]) for found, axis in zip(each, given, strict=True))
    return [Phase(*zip(*parts, strict=True)) for parts in itertools.product(*each)], gaps


def _transposed(axis: Axis, taps: int) -> Iterator[tuple[Axis, slice, slice]]:
    """Input i sends the tap t to `i·stride + t·dilation − before`, so to one class of results."""
    size, stride, dilation, before = axis
    common = math.gcd(stride, dilation)
    for tap in range(min(taps, stride // common)):
        skipped, first = divmod(tap * dilation - before, stride)
        if count := len(range(first, size, stride)):
            phase = Axis(count, 1, -(dilation // common), skipped)
            yield phase, slice(tap, None, stride // common), slice(first, None, stride)


def sliced(x: Floats, parts: Sequence[slice]) -> Floats:
    return x[(*[slice(None)] * 3, *parts)]


def convolve(x: Floats, weight: Floats, *, axes: Axes, transposed: bool) -> Floats:
    out = np.zeros(result_shape(x.shape, weight.shape, axes), np.float32)
    for phase in phases(weight.shape[3:], axes, transposed)[0]:
        taps, results = sliced(weight, phase.taps), np.moveaxis(sliced(out, phase.results), 0, 2)
        rows, shape = taps.reshape(*taps.shape[:2], -1), results.shape[2:]
        step = max(_GATHERED // (len(rows) * rows.shape[2]), 1)
        for start in range(0, math.prod(shape), step):
            places = np.unravel_index(np.arange(start, min(start + step, math.prod(shape))), shape)
            patches = _patches(x, taps.shape[2:], phase.axes, places)
            index: Any = (..., *places)
            results[index] = fused.matmul(rows, patches)
    return out


def _patches(x: Floats, terms: Shape, axes: Sequence[Axis], places: Sequence[np.ndarray]) -> Floats:
    """(groups, terms, places), with +0 for whatever is outside `x`."""
    channel, *taps = np.indices(terms).reshape(len(terms), -1, 1)
    index: list[Any] = [slice(None), places[0], channel]
    inside = np.True_
    for axis, length, tap, place in zip(axes, x.shape[3:], taps, places[1:], strict=True):
        at = place * axis.stride + tap * axis.dilation - axis.before
        index.append(at.clip(0, length - 1))
        inside = inside & (at == index[-1])
    return np.where(inside, x.swapaxes(0, 1)[tuple(index)], np.float32(0))
