"""The library's functions. docs/operations.md defines each to the bit."""

import hashlib
from typing import Any, Literal

import numpy as np

from samebits.arrays import array, host
from samebits.arrays.array import Array, Operand, Where, apply, place
from samebits.dtypes import FLOAT32, UINT32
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
