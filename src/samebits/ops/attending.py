"""The attention of `sb.nn`."""

from functools import partial
from typing import Any

import numpy as np

from samebits.cpu.kernels import attending as cpu
from samebits.dtypes import BOOL, FLOAT32, INT32, NAMES, UINT32
from samebits.errors import InputError
from samebits.graph.nodes import Primitive, Ref, Spec
from samebits.graph.tracing import Example, Tracer, variants
from samebits.kernels import attending
from samebits.kernels.including import Included
from samebits.reference import attending as reference
from samebits.reference import shapes
from samebits.reference.samples import SUBNORMAL, spread, words
from samebits.reference.words import Floats, from_bits
from samebits.scalar.evaluation import evaluate
from samebits.scalar.values import Float, horner, select, unguarded

WIDEST_HEAD, LONGEST = 4096, 2**28

# The values of one head of a pool of pages, which a dispatch must be able to reach all of.
LARGEST_POOL = 2**25 - 2**12

_LOG2_E = 1.4426950408889634
# Adding this rounds to an integer, which is left in the low bits.
_ROUNDER = 1.5 * 2**23
# 2^f for f from -1/2 to 1/2, with the least relative error that gives 1 at 0.
_SERIES = (0.0013264727, 0.009671513, 0.055507336, 0.24022242, 0.693147, 1.0)
_FURTHEST = 0x41DC0000  # 27.5


def weight(x: Float) -> Float:
    """e^-|x|, or +0 where |x| is past 27.5 or NaN. It is never between 0 and 2^-40.

    A step can underflow only where x is tiny, and its result is then added to a constant.
    """
    size = abs(x)
    with unguarded():
        power = size * -_LOG2_E
        rounded = power + _ROUNDER
        near_one = horner(power - (rounded - _ROUNDER), *_SERIES)
    return select(size.bits > _FURTHEST, 0.0, (near_one.bits + (rounded.bits << 23)).as_float)


WEIGHT = Included("weight", weight)


def weights(x: Floats) -> Floats:
    return evaluate(WEIGHT.function, x.shape, [x])[0]


def _rule(
    q: Spec,
    k: Spec,
    v: Spec,
    *extras: Spec,
    scale: float,
    before: int | None = None,
    after: int | None = None,
    statistics: bool = False,
) -> Spec:
    shapes.require_type("attention", FLOAT32, q.dtype, k.dtype, v.dtype)
    if {len(x.shape) for x in (q, k, v)} != {4}:
        raise InputError("attention's q, k and v have the axes (batch, head, token, column)")
    (batch, heads, queries, width), (_, groups, keys, columns) = q.shape, v.shape
    paged = bool(extras) and len(extras[-1].shape) == 3
    lead = 1 if paged else batch
    if k.shape != (lead, groups, keys, width) or v.shape[0] != lead or heads % max(groups, 1):
        raise InputError(
            f"attention takes q (B, H, T, D), k (B, G, S, D) and v (B, G, S, E), where G divides "
            f"H, not {q.shape}, {k.shape} and {v.shape}"
        )
    if paged:
        keys = _paged_keys(extras[-1], batch, keys, max(width, columns))
        extras = extras[:-1]
    if max(width, columns) > WIDEST_HEAD or max(queries, keys) > LONGEST:
        raise InputError(f"attention takes heads of up to {WIDEST_HEAD} values, and 2^28 tokens")
    masks = [Spec((batch, heads, queries, keys), dtype) for dtype in (BOOL, FLOAT32)]
    rest = extras[1:] if extras and extras[0] in masks else extras
    if rest not in ((), (Spec((batch, queries), INT32),)):
        raise InputError(
            f"attention's mask is bool or float32 {masks[0].shape} and its positions are int32 "
            f"{(batch, queries)}, not {NAMES[rest[0].dtype]} {rest[0].shape}"
        )
    shapes.finite("scale", scale, -np.inf)
    for side in (before, after):
        if side is not None:
            shapes.whole("a side of the window", side, 0, 2 * LONGEST)
    if not isinstance(statistics, bool):
        raise InputError(f"statistics must be True or False, not {statistics!r}")
    return Spec((batch, queries, heads, columns + 2 * statistics), FLOAT32)


def _paged_keys(pages: Spec, batch: int, slots: int, width: int) -> int:
    count = pages.shape[2]
    if pages != Spec((batch, 1, count), UINT32):
        raise InputError(
            f"attention's pages are uint32 {(batch, 1, count)}, "
            f"not {NAMES[pages.dtype]} {pages.shape}"
        )
    if not slots or slots % reference.BLOCK or slots * width > LARGEST_POOL:
        raise InputError(
            f"a pool of keys is whole pages of {reference.BLOCK}, with at most {LARGEST_POOL} "
            f"values for each head, not {slots} keys of {width}"
        )
    return count * reference.BLOCK


def _paged(trace: Tracer, variant: str) -> Ref:
    """Pages that are out of order, shared, and past the pool's end."""
    q, k, v = spread(1, (2, 4, 2, 8)), spread(2, (1, 2, 192, 8)), spread(3, (1, 2, 192, 4))
    pages, at = np.array([[[2, 0, 1]], [[2, 9, 0]]], UINT32), np.array([[150, 3], [70, 71]], INT32)
    return trace(ATTEND, q, k, v, at, pages, scale=0.3, before=100, after=0, variant=variant)


