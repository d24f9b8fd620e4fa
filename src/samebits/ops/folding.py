"""The softmax and the norms of `sb.nn`, which work along the last axis."""

from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from samebits.cpu.kernels import folding as cpu
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import folding as kernels
from samebits.kernels.including import Included
from samebits.ops.rules import on_floats
from samebits.ops.scalar import rowwise
from samebits.reference import folding as reference
from samebits.reference import shapes
from samebits.reference.folding import BLOCK, Steps
from samebits.reference.samples import hard_rows, spread
from samebits.reference.shapes import Shape
from samebits.reference.words import Floats, from_bits
from samebits.scalar.evaluation import evaluate

LONGEST_ROW = 2**31

# Hardware would pass this NaN on as it is.
_NAN = from_bits(0xFFC00001)


def _on_arrays(definition: Callable[..., Any]) -> Callable[..., Any]:
    def call(*operands: Floats) -> Any:
        shape = np.broadcast_shapes(*[x.shape for x in operands])
        results = evaluate(Included("", definition).function, shape, operands)
        return results if len(results) > 1 else results[0]

    return call


_STEPS = Steps(*[getattr(rowwise, name) for name in Steps._fields])
_IN_NUMPY = Steps(*map(_on_arrays, _STEPS))


def _rows(name: str, x: Shape, *flags: bool) -> Shape:
    if not x or x[-1] > LONGEST_ROW:
        raise InputError(f"{name} takes rows of at most {LONGEST_ROW} values, not the shape {x}")
    if not all(isinstance(flag, bool) for flag in flags):
        raise InputError(f"{name} has options that are true or false, not {flags}")
    return x


def _softmax_shape(x: Shape, *, log: bool) -> Shape:
    return _rows("softmax", x, log)


def _norm_shape(x: Shape, *vectors: Shape, centred: bool, biased: bool, eps: float) -> Shape:
    _rows("a norm", x, centred, biased)
    shapes.finite("eps", eps, 0)
    if len(vectors) - biased not in (0, 1) or any(vector != x[-1:] for vector in vectors):
        raise InputError(f"a norm of the shape {x} cannot have a weight and bias of {vectors}")
    return x


def _moments_shape(x: Shape, *, centred: bool) -> Shape:
    return (*_rows("moments", x, centred)[:-1], 2)


def _hard_rows(odd: bool) -> Floats:
    """Each hard row's own value is among the columns that are kept: 20, or 21 if `odd`."""
    return hard_rows()[:, np.r_[0:523:71, 1 : 13 + odd]]


def _long_rows() -> list[Floats]:
    """Rows that 32 invocations share, and one of two blocks, whose maximum is in the second."""
    long = spread(6, (1, BLOCK + 37))
    long[0, -5] = 9
    return [spread(7, (2, 300), 120, 130), long]


def _softmax_edges(trace: Tracer, odd: bool = False) -> list[Ref]:
    falling = np.arange(0, -6 * (20 + odd), -6).astype(np.float32)
    x = np.concatenate([_hard_rows(odd), falling[None]])
    return [trace(SOFTMAX, x, log=log) for log in (False, True)]


def _softmax_long(trace: Tracer) -> list[Ref]:
    return [trace(SOFTMAX, x, log=len(x) > 1) for x in _long_rows()]


def _norm_edges(trace: Tracer, odd: bool = False) -> list[Ref]:
    """Each hard weight or bias has an invocation to itself, so its own guard must catch it."""
    x, (weight, bias) = _hard_rows(odd), spread(4, (2, 20 + odd))
    layer = partial(trace, NORM, centred=True, biased=True)
    rms = partial(trace, NORM, centred=False, biased=False)
    results = [layer(x, weight, bias, eps=1e-5), rms(x, eps=1e-5), rms(x, weight, eps=0.0)]
    results += [trace(MOMENTS, x, centred=centred) for centred in (True, False)]
    few = np.array([[9, *[0] * 15], [9, 1, *[0] * 14], [1, -1] * 8, [0] * 16], np.float32)
    few = few[:, : 16 - odd]
    hard = ((1e-38, None), (2e-38, None), (3e38, -3e38), (_NAN, None), (1, 1e-40), (1, _NAN))
    for w, b in hard:
        vectors = [np.full(16 - odd, value, np.float32) for value in (w, b) if value is not None]
        results.append(rms(few, *vectors, biased=b is not None, eps=0.0))
    return results


