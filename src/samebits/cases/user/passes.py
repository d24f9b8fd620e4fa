"""Turns a case's passes into dispatches. The WGSL says what kind of binding each buffer needs."""

import math
import os
import re
import unicodedata
from collections.abc import Mapping
from pathlib import Path

from samebits.cases.user.document import Node
from samebits.errors import InputError
from samebits.kernels.assembly import assemble, in_block_comments
from samebits.plan import BINDING_ALIGNMENT, Binding, Buffer, Dispatch, Module, Triple
from samebits.wgsl.interface import Interface, Slot, entry_points, interface, override_keys
from samebits.wgsl.pipeline import checked

_SLOT = re.compile(r"(?:([0-9]{1,4})\.)?([0-9]{1,4})")
# Assembly removes each include that it understands.
_STRAY_INCLUDE = re.compile(r"""\s*//+\s*@\s*include[\s("'<“]+[^\s("'<“]+\.wgsl""")
_TRUTHS = {"true": 1, "false": 0}


class Sources:
    """Assembles each WGSL file once. A module's name is the same wherever the suite is.

    `skipped_includes` says whether some file has an include inside a block comment.
    """

    def __init__(self, *, in_comments: bool = False) -> None:
        self._in_comments = in_comments
        self.skipped_includes = False
        self.modules: dict[str, Module] = {}

    @property
    def files(self) -> dict[str, str]:
        """Each file, included ones too, with the SHA-256 of a module that holds it."""
        return {file: m.sha256 for m in self.modules.values() for file, _ in m.origins}

    def module(self, node: Node) -> Module:
        path = node.path("`wgsl`")
        relative = Path(os.path.relpath(path, node.file.parent)).as_posix()
        if (name := unicodedata.normalize("NFC", relative)) not in self.modules:
            try:
                self.modules[name] = self._whole(
                    assemble(path, name, in_comments=self._in_comments)
                )
            except InputError as error:
                raise node.fault(str(error)) from None
        return self.modules[name]

    def _whole(self, module: Module) -> Module:
        """A mistyped include is only a comment, and would show as a name that is not declared."""
        lines = module.source.split("\n")
        for text, inside, at in zip(lines, in_block_comments(lines), module.origins, strict=False):
            self.skipped_includes |= inside and "@include" in text
            if not inside and _STRAY_INCLUDE.match(text):
                form = '`// @include "FILE"`, with nothing else on its line'
                raise InputError(f"{at[0]}:{at[1]}: this includes nothing; write {form}")
        return module


def dispatch(
    fields: Mapping[str, Node], module: Module, buffers: Mapping[str, Buffer], *, integer: bool
) -> Dispatch:
    """`fields` are a pass's. Raises `Rejected` for a fault in the WGSL."""
    named = fields.get("entry") or Node(fields["wgsl"].file, fields["wgsl"].line, "main")
    entries = {unicodedata.normalize("NFC", entry): entry for entry in entry_points(module)}
    if not entries:
        raise named.fault(f"{module.name} has no `entry`; put `@compute` before a function")
    entry = entries[named.choice(f"an `entry` of {module.name}", entries)]
    if integer:
        checked(module).entry(entry, floats=False)
    constants = _constants(fields["constants"], module) if "constants" in fields else {}
    shape = interface(module, entry, constants)
    return Dispatch(
        module.name,
        entry,
        _workgroups(fields["workgroups"]),
        shape.workgroup_size,
        _bindings(fields["bind"], shape, buffers),
        tuple(sorted(constants.items())),
    )


def _workgroups(node: Node) -> Triple:
    sizes = node.items("`workgroups`", 1, 3) if node.is_list else [node]
    x, y, z = [*(size.integer("a count of workgroups", 1, 2**32 - 1) for size in sizes), 1, 1][:3]
    return x, y, z


