"""From any type to any other, in integer steps."""

from typing import Any

from samebits.dtypes import BFLOAT16, BOOL, FLOAT16, FLOAT32, HALVES, INT64, RANGES, UINT32, DType
from samebits.scalar.long import Long
from samebits.scalar.values import Bool, Float, Int, Value, select, word

_SIGN = 0x80000000


def cast(x: Value, dtype: DType) -> Any:
    """docs/types.md defines it."""
    if x.dtype == dtype:
        return x
    if x.dtype in HALVES:
        x = widened(x)
    if isinstance(x, Bool):
        return select(x, _one(dtype), _one(dtype).like(0))
    if dtype == BOOL:
        number: Any = x.bits << 1 if isinstance(x, Float) else x
        return number != 0
    if isinstance(x, Float):
        return _truncated(x, dtype) if dtype in RANGES else narrowed(x, dtype)
    assert isinstance(x, Int | Long)
    if dtype == INT64:
        return Long.of(x) if isinstance(x, Int) else x
    if dtype in RANGES:
        return Int(dtype, x.terms[0])
    return narrowed(rounded(x, to_odd=dtype in HALVES), dtype)


def _one(dtype: DType) -> Value:
    if dtype == INT64:
        return Long.of(word(1))
    bits = {FLOAT32: 0x3F800000, FLOAT16: 0x3C00, BFLOAT16: 0x3F80}.get(dtype, 1)
    kind = Float if dtype == FLOAT32 else Value if dtype in HALVES else Int
    return kind(dtype, *word(bits).terms)


def widened(x: Value) -> Float:
    """The float32 that equals a float16 or a bfloat16. A NaN keeps its sign and its payload."""
    bits = Int(UINT32, *x.terms)
    if x.dtype == BFLOAT16:
        return (bits << 16).as_float
    size = bits & 0x7FFF
    small = select(size == 0, 0, size.to_float().bits - (24 << 23))
    large = (size << 13) + select(size < 0x7C00, word(112 << 23), 224 << 23)
    return (select(size < 0x400, small, large) | (bits ^ size) << 16).as_float


def narrowed(x: Float, dtype: DType) -> Value:
    """The nearest value of a float type, ties to even."""
    if dtype == FLOAT32:
        return x
    if dtype == BFLOAT16:
        return Value(dtype, *select(x.is_nan, 0x7FC0, _nearest(x.bits, word(16))).terms)
    size = abs(x).bits
    places = select(size < 101 << 23, 25, 126 - (size >> 23))
    small = _nearest(size & 0x7FFFFF | 0x800000, places)
    large = select(size < 143 << 23, _nearest(size - (112 << 23), word(13)), 0x7C00)
    bits = select(size < 113 << 23, small, large) | x.bits >> 16 & 0x8000
    return Value(dtype, *select(x.is_nan, 0x7E00, bits).terms)


def _nearest(n: Int, places: Int) -> Int:
    """n / 2^places, ties to even, where adding half of 2^places does not overflow."""
    return n + (word(1) << places - 1) - 1 + (n >> places & 1) >> places


def rounded(n: Int | Long, *, to_odd: bool = False) -> Float:
    """The nearest float32. Rounding to odd instead keeps all that a second rounding needs."""
    size: Any = abs(n)
    if isinstance(size, Long):
        short = size.high == 0
        zeros = select(short, size.low, size.high).leading_zeros()
        moved = size << zeros
        top = select(short, moved.low, moved.high | (moved.low != 0).to_int())
        field = select(short, word(157), 189) - zeros
    else:
        zeros = size.unsigned.leading_zeros()
        top, field = size.unsigned << zeros, 157 - zeros
    kept, rest = top >> 8, top & 0xFF
    kept = kept | (rest != 0).to_int() if to_odd else kept + (rest + (kept & 1) + 0x7F >> 8)
    return select(n == 0, 0, (field << 23) + kept | (n < 0).to_int() << 31).as_float


def _truncated(x: Float, dtype: DType) -> Value:
    """Toward zero. What is out of range gives the nearest end, and a NaN gives 0."""
    (least, most), negative = RANGES[dtype], x.bits >= _SIGN
    field, top = abs(x).bits >> 23, x.bits << 8 | _SIGN
    size: Any = Int(dtype, *(top >> 158 - field).terms)
    if dtype == INT64:
        size = Long.of(word(0), top).shifted_down(190 - field)
    fits = field < 127 + most.bit_length()
    below = select(fits, -size, least) if least else 0
    whole: Value = select(negative, below, select(fits, size, most))
    return select(x.is_nan | (field < 127), 0, whole)
