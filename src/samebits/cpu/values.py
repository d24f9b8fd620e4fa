"""What a kernel computes with: numbers, vectors of them and pointers, with Python's operators.

Each operator writes one line of LLVM's text. No line has a fast-math flag, so LLVM fuses and
regroups nothing. A Python number or a single value beside a vector stands for a vector of it.
"""

from __future__ import annotations

import struct
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from samebits.cpu.code import Code

# The kinds of number, by LLVM's names. Any other width of integer is written likewise.
BIT, WORD, INDEX, FLOAT, DOUBLE = "i1", "i32", "i64", "float", "double"
_FLOATS = {FLOAT: 32, DOUBLE: 64}


def bits_of(kind: str) -> int:
    return _FLOATS.get(kind) or int(kind[1:])


def type_of(kind: str, lanes: int) -> str:
    return kind if lanes == 1 else f"<{lanes} x {kind}>"


def spelled(kind: str, number: float) -> str:
    return f"0x{struct.pack('>d', number).hex()}" if kind in _FLOATS else str(int(number))


def _operator(on_integers: str, on_floats: str = "") -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        return self.apply(on_floats if self.kind in _FLOATS else on_integers, other)

    return apply


class Value:
    """A number, or a vector of `lanes`. Integers wrap, and are signed except to `>>` and `to`."""

    def __init__(self, code: Code, kind: str, lanes: int, name: str) -> None:
        self.code, self.kind, self.lanes, self.name = code, kind, lanes, name
        self.type = type_of(kind, lanes)

    def __str__(self) -> str:
        return f"{self.type} {self.name}"

    def __bool__(self) -> bool:
        raise TypeError("a kernel branches with `code.when`, or chooses with `select`")

    def like(self, other: Operand) -> Value:
        if isinstance(other, Value):
            return other.spread(self.lanes)
        return self.code.constant(other, self.kind, self.lanes)

    def apply(self, instruction: str, other: Operand) -> Value:
        b = self.like(other)
        a = self.spread(b.lanes)
        kind = BIT if "cmp" in instruction else a.kind
        return self.code.value(kind, a.lanes, f"{instruction} {a}, {b.name}")

    __add__ = __radd__ = _operator("add", "fadd")
    __mul__ = __rmul__ = _operator("mul", "fmul")
    __sub__, __truediv__ = _operator("sub", "fsub"), _operator("", "fdiv")
    # These two are for integers that are not negative.
    __floordiv__, __mod__ = _operator("udiv"), _operator("urem")
    __and__, __or__, __xor__ = _operator("and"), _operator("or"), _operator("xor")
    __lshift__, __rshift__ = _operator("shl"), _operator("lshr")
    __lt__, __gt__ = _operator("icmp slt", "fcmp olt"), _operator("icmp sgt", "fcmp ogt")
    __le__, __ge__ = _operator("icmp sle", "fcmp ole"), _operator("icmp sge", "fcmp oge")
    equals, differs = _operator("icmp eq", "fcmp oeq"), _operator("icmp ne", "fcmp une")

    def __neg__(self) -> Value:
        if self.kind in _FLOATS:
            return self.code.value(self.kind, self.lanes, f"fneg {self}")
        return self.like(0) - self

    def __invert__(self) -> Value:
        return self ^ -1

    def select(self, chosen: Operand, other: Operand) -> Value:
        """`chosen` where this truth value holds. One of the two must be a value."""
        values = [x for x in (chosen, other) if isinstance(x, Value)]
        model = values[0].spread(max(x.lanes for x in (self, *values)))
        a, b = model.like(chosen), model.like(other)
        return self.code.value(a.kind, a.lanes, f"select {self}, {a}, {b}")

    def min(self, other: Operand) -> Value:
        return (self > other).select(other, self)

    def max(self, other: Operand) -> Value:
        """Of floats, it is this one if either is a NaN."""
        return (self < other).select(other, self)

    def intrinsic(self, name: str, *others: Value) -> Value:
        """One of LLVM's functions whose result has this value's type, such as `sqrt` or `fma`."""
        return self.code.call(self.kind, self.lanes, f"llvm.{name}.{self.suffix}", self, *others)

    @property
    def suffix(self) -> str:
        kind = f"f{_FLOATS[self.kind]}" if self.kind in _FLOATS else self.kind
        return kind if self.lanes == 1 else f"v{self.lanes}{kind}"

    def leading_zeros(self) -> Value:
        return self.intrinsic("ctlz", self.code.constant(0, BIT))

    def cast(self, instruction: str, kind: str) -> Value:
        if kind == self.kind:
            return self
        line = f"{instruction} {self} to {type_of(kind, self.lanes)}"
        return self.code.value(kind, self.lanes, line)

    def to(self, kind: str) -> Value:
        """An integer's low bits, or it with zeros above."""
        return self.cast("zext" if bits_of(kind) > bits_of(self.kind) else "trunc", kind)

    def view(self, kind: str) -> Value:
        return self.cast("bitcast", kind)

    def truncated(self, kind: str = WORD) -> Value:
        """A float toward zero. Out of range it is some integer, and never undefined behaviour."""
        return self.code.value(kind, self.lanes, f"freeze {self.cast('fptosi', kind)}")

    def canonical(self) -> Value:
        """A float's bits, with 0x7FC00000 for any NaN."""
        return self.differs(self).select(0x7FC00000, self.view(WORD))

    def lane(self, at: int) -> Value:
        return self.code.value(self.kind, 1, f"extractelement {self}, i32 {at}")

    def shuffled(self, picks: Iterable[int], other: Value | None = None) -> Value:
        """These lanes, where those of `other` are numbered after this vector's."""
        mask = self.code.vector(list(picks))
        line = f"shufflevector {self}, {self if other is None else other}, {mask}"
        return self.code.value(self.kind, mask.lanes, line)

    def spread(self, lanes: int) -> Value:
        """A single value in every lane. A vector stays as it is."""
        if self.lanes > 1 or lanes == 1:
            return self
        line = f"insertelement {type_of(self.kind, lanes)} poison, {self}, i32 0"
        return self.code.value(self.kind, lanes, line).shuffled([0] * lanes)

    def folded(self, join: Callable[[Value, Value], Value]) -> Value:
        """Joins the lower half of the lanes with the upper, until one is left."""
        if (half := self.lanes // 2) == 1:
            return join(self.lane(0), self.lane(1))
        return join(self.shuffled(range(half)), self.shuffled(range(half, 2 * half))).folded(join)


Operand = Value | float


class Pointer:
    """Where some numbers of one kind are. It moves by elements, and needs no alignment."""

    def __init__(self, code: Code, kind: str, name: str) -> None:
        self.code, self.kind, self.name = code, kind, name

    def __str__(self) -> str:
        return f"ptr {self.name}"

    def __add__(self, elements: Value | int) -> Pointer:
        line = f"getelementptr {self.kind}, {self}, {self.code.index(elements)}"
        return Pointer(self.code, self.kind, self.code.named(line))

    def __getitem__(self, at: Value | int) -> Value:
        return (self + at).load(1)

    def __setitem__(self, at: Value | int, value: Value) -> None:
        (self + at).store(value)

    def view(self, kind: str) -> Pointer:
        return Pointer(self.code, kind, self.name)

    @property
    def address(self) -> Value:
        return self.code.value(INDEX, 1, f"ptrtoint {self} to i64")

    def load(self, lanes: int = 0, mask: Value | None = None) -> Value:
        """By default a register of words. Lanes outside the mask are not read, and hold zero."""
        zero = self.code.constant(0, self.kind, lanes or self.code.lanes)
        if mask is None:
            return self.code.value(self.kind, zero.lanes, f"load {zero.type}, {self}, align 1")
        name, alignment = f"llvm.masked.load.{zero.suffix}.p0", self.code.constant(1, WORD)
        return self.code.call(self.kind, zero.lanes, name, self, alignment, mask, zero)

    def prefetch(self) -> None:
        """Asks for this cache line early. It is only a hint, so any address will do."""
        for_reading, second_level, data = (self.code.constant(n, WORD) for n in (0, 2, 1))
        self.code.call("void", 1, "llvm.prefetch.p0", self, for_reading, second_level, data)

    def store(self, value: Value, mask: Value | None = None) -> None:
        if mask is None:
            self.code.line(f"store {value}, {self}, align 1")
        else:
            name, alignment = f"llvm.masked.store.{value.suffix}.p0", self.code.constant(1, WORD)
            self.code.call("void", 1, name, value, self, alignment, mask)


class Variable:
    """A value that loops and branches may change. LLVM keeps it in a register."""

    def __init__(self, first: Value) -> None:
        self._place, self._lanes = first.code.stack(first.kind, first.lanes), first.lanes
        self.value = first

    @property
    def value(self) -> Value:
        return self._place.load(self._lanes)

    @value.setter
    def value(self, value: Value) -> None:
        self._place.store(value)
