"""How much workgroup memory an entry point uses. The module may be outside the subset."""

import re
from collections.abc import Iterable

from samebits.plan import Module
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import unsupported
from samebits.wgsl.interface import by_name
from samebits.wgsl.limits import deep_recursion
from samebits.wgsl.parser import Unit, parse, without_functions
from samebits.wgsl.scopes import Item
from samebits.wgsl.semantics.declarations import Constants, Declarations
from samebits.wgsl.semantics.expressions import words
from samebits.wgsl.types import round_up

_SCALARS = {"bool": 4, "i32": 4, "u32": 4, "f32": 4, "f16": 2}
_VECTOR_OR_MATRIX = re.compile(r"(?:vec|mat(?P<columns>[2-4])x)(?P<rows>[2-4])(?P<suffix>[iufh]?)")


def workgroup_bytes(module: Module, entry: str, constants: Constants) -> int:
    """What WebGPU holds to `maxComputeWorkgroupStorageSize`: each variable's size, rounded to 16.

    Raises `Rejected` for a size that it cannot work out, such as a length made from floats.
    """
    unit = parse(module)
    return _total(module, unit.reachable(entry) if entry in unit.declared else (), constants)


def declared_bytes(module: Module, constants: Constants) -> int:
    """Of all its workgroup variables, so no entry point uses more. It parses no function."""
    bare = without_functions(module)
    return _total(bare, (item.node for item in parse(bare).items), constants)


def _total(module: Module, nodes: Iterable[s.Node], constants: Constants) -> int:
    unit = parse(module)
    layouts = _Layouts(unit, Declarations(unit, by_name(module, constants)))
    with deep_recursion(module.name):
        return sum(
            round_up(layouts.of(node.type, unit.declared[node.name])[0], 16)
            for node in nodes
            if isinstance(node, s.Value) and node.type and words(node.template) == ["workgroup"]
        )


class _Layouts:
    """The specification's table "Alignment and size for host-shareable types"."""

    def __init__(self, unit: Unit, declarations: Declarations) -> None:
        self._unit = unit
        self._declarations = declarations
        self._declared: dict[str, tuple[int, int]] = {}

    def of(self, node: s.Node, item: Item) -> tuple[int, int]:
        """The size and alignment of the type that `node`, a part of `item`, names."""
        match node:
            case s.Name(text=name) if name in self._unit.declared:
                if name not in self._declared:
                    self._declared[name] = self._declaration(self._unit.declared[name])
                return self._declared[name]
            case s.Name(text=name) if name in _SCALARS:
                return _SCALARS[name], _SCALARS[name]
            case s.Name(text="atomic", template=(element,)):
                return self.of(element, item)
            case s.Name(text="array", template=(element, count)):
                size, alignment = self.of(element, item)
                return self._number(count, item) * round_up(size, alignment), alignment
            case s.Name(text=name, template=template) if shape := _VECTOR_OR_MATRIX.fullmatch(name):
                named = _SCALARS["f16" if shape["suffix"] == "h" else "f32"]
                scalar = self.of(template[0], item)[0] if template else named
                rows, columns = int(shape["rows"]), shape["columns"]
                alignment = scalar * round_up(rows, 2)
                return int(columns) * alignment if columns else rows * scalar, alignment
        raise unsupported(node.at, "this type in workgroup memory")

    def _declaration(self, item: Item) -> tuple[int, int]:
        if not isinstance(node := item.node, s.Struct):
            return self.of(node.type if isinstance(node, s.Alias) else node, item)
        end, widest = 0, 1
        for member in node.members:
            size, alignment = self.of(member.type, item)
            if (given := member.attribute("size")) and given.arguments:
                size = self._number(given.arguments[0], item)
            if (given := member.attribute("align")) and given.arguments:
                alignment = self._number(given.arguments[0], item)
            end, widest = round_up(end, alignment) + size, max(widest, alignment)
        return round_up(end, widest), widest

    def _number(self, node: s.Node, item: Item) -> int:
        return self._declarations.expressions(item).natural(node, "a size", 1, overridable=True)
