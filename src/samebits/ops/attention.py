"""One Digest's rotary embedding and causal attention."""

from functools import partial

import numpy as np

from samebits.cpu.kernels import attention as cpu_attention
from samebits.cpu.kernels import rope as cpu_rope
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer, variants
from samebits.kernels import attention, rope
from samebits.ops.rules import on_floats, require_indices
from samebits.ops.scalar.one_digest import exp, recip
from samebits.reference import ops as reference
from samebits.reference import shapes
from samebits.reference.samples import SUBNORMAL, hard_rows, spread


def _rope_rule(x: Spec, positions: Spec | None = None, **options: float) -> Spec:
    if positions:
        require_indices("the positions", positions, x.shape[:1])
    return on_floats("rope", shapes.rope)(x, **options)


def _rope_edges(trace: Tracer) -> list[Ref]:
    x = trace.constant(hard_rows()[:, :48].reshape(-1, 2, 24))
    results = [trace(ROPE, x, base=base) for base in (1.0, 1e4, 3e38)]
    return [*results, trace(ROPE, x, np.arange(x.shape[0], dtype=np.uint32) ** 5 % 2**17)]


# A second operand gives each row's position, below 2^17, in place of `offset` and the row's index.
ROPE = Primitive(
    "rope",
    _rope_rule,
    reference.rope,
    rope.rope,
    compiled=cpu_rope.rope,
    examples=[Example("rope-edges", _rope_edges)],
)


def _attention_rule(q: Spec, k: Spec, v: Spec, spans: Spec | None = None) -> Spec:
    if spans:
        require_indices("the spans", spans, (*q.shape[:1], 2))
    on_floats("attention", shapes.attention)(Spec((0, *q.shape[1:]), q.dtype) if spans else q, k, v)
    return q


def _edges(trace: Tracer, variant: str) -> list[Ref]:
    """Each group of heads is hard in one way, and the first is ordinary."""
    keys, groups, width = 21, 11, 24
    q, k, v = (spread(seed, (keys, groups, width), 122, 126) for seed in (1, 2, 3))
    q[:, 1] *= 64  # peaked
    q[:, 2], k[:, 2] = spread(4, (2, keys, width), 188, 192)  # scores overflow
    v[:, 3] = spread(5, (keys, width), 0, 3)
    v[7, 4, 1], k[15, 4, 0] = np.inf, np.nan  # which earlier queries must not see
    k[:3, 5, 0], q[:, 5, 0] = -np.inf, 1  # masked keys
    # No input is small, but a weight is. It meets an accumulator of 0, or fades one to a subnormal.
    q[:, 6:], k[:, 6:] = 0, 0
    q[:, 6:, 0], v[:, 6:] = np.sqrt(np.float32(width)), spread(6, (keys, 5, width), 100, 104)
    k[1:, 6, 0], v[0, 6] = -80, 0
    k[1:, 7, 0], v[1:, 7] = 80, 0
    # And one that is no subnormal until it is divided by the total weight.
    k[0, 8, 0], v[1:, 8] = -69, 0
    # Subnormal addends, as values or by their weights, that only tip the rounding of a normal sum.
    v[:, 9], v[-1, 9] = abs(spread(7, (keys, width), *SUBNORMAL)), abs(spread(8, (width,), 32, 32))
    k[1:, 10, 0], k[-2:, 10, 0] = -69.4, (-63.8, -47.1)
    v[:, 10], v[0, 10] = abs(spread(9, (keys, width), 100, 100)), 0
    v[-2, 9], v[-2, 10] = 2.0**-119, 2.0**-27
    causal = trace(ATTENTION, q[1:], k, v, variant=variant)
    spans = trace.constant(np.array([[0, 21], [3, 1], [5, 16], [0, 2]], np.uint32))
    return [causal, trace(ATTENTION, np.repeat(q[:4], 2, axis=1), k, v, spans, variant=variant)]


def _tiles(trace: Tracer, variant: str) -> Ref:
    """More queries, keys and columns than one tile has, with a peaked head beside a plain one."""
    q, k, v = spread(1, (67, 2, 66)), spread(2, (80, 1, 66)), spread(3, (80, 1, 66))
    q[:, 1] *= 32
    return trace(ATTENTION, q, k, v, variant=variant)


# A fourth operand has a row for each query: its first key, and how many it sees, at least one.
ATTENTION = Primitive(
    "attention",
    _attention_rule,
    reference.attention,
    attention.attention,
    compiled=partial(cpu_attention.attention, exp, recip),
    examples=[
        *variants("attention-edges", _edges, "general", "wide"),
        *variants("attention-tiles", _tiles, "general", "wide"),
    ],
)
