"""Matrix products. Floats take the blocked order."""

from typing import Any

from samebits.arrays import namespace as sb
from samebits.arrays.array import Array
from samebits.dtypes import FLOAT32
from samebits.torch.operators.declaring import operator
from samebits.torch.operators.pointwise import scaled


@operator("mm bmm")
def _product(a: Array, b: Array) -> Array:
    if a.dtype != b.dtype:
        raise RuntimeError(f"a product's operands must have one dtype, not {a.dtype} and {b.dtype}")
    if a.dtype == FLOAT32:
        return sb.matmul(a, b, order="blocked")
    return sb.sum(a[..., None] * b[..., None, :, :], -2, dtype=a.dtype)


operator("mv")(lambda a, b: _product(a, b[:, None]))
operator("dot vdot")(lambda a, b: _product(a[None], b[:, None]))
operator("_int_mm")(sb.matmul_int8)


def _added(x: Array, product: Array, beta: float = 1, alpha: float = 1) -> Array:
    return scaled(product, alpha) + scaled(x, beta) if beta else scaled(product, alpha)


@operator("addmm baddbmm")
def _addmm(x: Array, a: Array, b: Array, **factors: Any) -> Array:
    return _added(x, _product(a, b), **factors)


@operator("addbmm")
def _addbmm(x: Array, a: Array, b: Array, **factors: Any) -> Array:
    return _added(x, sb.sum(_product(a, b), 0, dtype=a.dtype), **factors)
