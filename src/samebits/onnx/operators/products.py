"""Matrix products. Those of floats are blocked."""

import samebits.arrays.namespace as sb
from samebits.arrays.array import Array
from samebits.dtypes import FLOAT32, RANGES
from samebits.onnx.bodies import widened
from samebits.onnx.declaring import operator


@operator("MatMul", packed=True)
def matmul(a: Array, b: Array) -> Array:
    if a.dtype not in RANGES:
        return sb.matmul(a, b, order="blocked")
    if b.ndim == 1:
        return sb.sum(a * b, -1, dtype=a.dtype)
    return sb.sum(a[..., None] * (b if a.ndim == 1 else b[..., None, :, :]), -2, dtype=a.dtype)


@operator("Gemm", packed=True)
def gemm(
    a: Array,
    b: Array,
    c: Array | None = None,
    *,
    alpha: float = 1.0,
    beta: float = 1.0,
    transA: int = 0,
    transB: int = 0,
) -> Array:
    y = _times(matmul(a.mT if transA else a, b.mT if transB else b), alpha)
    return y if c is None or not beta else y + _times(widened(c), beta)


def _times(x: Array, factor: float) -> Array:
    if factor == 1:
        return x
    if x.dtype == FLOAT32 or not factor.is_integer():
        return (x.astype(FLOAT32) * factor).astype(x.dtype)
    return x * int(factor)
