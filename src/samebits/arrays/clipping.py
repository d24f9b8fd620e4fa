"""The elementwise functions that need not compute."""

from samebits.arrays.array import Array, Operand, apply, promoted
from samebits.ops.scalar import arithmetic

__all__ = ["clip", "positive"]


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """`minimum(maximum(x, min), max)`. Either bound may be left out."""
    if min is None and max is None:
        return positive(x)
    primitive = (
        arithmetic.minimum
        if min is None
        else arithmetic.maximum
        if max is None
        else arithmetic.clip
    )
    return apply(primitive, promoted(primitive, [y for y in (x, min, max) if y is not None]))


def positive(x: Operand, /) -> Array:
    """`+x`: the same values, in the type that `-x` has."""
    return promoted(arithmetic.negative, [x])[0]
