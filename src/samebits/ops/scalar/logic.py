"""Truth values, and the bits of integers."""

from typing import Any

from samebits.dtypes import BOOL, INTEGERS
from samebits.ops.scalar.families import Family
from samebits.scalar.long import Long
from samebits.scalar.values import Bool, Int, select

logic = Family("logic")


@logic(BOOL)
def logical_and(x1: Bool, x2: Bool) -> Bool:
    """Whether both hold."""
    return x1 & x2


@logic(BOOL)
def logical_or(x1: Bool, x2: Bool) -> Bool:
    """Whether either holds."""
    return x1 | x2


@logic(BOOL)
def logical_xor(x1: Bool, x2: Bool) -> Bool:
    """Whether just one holds."""
    return x1 ^ x2


@logic(BOOL)
def logical_not(x: Bool) -> Bool:
    """Whether it does not hold."""
    return ~x


@logic(BOOL, *INTEGERS)
def bitwise_and(x1: Any, x2: Any) -> Any:
    """`x1 & x2`."""
    return x1 & x2


@logic(BOOL, *INTEGERS)
def bitwise_or(x1: Any, x2: Any) -> Any:
    """`x1 | x2`."""
    return x1 | x2


@logic(BOOL, *INTEGERS)
def bitwise_xor(x1: Any, x2: Any) -> Any:
    """`x1 ^ x2`."""
    return x1 ^ x2


@logic(BOOL, *INTEGERS)
def bitwise_invert(x: Any) -> Any:
    """`~x`."""
    return ~x


@logic(*INTEGERS)
def bitwise_left_shift(x1: Any, x2: Any) -> Any:
    """`x1 << x2`. A negative shift, or one of the type's width or more, gives 0."""
    places, inside = _places(x2)
    return select(inside, x1 << places, 0)


@logic(*INTEGERS)
def bitwise_right_shift(x1: Any, x2: Any) -> Any:
    """`x1 >> x2`. A negative shift, or one of the type's width or more, gives 0 or -1."""
    places, inside = _places(x2)
    return select(inside, x1 >> places, select(x1 < 0, x1.like(-1), 0))


def _places(x: Int | Long) -> tuple[Int, Bool]:
    if isinstance(x, Long):
        return x.low, (x.high == 0) & (x.low < 64)
    return x, x.unsigned < 32
