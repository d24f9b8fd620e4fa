"""Matrix products."""

import numpy as np

from samebits.arrays import array
from samebits.arrays.array import Array, Operand
from samebits.dtypes import FLOAT32, INT8, INT32, DType
from samebits.errors import InputError
from samebits.graph.nodes import Primitive
from samebits.ops.linalg import MATMUL, MATMUL_Q16
from samebits.ops.products import BLOCKED, MATMUL_INT8

__all__ = ["matmul", "matmul_int8", "matmul_q16"]


def matmul(a: Operand, b: Operand, *, order: str = "chain") -> Array:
    """The matrix product. docs/products.md defines the order "blocked".

    "chain" takes (..., K) times (K, N) or (K,), and adds the rounded products by rising index.
    "blocked" is quicker and more accurate. It takes stacks on both sides, which it broadcasts as
    NumPy does, and reads float16 and bfloat16 as they are.
    """
    if order == "chain":
        return array.product(MATMUL, a, b, FLOAT32)
    if order == "blocked":
        return stacked(BLOCKED, a, b, FLOAT32)
    raise InputError(f'the order of a matrix product is "chain" or "blocked", not {order!r}')


def matmul_int8(a: Operand, b: Operand) -> Array:
    """The exact product of int8 or uint8 arrays, wrapped to int32. Stacks are broadcast."""
    return stacked(MATMUL_INT8, a, b, INT8)


def matmul_q16(a: Operand, b: Operand) -> Array:
    """`matmul` of int32 arrays read as Q16.16: summed exactly, rounded down, wrapped to 32 bits."""
    return array.product(MATMUL_Q16, a, b, INT32)


def stacked(primitive: Primitive, a: Operand, b: Operand, listed: DType) -> Array:
    """A product by NumPy's rules for vectors and stacks. Lists take the type `listed`."""
    device = array._meeting([a, b])
    a, b = array.move(a, device, listed), array.move(b, device, listed)
    if a.ndim == b.ndim == 2 and a.shape[1] == b.shape[0]:
        return array.apply(primitive, [a, b])
    if not (a.ndim and b.ndim) or a.shape[-1] != b.shape[-min(b.ndim, 2)]:
        raise InputError(
            f"a product needs shapes (..., M, K) or (K,), and (..., K, N) or (K,), "
            f"not {a.shape} and {b.shape}"
        )
    try:
        batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    except ValueError:
        raise InputError(
            f"a product cannot broadcast the stacks of {a.shape} and {b.shape}: "
            "before the last two axes, the sizes must be equal or 1"
        ) from None
    shape = (*batch, *a.shape[-2:-1], *b.shape[1:][-1:])
    matrices = a if a.ndim > 1 else a.reshape(1, a.size), b if b.ndim > 1 else b.reshape(b.size, 1)
    stacks = [x._viewed(x._layout.broadcast((*batch, *x.shape[-2:]))) for x in matrices]
    return array.apply(primitive, stacks).reshape(shape)
