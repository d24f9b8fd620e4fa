"""The library's functions. docs/operations.md defines each to the bit."""

import hashlib
from collections.abc import Sequence
from typing import Any, Literal

import numpy as np

from samebits.arrays import array, host
from samebits.arrays.array import Array, Operand, compute, place
from samebits.arrays.base import Device
from samebits.arrays.host import FLOAT32, INT32, UINT32
from samebits.errors import InputError
from samebits.reference import shapes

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
    record = compute("sha256_record", [words._viewed((words.size,))], (9,), UINT32, length=length)
    return bytes(_bytes(record)[4:]).hex()


def maximum(a: Operand, b: Operand) -> Array:
    """The larger of each pair, with broadcasting. A NaN wins, and -0 is below +0."""
    return array.binary("maximum", a, b)


def minimum(a: Operand, b: Operand) -> Array:
    """The smaller of each pair, with broadcasting. A NaN wins, and -0 is below +0."""
    return array.binary("minimum", a, b)


def exp(x: Operand) -> Array:
    """e^x within 3.1 ulp; +0 below -87."""
    return array.unary("exp", x)


def sigmoid(x: Operand) -> Array:
    """1/(1 + e^-x) within 4.5 ulp; +0 below -86."""
    return array.unary("sigmoid", x)


def sqrt(x: Operand) -> Array:
    """The correctly rounded square root."""
    return array.unary("sqrt", x)


def sum(x: Operand, axis: int | None = None) -> Array:
    """The exact sum of all values, or of those along one axis, rounded once."""
    (x,) = place([x], FLOAT32, "sum")
    shape = shapes.sum(x.shape, axis)
    return compute("sum", [x], shape, axis=None if axis is None else int(axis) % x.ndim)


def matmul(a: Operand, b: Operand) -> Array:
    """(..., K) times (K, N) or (K,). Each value adds its products in order of rising index."""
    return array.product("matmul", a, b, FLOAT32)


def matmul_q16(a: Operand, b: Operand) -> Array:
    """`matmul` of int32 arrays read as Q16.16: summed exactly, rounded down, wrapped to 32 bits."""
    return array.product("matmul_q16", a, b, INT32)


def softmax(x: Operand, *, order: Order = "tree") -> Array:
    """The softmax of each row of the last axis. An entry of -inf gives +0."""
    (x,) = place([x], FLOAT32, "softmax")
    return compute("softmax", [x], shapes.softmax(x.shape, order), order=order)


def rmsnorm(x: Operand, weight: Operand, *, eps: float = 1e-5, order: Order = "tree") -> Array:
    """`x / sqrt(mean(x * x) + eps) * weight` along the last axis."""
    x, weight = place([x, weight], FLOAT32, "rmsnorm")
    shape = shapes.rmsnorm(x.shape, weight.shape, eps, order)
    return compute("rmsnorm", [x, weight], shape, eps=_number(eps), order=order)


def layernorm(
    x: Operand, weight: Operand, bias: Operand, *, eps: float = 1e-5, order: Order = "tree"
) -> Array:
    """`rmsnorm(x - mean(x), weight) + bias` along the last axis."""
    x, weight, bias = place([x, weight, bias], FLOAT32, "layernorm")
    shape = shapes.layernorm(x.shape, weight.shape, bias.shape, eps, order)
    return compute("layernorm", [x, weight, bias], shape, eps=_number(eps), order=order)


def rope(x: Operand, *, base: float = 10000.0, offset: int = 0) -> Array:
    """Rotary embedding of (tokens, heads, width), pairing each value with that half a width on."""
    (x,) = place([x], FLOAT32, "rope")
    shape = shapes.rope(x.shape, base, offset)
    return compute("rope", [x], shape, base=_number(base), offset=int(offset))


def attention(q: Operand, k: Operand, v: Operand) -> Array:
    """Causal attention of (Tq, H, D) over (Tk, G, D). The queries are the last Tq positions."""
    q, k, v = place([q, k, v], FLOAT32, "attention")
    return compute("attention", [q, k, v], shapes.attention(q.shape, k.shape, v.shape))


def _number(value: Any) -> float:
    return value if isinstance(value, int) else float(value)


def philox(blocks: int, *, key: Sequence[int], counter: int = 0, device: Where = None) -> Array:
    """Philox4x32-10 as uint32 of shape (blocks, 4). Row `i` has the counter `counter + i`."""
    blocks = shapes.whole("blocks", blocks)
    key, counter = shapes.stream(key, counter)
    options = {"blocks": blocks, "key": key, "counter": counter}
    return compute("philox", [], (blocks, 4), UINT32, array.target(device), **options)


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
    options = {"shape": shape, "key": key, "counter": counter}
    return compute("uniform", [], shape, FLOAT32, array.target(device), **options)
