"""The elementwise functions that are not one primitive each."""

from samebits.arrays.array import Array, Operand, apply, promoted
from samebits.ops.scalar import arithmetic

__all__ = ["clip", "positive"]


def clip(x: Operand, /, min: Operand | None = None, max: Operand | None = None) -> Array:
    """`minimum(maximum(x, min), max)`. Either bound may be left out."""
    bounds = [bound for bound in (min, max) if bound is not None] or [x]
    x, least, most = promoted(arithmetic.clip, [x, bounds[0], bounds[-1]])
    if min is None:
        return x if max is None else apply(arithmetic.minimum, [x, most])
    if max is None:
        return apply(arithmetic.maximum, [x, least])
    return apply(arithmetic.clip, [x, least, most])


def positive(x: Operand, /) -> Array:
    """`+x`: the same values, in the type that `-x` has."""
    return promoted(arithmetic.negative, [x])[0]
