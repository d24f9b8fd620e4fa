"""Matrices of two rows in a uniform buffer. An array cannot stand for one there, since it would
need 16 bytes for each element. So the buffer holds the columns as members, and a read joins them.
"""

from collections.abc import Callable
from dataclasses import replace
from functools import lru_cache

from samebits.wgsl import ir
from samebits.wgsl.findings import Place
from samebits.wgsl.types import Array, Matrix, Member, Struct, Type, nested_types


def is_narrow(kind: Type) -> bool:
    return isinstance(kind, Matrix) and kind.stride < 16


def has_narrow(kind: Type) -> bool:
    return any(map(is_narrow, nested_types(kind)))


def stored_type(variable: ir.Variable) -> Type:
    return _split(variable.type) if variable.space == "uniform" else variable.type


@lru_cache(maxsize=1024)
def _split(kind: Type) -> Type:
    if not has_narrow(kind):
        return kind
    if isinstance(kind, Array):
        return replace(kind, element=_split(kind.element))
    if isinstance(kind, Struct):
        return Struct(kind.name, tuple(x for member in kind.members for x in _members(member)))
    whole = Member(Place("", 0), "m", kind, 0, kind.size, kind.alignment, None)
    return Struct(f"columns{kind.size // 8}", tuple(_members(whole)))


def _members(member: Member) -> list[Member]:
    if not is_narrow(member.type):
        return [replace(member, type=_split(member.type))]
    return [
        replace(
            member,
            name=f"{member.name}_sb{k}",
            type=column,
            offset=member.offset + 8 * k,
            size=member.size - 8 * k,
        )
        for k, (_, column) in enumerate(member.type.parts())
    ]


def joined(place: str, kind: Type, constructed: Callable[[Type, list[str]], str]) -> str:
    """The value of that type, from where it would be if it had not been split."""
    if not has_narrow(kind):
        return place
    if isinstance(kind, Matrix):
        stem = place if "." in place.rpartition("]")[2] else f"{place}.m"
        return constructed(kind, [f"{stem}_sb{k}" for k in range(kind.count)])
    steps = [f".{m.name}" for m in kind.members] if isinstance(kind, Struct) else []
    steps = steps or [f"[{k}]" for k, _ in enumerate(kind.parts())]
    pairs = zip(steps, kind.parts(), strict=True)
    return constructed(kind, [joined(place + step, part, constructed) for step, (_, part) in pairs])
