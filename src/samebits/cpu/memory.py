"""Memory for results and scratch. Large blocks are used again, since fresh pages are slow."""

import math
import sys
import weakref
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import DType
from samebits.reference.shapes import Shape

# Blocks of these sizes are remembered, up to `MOST_BYTES` and `_MOST_BLOCKS` in all.
LEAST_BYTES, MOST_BYTES, _MOST_BLOCKS = 1 << 17, 1 << 28, 64
ALIGNMENT = 64

# Each block, the oldest first, by the array that it was last lent as. Every view of that array
# keeps it alive. A thread owns a block once it has popped it, so there is no lock to leave held.
_lent: dict[int, tuple["weakref.ref[NDArray[Any]]", memoryview]] = {}


def empty(shape: Shape, dtype: DType) -> NDArray[Any]:
    size = math.prod(shape) * dtype.itemsize
    if size < LEAST_BYTES:
        return np.empty(shape, dtype)
    if size > MOST_BYTES // 2:
        if size > sys.maxsize // 2:
            raise MemoryError(f"no machine has {size} bytes")
        return np.frombuffer(_fresh(size), dtype).reshape(shape)
    # Sizes are rounded up by at most an eighth, so that near ones share their blocks.
    step = 1 << size.bit_length() - 4
    block = _block(-(-size // step) * step)
    array = np.frombuffer(block, dtype, size // dtype.itemsize)
    _lent[id(block)] = weakref.ref(array), block
    return array.reshape(shape)


def _block(size: int) -> memoryview:
    known = _lent.copy()
    for key, (array, block) in reversed(known.items()):
        # Another thread may have lent it since the copy was made, so look again once it is ours.
        ours = _lent.pop(key, None) if len(block) == size and array() is None else None
        if ours and ours[1] is block and ours[0]() is None:
            return block
    total = size
    for place, (key, (_, block)) in enumerate(reversed(known.items()), 2):
        total += len(block)
        if total > MOST_BYTES or place > _MOST_BLOCKS:
            _lent.pop(key, None)
    return _fresh(size)


def _fresh(size: int) -> memoryview:
    room = np.empty(size + ALIGNMENT, np.uint8)
    start = -room.ctypes.data % ALIGNMENT
    return room.data[start : start + size]
