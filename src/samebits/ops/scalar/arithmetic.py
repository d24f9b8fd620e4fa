"""IEEE 754's own operations, and those of integers, which wrap."""

from typing import Any

from samebits.dtypes import NUMBERS
from samebits.ops.scalar.declaring import elementwise
from samebits.ops.scalar.families import Family
from samebits.scalar.values import NAN, Float, Int, select

arithmetic = Family("integer-arithmetic", floats_apart=True)
shorthand = Family("shorthands")


@arithmetic(*NUMBERS)
def add(a: Any, b: Any) -> Any:
    """`a + b`. Floats are correctly rounded, and integers wrap."""
    return a + b


@arithmetic(*NUMBERS)
def subtract(a: Any, b: Any) -> Any:
    """`a - b`. Floats are correctly rounded, and integers wrap."""
    return a - b


@arithmetic(*NUMBERS)
def multiply(a: Any, b: Any) -> Any:
    """`a * b`. Floats are correctly rounded, and integers wrap."""
    return a * b


@elementwise()
def divide(a: Float, b: Float) -> Float:
    """`a / b`, correctly rounded."""
    return a / b


@arithmetic(*NUMBERS)
def negative(x: Any) -> Any:
    """`-x`."""
    return -x


@elementwise()
def sqrt(x: Float) -> Float:
    """The correctly rounded square root."""
    return x.sqrt()


def _rank(x: Float) -> Int:
    """An integer that rises with the value, with -0 below +0."""
    return x.bits.signed ^ (x.bits.signed >> 31 & 0x7FFFFFFF)


def _by_order(a: Any, b: Any, if_less: Any, otherwise: Any) -> Any:
    if not isinstance(a, Float):
        return select(a < b, if_less, otherwise)
    return select(a.is_nan | b.is_nan, NAN, select(_rank(a) < _rank(b), if_less, otherwise))


@arithmetic(*NUMBERS)
def maximum(a: Any, b: Any) -> Any:
    """The larger of each pair. A NaN wins, and -0 is below +0."""
    return _by_order(a, b, b, a)


@arithmetic(*NUMBERS)
def minimum(a: Any, b: Any) -> Any:
    """The smaller of each pair. A NaN wins, and -0 is below +0."""
    return _by_order(a, b, a, b)


@shorthand(*NUMBERS)
def square(x: Any) -> Any:
    """`x * x`."""
    return x * x


@shorthand()
def reciprocal(x: Float) -> Float:
    """`1 / x`, correctly rounded."""
    return 1 / x


@shorthand(*NUMBERS, public=False)
def clip(x: Any, least: Any, most: Any) -> Any:
    """`x`, but at least `least`, and then at most `most`."""
    return minimum(maximum(x, least), most)
