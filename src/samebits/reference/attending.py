"""The definition of `nn.attention`. docs/attention.md says the same in words."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.reference.fused import fma
from samebits.reference.words import Floats, canonical, require_ieee, to_f32

BLOCK = 64
LOWEST = np.finfo(np.float32).min

# A top that is smaller than this is reported as +0.
LEAST_TOP = 2.0**-100

Weight = Callable[[Floats], Floats]


def named(extras: Any) -> tuple[Any, Any, Any]:
    """The mask, the positions and the pages. Each is optional, so their axes tell them apart."""
    by_rank = {len(x.shape): x for x in extras}
    return by_rank.get(4), by_rank.get(2), by_rank.get(3)


def _unpaged(pool: Floats, pages: NDArray[Any]) -> Floats:
    _, groups, slots, width = pool.shape
    blocks = pool.reshape(groups, -1, BLOCK, width)[:, np.minimum(pages, slots // BLOCK - 1)]
    return blocks.reshape(groups, len(pages), -1, width).swapaxes(0, 1)


def spans(
    positions: NDArray[Any] | None, queries: int, keys: int, before: int | None, after: int | None
) -> NDArray[np.int64]:
    """(B or 1, T, 2): the first key that each query sees, and the one after the last."""
    at = np.arange(keys - queries, keys)[None] if positions is None else positions.astype(np.int64)
    bounds = np.empty((*at.shape, 2), np.int64)
    bounds[..., 0] = 0 if before is None else at - before
    bounds[..., 1] = keys if after is None else at + (after + 1)
    return np.minimum(np.maximum(bounds, 0), keys)


def attend(
    weight: Weight,
    q: Floats,
    k: Floats,
    v: Floats,
    *extras: NDArray[Any],
    scale: float,
    before: int | None = None,
    after: int | None = None,
    statistics: bool = False,
) -> Floats:
    require_ieee()
    mask, positions, pages = named(extras)
    if pages is not None:
        k, v = _unpaged(k, pages), _unpaged(v, pages)
    (batch, heads, queries, _), (_, groups, keys, columns) = q.shape, v.shape
    first, stop = np.moveaxis(spans(positions, queries, keys, before, after), -1, 0)[:, :, None]
    group_of = np.arange(heads) // (heads // groups)
    top = np.full((batch, heads, queries, 1), LOWEST)
    # The last column is the mass.
    sums = np.zeros((batch, heads, queries, columns + 1), np.float32)
    with np.errstate(all="ignore"):
        for start in range(first.min() // BLOCK * BLOCK, stop.max(), BLOCK):
            block, key = slice(start, start + BLOCK), np.arange(start, min(start + BLOCK, keys))
            scores = _dot_products(q, k[:, group_of, block]) * to_f32(scale)
            seen = (first[..., None] <= key) & (key < stop[..., None])
            if mask is not None and mask.dtype == np.bool_:
                seen = seen & mask[..., block]
            elif mask is not None:
                seen, scores = seen & (mask[..., block] != -np.inf), scores + mask[..., block]
            scores = np.where(seen, scores, np.float32(-np.inf))
            peak = scores.max(-1, keepdims=True, initial=LOWEST)
            part = _weighted_sums(weight(scores - peak), v[:, group_of, block])
            higher = np.maximum(top, peak)
            sums = _faded(sums, weight(top - higher)) + _faded(part, weight(peak - higher))
            top = higher
        mass = sums[..., -1:]
        out = sums[..., :-1] * (1 / np.maximum(mass, 1)) + 0
        if statistics:
            out = np.concatenate([out, np.where(abs(top) < LEAST_TOP, 0, top), mass], -1)
        return canonical(np.where(top < np.inf, out, np.float32(np.nan)).swapaxes(1, 2))


def _dot_products(q: Floats, k: Floats) -> Floats:
    sums = np.zeros((*q.shape[:-1], k.shape[-2]), np.float32)
    for column in range(q.shape[-1]):
        sums = fma(q[..., column, None], k[..., None, :, column], sums)
    return sums


def _weighted_sums(weights: Floats, v: Floats) -> Floats:
    """Of each column, and then of the weights alone."""
    sums = np.zeros((*weights.shape[:-1], v.shape[-1]), np.float32)
    for key in range(v.shape[-2]):
        share = weights[..., key, None]
        sums = np.where(share == 0, sums, fma(share, v[..., None, key, :], sums))
    masses = np.zeros((*weights.shape[:-1], BLOCK), np.float32)
    masses[..., : weights.shape[-1]] = weights
    while masses.shape[-1] > 1:
        masses = masses[..., ::2] + masses[..., 1::2]
    return np.concatenate([sums, masses], -1)


def _faded(x: Floats, fade: Floats) -> Floats:
    return np.where(fade == 0, fade, x * fade)
