"""int64 in two words, since WGSL has no wider integer."""

from __future__ import annotations

from samebits.dtypes import INT64, UINT32
from samebits.scalar.values import Bool, Int, Ordered, select


class Long(Ordered):
    """A signed 64-bit integer that wraps."""

    @classmethod
    def of(cls, low: Int, high: Int | int | None = None) -> Long:
        """From its two words, or widened from one as that one's type says."""
        if high is None:
            high = low >> 31 if low.dtype.kind == "i" else 0
        return cls(INT64, *low.terms, *low.like(high).terms)

    @classmethod
    def product(cls, a: Int, b: Int) -> Long:
        """All 64 bits of the product of two words read as unsigned."""
        a, b = a.unsigned, b.unsigned
        (a0, a1), (b0, b1) = ((x & 0xFFFF, x >> 16) for x in (a, b))
        middle = a1 * b0 + (a0 * b0 >> 16)
        return cls.of(a * b, a1 * b1 + (middle >> 16) + (a0 * b1 + (middle & 0xFFFF) >> 16))

    @property
    def low(self) -> Int:
        return Int(UINT32, self.terms[0])

    @property
    def high(self) -> Int:
        return Int(UINT32, self.terms[1])

    def __eq__(self, other: Long | float) -> Bool:  # type: ignore[override]
        other = self.like(other)
        return (self.low == other.low) & (self.high == other.high)

    def __lt__(self, other: Long | float) -> Bool:
        other = self.like(other)
        return select(self.high == other.high, self.low < other.low, self.high.signed < other.high)

    def __add__(self, other: Long | int) -> Long:
        other = self.like(other)
        low = self.low + other.low
        return Long.of(low, self.high + other.high + (low < self.low).to_int())

    def __sub__(self, other: Long | int) -> Long:
        other = self.like(other)
        borrow = (self.low < other.low).to_int()
        return Long.of(self.low - other.low, self.high - other.high - borrow)

    def __mul__(self, other: Long | int) -> Long:
        other = self.like(other)
        whole = Long.product(self.low, other.low)
        return Long.of(whole.low, whole.high + self.low * other.high + self.high * other.low)

    def __and__(self, other: Long | int) -> Long:
        other = self.like(other)
        return Long.of(self.low & other.low, self.high & other.high)

    def __or__(self, other: Long | int) -> Long:
        other = self.like(other)
        return Long.of(self.low | other.low, self.high | other.high)

    def __xor__(self, other: Long | int) -> Long:
        other = self.like(other)
        return Long.of(self.low ^ other.low, self.high ^ other.high)

    def __neg__(self) -> Long:
        return self.like(0) - self

    def __invert__(self) -> Long:
        return self ^ -1

    def __abs__(self) -> Long:
        return select(self.high.signed < 0, -self, self)

    def __lshift__(self, places: Int) -> Long:
        """By the low six bits of `places`, as are the other shifts."""
        low, high = self.low << places, self.high << places | self.low >> 1 >> ~places
        return select(places & 32 == 0, Long.of(low, high), Long.of(low.like(0), low))

    def __rshift__(self, places: Int) -> Long:
        return self._down(self.high.signed, places)

    def shifted_down(self, places: Int) -> Long:
        """With zeros coming in from above."""
        return self._down(self.high, places)

    def _down(self, top: Int, places: Int) -> Long:
        low, high = self.low >> places | top << 1 << ~places, top >> places
        return select(places & 32 == 0, Long.of(low, high), Long.of(high))
