"""What a scalar function computes with: floats, integers and truth values, with Python's operators.

A Python number beside a value becomes a constant of its type. There are no branches: see `select`.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self, TypeVar

import numpy as np

from samebits.dtypes import BOOL, FLOAT32, INT32, UINT32, DType
from samebits.reference.words import to_f32
from samebits.scalar.terms import Term, constant

_unguarded = ContextVar("unguarded", default=False)


@contextmanager
def unguarded() -> Iterator[None]:
    """Lets an adapter do the block's `+`, `-` and `*` in hardware, without testing the operands.

    It changes no result. It is a promise that the function's result would be the same if those
    steps flushed subnormals, gave a zero either sign, and gave anything at all for an infinity or
    a NaN. The tests hold each primitive to that.
    """
    token = _unguarded.set(True)
    try:
        yield
    finally:
        _unguarded.reset(token)


class Value:
    """One element of an array of `dtype`, in one term, or two for int64."""

    def __init__(self, dtype: DType, *terms: Term) -> None:
        self.dtype, self.terms = dtype, terms

    def words(self) -> tuple[Term, ...]:
        """As memory holds it. Only the low bytes of a narrow type count."""
        return self.terms

    def like(self, other: Self | float) -> Self:
        """`other` as a value of this one's type."""
        if not isinstance(other, Value):
            return type(self)(self.dtype, *self._constant(other))
        if type(other) is not type(self):
            raise TypeError(f"a scalar function mixes {self.dtype} and {other.dtype}")
        return other

    def _constant(self, number: float) -> Sequence[Term]:
        if not isinstance(number, int):
            raise TypeError(f"{number!r} is no constant of {self.dtype}")
        return [constant(number >> 32 * place) for place in range(len(self.terms))]

    def _apply(self, op: str, *others: Self | float) -> Term:
        args = [value.terms[0] for value in (self, *map(self.like, others))]
        return Term(op, *args, unguarded=op.startswith("f_") and _unguarded.get())

    def _new(self, op: str, *others: Self | float) -> Self:
        return type(self)(self.dtype, self._apply(op, *others))

    def __bool__(self) -> bool:
        raise TypeError("a scalar function cannot branch: use select, and & | ~ for logic")


V = TypeVar("V", bound=Value)


class Bool(Value):
    def words(self) -> tuple[Term, ...]:
        return (Term("select", self.terms[0], constant(1), constant(0)),)

    def _constant(self, number: float) -> Sequence[Term]:
        return [Term("equal", constant(bool(number)), constant(1))]

    def __and__(self, other: Bool | bool) -> Bool:
        return self._new("both", other)

    def __or__(self, other: Bool | bool) -> Bool:
        return self._new("either", other)

    def __xor__(self, other: Bool | bool) -> Bool:
        return (self | other) & ~(self & other)

    def __invert__(self) -> Bool:
        return self._new("not")

    def to_int(self, dtype: DType = UINT32) -> Int:
        return Int(dtype, *self.words())


class Ordered(Value):
    """The comparisons that follow from `==` and `<`."""

    def __eq__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return Bool(BOOL, self._apply("equal", other))

    def __lt__(self, other: Self | float) -> Bool:
        signed = self.dtype.kind == "i"
        return Bool(BOOL, self._apply("less_signed" if signed else "less", other))

    def __ne__(self, other: Self | float) -> Bool:  # type: ignore[override]
        return ~(self == other)

    def __gt__(self, other: Self | float) -> Bool:
        return self.like(other) < self

    def __le__(self, other: Self | float) -> Bool:
        return ~(self > other)

    def __ge__(self, other: Self | float) -> Bool:
        return self.like(other) <= self


