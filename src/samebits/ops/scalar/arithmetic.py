"""IEEE 754's own operations."""

from samebits.ops.scalar.declaring import elementwise
from samebits.scalar.values import NAN, Float, Int, select


@elementwise()
def add(a: Float, b: Float) -> Float:
    """`a + b`, correctly rounded."""
    return a + b


@elementwise()
def subtract(a: Float, b: Float) -> Float:
    """`a - b`, correctly rounded."""
    return a - b


@elementwise()
def multiply(a: Float, b: Float) -> Float:
    """`a * b`, correctly rounded."""
    return a * b


@elementwise()
def divide(a: Float, b: Float) -> Float:
    """`a / b`, correctly rounded."""
    return a / b


@elementwise()
def negative(x: Float) -> Float:
    """`-x`."""
    return -x


@elementwise()
def sqrt(x: Float) -> Float:
    """The correctly rounded square root."""
    return x.sqrt()


def _rank(x: Float) -> Int:
    """An integer that rises with the value, with -0 below +0."""
    return x.bits.signed ^ (x.bits.signed >> 31 & 0x7FFFFFFF)


@elementwise()
def maximum(a: Float, b: Float) -> Float:
    """The larger of each pair. A NaN wins, and -0 is below +0."""
    return select(a.is_nan | b.is_nan, NAN, select(_rank(a) < _rank(b), b, a))


@elementwise()
def minimum(a: Float, b: Float) -> Float:
    """The smaller of each pair. A NaN wins, and -0 is below +0."""
    return select(a.is_nan | b.is_nan, NAN, select(_rank(a) < _rank(b), a, b))
