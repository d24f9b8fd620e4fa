"""Random values, by key and position alone. docs/random.md defines them."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from samebits.arrays import array, host
from samebits.arrays.array import Array, Operand, Where, apply, cast, move, place
from samebits.arrays.views import broadcast_to
from samebits.dtypes import FLOAT32, INT32, INT64, NAMES, RANGES, UINT32
from samebits.errors import InputError
from samebits.ops.random import PHILOX, PHILOX_FROM, UNIFORM
from samebits.ops.scalar.draws import to_normal, to_range, to_uniform
from samebits.reference import shapes
from samebits.reference.shapes import Shape

__all__ = ["bernoulli", "normal", "philox", "randint", "uniform"]

Sizes = int | Sequence[int]
Key = Sequence[int] | Array
Counter = int | Array


def philox(blocks: int, *, key: Key, counter: Counter = 0, device: Where = None) -> Array:
    """Philox4x32-10 as uint32 of shape (blocks, 4). Row `i` has the counter `counter + i`.

    The key may be an array of two uint32, and the counter one of four, lowest first.
    """
    blocks = shapes.whole("blocks", blocks)
    if not isinstance(key, Array) and not isinstance(counter, Array):
        key, counter = shapes.stream(key, counter)
        return apply(PHILOX, [], array.target(device), blocks=blocks, key=key, counter=counter)
    pair, first = shapes.stream(
        (0, 0) if isinstance(key, Array) else key, 0 if isinstance(counter, Array) else counter
    )
    given: list[Operand] = [
        key if isinstance(key, Array) else np.array(pair, UINT32),
        counter
        if isinstance(counter, Array)
        else np.frombuffer(first.to_bytes(16, "little"), "<u4"),
    ]
    operands = place(given) if device is None else [move(x, array.target(device)) for x in given]
    return apply(PHILOX_FROM, operands, blocks=max(blocks, 1))[:blocks]


def _words(shape: Shape, key: Key, counter: Counter, device: Where) -> Array:
    count = math.prod(shape)
    blocks = philox(-(-count // 4), key=key, counter=counter, device=device)
    return blocks.reshape(blocks.size)[:count].reshape(shape)


def uniform(shape: Sizes, *, key: Key, counter: Counter = 0, device: Where = None) -> Array:
    """Float32 values in [0, 1), one from each word of `philox`, in row-major order."""
    shape = shapes.sizes(shape)
    if isinstance(key, Array) or isinstance(counter, Array):
        return apply(to_uniform, [_words(shape, key, counter, device)])
    key, counter = shapes.stream(key, counter)
    return apply(UNIFORM, [], array.target(device), shape=shape, key=key, counter=counter)


def normal(shape: Sizes, *, key: Key, counter: Counter = 0, device: Where = None) -> Array:
    """Float32 values with a mean of 0 and a variance of 1, one from each word of `philox`."""
    return apply(to_normal, [_words(shapes.sizes(shape), key, counter, device)])


def bernoulli(
    shape: Sizes, p: Operand = 0.5, *, key: Key, counter: Counter = 0, device: Where = None
) -> Array:
    """`uniform(shape) < p`: true with the probability `p`, which may be an array."""
    if device is None and isinstance(p, Array):
        device = p.device
    drawn, chance = place([uniform(shape, key=key, counter=counter, device=device), p], FLOAT32)
    return drawn < broadcast_to(chance, drawn.shape)


def randint(
    shape: Sizes,
    low: int,
    high: int,
    *,
    key: Key,
    counter: Counter = 0,
    dtype: Any = INT32,
    device: Where = None,
) -> Array:
    """Integers from `low` up to `high`, which is left out. Each takes two words of `philox`."""
    shape, dtype = shapes.sizes(shape), host.dtype_of(dtype)
    if dtype not in RANGES:
        raise InputError(f"randint gives integers, not {NAMES[dtype]}")
    least, most = RANGES[dtype]
    low = shapes.whole("low", low, least, most)
    high = shapes.whole("high", high, low + 1, min(most + 1, low + 2**64 - 1))
    words = _words((math.prod(shape), 2), key, counter, device)
    span = np.array(high - low, np.uint64).view(INT64)
    drawn = apply(to_range, place([*words.T, span]))
    return cast(drawn + np.array(low, INT64), dtype).reshape(shape)
