"""One Digest's softmax and norms, which work along the last axis."""

from functools import partial

import numpy as np

from samebits.cpu.kernels import rows as cpu
from samebits.graph.nodes import Primitive, Ref
from samebits.graph.tracing import Example, Tracer
from samebits.kernels import rows
from samebits.ops.rules import on_floats
from samebits.ops.scalar.one_digest import exp, recip, rsqrt
from samebits.reference import ops as reference
from samebits.reference import shapes
from samebits.reference.samples import EDGES, hard_rows, spread


def _edges(primitive: Primitive, vectors: int, trace: Tracer) -> list[Ref]:
    x = trace.constant(hard_rows())
    weight, bias = spread(4, x.shape[1:]), spread(5, x.shape[1:])
    weight[:9], bias[3:12] = EDGES[:9], EDGES[:9]
    call = partial(trace, primitive, x, *(weight, bias)[:vectors])
    return [*(call(order=order) for order in shapes.ORDERS), *([call(eps=0.0)] if vectors else [])]


def _long_rows(trace: Tracer) -> list[Ref]:
    """Rows of each length that is held in a different way."""
    results = []
    for width in (1, 1100, 2048, 4100):
        x = np.stack([np.resize(row, width) for row in hard_rows()[[0, 1, 6, 19, 29]]])
        held, weight = trace.constant(x), trace.constant(x[0])
        results += [trace(SOFTMAX, held), trace(RMSNORM, held, weight)]
        results.append(trace(LAYERNORM, held, weight, weight))
    return results


_LONG_ROWS = Example("long-rows", _long_rows)

SOFTMAX: Primitive = Primitive(
    "softmax",
    on_floats("softmax", partial(shapes.softmax, name="softmax")),
    reference.softmax,
    rows.softmax,
    compiled=partial(cpu.softmax, exp, recip),
    examples=[Example("softmax-edges", lambda trace: _edges(SOFTMAX, 0, trace)), _LONG_ROWS],
)
RMSNORM: Primitive = Primitive(
    "rmsnorm",
    on_floats("rmsnorm", shapes.rmsnorm),
    reference.rmsnorm,
    rows.rmsnorm,
    compiled=partial(cpu.norm, recip, rsqrt),
    examples=[Example("rmsnorm-edges", lambda trace: _edges(RMSNORM, 1, trace)), _LONG_ROWS],
)
LAYERNORM: Primitive = Primitive(
    "layernorm",
    on_floats("layernorm", shapes.layernorm),
    reference.layernorm,
    rows.layernorm,
    compiled=partial(cpu.norm, recip, rsqrt),
    examples=[Example("layernorm-edges", lambda trace: _edges(LAYERNORM, 2, trace)), _LONG_ROWS],
)
