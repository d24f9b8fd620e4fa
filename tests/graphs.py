"""Calls of primitives by name, as graphs and as programs."""

import numpy as np

from samebits.graph.layout import dense
from samebits.graph.tracing import COPY, Tracer
from samebits.kernels.lowering import lower
from samebits.ops import primitives

_TYPES = {"matmul_q16": ["i4", "i4"], "gather": ["f4", "u4"]}


def graph_of(name, *operands, **options):
    """An operand is an array, or a shape for an input. `transpose` copies a transposed view."""
    trace = Tracer()
    refs = [
        trace.view(dense(x), np.dtype(dtype)) if isinstance(x, tuple) else trace.constant(x)
        for x, dtype in zip(operands, _TYPES.get(name, ["f4"] * 4), strict=False)
    ]
    if name == "transpose":
        return trace.graph([trace(COPY, refs[0].T)])
    return trace.graph([trace(primitives()[name], *refs, **options)])


def append(program, name, *operands, **options):
    """Lowers one call into the program, and returns its result's tensor."""
    return lower(program, graph_of(name, *operands, **options)).outputs[0]
