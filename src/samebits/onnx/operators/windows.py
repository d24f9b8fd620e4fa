"""The attributes that say how a window slides, which pooling and convolution share."""

from collections.abc import Sequence
from typing import Literal, NamedTuple

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.errors import InputError
from samebits.graph.layout import Layout
from samebits.reference import shapes

Ints = tuple[int, ...]
AutoPad = Literal["NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]


class Sliding(NamedTuple):
    """For each axis. Padding is a pair: what goes before, and what goes after."""

    kernel: Ints
    strides: Ints
    padding: tuple[tuple[int, int], ...]
    dilations: Ints

    @property
    def spans(self) -> Ints:
        return tuple((n - 1) * d + 1 for n, d in zip(self.kernel, self.dilations, strict=True))


def each(name: str, given: Sequence[int], count: int, least: int) -> Ints:
    """An attribute with so many numbers. One that is left out is all the least."""
    if given and len(given) != count:
        raise InputError(f"its {name} must be {count} numbers, not {list(given)}")
    return tuple(shapes.whole(f"each of its {name}", n, least) for n in given or [least] * count)


def halves(total: int, auto_pad: AutoPad) -> tuple[int, int]:
    less = total // 2
    return (less, total - less) if auto_pad == "SAME_UPPER" else (total - less, less)


def sliding(
    sizes: Sequence[int],
    kernel: Sequence[int],
    strides: Ints,
    pads: Ints,
    dilations: Ints,
    auto_pad: AutoPad = "NOTSET",
) -> Sliding:
    rank = len(sizes)
    if not rank or len(kernel) != rank:
        raise InputError(f"a window of {list(kernel)} cannot slide over {list(sizes)}")
    ends = each("pads", pads if auto_pad == "NOTSET" else (), 2 * rank, 0)
    window = Sliding(
        each("kernel_shape", kernel, rank, 1),
        each("strides", strides, rank, 1),
        tuple(zip(ends[:rank], ends[rank:], strict=True)),
        each("dilations", dilations, rank, 1),
    )
    if not auto_pad.startswith("SAME"):
        return window
    axes = zip(sizes, window.strides, window.spans, strict=True)
    totals = [max((n - 1) // step * step + span - n, 0) for n, step, span in axes]
    return window._replace(padding=tuple(halves(total, auto_pad) for total in totals))


def taps(x: Array, window: Sliding) -> Array:
    """The last axes, padded with zeros, become those of the window and then those of its places."""
    kept = x.ndim - len(window.kernel)
    if any(map(any, window.padding)):
        x = sb.pad(x, [*[(0, 0)] * kept, *window.padding])
    shape, strides, offset = x._layout
    axes = list(zip(shape[kept:], window.spans, window.strides, strict=True))
    if any(n < span for n, span, _ in axes):
        raise InputError(f"a window that spans {window.spans} does not fit {shape[kept:]}")
    places = [(n - span) // step + 1 for n, span, step in axes]
    steps = zip(strides[kept:] * 2, window.dilations + window.strides, strict=True)
    moves = [*strides[:kept], *(stride * step for stride, step in steps)]
    return x._viewed(Layout.of([*shape[:kept], *window.kernel, *places], moves, offset))
