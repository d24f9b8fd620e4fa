"""Gives each module-scope declaration its meaning, when it is first needed."""

from collections.abc import Mapping

from samebits.wgsl import ir
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Place, Rejected, invalid, unsupported
from samebits.wgsl.floats import abstract
from samebits.wgsl.operations import ONES
from samebits.wgsl.parser import Unit
from samebits.wgsl.scopes import Item
from samebits.wgsl.semantics.calls import is_value
from samebits.wgsl.semantics.constants import RANGES, check_size
from samebits.wgsl.semantics.expressions import Expressions, Meaning, address_space
from samebits.wgsl.semantics.layout import builtin_of, check_buffer_type, lay_out
from samebits.wgsl.semantics.spelling import render_stage
from samebits.wgsl.semantics.statements import Statements
from samebits.wgsl.types import (
    BOOL,
    F32,
    NOTHING,
    U32,
    Array,
    Pointer,
    Scalar,
    Struct,
    Type,
    Vector,
)

Constants = Mapping[str, int | float]

_INPUTS: dict[str | None, Type] = {
    "local_invocation_index": U32,
    **dict.fromkeys(("local_invocation_id", "global_invocation_id"), Vector(U32, 3)),
    **dict.fromkeys(("workgroup_id", "num_workgroups"), Vector(U32, 3)),
}
_NEWER_INPUTS = ("global_invocation_index", "workgroup_index")


class Declarations:
    """`constants` are a pipeline's, by override name. Without them, no override has a value.

    `floats` has, for each declaration that has been given its meaning, its lines that use floats.
    """

    def __init__(self, unit: Unit, constants: Constants | None = None) -> None:
        self._unit = unit
        self._constants = constants
        self._meanings: dict[str, Meaning | Rejected | None] = {}
        self.floats: dict[str, list[Place]] = {}

    def expressions(self, item: Item) -> Expressions:
        return Expressions(item, self._find)

    def meaning(self, name: str) -> Meaning:
        item = self._unit.declared[name]
        if name not in self._meanings:
            self._meanings[name], expressions = None, self.expressions(item)
            self.floats[name] = expressions.floats
            try:
                self._meanings[name] = self._declare(item.node, expressions)
            except Rejected as error:
                self._meanings[name] = error
        if isinstance(meant := self._meanings[name], Rejected):
            raise meant.with_traceback(None)
        if meant is None:
            message = f"`{name}` is defined by itself, and WGSL has no recursion. Use a loop."
            raise invalid(item.node.at, message)
        return meant

    def _find(self, name: s.Name) -> Meaning | None:
        return self.meaning(name.text) if name.text in self._unit.declared else None

    def _declare(self, node: s.Node, expressions: Expressions) -> Meaning | None:
        match node:
            case s.Alias():
                return expressions.type(node.type)
            case s.Struct():
                return lay_out(node, expressions)
            case s.Function():
                return _function(node, expressions)
            case s.Value(keyword="var"):
                return _variable(node, expressions)
            case s.Value(keyword="override"):
                return self._override(node, expressions)
        assert isinstance(node, s.Value)
        return expressions.initializer(node)

    def _override(self, node: s.Value, expressions: Expressions) -> ir.Constant:
        at, given = node.at, (self._constants or {}).get(node.name)
        # A default that the pipeline replaces is never evaluated, and may have no value.
        source = (
            expressions if given is None else Declarations(self._unit).expressions(expressions.item)
        )
        default = source.initializer(node)
        kind = default.type if default else node.type and expressions.type(node.type)
        if not isinstance(kind, Scalar) or not isinstance(default, ir.Constant | None):
            raise invalid(
                at, f"`{node.name}` must be a constant scalar. Give it a type or a value."
            )
        if kind == F32 and default and _is_exactly(node.initializer, default):
            expressions.floats.clear()
        if self._constants is None:
            return ir.Constant(at, kind, None, overridden=True, name=node.name)
        if given is not None and kind == F32:
            if not abstract.is_finite(bits := abstract.bits_of(given)):
                raise invalid(at, f"`{node.name}` is f32, and cannot be {given}. Change it.")
            return ir.Constant(at, kind, bits, overridden=True)
        if given is not None:
            if not -(2**32) < given < 2**32 or given % 1 or int(given) not in RANGES[kind]:
                raise invalid(at, f"`{node.name}` is {kind}, and cannot be {given}. Change it.")
            value = bool(given) if kind == BOOL else int(given) & ONES
            return ir.Constant(at, kind, value, overridden=True)
        if not default:
            raise invalid(at, f"`{node.name}` has no value. Give it one under `constants`.")
        return ir.Constant(at, kind, default.value, overridden=True)