def _constants(node: Node, module: Module) -> dict[str, int | float]:
    """By the keys that WebGPU wants. One with an `@id` may be given by its name too."""
    by_name = override_keys(module)
    keys = by_name | {key: key for key in by_name.values()}
    constants: dict[str, int | float] = {}
    for name, value in node.pairs("`constants`"):
        if (key := keys[name.choice(f"an `override` of {module.name}", keys)]) in constants:
            raise name.fault("this override is already given; remove one")
        truth = _TRUTHS.get(value.text("a constant").lower())
        constants[key] = number = value.number("a constant") if truth is None else truth
        if not math.isfinite(number) or (isinstance(number, int) and abs(number) >= 2**53):
            raise value.fault("no override can hold this number; use a smaller one")
    return constants


def _bindings(node: Node, shape: Interface, buffers: Mapping[str, Buffer]) -> tuple[Binding, ...]:
    """Those that the entry point uses. The others could change nothing."""
    given = _by_slot(node, shape) if node.is_map else _in_order(node, shape)
    ranges = {slot: _range(value, buffers) for slot, value in given.items()}
    bindings: dict[Slot, Binding] = {}
    for slot, resource in sorted(shape.resources.items()):
        if not resource.used:
            continue
        if slot not in given:
            where = f"group {slot[0]}, binding {slot[1]}, at {resource.at}"
            raise node.fault(f"no buffer is bound to `{resource.name}` ({where}); add one")
        buffer, offset, size = ranges[slot]
        new = Binding(*slot, buffer, offset, size, resource.type)
        for other, old in bindings.items():
            if _conflict(old, new):
                names = f"`{shape.resources[other].name}` and `{resource.name}`"
                raise given[slot].fault(
                    f"{names} share the buffer {new.buffer!r} and one is writable, which WebGPU "
                    "forbids; give each its own buffer, or use one variable for both"
                )
        bindings[slot] = new
    return tuple(bindings.values())


def _conflict(a: Binding, b: Binding) -> bool:
    if a.buffer != b.buffer or "storage" not in (a.type, b.type):
        return False
    return a.type != b.type or (a.offset < b.offset + b.size and b.offset < a.offset + a.size)


def _by_slot(node: Node, shape: Interface) -> dict[Slot, Node]:
    given: dict[Slot, Node] = {}
    for key, value in node.pairs("`bind`"):
        if not (match := _SLOT.fullmatch(key.text("a key"))):
            raise key.fault('a key of `bind` is a group and a binding, such as "1.0"')
        if (slot := (int(match[1] or 0), int(match[2]))) in given:
            raise key.fault("this binding is already given; remove one")
        if slot not in shape.resources:
            raise key.fault(f"{shape.at.file} has no group {slot[0]}, binding {slot[1]}; remove it")
        given[slot] = value
    return given


def _in_order(node: Node, shape: Interface) -> dict[Slot, Node]:
    """A list has a buffer for each binding of group 0 that is declared, numbered, or used."""
    items = node.items("`bind`")
    declared = sorted(slot for slot in shape.resources if slot[0] == 0)
    used = [slot for slot in declared if shape.resources[slot].used]
    numbered = [(0, binding) for binding in range(len(items))]
    if not declared or numbered[-1] > declared[-1]:
        counts = f"{len(items)} buffers are given, and {shape.at.file} declares {len(declared)}"
        raise items[-1].fault(f"{counts} in group 0; remove the others")
    for slots in (declared, numbered, used):
        if len(slots) == len(items) and set(used) <= set(slots):
            return dict(zip(slots, items, strict=True))
    return dict(zip(declared, items, strict=False))


def _range(node: Node, buffers: Mapping[str, Buffer]) -> tuple[str, int, int]:
    fields = node.fields("a binding", "binding") if node.is_map else {"buffer": node}
    buffer = buffers[fields["buffer"].choice("a buffer of this case", buffers)]
    offset = 0
    if "offset" in fields:
        offset = fields["offset"].integer("`offset`", 0, buffer.size - 4, BINDING_ALIGNMENT)
    size = buffer.size - offset
    if "size" in fields:
        size = fields["size"].integer("`size`", 4, size, 4)
    return buffer.name, offset, size
