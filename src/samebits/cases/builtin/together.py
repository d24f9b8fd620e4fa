"""Cases that belong to no one primitive: several together, and work that has to be split."""

import numpy as np

from samebits.cases.builtin.row import Row
from samebits.dtypes import FLOAT32
from samebits.graph.nodes import Ref
from samebits.graph.tracing import Example, Tracer
from samebits.ops.attention import ATTENTION
from samebits.ops.linalg import MATMUL, MATMUL_Q16
from samebits.ops.reduce import SUM
from samebits.ops.rows import LAYERNORM, RMSNORM, SOFTMAX
from samebits.ops.scalar.arithmetic import add, divide, multiply, sqrt, subtract
from samebits.ops.scalar.one_digest import sigmoid
from samebits.reference.samples import hard_rows, scalars, spread, words

# Small enough that the rows here take several dispatches, as arrays past 128 MiB do.
SPLIT_WORDS = 512


def swiglu(trace: Tracer, gate: Ref, up: Ref) -> Ref:
    return trace(multiply, trace(multiply, gate, trace(sigmoid, gate)), up)


def _swiglu_edges(trace: Tracer) -> Ref:
    return swiglu(
        trace, trace.constant(scalars(FLOAT32)[:, None]), trace.constant(scalars(FLOAT32))
    )


def _fused(trace: Tracer) -> list[Ref]:
    """One kernel with a literal, two results, and operands that are transposed and reversed."""
    x, y = trace.constant(hard_rows()[:, :33]), trace.constant(spread(1, (33, 32)))
    backwards = x._replace(layout=x.layout.sliced(1, slice(None, None, -1)))
    product = trace(multiply, trace(subtract, x, y.T), np.array(0.1, np.float32))
    return [product, trace(divide, trace(sqrt, trace(add, product, backwards)), x)]


def _fused_quads(trace: Tracer) -> Ref:
    """Enough elements to go four at a time, with operands that move along a row and that do not."""
    column, row = trace.constant(spread(2, (256, 1))), trace.constant(spread(3, (256,)))
    return trace(SUM, trace(add, trace(multiply, column, row), column), axis=1)


def _split(trace: Tracer) -> list[Ref]:
    """Rows, products and keys that do not fit one binding, and so go on in later dispatches."""
    x, weight = trace.constant(hard_rows()[:7]), trace.constant(hard_rows()[0])
    a, b = trace.constant(spread(1, (10, 150))), trace.constant(spread(2, (150, 12)))
    q, k, v = (trace.constant(spread(n, (size, 2, 20))) for n, size in enumerate((5, 30, 30)))
    return [
        trace(SOFTMAX, x),
        trace(RMSNORM, x, weight),
        trace(LAYERNORM, x, weight, weight),
        trace(SUM, x),
        *(trace(MATMUL, a, b, variant=variant) for variant in ("thin", "small")),
        trace(MATMUL, spread(3, (10, 150), 0, 127), b),
        trace(MATMUL_Q16, *(words(3, t.shape).view(np.int32) for t in (a, b))),
        *(trace(ATTENTION, q, k, v, variant=variant) for variant in ("general", "wide")),
    ]


def rows() -> list[Row]:
    return [
        Row(Example("swiglu-edges", _swiglu_edges)),
        Row(Example("fused", _fused, small=True)),
        Row(Example("fused-split", _fused, same_as="fused"), binding_words=SPLIT_WORDS),
        Row(Example("fused-quads", _fused_quads, ("auto",))),
        Row(Example("split", _split), binding_words=SPLIT_WORDS),
    ]
