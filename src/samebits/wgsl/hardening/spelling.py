"""Types and constants in the hardened module. An f32 is a u32 of its bits, laid out alike."""

from collections.abc import Iterable, Iterator
from itertools import islice

import numpy as np

from samebits.reference.words import from_bits
from samebits.wgsl import ir
from samebits.wgsl.floats.abstract import is_finite
from samebits.wgsl.hardening.columns import stored_type
from samebits.wgsl.hardening.comments import Comments
from samebits.wgsl.hardening.lines import braced, wrapped
from samebits.wgsl.hardening.output import Output
from samebits.wgsl.operations import Value, flat, signed
from samebits.wgsl.types import (
    BOOL,
    F32,
    I32,
    Array,
    Atomic,
    Matrix,
    Member,
    Scalar,
    Struct,
    Type,
    Vector,
    nested_types,
    round_up,
)


def decimal(bits: int) -> str:
    """The shortest that gives them back, spelt alike by every version of NumPy."""
    return repr(float(np.format_float_scientific(from_bits(bits), unique=True)))


def _literal(kind: Type, value: Value) -> str:
    if kind == BOOL:
        return str(value).lower()
    if kind == I32:
        return "i32(-0x80000000)" if value == 2**31 else f"{signed(value)}i"
    return f"{value:#x}u" if value > 0xFFFF else f"{value}u"


def _natural_alignment(kind: Type) -> int:
    """What it is once no structure in it has `@align`."""
    plain = [each for each in nested_types(kind) if not isinstance(each, Struct | Array)]
    return max(each.alignment for each in plain)


class Spelling:
    """`buffers` are the variables whose layout a host relies on."""

    def __init__(self, output: Output, comments: Comments, buffers: Iterable[ir.Variable]) -> None:
        self._output = output
        self._comments = comments
        self._spaces: dict[Struct, set[str]] = {}
        for variable in buffers:
            for kind in nested_types(stored_type(variable)):
                if isinstance(kind, Struct):
                    self._spaces.setdefault(kind, set()).add(variable.space)
        self._structs: dict[Struct, str] = {}
        self._fields: dict[Struct, list[tuple[str, Member | Type]]] = {}
        self._constants: dict[object, str] = {}

    def type(self, kind: Type) -> str:
        match kind:
            case Vector():
                letter = "<bool>" if kind.element == BOOL else self.type(kind.element)[0]
                return f"vec{kind.count}{letter}"
            case Array(count=None):
                return f"array<{self.type(kind.element)}>"
            case Array() | Matrix():
                return f"array<{self.type(kind.element)}, {kind.count}>"
            case Struct():
                return self._structs.get(kind) or self._declare(kind)
        assert isinstance(kind, Scalar | Atomic)
        return "u32" if kind == F32 else str(kind)

    def constant(self, node: ir.Constant) -> str:
        """One whose value is known. It keeps its name if it has one."""
        key = (node.name, node.type, tuple(flat(node.value)))
        if key in self._constants:
            return self._constants[key]
        text = self._value(node.type, iter(flat(node.value)))
        if not node.name:
            return text
        name = self._output.claim(node.name, node.type.scalar.name if node.type.scalar else "")
        self._constants[key] = self._output.add(name, "\n".join(wrapped(f"const {name} = {text};")))
        return name

    def zero(self, kind: Type) -> str:
        if isinstance(kind, Scalar):
            return _literal(kind, False if kind == BOOL else 0)
        return f"{self.type(kind)}()"

    def constructed(self, kind: Type, parts: list[str]) -> str:
        """From a text for each component, element, member or column."""
        if isinstance(kind, Struct):
            given = iter(parts)
            fields = [each for _, each in self._layout(kind)]
            parts = [next(given) if isinstance(f, Member) else f"{self.type(f)}()" for f in fields]
        return f"{self.type(kind)}({', '.join(parts)})"

    def is_padded(self, kind: Type) -> bool:
        """Whether it has gained members, which a store of the whole must leave alone."""
        structs = [each for each in nested_types(kind) if isinstance(each, Struct)]
        return any(len(self._layout(each)) > len(each.members) for each in structs)

    def _value(self, kind: Type, scalars: Iterator[Value]) -> str:
        if not isinstance(kind, Scalar | Vector):
            own = list(islice(scalars, kind.scalars))
            rest = iter(own)
            if not any(own):
                return self.zero(kind)
            return self.constructed(kind, [self._value(part, rest) for _, part in kind.parts()])
        own = list(islice(scalars, kind.scalars))
        own = own[:1] if len(set(own)) == 1 else own
        texts = [self._float(x) if kind.scalar == F32 else _literal(kind.scalar, x) for x in own]
        return self.constructed(kind, texts) if isinstance(kind, Vector) else texts[0]

    def _float(self, bits: int) -> str:
        """It is named by its shortest decimal: -0.25 is `SB_MINUS_0_25`."""
        if not is_finite(bits):
            return _literal(F32, bits)
        digits = decimal(bits).removesuffix(".0").replace("e+", "e").replace("e-", "e_minus_")
        name = "SB_" + digits.replace("-", "MINUS_").replace(".", "_")
        return self._output.add(name, f"const {name} = {bits:#010x}u;")

    def _layout(self, kind: Struct) -> list[tuple[str, Member | Type]]:
        """Its members, with padding where it had `@size` or `@align`, which wgpu gets wrong.

        Each is given with its attributes.
        """
        if kind in self._fields:
            return self._fields[kind]
        fields: list[tuple[str, Member | Type]] = []
        end, spaces = 0, self._spaces.get(kind, set())

        def pad(offset: int, following: Type) -> None:
            if spaces and round_up(end, _natural_alignment(following)) < offset:
                words = (offset - end) // 4
                single = "uniform" in spaces or words < 4
                fields.extend([("", F32)] * words if single else [("", Array(F32, words))])

        starts = [member.offset for member in kind.members[1:]]
        for member, following in zip(kind.members, [*starts, kind.size], strict=True):
            pad(member.offset, member.type)
            size, marks = member.type.size, f"@builtin({member.builtin}) " * bool(member.builtin)
            if "uniform" in spaces and size % 16 and isinstance(member.type, Struct):
                # There, no member may stand in the rest of a structure's last 16 bytes.
                size = min(round_up(size, 16), following - member.offset)
                marks += f"@size({size}) " * (size > member.type.size)
            fields.append((marks, member))
            end = member.offset + size
        if kind.fixed:
            pad(kind.size, kind)
        self._fields[kind] = fields
        return fields

    def _declare(self, kind: Struct) -> str:
        own = kind.members[0].at.line > 0
        self._structs[kind] = name = self._output.claim(kind.name) if own else f"sb_{kind.name}"
        lines, spread = [], len({member.at for member in kind.members}) == len(kind.members) > 1
        for number, (marks, field) in enumerate(self._layout(kind)):
            if isinstance(field, Member):
                line = f"{marks}{field.name}: {self.type(field.type)},"
                lines += self._comments.around(field.at, [line]) if spread else [line]
            else:
                lines.append(f"sb_padding{number}: {self.type(field)},")
        return self._output.add(name, "\n".join(braced(f"struct {name}", lines)))
