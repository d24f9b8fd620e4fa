"""The library's functions. docs/operations.md defines each to the bit."""

import hashlib
from typing import Any, Literal

import numpy as np

from samebits.arrays import array, host
from samebits.arrays.array import Array, Operand, Where, apply, place
from samebits.dtypes import FLOAT32
from samebits.errors import InputError
from samebits.ops.attention import ATTENTION, ROPE
from samebits.ops.reduce import SHA256_RECORD
from samebits.ops.rows import LAYERNORM, RMSNORM, SOFTMAX
from samebits.reference import shapes
from samebits.runtime.device import Device

__all__ = [
    "asarray",
    "attention",
    "digest",
    "layernorm",
    "rmsnorm",
    "rope",
    "sha256",
    "softmax",
]

Order = Literal["tree", "chain", "butterfly"]


def asarray(
    x: Operand, *, dtype: Any = None, device: Where = None, copy: bool | None = None
) -> Array:
    """Copies data to a device, by default the best one.

    An `Array` stays where it is unless `device` names another place. Python numbers become
    float32, or int32 if all are integers. An array keeps its type, and float64 is refused, unless
    `dtype` asks for a cast. With `copy=False`, whatever needs a copy is refused.
    """
    there = array.target(_home(x) if device is None else device)
    dtype = None if dtype is None else host.dtype_of(dtype)
    if copy is False and not (
        isinstance(x, Array) and x.device is there and (dtype is None or dtype == x.dtype)
    ):
        raise InputError("only an Array that keeps its device and its type needs no copy")
    if dtype is None:
        return array.move(x, there)
    return array.cast(
        array.move(x if isinstance(x, Array) else host.toward(x, dtype), there), dtype
    )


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
    device = device or _home(data)
    if isinstance(data, bytes | bytearray | memoryview):
        data = np.frombuffer(bytes(data), np.uint8)
    elif not isinstance(data, Array):
        data = host.words(data)
    length = data.size * data.dtype.itemsize
    if data.dtype.itemsize != 4 or not length:
        # The kernel takes whole words, and at least one.
        data = np.append(_bytes(data), np.zeros(4 - length % 4, np.uint8)).view("<u4")
    words = asarray(data, device=device)
    record = apply(SHA256_RECORD, [words.reshape(-1)], length=length)
    return bytes(_bytes(record)[4:]).hex()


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
