"""The types of WGSL, laid out as the specification's "Memory Layout" says."""

from __future__ import annotations

from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any

from samebits.wgsl.findings import Place


def round_up(size: int, alignment: int) -> int:
    return -(-size // alignment) * alignment


class Type:
    """`size` and `alignment` are in bytes. A value of the type is `scalars` scalars, in order."""

    size = 4
    alignment = 4
    scalars = 1

    # Whether the module alone fixes its size: it has no run-time or override-sized array.
    fixed = True

    # Whether it is or holds an atomic, and so can only be in memory.
    atomic = False

    @cached_property
    def leaves(self) -> tuple[tuple[int, Scalar], ...]:
        """The offset in words and the type of each of its scalars."""
        return tuple((at + k, leaf) for at, part in self.parts() for k, leaf in part.leaves)

    def parts(self) -> list[tuple[int, Type]]:
        """The offset in words and the type of each component, element or member."""
        return []

    def holding(self, scalar: Scalar) -> Type:
        """The type of this shape whose scalars are of that type. A structure has no such kin."""
        return self

    @property
    def scalar(self) -> Scalar | None:
        """The type of the scalars in a scalar, a vector, or an array of those."""
        return None

    def _lay_out(self, **facts: object) -> None:
        vars(self).update(facts)


@dataclass(frozen=True)
class Scalar(Type):
    name: str

    def __str__(self) -> str:
        literals = {"abstract": "an integer literal", "abstract float": "a float literal"}
        return literals.get(self.name, self.name)

    @cached_property
    def leaves(self) -> tuple[tuple[int, Scalar], ...]:
        return ((0, self),)

    def holding(self, scalar: Scalar) -> Type:
        return scalar

    @property
    def scalar(self) -> Scalar:
        return self


BOOL, I32, U32, ABSTRACT = map(Scalar, ("bool", "i32", "u32", "abstract"))
F32, ABSTRACT_FLOAT = Scalar("f32"), Scalar("abstract float")
INTEGERS = (I32, U32, ABSTRACT)
FLOATS = (F32, ABSTRACT_FLOAT)
ABSTRACTS = (ABSTRACT, ABSTRACT_FLOAT)

# What a function with no result gives.
NOTHING = Scalar("nothing")


@dataclass(frozen=True)
class Vector(Type):
    element: Scalar
    count: int

    stride = 4

    def __post_init__(self) -> None:
        alignment = 8 if self.count == 2 else 16
        self._lay_out(size=4 * self.count, alignment=alignment, scalars=self.count)

    def __str__(self) -> str:
        return f"vec{self.count}<{self.element.name}>"

    def parts(self) -> list[tuple[int, Type]]:
        return [(k, self.element) for k in range(self.count)]

    def holding(self, scalar: Scalar) -> Type:
        return Vector(scalar, self.count)

    @property
    def scalar(self) -> Scalar:
        return self.element


@dataclass(frozen=True)
class Matrix(Type):
    """It has `count` columns, each an `element`."""

    element: Vector
    count: int

    def __post_init__(self) -> None:
        scalars = self.count * self.element.count
        self._lay_out(size=self.count * self.stride, alignment=self.stride, scalars=scalars)

    def __str__(self) -> str:
        return f"mat{self.count}x{self.element.count}<{self.scalar.name}>"

    @property
    def stride(self) -> int:
        return self.element.alignment

    def parts(self) -> list[tuple[int, Type]]:
        return [(k * self.stride // 4, self.element) for k in range(self.count)]

    def holding(self, scalar: Scalar) -> Type:
        return Matrix(Vector(scalar, self.element.count), self.count)

    @property
    def scalar(self) -> Scalar:
        return self.element.element


@dataclass(frozen=True)
class Atomic(Type):
    element: Scalar

    atomic = True

    def __str__(self) -> str:
        return f"atomic<{self.element}>"

    def parts(self) -> list[tuple[int, Type]]:
        return [(0, self.element)]


@dataclass(frozen=True)
class Array(Type):
    """A run-time array has no `count`, and the size of one element: the least that it can have.

    Arrays that are `overridden` in length are of one type only if that is the same override's name.
    Then `length` is the expression that gives it.
    """

    element: Type
    count: int | None
    overridden: object = None
    length: Any = field(default=None, compare=False, repr=False)

    def __post_init__(self) -> None:
        self._lay_out(
            size=self.stride * (self.count or 1),
            alignment=self.element.alignment,
            scalars=self.element.scalars * (self.count or 1),
            fixed=self.count is not None and not self.overridden,
            atomic=self.element.atomic,
        )

    def __str__(self) -> str:
        return f"array<{self.element}{f', {self.count}' if self.count else ''}>"

    @property
    def stride(self) -> int:
        return round_up(self.element.size, self.element.alignment)

    def parts(self) -> list[tuple[int, Type]]:
        return [(k * self.stride // 4, self.element) for k in range(self.count or 1)]

    def holding(self, scalar: Scalar) -> Type:
        return replace(self, element=self.element.holding(scalar))

    @property
    def scalar(self) -> Scalar | None:
        return self.element.scalar


@dataclass(frozen=True)
class Member:
    """`offset` is in bytes. `size` and `alignment` are what its attributes say, if it has them."""

    at: Place
    name: str
    type: Type
    offset: int
    size: int
    alignment: int
    builtin: str | None


@dataclass(frozen=True, eq=False)
class Struct(Type):
    name: str
    members: tuple[Member, ...] = field(repr=False)

    def __post_init__(self) -> None:
        alignment, last = max(member.alignment for member in self.members), self.members[-1]
        self._lay_out(
            size=round_up(last.offset + last.size, alignment),
            alignment=alignment,
            scalars=sum(member.type.scalars for member in self.members),
            fixed=last.type.fixed,
            atomic=any(member.type.atomic for member in self.members),
        )

    def __str__(self) -> str:
        return self.name

    def parts(self) -> list[tuple[int, Type]]:
        return [(member.offset // 4, member.type) for member in self.members]


@dataclass(frozen=True)
class Pointer(Type):
    space: str
    store: Type
    writable: bool

    fixed = False

    def __str__(self) -> str:
        access = ", read_write" if self.space == "storage" and self.writable else ""
        return f"ptr<{self.space}, {self.store}{access}>"


def nested_types(outermost: Type) -> list[Type]:
    """A type and every type inside it, each once."""
    found, seen = [outermost], {id(outermost)}
    for each in found:
        inner: list[Type] = [each.element] if isinstance(each, Array | Vector | Matrix) else []
        inner += [member.type for member in each.members] if isinstance(each, Struct) else []
        for part in inner:
            if id(part) not in seen:
                seen.add(id(part))
                found.append(part)
    return found
