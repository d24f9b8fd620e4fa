"""The three kinds of 32-bit word, and the ways between a float and its bits."""

import struct
from fractions import Fraction
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.errors import DeviceError

Floats = NDArray[np.float32]
Words = NDArray[np.uint32]
Integers = NDArray[np.int32]


def from_bits(bits: int) -> np.float32:
    return np.uint32(bits).view(np.float32)


NAN = from_bits(0x7FC00000)
INFINITY = from_bits(0x7F800000)

_SMALLEST, _ONE, _QUARTER_ULP = map(from_bits, (1, 0x3F800000, 0x33000000))


def canonical(x: Any) -> Floats:
    """A fresh result as a row-major array, with each NaN replaced in place by the one NaN."""
    result: Floats = np.asarray(x, order="C")
    np.copyto(result, NAN, where=np.isnan(result))
    return result


def require_ieee() -> None:
    """Refuses a thread whose hardware floats are not in IEEE 754's default modes."""
    if fault := mode_fault():
        raise DeviceError(f"this thread {fault}")


def mode_fault() -> str | None:
    """How this thread's floats leave the default modes, with the cure, if they do."""
    with np.errstate(all="ignore"):
        if not _SMALLEST + _SMALLEST > 0:
            return (
                "flushes subnormals to zero, so NumPy would give wrong bits: undo "
                "torch.set_flush_denormal, or load no library built with -ffast-math"
            )
    if not _ONE + _QUARTER_ULP == _ONE < _ONE + 3 * _QUARTER_ULP:
        return "does not round to nearest, so NumPy would give wrong bits: undo fesetround"
    return None


def to_f32(number: float | Fraction) -> np.float32:
    """Rounds a number once, to nearest even, in integers: a thread's modes do not matter."""
    if isinstance(number, int | float) and 1e-37 < abs(number) < 1e38:
        exact = np.float32(number)
        if float(exact) == number:
            return exact
    if isinstance(number, float):
        (bits,) = struct.unpack("<Q", struct.pack("<d", number))
        sign, field, fraction = bits >> 63, bits >> 52 & 0x7FF, bits & 2**52 - 1
        if field == 0x7FF:
            return from_bits(sign << 31 | 0x7F800000 | fraction >> 29 | bool(fraction) << 22)
        return _rounded(sign, fraction | bool(field) << 52, field - 1075)
    # Forty bits of the quotient, and one more that says whether any were dropped.
    top, bottom = abs(number.numerator), number.denominator
    places = 40 - top.bit_length() + bottom.bit_length()
    kept, rest = divmod(top << max(places, 0), bottom << max(-places, 0))
    return _rounded(number < 0, kept << 1 | bool(rest), -places - 1)


def _rounded(sign: int, size: int, power: int) -> np.float32:
    """`size` times 2^`power`, where `size` is 0 or has more bits than a float holds."""
    dropped = max(size.bit_length() - 24, -149 - power, 1)
    kept = (size + (1 << dropped - 1) - 1 + (size >> dropped & 1)) >> dropped
    magnitude = min((power + dropped + 149 << 23) + kept, 0x7F800000) if kept else 0
    return from_bits(sign << 31 | magnitude)


def narrowed(doubles: NDArray[np.float64]) -> Floats:
    """`to_f32` of each value."""
    bits = doubles.view(np.int64)
    field, fraction = bits >> 52 & 0x7FF, bits & 2**52 - 1
    size, dropped = fraction | 2**52, np.clip(926 - field, 29, 60)
    kept = (size + (1 << dropped - 1) - 1 + (size >> dropped & 1)) >> dropped
    magnitude = np.minimum((np.maximum(field - 897, 0) << 23) + kept, 0x7F800000)
    magnitude |= np.where((field == 0x7FF) & (fraction != 0), fraction >> 29 | 1 << 22, 0)
    return np.asarray(magnitude | bits >> 32 & 1 << 31).astype(np.uint32).view(np.float32)