def _norm_long(trace: Tracer) -> list[Ref]:
    short, long = _long_rows()
    held = trace.constant(long)
    vector = trace.reshape(held, long.size)
    return [
        trace(NORM, short, short[0], centred=False, biased=False, eps=1e-6),
        trace(NORM, held, vector, vector, centred=True, biased=True, eps=1e-5),
        trace(MOMENTS, held, centred=False),
    ]


def _few_rms(trace: Tracer) -> list[Ref]:
    """Rows for `nn/rms.wgsl`, of which the last are past its guard; and such a weight."""
    rms = partial(trace, NORM, centred=False, biased=False)
    fields = ((120, 130), (87, 165), (87, 88), (40, 44), (200, 204))
    x = np.stack([spread(9, (40,), *each) for each in fields])
    x[0, ::3], wide = -0.0, trace.constant(spread(9, (3100,)))
    weights = spread(10, (40,), 87, 165), spread(10, (40,), 0, 1)
    return [
        *(rms(x, weight, eps=2.0**-60) for weight in weights),
        rms(trace.reshape(wide, 1, 3100), wide, eps=1e-5),
    ]


def _grouped_rms(trace: Tracer) -> list[Ref]:
    """Four values a row, at each stride that a sum may pair. Few rows show one wrong rounding."""
    rms, results = partial(trace, NORM, centred=False, biased=False, eps=2.0**-60), []
    for stride in (1, 4, 64, 1024):
        x = np.zeros((24, 3 * stride + 4 - 3 * stride % 4), np.float32)
        x[:, : 4 * stride : stride] = spread(stride, (24, 4), 127, 128)
        results.append(rms(x, np.ones(x.shape[1], np.float32)))
    return results


def _long_quads(trace: Tracer, primitive: str) -> list[Ref]:
    """Two blocks, which are read four words at a time."""
    x = trace.constant(_long_rows()[1][:, 1:])
    if primitive == "softmax":
        return [trace(SOFTMAX, x, log=False)]
    vector = trace.reshape(x, BLOCK + 36)
    return [trace(NORM, x, vector, vector, centred=True, biased=True, eps=1e-5)]


def _small(trace: Tracer) -> list[Ref]:
    x = trace.constant(spread(8, (2, 2)))
    return [trace(SOFTMAX, x, log=False), trace(NORM, x, centred=False, biased=False, eps=1e-5)]


_SMALL = Example("nn-rows-small", _small, ("soft",), small=True)
_NORMS = [
    Example("nn-norm-edges", _norm_edges),
    Example("nn-norm-odd", partial(_norm_edges, odd=True), ("auto",)),
    Example("nn-norm-long", _norm_long),
    Example("nn-norm-quads", partial(_long_quads, primitive="norm"), ("auto",)),
    Example("nn-norm-few", _few_rms, ("auto",)),
    Example("nn-norm-grouped", _grouped_rms, ("auto",)),
    _SMALL,
]

SOFTMAX: Primitive = Primitive(
    "nn_softmax",
    on_floats("softmax", _softmax_shape),
    partial(reference.softmax, _IN_NUMPY),
    partial(kernels.softmax, _STEPS),
    compiled=partial(cpu.softmax, (_STEPS, _IN_NUMPY)),
    examples=[
        Example("nn-softmax-edges", _softmax_edges),
        Example("nn-softmax-odd", partial(_softmax_edges, odd=True), ("auto",)),
        Example("nn-softmax-long", _softmax_long),
        Example("nn-softmax-quads", partial(_long_quads, primitive="softmax"), ("auto",)),
        _SMALL,
    ],
)
NORM: Primitive = Primitive(
    "nn_norm",
    on_floats("a norm", _norm_shape),
    partial(reference.norm, _IN_NUMPY),
    partial(kernels.norm, _STEPS),
    compiled=partial(cpu.norm, (_STEPS, _IN_NUMPY)),
    examples=_NORMS,
)
MOMENTS: Primitive = Primitive(
    "nn_moments",
    on_floats("moments", _moments_shape),
    partial(reference.moments, _IN_NUMPY),
    partial(kernels.moments, _STEPS),
    compiled=partial(cpu.moments, (_STEPS, _IN_NUMPY)),
    examples=_NORMS,
)
