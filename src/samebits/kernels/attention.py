"""Causal attention, which never holds the scores of more than a few keys."""

from typing import Literal

from samebits.dtypes import FLOAT32, UINT32
from samebits.errors import InputError
from samebits.kernels.boxes import View, box_extents, boxes, ceil_div
from samebits.kernels.kernel import float_bits, float_kernel
from samebits.kernels.program import LOOP_BUDGET, MAX_WORKGROUPS, Program, Tensor
from samebits.reference import shapes
from samebits.reference.layers import attention_scale

Variant = Literal["general", "wide"]

WIDEST_HEAD = 32768

_BLOCK = 64
_STATE_WORDS = 3
_TILE = 64

# The wide kernel has few workgroups. It pays from about this many pairs of a query and a head.
_ENOUGH_HEADS = 1024


def attention(
    program: Program,
    q: Tensor,
    k: Tensor,
    v: Tensor,
    spans: Tensor | None = None,
    *,
    variant: Variant | None = None,
) -> Tensor:
    """`spans` has a row for each query: its first key, and how many it sees, which is at least 1.

    Every variant gives the same bits.
    """
    shapes.attention((0, *q.shape[1:]) if spans else q.shape, k.shape, v.shape)
    out = program.empty(q.shape, FLOAT32, "attention")
    if not out.size:
        return out
    (queries, heads, width), (keys, groups, _) = q.shape, k.shape
    if width > WIDEST_HEAD:
        raise InputError(f"attention on an adapter takes heads of at most {WIDEST_HEAD} values")
    if variant is None:
        enough = queries >= _TILE // 2 and queries * heads >= _ENOUGH_HEADS
        variant = "wide" if enough else "general"
    general = float_kernel(program.arithmetic, "float/attention_general.wgsl")
    passes = [general]
    if variant == "wide" and program.arithmetic != "soft":
        wide = float_kernel(program.arithmetic, "float/attention_wide.wgsl", STEPS=4)
        passes = [wide, *([general] if program.arithmetic == "auto" else [])]

    # The axes are (query, group, head within the group, key).
    share, blocks = heads // groups, ceil_div(width, _BLOCK)
    shape = (queries, groups, share, keys)

    def per_head(tensor: Tensor, words: int) -> View:
        return View(tensor, (heads * words, share * words, words, 0), words)

    views = {"q": per_head(q, width), "out": per_head(out, width), "state": None}
    views |= {
        name: View(t, (0, width, 0, groups * width), width) for name, t in (("k", k), ("v", v))
    }
    views["spans"] = View(spans, (2, 0, 0, 0), 2) if spans else None
    # The general kernel loops at most this many times for each 256 keys.
    stretch = 256 * max(LOOP_BUDGET // (width + width // 4 + 768), 1)
    most = (MAX_WORKGROUPS, 255, 255, stretch)
    steps = box_extents(program, list(map(min, shape, most)), list(views.values()))
    if stateful := len(passes) > 1 or steps[3] < keys:
        state = program.empty((queries, heads, blocks, _STATE_WORDS), UINT32, "state")
        views["state"] = per_head(state, blocks * _STATE_WORDS)

    for index, kernel in enumerate(passes):
        for box in boxes(program, shape, most, list(views.values())):
            rows, some_heads = box.extents[0], box.extents[1] * box.extents[2]
            seen = keys - queries + box.starts[0] + 1
            if not spans and seen + rows - 1 <= box.starts[3]:
                continue
            grid = (rows, some_heads) if kernel is general else (some_heads, ceil_div(rows, _TILE))
            program.launch(
                kernel,
                [*grid, blocks],
                queries=rows,
                heads=heads,
                groups=groups,
                width=width,
                scale=float_bits(float(attention_scale(width))),
                shared_by=box.extents[2],
                first_key=box.starts[3],
                keys=box.extents[3],
                listed=spans is not None,
                seen=0 if spans else seen,
                only_doubted=index > 0,
                stateful=stateful,
                **{name: box.window(view) for name, view in views.items()},
            )
    return out
