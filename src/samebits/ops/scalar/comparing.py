"""Comparisons, and choosing by them."""

from typing import Any

from samebits.dtypes import BOOL, COMPUTED, NUMBERS
from samebits.ops.scalar.families import Family
from samebits.scalar.values import Bool, V, select

comparison = Family("comparisons")


def _same(a: Any, b: Any) -> Bool:
    same: Bool = ~(a ^ b) if isinstance(a, Bool) else a == b
    return same


@comparison(*COMPUTED)
def equal(x1: V, x2: V) -> Bool:
    """Whether they are equal. The two zeros are, and a NaN equals nothing."""
    return _same(x1, x2)


@comparison(*COMPUTED)
def not_equal(x1: V, x2: V) -> Bool:
    """The opposite of `equal`."""
    return ~_same(x1, x2)


@comparison(*NUMBERS)
def less(x1: Any, x2: Any) -> Any:
    """`x1 < x2`, which is false beside a NaN."""
    return x1 < x2


@comparison(*NUMBERS)
def less_equal(x1: Any, x2: Any) -> Any:
    """`x1 <= x2`, which is false beside a NaN."""
    return x1 <= x2


@comparison(*NUMBERS)
def greater(x1: Any, x2: Any) -> Any:
    """`x1 > x2`, which is false beside a NaN."""
    return x1 > x2


@comparison(*NUMBERS)
def greater_equal(x1: Any, x2: Any) -> Any:
    """`x1 >= x2`, which is false beside a NaN."""
    return x1 >= x2


@comparison(*[(BOOL, dtype, dtype) for dtype in COMPUTED])
def where(condition: Bool, x1: V, x2: V) -> V:
    """The bits of `x1` where the condition, a bool, holds, and elsewhere those of `x2`."""
    return select(condition, x1, x2)
