"""One definition for each operator and function on f32. docs/hardening.md has them in words.

A vector is a list of scalars, and a matrix a list of columns.
"""

import math
import operator
from collections.abc import Callable
from functools import partial, reduce
from typing import Any

from samebits.dtypes import FLOAT16, FLOAT32, INT32, UINT32, DType
from samebits.ops.scalar import exponential, hyperbolic, logarithmic, parts, powers, trigonometric
from samebits.scalar.casts import cast, narrowed, widened
from samebits.scalar.exponents import SIGN, normalised
from samebits.scalar.values import INFINITY, NAN, Float, Int, Value, select, word

Vector = list[Float]
Matrix = list[Vector]


def _negate(x: Float) -> Float:
    return (x.bits ^ SIGN).as_float


def _min(a: Float, b: Float) -> Float:
    return select((b < a) | a.is_nan, b, a)


def _max(a: Float, b: Float) -> Float:
    return select((a < b) | a.is_nan, b, a)


def _clamp(x: Float, low: Float | float, high: Float | float) -> Float:
    return _min(_max(x, x.like(low)), x.like(high))


def _smoothstep(low: Float, high: Float, x: Float) -> Float:
    t = _clamp((x - low) / (high - low), 0, 1)
    return t * t * (3 - 2 * t)


def _whole(dtype: DType, x: Float) -> Int:
    """WGSL stops at the largest integer that is also an f32."""
    whole: Int = cast(x, dtype)
    most = 2**31 - 2**7 if dtype == INT32 else 2**32 - 2**8
    return select(whole > most, most, whole)


def _is_ordinary(x: Float) -> Any:
    """Neither a zero, an infinity nor a NaN."""
    return abs(x).bits - 1 < INFINITY.bits - 1


def _ldexp(x: Float, power: Int) -> Float:
    bits = normalised(abs(x))
    field = (bits.signed >> 23) + select(power < -300, -300, select(power > 300, 300, power))
    significand, places = bits & 0x7FFFFF | 0x800000, select(field < -24, 25, 1 - field).unsigned
    small = significand + (word(1) << places - 1) - 1 + (significand >> places & 1) >> places
    large = select(field < 255, (field.unsigned - 1 << 23) + significand, INFINITY.bits)
    scaled = (select(field < 1, small, large) | x.bits & SIGN).as_float
    return select(_is_ordinary(x), scaled, select(x.is_nan, NAN, x))


def _frexp(x: Float) -> tuple[Float, Int]:
    bits, ordinary = normalised(abs(x)), _is_ordinary(x)
    fraction = (bits & 0x7FFFFF | 0x3F000000 | x.bits & SIGN).as_float
    return select(ordinary, fraction, x), select(ordinary, (bits.signed >> 23) - 126, 0)


def _dot(a: Vector, b: Vector) -> Float:
    total: Float = reduce(operator.add, map(operator.mul, a, b))
    return total


def _length(v: Vector | Float) -> Float:
    return _dot(v, v).sqrt() if isinstance(v, list) else abs(v)


def _distance(a: Any, b: Any) -> Float:
    return _length(list(map(operator.sub, a, b)) if isinstance(a, list) else a - b)


def _cross(a: Vector, b: Vector) -> Vector:
    return [a[j] * b[k] - a[k] * b[j] for j, k in ((1, 2), (2, 0), (0, 1))]


def _reflect(incident: Vector, normal: Vector) -> Vector:
    twice = 2 * _dot(normal, incident)
    return [i - twice * n for i, n in zip(incident, normal, strict=True)]


def _refract(incident: Vector, normal: Vector, ratio: Float) -> Vector:
    d = _dot(normal, incident)
    k = 1 - ratio * ratio * (1 - d * d)
    bend = ratio * d + k.sqrt()
    return [select(k < 0, 0, ratio * i - bend * n) for i, n in zip(incident, normal, strict=True)]


def _determinant(m: Matrix) -> Float:
    """By the first column's cofactors, from the top."""
    first, *rest = m
    if not rest:
        return first[0]
    terms = [x * _determinant([c[:k] + c[k + 1 :] for c in rest]) for k, x in enumerate(first)]
    total = terms[0]
    for k, term in enumerate(terms[1:]):
        total = total + term if k % 2 else total - term
    return total


def _transpose(m: Matrix) -> Matrix:
    return list(map(list, zip(*m, strict=True)))