def _shapes(trace: Tracer, variant: str) -> list[Ref]:
    """Past the edge of a tile on every axis, and then each way of choosing keys."""
    call = partial(trace, ATTEND, variant=variant, scale=0.3)
    q, k, v = spread(1, (1, 1, 67, 35)), spread(2, (1, 1, 131, 35)), spread(3, (1, 1, 131, 66))
    results = [call(q, k, v, after=0)]
    q, k, v = (
        spread(4, (2, 4, 5, 6), 125, 130),
        spread(5, (2, 2, 150, 6)),
        spread(6, (2, 150, 2, 3)),
    )
    by_token = trace.constant(v)
    values = by_token._replace(layout=by_token.layout.permuted((0, 2, 1, 3)))
    positions = np.array([[149, 0, -1, 64, 2**31 - 1], [63, 170, 128, 127, -(2**31)]], np.int32)
    kept = words(7, (2, 4, 5, 150)) % 3 > 0
    return [*results, call(q, k, values, kept, positions, before=70, after=2, statistics=True)]


def _edges(trace: Tracer, variant: str) -> Ref:
    """Each head is hard in one way, and the first is ordinary. Its keys lie in three blocks."""
    heads, live = 12, np.array([0, 1, 2, 64, 65, 128, 129])
    q, k, v = (spread(seed, (heads, n, 4)) for seed, n in enumerate((3, 7, 7)))
    bias = np.zeros((heads, 3, 7), np.float32)
    q[1] *= 64  # peaked
    q[2], k[2] = spread(4, (3, 4), 188, 192), spread(5, (7, 4), 188, 192)  # scores overflow
    q[3], k[3] = spread(6, (3, 4), *SUBNORMAL), spread(7, (7, 4), 160, 166)
    v[4] = spread(8, (7, 4), 0, 3)
    v[5, 3, 1], k[5, 6, 0], bias[5, 0, 3:], bias[5, 1, 6] = np.inf, np.nan, -np.inf, -np.inf
    bias[6] = reference.LOWEST
    bias[6, 0, 4], bias[6, 1, :3], bias[6, 2] = 0, -np.inf, -np.inf
    bias[7, :, 4] = np.nan, np.inf, 3e38
    bias[8, 0, 4], bias[8, 1, 3] = from_bits(0xFFC00001), reference.LOWEST
    q[9:], bias[9] = 0, spread(9, (3, 7), 0, 1)
    # No input is small, but a sum fades to a subnormal.
    v[10], v[10, 1], bias[10] = 0, spread(10, (4,), 87, 87), (0, -27, 0, 27, 27, 40, 40)
    # The furthest weight that is not zero, and the nearest that is.
    v[11, 0], bias[11, :, 1:] = 0, [[-27.5], [-27.500002], [-1e-9]]

    def placed(x: Any, axis: int, filler: float) -> Any:
        whole = np.full((*x.shape[:axis], 130, *x.shape[axis + 1 :]), filler, np.float32)
        whole.swapaxes(0, axis)[live] = x.swapaxes(0, axis)
        return whole[None]

    operands = q[None], placed(k, 1, 1), placed(v, 1, 1), placed(bias, 2, -np.inf)
    return trace(ATTEND, *operands, scale=0.5, statistics=True, variant=variant)


def _decoding(trace: Tracer, variant: str) -> list[Ref]:
    """More than four blocks, with each head but the first hard in one way; then wide heads,
    and enough blocks to be merged apart.
    """
    call = partial(trace, ATTEND, scale=0.2, variant=variant)
    q, k, v = (spread(seed, (1, 6, n, 4)) for seed, n in enumerate((1, 270, 270)))
    q[0, 1] *= 64  # peaked
    q[0, 2], k[0, 2] = spread(4, (1, 4), *SUBNORMAL), spread(5, (270, 4), 246, 250)
    v[0, 3], v[0, 4, 9, 1], k[0, 4, 2] = spread(6, (270, 4), 0, 3), np.inf, np.nan
    k[0, 5, 265, 2] = np.nan
    wide = (spread(seed, (1, 1, n, 68)) for seed, n in enumerate((1, 35, 35)))
    long = (spread(seed, (1, 1, n, 4)) for seed, n in enumerate((1, 390, 390)))
    return [call(q, k, v, before=265, statistics=True), call(*wide), call(*long, before=140)]


def _small(trace: Tracer) -> Ref:
    q, k, v = (spread(seed, (1, 1, n, 2)) for seed, n in enumerate((1, 65, 65)))
    return trace(ATTEND, q, k, v, scale=1.0, before=1, variant="blocks")


# The result is (batch, query, head, column), as the next layer reads it. With `statistics` a row
# ends with its greatest score and the sum of its weights. A mask may follow q, k and v, then the
# positions, and then the pages: for each block of keys, its place in a k and v that the batch
# shares. A query sees so many keys `before` and `after` its position, or all for None.
ATTEND = Primitive(
    "attend",
    _rule,
    partial(reference.attend, weights),
    partial(attending.attend, WEIGHT),
    compiled=partial(cpu.attend, weight, weights),
    strided=True,
    examples=[
        *variants("attend-shapes", _shapes, "blocks", "tiles"),
        *variants("attend-edges", _edges, "blocks", "tiles"),
        *variants("attend-paged", _paged, "blocks", "teams", "tiles"),
        *variants("attend-decoding", _decoding, "blocks", "teams"),
        Example("attend-small", _small, ("soft",), small=True),
    ],
)
