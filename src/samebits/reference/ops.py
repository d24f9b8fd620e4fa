"""The operations, on NumPy arrays. Arguments are checked, and results are fresh and row-major.

A computed NaN is always 0x7FC00000. `transpose` and `take` only move words, of any type.
"""

import math
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec

import numpy as np
from numpy.typing import NDArray

from samebits.errors import InputError
from samebits.reference import exact, integer, layers, orders, scalar, shapes
from samebits.reference.words import Floats, Integers, Words, canonical, require_ieee, to_f32

Operand = Floats | np.float32 | float
_P = ParamSpec("_P")


def _ieee(operation: Callable[_P, Any]) -> Callable[_P, Floats]:
    """Runs a float operation without warnings, and makes the NaNs of its result canonical."""

    @wraps(operation)
    def run(*args: _P.args, **kwargs: _P.kwargs) -> Floats:
        require_ieee()
        with np.errstate(all="ignore"):
            return canonical(operation(*args, **kwargs))

    return run


def _floats(name: str, *operands: Operand) -> list[Floats]:
    arrays = [np.asarray(to_f32(x) if isinstance(x, int | float) else x) for x in operands]
    shapes.require_type(name, "float32", *(x.dtype for x in arrays))
    return arrays


def _unary(name: str, function: Callable[[Floats], Any]) -> Callable[[Operand], Floats]:
    return _ieee(lambda x: function(*_floats(name, x)))


def _binary(
    name: str, function: Callable[[Floats, Floats], Any]
) -> Callable[[Operand, Operand], Floats]:
    def operation(a: Operand, b: Operand) -> Any:
        a, b = _floats(name, a, b)
        shapes.broadcast(name, a.shape, b.shape)
        return function(a, b)

    return _ieee(operation)


add = _binary("add", np.add)
subtract = _binary("subtract", np.subtract)
multiply = _binary("multiply", np.multiply)
divide = _binary("divide", np.divide)
maximum = _binary("maximum", scalar.maximum)
minimum = _binary("minimum", scalar.minimum)
swiglu = _binary("swiglu", lambda gate, up: (gate * scalar.sigmoid(gate)) * up)
negative = _unary("negative", np.negative)
exp = _unary("exp", scalar.exp)
sigmoid = _unary("sigmoid", scalar.sigmoid)
sqrt = _unary("sqrt", np.sqrt)
root = _unary("root", lambda y: y * scalar.rsqrt(y))


def transpose(x: NDArray[Any]) -> NDArray[Any]:
    return x.T.copy()


def take(table: NDArray[Any], indices: NDArray[Any]) -> NDArray[Any]:
    """The rows of `table` that `indices` name."""
    shapes.take(table.shape, indices.shape)
    if indices.dtype.kind not in "iu" or ((indices < 0) | (indices >= len(table))).any():
        raise InputError(f"take needs integer indices from 0 to {len(table) - 1}")
    return np.array(table[indices], order="C", copy=None if indices.ndim else True)


@_ieee
def matmul(a: Floats, b: Floats) -> Floats:
    a, b = _floats("matmul", a, b)
    shapes.matmul(a.shape, b.shape)
    return orders.product(a, b)


@_ieee
def softmax(x: Floats, *, order: str = "tree") -> Floats:
    (x,) = _floats("softmax", x)
    shapes.softmax(x.shape, order)
    return layers.softmax(x, order) if x.size else x.copy()


@_ieee
def rmsnorm(x: Floats, weight: Floats, *, eps: float = 1e-5, order: str = "tree") -> Floats:
    x, weight = _floats("rmsnorm", x, weight)
    shapes.rmsnorm(x.shape, weight.shape, eps, order)
    return layers.rmsnorm(x, weight, to_f32(eps), order) if x.size else x.copy()


@_ieee
def layernorm(
    x: Floats, weight: Floats, bias: Floats, *, eps: float = 1e-5, order: str = "tree"
) -> Floats:
    x, weight, bias = _floats("layernorm", x, weight, bias)
    shapes.layernorm(x.shape, weight.shape, bias.shape, eps, order)
    return layers.layernorm(x, weight, bias, to_f32(eps), order) if x.size else x.copy()


@_ieee
def rope(
    x: Floats, positions: Words | None = None, *, base: float = 10000.0, offset: int = 0
) -> Floats:
    (x,) = _floats("rope", x)
    shapes.rope(x.shape, base, offset)
    if positions is None:
        positions = np.arange(offset, offset + len(x), dtype=np.uint32)
    return layers.rope(x, to_f32(base), positions)


@_ieee
def attention(q: Floats, k: Floats, v: Floats, spans: Words | None = None) -> Floats:
    q, k, v = _floats("attention", q, k, v)
    if spans is not None:
        return layers.attention_over(q, k, v, spans)
    shapes.attention(q.shape, k.shape, v.shape)
    return layers.attention(q, k, v) if q.size else q.copy()


@_ieee
def sum(x: Floats, axis: int | None = None) -> Floats:
    """The exact sum, rounded once."""
    (x,) = _floats("sum", x)
    shape = shapes.sum(x.shape, axis)
    length = x.size if axis is None else x.shape[axis]
    rows = x if axis is None else np.moveaxis(x, axis, -1)
    return exact.row_sums(rows.reshape(math.prod(shape), length)).reshape(shape)


def sum_record(words: Words | Floats) -> Words:
    """K1's twelve words: the ten limbs of the exact total, the flags and the count."""
    return exact.record(words.view(np.uint32))


def philox(blocks: int, *, key: tuple[int, int], counter: int = 0) -> Words:
    return integer.philox(shapes.whole("blocks", blocks), *shapes.stream(key, counter))


def uniform(shape: int | shapes.Shape, *, key: tuple[int, int], counter: int = 0) -> Floats:
    shape = shapes.sizes(shape)
    count = math.prod(shape)
    words = philox(-(-count // 4), key=key, counter=counter).reshape(-1)[:count]
    return ((words >> 8).astype(np.float32) * np.float32(2.0**-24)).reshape(shape)


def matmul_q16(a: Integers, b: Integers) -> Integers:
    shapes.require_type("matmul_q16", "int32", a.dtype, b.dtype)
    shapes.matmul(a.shape, b.shape, "matmul_q16")
    return integer.matmul_q16(a, b)


def sha256_record(data: bytes) -> Words:
    """K4's nine words: the number of blocks compressed, then the digest."""
    return integer.sha256_record(data)
