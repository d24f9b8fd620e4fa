"""Sums of two floats, which carry some 34 bits through the steps that 24 would spoil.

There is no `fma`, so a factor is cut to 12 bits, whose products are exact. Everything here is
meant for `unguarded` blocks, and for values far from both ends of the range.
"""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from samebits.scalar.values import Bool, Float, from_bits, select


def upper(x: Float) -> Float:
    """The first 12 bits."""
    return (x.bits & 0xFFFFF000).as_float


def plus(x: Float, more: Float | None) -> Float:
    return x if more is None else x + more


def rough_reciprocal(x: Float) -> Float:
    """Within 5.1%."""
    return (0x7EF311C3 - x.bits).as_float


def reciprocal(x: Float) -> Float:
    """Within 2 ulp, in fewer steps than `Pair.over` takes."""
    r = rough_reciprocal(x)
    near = x * r
    r = r * ((near - 3) * near + 3)
    return r + r * (1 - x * r)


def rough_rsqrt(x: Float, steps: int) -> Float:
    """Within 2^-9 after one of Newton's steps, and 2^-17 after two."""
    r, half = (0x5F3759DF - (x.bits >> 1)).as_float, 0.5 * x
    for _ in range(steps):
        r = r * (1.5 - half * r * r)
    return r


@dataclass(frozen=True)
class Pair:
    """`high + low`. A factor's `low` is under 2^-9 of it, and a divisor or a radicand is `tidy`."""

    high: Float
    low: Float | None = None

    @classmethod
    def constant(cls, number: float) -> Pair:
        high = float(np.float32(number))
        return cls(from_bits(0).like(high), from_bits(0).like(number - high))

    @classmethod
    def ordered_sum(cls, larger: Float, smaller: Float) -> Pair:
        """Exact, if `larger` is zero or its exponent is no less."""
        total = larger + smaller
        return cls(total, (larger - total) + smaller)

    @classmethod
    def square(cls, x: Float) -> Pair:
        high = upper(x)
        return cls(high * high, (x - high) * (x + high))

    @property
    def rounded(self) -> Float:
        return plus(self.high, self.low)

    @property
    def tidy(self) -> Pair:
        """With `low` under the last place of `high`."""
        return self if self.low is None else Pair.ordered_sum(self.high, self.low)

    def where(self, condition: Bool, other: Pair) -> Pair:
        """This one where the condition holds."""
        lows = [from_bits(0) if x.low is None else x.low for x in (self, other)]
        return Pair(select(condition, self.high, other.high), select(condition, *lows))

    def times(self, exact: Float | float) -> Pair:
        """By a power of two, of either sign."""
        return Pair(self.high * exact, None if self.low is None else self.low * exact)

    def _cut(self) -> tuple[Float, Float]:
        high = upper(self.high)
        return high, plus(self.high - high, self.low)

    def __add__(self, other: Pair | Float | float) -> Pair:
        other = other if isinstance(other, Pair) else Pair(self.high.like(other))
        total = self.high + other.high
        taken = total - self.high
        lost = (self.high - (total - taken)) + (other.high - taken)
        return Pair(total, plus(plus(lost, self.low), other.low))

    def __mul__(self, other: Pair) -> Pair:
        (a, a_rest), (b, b_rest) = self._cut(), other._cut()
        return Pair(a * b, a * b_rest + a_rest * other.rounded)

    def over(self, divisor: Pair, steps: int = 2) -> Pair:
        """The quotient, within 2^-27, or 2^-32 with three steps. This one must be `tidy` too."""
        r = rough_reciprocal(divisor.high)
        for _ in range(steps):
            r = r * (2 - divisor.high * r)
        q, (d, d_rest) = upper(self.high * r), divisor._cut()
        return Pair(q, plus((self.high - q * d) - q * d_rest, self.low) * r)

    def sqrt(self) -> Pair:
        """Within 2^-27."""
        r = rough_rsqrt(self.high, 2)
        root, half = upper(self.high * r), 0.5 * r
        rest = plus(self.high - root * root, self.low) * half
        return Pair(root, rest + rest * (rest * half))
