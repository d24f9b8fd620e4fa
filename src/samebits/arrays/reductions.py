"""Sums and their kin, over any axes."""

from samebits.arrays.array import Array, Operand, apply, place
from samebits.dtypes import FLOAT32
from samebits.ops.reduce import SUM
from samebits.reference import shapes

__all__ = ["sum"]


def sum(x: Operand, axis: int | None = None) -> Array:
    """The exact sum of all values, or of those along one axis, rounded once."""
    (x,) = place([x], FLOAT32)
    shapes.sum(x.shape, axis)
    return apply(SUM, [x], axis=None if axis is None else int(axis) % x.ndim)