def _is_exactly(written: s.Node | None, value: ir.Constant) -> bool:
    """Whether it needs no rounding, and so is the same to every compiler."""
    if isinstance(written, s.Name):
        return value.overridden
    literal = written.operand if isinstance(written, s.Unary) else written
    if not isinstance(literal, s.Literal) or literal.kind != "FLOAT":
        return False
    return abstract.exact_value(literal.text)[0] == abs(abstract.number_of(value.value))


def binding_slot(node: s.Value, expressions: Expressions) -> tuple[int, int]:
    group, binding = node.attribute("group"), node.attribute("binding")
    if not group or not binding:
        raise invalid(node.at, f"`{node.name}` is a buffer. Give it `@group` and `@binding`.")
    return (
        expressions.natural(group.arguments[0], "a group", 0),
        expressions.natural(binding.arguments[0], "a binding", 0),
    )


def _variable(node: s.Value, expressions: Expressions) -> ir.Root:
    at, name, initial = node.at, node.name, expressions.initializer(node)
    kind = initial.type if initial else node.type and expressions.type(node.type)
    space, writable = address_space(at, node.template)
    if not kind or isinstance(kind, Pointer) or space == "function":
        raise invalid(at, f"`{name}` needs a type that memory can hold, in a module-scope space.")
    if not isinstance(initial, ir.Constant | None) or (initial and space != "private"):
        raise invalid(at, "only a private variable has a first value, a constant. Remove it.")
    overridden = isinstance(kind, Array) and kind.overridden
    if not kind.fixed and space != ("workgroup" if overridden else "storage"):
        raise invalid(at, f"{kind} cannot be in `{space}` memory. Give it a constant length.")
    if kind.atomic and not (writable and space in ("workgroup", "storage")):
        raise invalid(
            at, "an atomic belongs in workgroup memory or a `read_write` buffer. Move it."
        )
    slot = None
    if space in ("uniform", "storage"):
        slot = binding_slot(node, expressions)
        check_buffer_type(at, kind, space)
    elif node.attributes:
        raise invalid(at, f"`{name}` is not a buffer. Remove its attributes.")
    else:
        check_size(at, kind)
    variable = ir.Variable(at, name, kind, space, writable, initial, slot)
    return ir.Root(at, kind, space, writable, variable)


def _function(node: s.Function, expressions: Expressions) -> ir.Function:
    if stage := render_stage(node):
        raise unsupported(node.at, f"a `@{stage}` function")
    parameters = []
    for field in node.parameters:
        kind = expressions.type(field.type)
        if not is_value(kind) and not isinstance(kind, Pointer):
            raise invalid(field.at, f"{kind} cannot be passed by value. Pass a pointer to it.")
        named = ir.Named(field.at, field.name, kind, builtin_of(field))
        expressions.locals[field] = ir.Use(field.at, kind, named)
        parameters.append(named)
    result = expressions.type(node.result) if node.result else NOTHING
    is_entry = node.attribute("compute") is not None
    if not is_value(result) or (is_entry and node.result):
        raise invalid(node.at, f"`{node.name}` cannot return {result}. Change its result.")
    if is_entry != bool(node.attribute("workgroup_size")):
        raise invalid(node.at, "an entry point needs both `@compute` and `@workgroup_size`.")
    if is_entry:
        _check_inputs(parameters)
    body = Statements(expressions, result).block(node.body.at, node.body.statements)
    if node.result and "next" in body.behavior:
        raise invalid(node.at, f"`{node.name}` can end without a result. End it with `return`.")
    must_use = node.attribute("must_use") is not None
    return ir.Function(node.at, node.name, tuple(parameters), result, body, must_use, is_entry)


def _check_inputs(parameters: list[ir.Named]) -> None:
    seen = set()
    for parameter in parameters:
        kind = parameter.type
        for each in kind.members if isinstance(kind, Struct) else [parameter]:
            if each.builtin in _NEWER_INPUTS or "subgroup" in (each.builtin or ""):
                raise unsupported(each.at, f"the built-in value `{each.builtin}`")
            if _INPUTS.get(each.builtin) != each.type or each.builtin in seen:
                message = f"`{each.name}` must be a compute `@builtin`, of its type and named once."
                raise invalid(each.at, message)
            seen.add(each.builtin)
