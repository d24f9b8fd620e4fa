"""Convolution over one to three axes, and its transpose. docs/convolution.md defines them."""

import math
from functools import partial

import numpy as np

from samebits.cpu.kernels import convolution as cpu
from samebits.dtypes import FLOAT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer, variants
from samebits.kernels import convolution as kernels
from samebits.kernels.program import BINDING_WORDS
from samebits.reference import convolution as reference
from samebits.reference import shapes
from samebits.reference.convolution import Axes, Axis
from samebits.reference.samples import hard_rows, spread
from samebits.reference.words import Floats

# The most places along an axis, padding and all, and the most terms of one result.
MOST = 2**30


def _axis(given: tuple[int, ...]) -> Axis:
    if not isinstance(given, tuple) or len(given) != len(Axis._fields):
        raise InputError(f"an axis of a convolution is {Axis._fields}, not {given!r}")
    for name, number, least in zip(Axis._fields, given, (1, 1, 1, -MOST), strict=True):
        shapes.whole(f"the {name} of a convolution's axis", number, least, MOST)
    return Axis(*given)


def _rule(x: Spec, weight: Spec, *, axes: Axes, transposed: bool) -> Spec:
    shapes.require_type("convolution", FLOAT32, x.dtype, weight.dtype)
    if not isinstance(axes, tuple) or not 1 <= len(axes) <= 3 or not isinstance(transposed, bool):
        raise InputError(f"a convolution has one to three axes, and is transposed or not: {axes!r}")
    given, ranks = list(map(_axis, axes)), {len(x.shape), len(weight.shape), 3 + len(axes)}
    if len(ranks) > 1 or x.shape[1:3] != (weight.shape[0], weight.shape[2]):
        raise InputError(
            "a convolution needs shapes (batch, groups, channels, ...) and "
            f"(groups, outputs, channels, ...), not {x.shape} and {weight.shape}"
        )
    for axis, length, taps in zip(given, x.shape[3:], weight.shape[3:], strict=True):
        moved = axis.size * (1 if transposed else axis.stride) + taps * axis.dilation
        if max(length, moved + abs(axis.before)) > MOST:
            raise InputError(f"a convolution's axis may have {MOST} places, with its padding")
    walks = [(x.shape, given), (weight.shape, [Axis(1)] * len(axes))]
    reach = max(
        min(kernels.block_reach(way, weight.shape, walk) for _, way in kernels.arrangements(shape))
        for shape, walk in walks
    )
    if math.prod(weight.shape[2:]) > MOST or reach > BINDING_WORDS // 2:
        raise InputError(
            f"a convolution cannot take windows of the shape {weight.shape[2:]}: they may have "
            f"{MOST} values, and two channels of one must lie within 64 MiB"
        )
    return Spec(reference.result_shape(x.shape, weight.shape, axes), FLOAT32)


def _call(
    trace: Tracer, variant: str, x: Floats, weight: Floats, *axes: Axis, transposed: bool = False
) -> Ref:
    options = {"axes": tuple(map(tuple, axes)), "transposed": transposed, "variant": variant}
    return trace(CONV, x, weight, **options)


def _edges(trace: Tracer, variant: str) -> list[Ref]:
    """Each group has a range of its own. With 12 bits, any adapter takes the quick kernel."""
    call = partial(_call, trace, variant)
    fields = [(123, 127, 24), (123, 127, 12), (52, 66, 24), (60, 66, 12), (188, 192, 12)]
    x = np.stack([spread(1, (2, 2, 4, 5), *each) for each in fields], 1)
    weight = np.stack([spread(2, (3, 2, 2, 3), *each) for each in fields])
    hard = hard_rows()[:, 70:74].reshape(-1, 1, 1, 2, 2)
    return [
        call(x, weight, Axis(3, 2, 1, 1), Axis(4, 1, 2, 2)),
        call(x[:1], weight[:, :1], Axis(11, 3, 1, 0), Axis(9, 2, 1, 1), transposed=True),
        call(hard, hard[::3].swapaxes(0, 1), Axis(2, 1, 1, 1), Axis(1)),
        # Two blocks, of which the last is not whole.
        *(
            call(
                spread(3, (1, 1, 90, 4), bits=n), spread(4, (1, 2, 90, 3), bits=n), Axis(3, 2, 1, 2)
            )
            for n in (12, 24)
        ),
    ]


def _tiles(trace: Tracer, variant: str) -> Ref:
    """Whole tiles of exact products, over several images."""
    x, weight = spread(5, (3, 1, 2, 7, 7), bits=12), spread(6, (1, 130, 2, 3, 3), bits=12)
    return _call(trace, variant, x, weight, Axis(7, 1, 1, 1), Axis(7, 1, 1, 1))


def _volume(trace: Tracer, variant: str) -> Ref:
    x = np.stack([spread(7, (2, 2, 3, 2, 4), bits=bits) for bits in (12, 24)], 1)
    weight = spread(8, (2, 2, 2, 2, 2, 3), bits=12)
    return _call(trace, variant, x, weight, Axis(3, 2, 2, 2), Axis(3, 1, 1, 1), Axis(2))


def _small(trace: Tracer) -> Ref:
    x, weight = hard_rows()[:1, :4].reshape(1, 1, 1, 4), spread(9, (1, 2, 1, 2))
    return _call(trace, "small-split", x, weight, Axis(2, 1, 1, 1))


CONV: Primitive = Primitive(
    "conv",
    _rule,
    reference.convolve,
    kernels.convolve,
    compiled=cpu.convolve,
    examples=[
        *variants("conv-edges", _edges, "small", "depthwise", also_soft=["small-split"]),
        *variants("conv-tiles", _tiles, "small", "medium"),
        *variants("conv-volume", _volume, "small", "depthwise"),
        Example("conv-small", _small, ("soft",), small=True),
    ],
    strided=True,
)
