"""Lays out structures, and checks the specification's "Address Space Layout Constraints"."""

from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Place, invalid
from samebits.wgsl.semantics.expressions import Expressions, words
from samebits.wgsl.types import BOOL, Array, Member, Struct, Type, nested_types, round_up


def lay_out(node: s.Struct, expressions: Expressions) -> Struct:
    members: dict[str, Member] = {}
    end = 0
    for field in node.members:
        at, kind = field.at, expressions.type(field.type)
        open_ended = isinstance(kind, Array) and kind.count is None and field is node.members[-1]
        if not kind.fixed and not open_ended:
            raise invalid(at, f"{kind} cannot be a member here. Only the last may lack a length.")
        if field.name in members:
            raise invalid(at, f"`{field.name}` is already a member. Rename one.")
        size, alignment = kind.size, kind.alignment
        if attribute := field.attribute("size"):
            if open_ended:
                raise invalid(at, "an array without a length cannot have `@size`. Remove it.")
            size = expressions.natural(attribute.arguments[0], "`@size`", size)
        if attribute := field.attribute("align"):
            alignment = expressions.natural(attribute.arguments[0], "`@align`", alignment)
            if alignment.bit_count() > 1:
                raise invalid(at, "`@align` must be a power of two. Change it.")
        offset = round_up(end, alignment)
        members[field.name] = Member(
            at, field.name, kind, offset, size, alignment, builtin_of(field)
        )
        end = offset + size
    return Struct(node.name, tuple(members.values()))


def builtin_of(field: s.Field) -> str | None:
    attribute = field.attribute("builtin")
    return words(attribute.arguments)[0] if attribute else None


def check_buffer_type(at: Place, outermost: Type, space: str) -> None:
    for kind in nested_types(outermost):
        if kind == BOOL:
            raise invalid(at, "a buffer cannot hold a bool. Use a u32.")
        if space == "uniform" and isinstance(kind, Array) and kind.stride % 16:
            message = f"in a uniform buffer, the elements of {kind} must be 16 bytes apart."
            raise invalid(at, f"{message} Use vec4 elements, or a storage buffer.")
        if space == "uniform" and isinstance(kind, Struct):
            _check_uniform_members(kind)


def _check_uniform_members(kind: Struct) -> None:
    free = 0
    for member in kind.members:
        composite = isinstance(member.type, Array | Struct)
        if member.offset < free or (composite and member.offset % 16):
            message = f"in a uniform buffer, `{member.name}` must start on a multiple of 16 bytes."
            raise invalid(member.at, f"{message} Give it `@align(16)`.")
        free = member.offset + (round_up(member.type.size, 16) if composite else 0)
