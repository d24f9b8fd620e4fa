"""The fused multiply-add, and the blocked matrix product that is made of it.

Except in `matmul`, callers silence NumPy's floating-point warnings and make NaNs canonical.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BFLOAT16
from samebits.reference.words import Floats, canonical, require_ieee

BLOCK = 256

# Values that one step of a product works on, so that they stay in a core's cache.
_TILE = 1 << 14


def fma(a: Any, b: Any, c: Any) -> Floats:
    """`a * b + c` of float32 arrays, rounded once.

    The product is exact in float64. The sum is rounded to odd there: an inexact one ends in a one,
    so that narrowing cannot mistake it for a tie.
    """
    product = np.multiply(a, b, dtype=np.float64)
    total = np.asarray(product + c)
    part = total - product
    lost = (product - (total - part)) + (c - part)
    # Both are false where a term is not finite, since `lost` is then NaN.
    side = lost * total
    beyond, short = side < 0, side > 0
    odd = (total.view(np.int64) - beyond) | (beyond | short)
    return np.asarray(odd).view(np.float64).astype(np.float32)


def widened(x: NDArray[Any]) -> Floats:
    """float32, float16 or bfloat16 values as float32, which holds them all."""
    if x.dtype == BFLOAT16:
        return np.asarray(x.view(np.uint16).astype(np.uint32) << 16).view(np.float32)
    return x.astype(np.float32, copy=False)


def matmul(a: NDArray[Any], b: NDArray[Any]) -> Floats:
    """The blocked product of any floats."""
    require_ieee()
    with np.errstate(all="ignore"):
        return canonical(blocked_product(widened(a), widened(b)))


def blocked_product(a: Floats, b: Floats) -> Floats:
    """(..., M, K) times (..., K, N), with the batches broadcast."""
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    total = np.zeros((*batch, a.shape[-2], b.shape[-1]), np.float32)
    height = max(_TILE // max(math.prod(batch) * b.shape[-1], 1), 1)
    for top in range(0, a.shape[-2], height):
        _add_blocks(a[..., top : top + height, :], b, total[..., top : top + height, :])
    return total


def _add_blocks(a: Floats, b: Floats, total: Floats) -> None:
    """A small total takes many blocks at a time, or calling NumPy would outweigh the work."""
    depth = a.shape[-1]
    stretch = BLOCK * max(_TILE // max(total.size, 1), 1)
    for start in range(0, depth, stretch):
        stop = min(start + stretch, depth)
        sums = np.zeros((*total.shape[:-2], -((start - stop) // BLOCK), *total.shape[-2:]), "f4")
        for k in range(start, min(start + BLOCK, stop)):
            columns, rows = a[..., k:stop:BLOCK].swapaxes(-1, -2), b[..., k:stop:BLOCK, :]
            running = sums[..., : rows.shape[-2], :, :]
            running[...] = fma(columns[..., None], rows[..., None, :], running)
        for block in np.moveaxis(sums, -3, 0):
            total += block
