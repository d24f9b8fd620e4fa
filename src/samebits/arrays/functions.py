"""The library's functions. docs/operations.md defines each to the bit."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from samebits.arrays import array, host
from samebits.arrays.array import Array, Operand, apply, place
from samebits.dtypes import FLOAT32, INT32, UINT32
from samebits.errors import InputError
from samebits.ops.attention import ATTENTION, ROPE
from samebits.ops.linalg import MATMUL, MATMUL_Q16
from samebits.ops.random import PHILOX, UNIFORM
from samebits.ops.reduce import SHA256_RECORD, SUM
from samebits.ops.rows import LAYERNORM, RMSNORM, SOFTMAX
from samebits.reference import shapes
from samebits.runtime.device import Device

__all__ = [
    "asarray",
    "attention",
    "digest",
    "layernorm",
    "matmul",
    "matmul_q16",
    "philox",
    "rmsnorm",
    "rope",
    "sha256",
    "softmax",
    "sum",
    "uniform",
]

Order = Literal["tree", "chain", "butterfly"]
Where = Device | str | None


def asarray(x: Operand, *, device: Where = None) -> Array:
    """Copies float32, int32 or uint32 data to a device, by default the best one.

    An `Array` stays where it is unless `device` names another place. Python numbers become
    float32, or int32 if all are integers. Arrays of any other type are refused, never rounded.
    """
    return array.move(x, array.target(_home(x) if device is None else device))


def _home(x: Operand) -> Device | None:
    return x.device if isinstance(x, Array) else None


def digest(x: Operand) -> str:
    """The SHA-256 of the array's row-major, little-endian bytes, in hex."""
    return hashlib.sha256(_bytes(x)).hexdigest()


def _bytes(x: Operand) -> Any:
    values = host.words(x)
    return np.ascontiguousarray(values, values.dtype.newbyteorder("<")).reshape(-1).view(np.uint8)


def sha256(data: bytes | bytearray | memoryview | Operand, *, device: Where = None) -> str:
    """The SHA-256 of bytes, or of an array's as in `digest`, in hex. The device works it out."""
    if isinstance(data, str):
        raise InputError("sha256 takes bytes or an array: encode the text, with text.encode()")
    if isinstance(data, np.ndarray) and data.dtype == np.uint8:
        data = data.tobytes()
    if isinstance(data, bytes | bytearray | memoryview):
        message = bytes(data)
        length, data = len(message), np.frombuffer(message + bytes(-len(message) % 4), "<u4")
    else:
        data = data if isinstance(data, Array) else host.words(data)
        length = 4 * data.size
    words = asarray(data if length else np.zeros(1, UINT32), device=device or _home(data))
    record = apply(SHA256_RECORD, [words.reshape(-1)], length=length)
    return bytes(_bytes(record)[4:]).hex()


def sum(x: Operand, axis: int | None = None) -> Array:
    """The exact sum of all values, or of those along one axis, rounded once."""
    (x,) = place([x], FLOAT32)
    shapes.sum(x.shape, axis)
    return apply(SUM, [x], axis=None if axis is None else int(axis) % x.ndim)


def matmul(a: Operand, b: Operand) -> Array:
    """(..., K) times (K, N) or (K,). Each value adds its products in order of rising index."""
    return array.product(MATMUL, a, b, FLOAT32)


def matmul_q16(a: Operand, b: Operand) -> Array:
    """`matmul` of int32 arrays read as Q16.16: summed exactly, rounded down, wrapped to 32 bits."""
    return array.product(MATMUL_Q16, a, b, INT32)


def softmax(x: Operand, *, order: Order = "tree") -> Array:
    """The softmax of each row of the last axis. An entry of -inf gives +0."""
    (x,) = place([x], FLOAT32)
    shapes.softmax(x.shape, order)
    return apply(SOFTMAX, [x], order=order)


def rmsnorm(x: Operand, weight: Operand, *, eps: float = 1e-5, order: Order = "tree") -> Array:
    """`x / sqrt(mean(x * x) + eps) * weight` along the last axis."""
    x, weight = place([x, weight], FLOAT32)
    shapes.rmsnorm(x.shape, weight.shape, eps, order)
    return apply(RMSNORM, [x, weight], eps=_number(eps), order=order)


def layernorm(
    x: Operand, weight: Operand, bias: Operand, *, eps: float = 1e-5, order: Order = "tree"
) -> Array:
    """`rmsnorm(x - mean(x), weight) + bias` along the last axis."""
    x, weight, bias = place([x, weight, bias], FLOAT32)
    shapes.layernorm(x.shape, weight.shape, bias.shape, eps, order)
    return apply(LAYERNORM, [x, weight, bias], eps=_number(eps), order=order)


def rope(x: Operand, *, base: float = 10000.0, offset: int = 0) -> Array:
    """Rotary embedding of (tokens, heads, width), pairing each value with that half a width on."""
    (x,) = place([x], FLOAT32)
    shapes.rope(x.shape, base, offset)
    return apply(ROPE, [x], base=_number(base), offset=int(offset))


def attention(q: Operand, k: Operand, v: Operand) -> Array:
    """Causal attention of (Tq, H, D) over (Tk, G, D). The queries are the last Tq positions."""
    return apply(ATTENTION, place([q, k, v], FLOAT32))


def _number(value: Any) -> float:
    return value if isinstance(value, int) else float(value)


def philox(blocks: int, *, key: Sequence[int], counter: int = 0, device: Where = None) -> Array:
    """Philox4x32-10 as uint32 of shape (blocks, 4). Row `i` has the counter `counter + i`."""
    blocks = shapes.whole("blocks", blocks)
    key, counter = shapes.stream(key, counter)
    return apply(PHILOX, [], array.target(device), blocks=blocks, key=key, counter=counter)


def uniform(
    shape: int | Sequence[int],
    *,
    key: Sequence[int],
    counter: int = 0,
    device: Where = None,
) -> Array:
    """Float32 values in [0, 1), one from each word of `philox`, in row-major order."""
    shape = shapes.sizes(shape)
    key, counter = shapes.stream(key, counter)
    return apply(UNIFORM, [], array.target(device), shape=shape, key=key, counter=counter)