def _product(a: Any, b: Any) -> Any:
    if isinstance(b[0], list):
        return [_product(a, column) for column in b]
    return [_dot(row, b) for row in _transpose(a)] if isinstance(a[0], list) else _dot(a, b)


def _packed(fields: list[Int]) -> Int:
    width = 32 // len(fields)
    moved = [(field.unsigned & 2**width - 1) << width * k for k, field in enumerate(fields)]
    whole: Int = reduce(operator.or_, moved)
    return whole


def _fields(packed: Int, count: int) -> list[Int]:
    width = 32 // count
    return [packed << 32 - width * (k + 1) >> 32 - width for k in range(count)]


def _pack(signed: bool, v: Vector) -> Int:
    most = 2 ** (32 // len(v) - signed) - 1
    return _packed([cast(parts.floor(0.5 + most * _clamp(x, -signed, 1)), INT32) for x in v])


def _unpack(signed: bool, count: int, packed: Int) -> Vector:
    most, fields = (
        2 ** (32 // count - signed) - 1,
        _fields(packed.signed if signed else packed, count),
    )
    ratios = [field.to_float() / most for field in fields]
    return [_max(x, x.like(-1)) for x in ratios] if signed else ratios


# A vector or a matrix is worked out a component at a time, and a scalar goes with every one.
COMPONENTWISE: dict[str, Callable[..., Any]] = {
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": operator.truediv,
    "%": lambda a, b: a - b * parts.trunc(a / b),
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "unary -": _negate,
    "to bool": lambda x: x.bits << 1 != 0,
    "to i32": partial(_whole, INT32),
    "to u32": partial(_whole, UINT32),
    "to f32": lambda n: cast(n, FLOAT32),
    "abs": abs,
    "min": _min,
    "max": _max,
    "clamp": _clamp,
    "saturate": lambda x: _clamp(x, 0, 1),
    "sign": parts.sign,
    "floor": parts.floor,
    "ceil": parts.ceil,
    "trunc": parts.trunc,
    "round": parts.nearest,
    "fract": lambda x: x - parts.floor(x),
    "modf": lambda x: (x - parts.trunc(x), parts.trunc(x)),
    "frexp": _frexp,
    "ldexp": _ldexp,
    "fma": lambda a, b, c: a * b + c,
    "mix": lambda a, b, t: a * (1 - t) + b * t,
    "step": lambda edge, x: select(edge <= x, x.like(1), 0),
    "smoothstep": _smoothstep,
    "degrees": lambda x: x * (180 / math.pi),
    "radians": lambda x: x * (math.pi / 180),
    "quantizeToF16": lambda x: widened(narrowed(x, FLOAT16)),
    "sqrt": Float.sqrt,
    "inverseSqrt": powers.rsqrt,
    "pow": powers.pow,
    "exp": exponential.nn_exp,
    "exp2": exponential.exp2,
    "log": logarithmic.log,
    "log2": logarithmic.log2,
    **{
        n: getattr(trigonometric, n) for n in ("sin", "cos", "tan", "asin", "acos", "atan", "atan2")
    },
    **{n: getattr(hyperbolic, n) for n in ("sinh", "cosh", "tanh", "asinh", "acosh", "atanh")},
}

# These take and give whole vectors and matrices.
WHOLE: dict[str, Callable[..., Any]] = {
    "product": _product,
    "dot": _dot,
    "length": _length,
    "distance": _distance,
    "normalize": lambda v: [x / _length(v) for x in v],
    "cross": _cross,
    "reflect": _reflect,
    "refract": _refract,
    "faceForward": lambda v, a, b: [select(_dot(a, b) < 0, x, _negate(x)) for x in v],
    "determinant": _determinant,
    "transpose": _transpose,
    "pack4x8snorm": partial(_pack, True),
    "pack4x8unorm": partial(_pack, False),
    "pack2x16snorm": partial(_pack, True),
    "pack2x16unorm": partial(_pack, False),
    "pack2x16float": lambda v: _packed([Int(UINT32, *narrowed(x, FLOAT16).terms) for x in v]),
    "unpack4x8snorm": partial(_unpack, True, 4),
    "unpack4x8unorm": partial(_unpack, False, 4),
    "unpack2x16snorm": partial(_unpack, True, 2),
    "unpack2x16unorm": partial(_unpack, False, 2),
    "unpack2x16float": lambda n: [widened(Value(FLOAT16, *x.terms)) for x in _fields(n, 2)],
}
