"""The exact sum of floats: a 320-bit two's-complement total whose unit is 2^-149."""

import numpy as np
from numpy.typing import NDArray

from samebits.reference.words import Floats, Words, canonical

# A total is 40 digits in base 256, lowest first, which may leave that range until they are carried.
Digits = NDArray[np.int64]
_DIGITS = 40

# A term is under 2^31, so `bincount`'s doubles add this many of them without rounding.
_BLOCK = 1 << 16

# The digits of a total that rounding looks at: more than 24 bits and a guard, fewer than 53.
_WINDOW = 5

# The digits that a quotient has below the unit, to round by.
_MORE = 1


def _totals(rows: Words) -> Digits:
    totals = np.zeros((len(rows), _DIGITS), np.int64)
    starts = np.arange(len(rows))[:, None] * _DIGITS
    for left in range(0, rows.shape[1], _BLOCK):
        words = rows[:, left : left + _BLOCK].view(np.int32)
        exponent = words >> 23 & 0xFF
        shift = np.maximum(exponent, 1) - 1
        size = (words & 0x7FFFFF | np.minimum(exponent, 1) << 23) << (shift & 7)
        terms = size * (words >> 31 | 1) * (exponent != 0xFF)
        sums = np.bincount((starts + (shift >> 3)).ravel(), terms.ravel(), totals.size)
        totals += sums.astype(np.int64).reshape(totals.shape)
    return totals


def _carried(totals: Digits) -> Digits:
    digits = totals.T.copy()
    for place in range(_DIGITS - 1):
        digits[place + 1] += digits[place] >> 8
    return digits.T & 0xFF


def _divided(digits: Digits, divisor: int) -> Digits:
    """Long division, to `_MORE` digits below the unit. A remainder sets the lowest bit."""
    quotient, rest = np.pad(digits.T, ((_MORE, 0), (0, 0))), np.zeros(len(digits), np.int64)
    for place in reversed(range(len(quotient))):
        quotient[place], rest = np.divmod(256 * rest + quotient[place], divisor)
    quotient[0] |= rest != 0
    return quotient.T


def _rounded(totals: Digits, divisor: int) -> Floats:
    signs = np.where(_carried(totals)[:, -1:] < 0x80, 1, -1)
    digits, unit = _carried(totals * signs), -149
    if divisor > 1:
        digits, unit = _divided(digits, divisor), unit - 8 * _MORE
    places = np.arange(digits.shape[1], dtype=np.int64)
    low = np.maximum((places * (digits != 0)).max(axis=1, keepdims=True) - (_WINDOW - 1), 0)
    window = np.take_along_axis(digits, low + places[:_WINDOW], axis=1) << 8 * places[:_WINDOW]
    sticky = ((digits != 0) & (places < low)).any(axis=1)
    units = ((8 * low[:, 0] + unit + 1023) << 52).view(np.float64)
    # The double is exact, so the cast is the only rounding.
    rounded: Floats = (signs[:, 0] * (window.sum(axis=1) | sticky) * units).astype(np.float32)
    return rounded


def row_sums(rows: Floats, divisor: int = 1) -> Floats:
    """Each row's sum over the divisor, rounded once; or what its infinities and NaNs add up to."""
    sums = np.empty(len(rows), np.float32)
    height = max(_BLOCK // max(rows.shape[1], _DIGITS), 1)
    for top in range(0, len(rows), height):
        block = rows[top : top + height]
        beyond = block.sum(axis=1, where=~np.isfinite(block))
        finite = _rounded(_totals(block.view(np.uint32)), divisor)
        sums[top : top + height] = np.where(beyond == 0, finite, beyond)
    return sums


@np.errstate(all="ignore")
def mean(x: Floats) -> Floats:
    """Of the second axis of (outer, length, inner)."""
    outer, length, inner = x.shape
    return canonical(row_sums(x.swapaxes(1, 2).reshape(-1, length), length)).reshape(outer, inner)


def record(words: Words) -> Words:
    """Ten limbs, lowest first; 1 if some word was not finite; and the number of words."""
    limbs = _carried(_totals(words.reshape(1, -1)))[0].astype(np.uint8).view("<u4")
    flags = (words & 0x7F800000 == 0x7F800000).any()
    return np.array([*limbs, flags, words.size % 2**32], np.uint32)