class Int(Ordered):
    """A 32-bit integer that wraps. A narrower type is widened, and wraps between primitives."""

    def __add__(self, other: Int | int) -> Int:
        return self._new("add", other)

    def __sub__(self, other: Int | int) -> Int:
        return self._new("subtract", other)

    def __rsub__(self, other: int) -> Int:
        return self.like(other) - self

    def __mul__(self, other: Int | int) -> Int:
        return self._new("multiply", other)

    def __and__(self, other: Int | int) -> Int:
        return self._new("and", other)

    def __or__(self, other: Int | int) -> Int:
        return self._new("or", other)

    def __xor__(self, other: Int | int) -> Int:
        return self._new("xor", other)

    __radd__, __rmul__, __rand__, __ror__, __rxor__ = __add__, __mul__, __and__, __or__, __xor__

    def __lshift__(self, places: Int | int) -> Int:
        return self._new("shift_left", places)

    def __rshift__(self, places: Int | int) -> Int:
        return self._new("shift_right_signed" if self.dtype.kind == "i" else "shift_right", places)

    def __neg__(self) -> Int:
        return 0 - self

    def __abs__(self) -> Int:
        return select(self < 0, -self, self) if self.dtype.kind == "i" else self

    def __invert__(self) -> Int:
        return self ^ -1

    def quotient(self, divisor: Int | int) -> Int:
        """Of the two read as unsigned. A divisor of 0 counts as 1."""
        return self._new("quotient", divisor)

    def leading_zeros(self) -> Int:
        return self._new("leading_zeros")

    @property
    def signed(self) -> Int:
        return Int(INT32, *self.terms)

    @property
    def unsigned(self) -> Int:
        return Int(UINT32, *self.terms)

    @property
    def as_float(self) -> Float:
        """The float that has these bits."""
        return Float(FLOAT32, *self.terms)

    def to_float(self) -> Float:
        """Of a signed value of at most 2^24 in size, which is exact."""
        return Float(FLOAT32, self._apply("f_from_int"))


class Float(Ordered):
    """IEEE 754 binary32. Each operator rounds once, and nothing is fused or regrouped."""

    def _constant(self, number: float) -> Sequence[Term]:
        return [constant(int(to_f32(number).view(np.uint32)))]

    def __add__(self, other: Float | float) -> Float:
        return self._new("f_add", other)

    def __sub__(self, other: Float | float) -> Float:
        return self._new("f_subtract", other)

    def __rsub__(self, other: float) -> Float:
        return self.like(other) - self

    def __mul__(self, other: Float | float) -> Float:
        return self._new("f_multiply", other)

    __radd__, __rmul__ = __add__, __mul__

    def __truediv__(self, other: Float | float) -> Float:
        return self._new("f_divide", other)

    def __rtruediv__(self, other: float) -> Float:
        return self.like(other) / self

    def __neg__(self) -> Float:
        return self._new("f_negate")

    def __abs__(self) -> Float:
        """Clears the sign's bit, of a NaN too."""
        return (self.bits & 0x7FFFFFFF).as_float

    def __eq__(self, other: Float | float) -> Bool:  # type: ignore[override]
        return Bool(BOOL, self._apply("f_equal", other))

    def __lt__(self, other: Float | float) -> Bool:
        return Bool(BOOL, self._apply("f_less", other))

    def __le__(self, other: Float | float) -> Bool:
        return (self < other) | (self == other)

    def sqrt(self) -> Float:
        return self._new("f_sqrt")

    def floor(self) -> Float:
        """Always `unguarded`: it may take a subnormal for zero."""
        return self._new("f_floor")

    def to_int(self) -> Int:
        """Toward zero, for a size below 2^31."""
        return Int(INT32, self._apply("f_to_int"))

    @property
    def bits(self) -> Int:
        return Int(UINT32, *self.terms)

    @property
    def is_nan(self) -> Bool:
        return abs(self).bits > 0x7F800000


def word(number: int, dtype: DType = UINT32) -> Int:
    return Int(dtype, constant(number))


def from_bits(bits: int) -> Float:
    return word(bits).as_float


def position() -> Int:
    """The element's row-major index in the result."""
    return Int(UINT32, Term("position"))


NAN, INFINITY = from_bits(0x7FC00000), from_bits(0x7F800000)


def select(condition: Bool, chosen: V | float, other: V | float) -> V:
    """`chosen` where the condition holds. Both are worked out, and one must be a value."""
    model: Any = chosen if isinstance(chosen, Value) else other
    a, b = model.like(chosen), model.like(other)
    if isinstance(a, Bool):
        result: V = (condition & a) | (~condition & b)
        return result
    pairs = zip(a.terms, b.terms, strict=True)
    result = type(a)(a.dtype, *[Term("select", condition.terms[0], *pair) for pair in pairs])
    return result


def horner(x: Float, *coefficients: Float | float) -> Float:
    """The polynomial with these coefficients, the highest power's first."""
    total = x.like(coefficients[0])
    for coefficient in coefficients[1:]:
        total = total * x + coefficient
    return total
