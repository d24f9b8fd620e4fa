"""Random values, by key and position alone."""

from collections.abc import Sequence

from samebits.arrays import array
from samebits.arrays.array import Array, Where, apply
from samebits.ops.random import PHILOX, UNIFORM
from samebits.reference import shapes

__all__ = ["philox", "uniform"]


def philox(blocks: int, *, key: Sequence[int], counter: int = 0, device: Where = None) -> Array:
    """Philox4x32-10 as uint32 of shape (blocks, 4). Row `i` has the counter `counter + i`."""
    blocks = shapes.whole("blocks", blocks)
    key, counter = shapes.stream(key, counter)
    return apply(PHILOX, [], array.target(device), blocks=blocks, key=key, counter=counter)


def uniform(
    shape: int | Sequence[int],
    *,
    key: Sequence[int],
    counter: int = 0,
    device: Where = None,
) -> Array:
    """Float32 values in [0, 1), one from each word of `philox`, in row-major order."""
    shape = shapes.sizes(shape)
    key, counter = shapes.stream(key, counter)
    return apply(UNIFORM, [], array.target(device), shape=shape, key=key, counter=counter)
