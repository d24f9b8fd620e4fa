"""WGSL's integer operators and built-in functions, as they behave at run time.

A word is a Python int, where every invocation has the same one, or else an array of uint32 with an
element for each invocation. An i32 is held as its bits. A truth is a bool, or an array of them.
"""

import operator
from collections.abc import Callable, Sequence
from functools import reduce
from typing import Any

import numpy as np

Value = Any
Rule = Callable[..., Value]

ONES = 0xFFFFFFFF
SIGN = 0x80000000


def signed(x: Value) -> Value:
    return x - (x >> 31 << 32) if x.__class__ is int else x.view(np.int32)


def _unsigned(x: Value) -> Value:
    return x & ONES if x.__class__ is int else x.view(np.uint32)


def word(truth: Value) -> Value:
    return int(truth) if truth.__class__ is bool else truth.astype(np.uint32)


def select(otherwise: Value, chosen: Value, condition: Value) -> Value:
    if condition.__class__ is bool:
        return chosen if condition else otherwise
    if chosen.__class__ is int:
        if otherwise.__class__ is int and otherwise == chosen:
            return chosen
        chosen = np.uint32(chosen)
    return np.where(condition, chosen, otherwise)


def _add(a: Value, b: Value) -> Value:
    r = a + b
    return r & ONES if r.__class__ is int else r


def _subtract(a: Value, b: Value) -> Value:
    r = a - b
    return r & ONES if r.__class__ is int else r


def _multiply(a: Value, b: Value) -> Value:
    r = a * b
    return r & ONES if r.__class__ is int else r


def _shift_left(a: Value, b: Value) -> Value:
    r = a << (b & 31)
    return r & ONES if r.__class__ is int else r


def _shift_right(a: Value, b: Value) -> Value:
    return a >> (b & 31)


def _shift_right_signed(a: Value, b: Value) -> Value:
    return _unsigned(signed(a) >> signed(b & 31))


# Dividing by one in place of zero gives what WGSL asks: the dividend, and no remainder.
def _divide(a: Value, b: Value) -> Value:
    return a // (b + (b == 0))


def _remainder(a: Value, b: Value) -> Value:
    return a % (b + (b == 0))


def _with_sign_of(sign: Value, x: Value) -> Value:
    """`x`, negated where `sign` is negative."""
    fill = _shift_right_signed(sign, 31)
    return _subtract(x ^ fill, fill)


def _magnitude(x: Value) -> Value:
    return _with_sign_of(x, x)


def _divide_signed(a: Value, b: Value) -> Value:
    return _with_sign_of(a ^ b, _divide(_magnitude(a), _magnitude(b)))


def _remainder_signed(a: Value, b: Value) -> Value:
    return _with_sign_of(a, _remainder(_magnitude(a), _magnitude(b)))


def _divide_abstract(a: int, b: int) -> int:
    return abs(a) // abs(b) * (-1 if (a < 0) != (b < 0) else 1)


def _min(a: Value, b: Value) -> Value:
    return min(a, b) if a.__class__ is int is b.__class__ else np.minimum(a, b)


def _max(a: Value, b: Value) -> Value:
    return max(a, b) if a.__class__ is int is b.__class__ else np.maximum(a, b)


def _clamp(x: Value, low: Value, high: Value) -> Value:
    return _min(_max(x, low), high)


def _on_signed(rule: Rule) -> Rule:
    return lambda *words: _unsigned(rule(*map(signed, words)))


def _ordering(compare: Rule) -> dict[str, Rule]:
    return {"u32": compare, "abstract": compare, "i32": lambda a, b: compare(signed(a), signed(b))}


def _count_ones(x: Value) -> Value:
    return x.bit_count() if x.__class__ is int else np.bitwise_count(x).astype(np.uint32)


def _bit_length(x: Value) -> Value:
    if x.__class__ is int:
        return x.bit_length()
    return np.frexp(x.astype(np.float64))[1].astype(np.uint32)


def _trailing_zeros(x: Value) -> Value:
    return _count_ones(_subtract(x, 1) & (x ^ ONES))


def _leading_bit(x: Value) -> Value:
    return _subtract(_bit_length(x), 1)


def _reverse_bits(x: Value) -> Value:
    for width in (1, 2, 4, 8, 16):
        low = ONES // (2**width + 1)
        x = (x >> width) & low | (x & low) << width
    return x


def _bit_field(offset: Value, count: Value) -> tuple[Value, Value]:
    offset = _min(offset, 32)
    return offset, _min(count, 32 - offset)


def _extract_bits(shift_right: Rule) -> Rule:
    def extract(x: Value, offset: Value, count: Value) -> Value:
        offset, count = _bit_field(offset, count)
        return select(shift_right(_shift_left(x, 32 - offset - count), 32 - count), 0, count == 0)

    return extract


def _insert_bits(x: Value, bits: Value, offset: Value, count: Value) -> Value:
    offset, count = _bit_field(offset, count)
    mask = select(_shift_left(_shift_right(ONES, 32 - count), offset), 0, count == 0)
    return x & (mask ^ ONES) | _shift_left(bits, offset) & mask


