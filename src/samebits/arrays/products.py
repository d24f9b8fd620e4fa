"""Matrix products."""

from samebits.arrays import array
from samebits.arrays.array import Array, Operand
from samebits.dtypes import FLOAT32, INT32
from samebits.ops.linalg import MATMUL, MATMUL_Q16

__all__ = ["matmul", "matmul_q16"]


def matmul(a: Operand, b: Operand) -> Array:
    """(..., K) times (K, N) or (K,). Each value adds its products in order of rising index."""
    return array.product(MATMUL, a, b, FLOAT32)


def matmul_q16(a: Operand, b: Operand) -> Array:
    """`matmul` of int32 arrays read as Q16.16: summed exactly, rounded down, wrapped to 32 bits."""
    return array.product(MATMUL_Q16, a, b, INT32)
