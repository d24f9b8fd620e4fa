"""The three kinds of 32-bit word, and the ways between a float and its bits."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.float32]
Words = NDArray[np.uint32]
Integers = NDArray[np.int32]


def from_bits(bits: int) -> np.float32:
    return np.uint32(bits).view(np.float32)


NAN = from_bits(0x7FC00000)
INFINITY = from_bits(0x7F800000)


def canonical(x: Any) -> Floats:
    """A fresh result as a row-major array, with each NaN replaced in place by the one NaN."""
    result: Floats = np.asarray(x, order="C")
    np.copyto(result, NAN, where=np.isnan(result))
    return result


def to_f32(number: float) -> np.float32:
    """Rounds a Python number once, to nearest even."""
    if isinstance(number, int):
        # A double would round a long integer a first time. Keep 40 bits and a sticky one instead.
        size = min(abs(number), 1 << 128)
        dropped = max(size.bit_length() - 40, 0)
        kept = (size >> dropped | (size % (1 << dropped) != 0)) << dropped
        number = float(-kept if number < 0 else kept)
    if not number or 1e-37 < abs(number) < 1e38:
        return np.float32(number)
    rounded: np.float32 = narrowed(np.array([number], np.float64))[0]
    return rounded


def narrowed(doubles: NDArray[np.float64]) -> Floats:
    """Rounds to nearest even. Subnormals are made in integers, since a thread may flush them."""
    with np.errstate(all="ignore"):
        singles = doubles.astype(np.float32)
    tiny = np.abs(doubles) < 2.0**-126
    singles.view(np.uint32)[tiny] |= np.rint(np.abs(doubles[tiny]) * 2.0**149).astype(np.uint32)
    return singles
