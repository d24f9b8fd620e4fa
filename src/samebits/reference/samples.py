"""Inputs that are hard on arithmetic. They are built from integers, and so the same everywhere."""

import math
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BOOL, FLOAT32, DType
from samebits.reference import ops
from samebits.reference.shapes import Shape
from samebits.reference.words import Floats, Words

Fields = tuple[int, int]

# Ranges of the exponent field, in which 127 stands for 1.
ORDINARY: Fields = (123, 127)
SUBNORMAL: Fields = (0, 0)

_MAGNITUDES = (
    *(0, 1, 0x007FFFFF, 0x00800000, 0x00800001, 0x00FFFFFF),  # zero, and where subnormals end
    *(0x0C000000, 0x0D7FFFFF, 0x1F800000, 0x1FFFFFFF, 0x20000000, 0x33800000),  # near underflow
    *(0x3F000000, 0x3F7FFFFF, 0x3F800000, 0x3F800001, 0x40400000),
    *(0x42AC0000, 0x42AC0001, 0x42AE0000, 0x42AE0001, 0x42B17217, 0x42B17218),  # exp's limits
    *(0x5F7FFFFF, 0x5F800000, 0x71800001, 0x7F000000, 0x7F7FFFFF),  # near overflow
    *(0x7F800000, 0x7F800001, 0x7FC00000, 0x7FFFFFFF),
)
EDGES: Floats = np.array([m | s for m in _MAGNITUDES for s in (0, 1 << 31)], "u4").view(np.float32)


# Integers are tried beside these powers of two, and so beside the widths that a shift meets.
_POWERS = (1, 3, 5, 6, 10, 24, 31, 32)


def words(seed: int, shape: Shape) -> Words:
    size = math.prod(shape)
    return ops.philox(-(-size // 4), key=(seed, 0)).reshape(-1)[:size].reshape(shape)


def spread(seed: int, shape: Shape, low: int = 123, high: int = 127, bits: int = 24) -> Floats:
    """Either sign, an exponent field from `low` to `high`, and a significand of `bits` bits."""
    fractions, fields = words(seed, (2, *shape))
    kept = 0x80000000 | (0x7FFFFF >> 24 - bits << 24 - bits)
    made: Words = fractions & kept | (low + fields % (high - low + 1)) << 23
    return made.view(np.float32)


def scalars(dtype: DType) -> NDArray[Any]:
    """Each edge of a type, and then seeded values, large and small."""
    if dtype == FLOAT32:
        return np.concatenate([EDGES, spread(1, (32,), 0, 254), spread(2, (32,), 120, 133)])
    if dtype == BOOL:
        return np.array([False, True, True])
    bits = 8 * dtype.itemsize
    powers = [1 << n for n in (*_POWERS, bits - 1) if n < bits]
    sizes = sorted({0, 3, *powers, *(power - 1 for power in powers)})
    seeded = words(bits, (12,)).view(np.uint64).tolist()
    patterns = [n % 2**bits for n in (*sizes, *(-n for n in sizes[1:]), *seeded)]
    return np.array(patterns, f"<u{dtype.itemsize}").view(dtype)


@cache
def hard_rows() -> Floats:
    """Rows of 523 values. Every fourth is ordinary, so a guard has to tell neighbours apart."""
    shape = (523,)
    ranges = [SUBNORMAL, (0, 3), (1, 24), (52, 66), (128, 133), (189, 192), (250, 254), (0, 254)]
    rows = [spread(seed, shape, *fields) for seed, fields in enumerate(ranges)]
    rows += [np.full(shape, value, np.float32) for value in (0.0, -0.0, -np.inf, 3e38, 1e4)]
    # One value among ordinary ones, which only a guard on that value can catch.
    for place, value in enumerate((np.nan, np.inf, -np.inf, 1e-42, -0.0, -87.0, 3e38, -3e38)):
        rows.append(np.where(np.arange(*shape) == 71 * place, np.float32(value), spread(9, shape)))
    # Softmax ends in subnormals, and sums cancel to one or to zero, though no input is small.
    rows.append(np.resize(np.array([0, 0, 0, -87], np.float32), shape))
    for field in (20, 127):
        pairs = spread(10, (131,), field, field).view(np.uint32)
        halves = [pairs, pairs ^ 0x80000000 ^ (pairs >> 5 & (field < 127))]
        rows.append(np.resize(np.stack(halves, axis=1).view(np.float32), shape))
        rows[-1][-1] = -0.0
    for place in range(0, len(rows) * 4 // 3, 4):
        rows.insert(place, spread(100 + place, shape))
    return np.stack(rows)


def near_ties() -> Floats:
    """Rows whose exact sums lie on and beside a tie, at both ends of the range and within it."""
    tiny, most = 2.0**-149, float(np.finfo(np.float32).max)
    rows = [(one, 2.0**-24, nudge) for one in (1, 1 + 2.0**-23) for nudge in (0, tiny, -tiny)]
    rows += [(most, 2.0**103, nudge) for nudge in (0, -tiny)]
    rows += [(most, tiny, -most), (2.0**-126, -tiny, 0), (np.inf, -np.inf, 1), (-0.0, -0.0, -0.0)]
    return np.array([*rows, *(-np.array(rows))], np.float32)