def _dot(a: Sequence[Value], b: Sequence[Value]) -> Value:
    return reduce(_add, map(_multiply, a, b))


def _pack(bytes_: Sequence[Value]) -> Value:
    return reduce(operator.or_, ((byte & 0xFF) << 8 * k for k, byte in enumerate(bytes_)))


def _unpack(shift_right: Rule) -> Rule:
    return lambda x: [shift_right(_shift_left(x, 24 - 8 * k), 24) for k in range(4)]


def _both(rule: Rule, **others: Rule) -> dict[str, Rule]:
    return {"u32": rule, "i32": rule, **others}


def _every(rule: Rule) -> dict[str, Rule]:
    return _both(rule, abstract=rule, bool=rule)


def _same(x: Value) -> Value:
    return x


_clamp_signed = _on_signed(_clamp)
_unpack_unsigned, _unpack_signed = _unpack(_shift_right), _unpack(_shift_right_signed)

# For each name, its rule for each type of scalar. A vector is worked out a component at a time.
COMPONENTWISE: dict[str, dict[str, Rule]] = {
    "+": _both(_add, abstract=operator.add),
    "-": _both(_subtract, abstract=operator.sub),
    "*": _both(_multiply, abstract=operator.mul),
    "/": {"u32": _divide, "i32": _divide_signed, "abstract": _divide_abstract},
    "%": {
        "u32": _remainder,
        "i32": _remainder_signed,
        "abstract": lambda a, b: a - b * _divide_abstract(a, b),
    },
    "&": _every(operator.and_),
    "|": _every(operator.or_),
    "^": _both(operator.xor, abstract=operator.xor),
    "<<": _both(_shift_left, abstract=lambda a, b: a << min(b, 64)),
    ">>": {"u32": _shift_right, "i32": _shift_right_signed, "abstract": operator.rshift},
    "==": _every(operator.eq),
    "!=": _every(operator.ne),
    "<": _ordering(operator.lt),
    "<=": _ordering(operator.le),
    ">": _ordering(operator.gt),
    ">=": _ordering(operator.ge),
    "unary -": {"i32": lambda x: _subtract(0, x), "abstract": operator.neg},
    "unary ~": _both(lambda x: x ^ ONES, abstract=operator.invert),
    "unary !": {"bool": lambda x: x ^ True},
    "to word": _both(_same, bool=word, f32=_same),
    "to bool": _every(lambda x: x != 0),
    "abs": {"u32": _same, "i32": _magnitude, "abstract": abs},
    "min": {"u32": _min, "i32": _on_signed(_min), "abstract": min},
    "max": {"u32": _max, "i32": _on_signed(_max), "abstract": max},
    "clamp": {"u32": _clamp, "i32": _clamp_signed, "abstract": _clamp},
    "sign": {"i32": lambda x: _clamp_signed(x, ONES, 1), "abstract": lambda x: _clamp(x, -1, 1)},
    "select": _every(select) | {"f32": select, "abstract float": select},
    "countOneBits": _both(_count_ones),
    "countLeadingZeros": _both(lambda x: 32 - _bit_length(x)),
    "countTrailingZeros": _both(_trailing_zeros),
    "firstLeadingBit": {
        "u32": _leading_bit,
        "i32": lambda x: _leading_bit(x ^ _shift_right_signed(x, 31)),
    },
    "firstTrailingBit": _both(lambda x: select(_trailing_zeros(x), ONES, x == 0)),
    "reverseBits": _both(_reverse_bits),
    "extractBits": {"u32": _extract_bits(_shift_right), "i32": _extract_bits(_shift_right_signed)},
    "insertBits": _both(_insert_bits),
}

# These take and give whole vectors.
WHOLE: dict[str, dict[str, Rule]] = {
    "all": {"bool": lambda truths: reduce(operator.and_, truths)},
    "any": {"bool": lambda truths: reduce(operator.or_, truths)},
    "dot": _both(_dot, abstract=lambda a, b: sum(map(operator.mul, a, b))),
    "dot4U8Packed": {"u32": lambda a, b: _dot(_unpack_unsigned(a), _unpack_unsigned(b))},
    "dot4I8Packed": {"u32": lambda a, b: _dot(_unpack_signed(a), _unpack_signed(b))},
    "pack4xU8": {"u32": _pack},
    "pack4xI8": {"i32": _pack},
    "pack4xU8Clamp": {"u32": lambda v: _pack([_min(x, 255) for x in v])},
    "pack4xI8Clamp": {"i32": lambda v: _pack([_clamp_signed(x, -128 & ONES, 127) for x in v])},
    "unpack4xU8": {"u32": _unpack_unsigned},
    "unpack4xI8": {"u32": _unpack_signed},
}

RULES = COMPONENTWISE | WHOLE


def across(rule: Rule, count: int) -> Rule:
    """`rule` for each component of vectors of that size. A scalar operand goes with every one."""
    return lambda *values: list(
        map(rule, *[v if v.__class__ is list else [v] * count for v in values])
    )


def flat(value: Value) -> list[Value]:
    return value if value.__class__ is list else [value]
