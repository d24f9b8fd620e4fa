"""From random words to the values of each distribution. docs/random.md defines them."""

from samebits.dtypes import INT64, UINT32
from samebits.ops.scalar.coefficients import NORMAL, NORMAL_TAIL
from samebits.ops.scalar.declaring import elementwise
from samebits.ops.scalar.logarithmic import log
from samebits.scalar.exponents import SIGN, bits_of
from samebits.scalar.long import Long
from samebits.scalar.pairs import Pair
from samebits.scalar.values import Float, Int, horner, select, unguarded


@elementwise(UINT32, public=False)
def to_uniform(word: Int) -> Float:
    """The top 24 bits, over 2^24."""
    return select(word < 256, 0, (word >> 8).to_float().bits - (24 << 23)).as_float


def _fraction(word: Int) -> Float:
    """(n + 1/2)/2^31, for the low 31 bits."""
    high, low = word >> 8 & 0x7FFFFF, (word & 0xFF) * 2 + 1
    return high.to_float() * 2.0**-23 + low.to_float() * 2.0**-32


@elementwise(UINT32, public=False)
@unguarded()
def to_normal(word: Int) -> Float:
    """The top bit is the sign, and the others the chance that a normal value is smaller in size."""
    # The quantile over x is smooth in w, and further out in its root (Giles, 2011).
    x = _fraction(word)
    w = abs(log(_fraction(~word) * (1 + x)))
    tail = horner(Pair(w).sqrt().rounded - 3.5, *NORMAL_TAIL)
    size = x * select(w.bits < bits_of(5), horner(w - 2.5, *NORMAL), tail)
    return (size.bits | word & SIGN).as_float


@elementwise((UINT32, UINT32, INT64), public=False)
def to_range(low: Int, high: Int, span: Long) -> Long:
    """The two words as a fraction of 2^64, times the unsigned span, and rounded down."""
    first = Long.product(high, span.low) + Long.of(Long.product(low, span.low).high)
    second = Long.product(low, span.high) + Long.of(first.low)
    return Long.product(high, span.high) + Long.of(first.high) + Long.of(second.high)
