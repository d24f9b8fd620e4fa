"""Gives each expression, and each name of a type, its meaning."""

import re
from collections.abc import Callable
from dataclasses import replace

from samebits.wgsl import ir
from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Place, Rejected, invalid, rejection, unsupported
from samebits.wgsl.floats import abstract
from samebits.wgsl.scopes import Item
from samebits.wgsl.semantics import calls
from samebits.wgsl.semantics.constants import (
    RANGES,
    Unevaluable,
    check_size,
    concrete,
    convert,
    fold,
    is_const,
    numbers,
)
from samebits.wgsl.semantics.operators import binary, unary
from samebits.wgsl.types import (
    ABSTRACT,
    ABSTRACT_FLOAT,
    BOOL,
    F32,
    FLOATS,
    I32,
    INTEGERS,
    NOTHING,
    U32,
    Array,
    Atomic,
    Matrix,
    Pointer,
    Scalar,
    Struct,
    Type,
    Vector,
)

Meaning = Type | ir.Expression | ir.View | ir.Function

SPACES = ("function", "private", "workgroup", "uniform", "storage")

_VECTORS = ("vec2", "vec3", "vec4")
_MATRICES = {f"mat{c}x{r}": Matrix(Vector(F32, r), c) for c in (2, 3, 4) for r in (2, 3, 4)}
_TYPES: dict[str, Type] = {
    **{scalar.name: scalar for scalar in (BOOL, I32, U32, F32)},
    **{f"vec{n}{each.name[0]}": Vector(each, n) for n in (2, 3, 4) for each in (I32, U32, F32)},
    **{f"{name}f": kind for name, kind in _MATRICES.items()},
}
TYPE_NAMES = {*_TYPES, *_VECTORS, *_MATRICES, "array", "atomic", "ptr"}
_BEYOND = re.compile(
    r"texture(_|[A-Z])\w+|sampler(_comparison)?|binding_array|[iuf](16|64)|(vec|mat[234]x)[234]h"
    r"|subgroup[A-Z]\w+|quad(Broadcast|Swap)\w*|(dpd[xy]|fwidth)(Coarse|Fine)?"
    r"|acceleration_structure|ray_query|rayQuery\w+|Ray(Desc|Intersection)"
)


class Expressions:
    """For one module-scope item. `module_scope` finds what another item declares.

    `floats` gathers the lines whose results may depend on how an adapter treats floats.
    """

    def __init__(self, item: Item, module_scope: Callable[[s.Name], Meaning | None]) -> None:
        self.item = item
        self.locals: dict[s.Declaration, Meaning] = {}
        self.floats: list[Place] = []
        self._module_scope = module_scope

    def value(self, node: s.Node) -> ir.Expression:
        """The expression, read from memory if it is a reference."""
        meant = self.expression(node)
        if meant.type.scalar in FLOATS:
            self.floats.append(node.at)
        if isinstance(meant, ir.View):
            if meant.type.atomic:
                raise invalid(node.at, f"{meant.type} cannot be read so. Use `atomicLoad`.")
            if not meant.type.fixed:
                cure = "Index it, or point to it with `&`"
                raise invalid(node.at, f"{meant.type} cannot be read whole. {cure}.")
            return ir.Load(node.at, check_size(node.at, meant.type), meant)
        if meant.type == NOTHING:
            raise invalid(node.at, "this call gives no value. Make it a statement of its own.")
        return meant

    def constant(self, node: s.Node, what: str, *, overridable: bool = False) -> ir.Constant:
        value = self.value(node)
        if not isinstance(value, ir.Constant) or (value.overridden and not overridable):
            raise invalid(node.at, f"{what} must be constant. Build it from literals and `const`s.")
        return value

    def natural(self, node: s.Node, what: str, least: int, *, overridable: bool = False) -> int:
        """A constant integer of at least `least`, which also stands for one not yet known."""
        value = self.constant(node, what, overridable=overridable)
        number = (numbers(value) or [least])[0] if value.type in INTEGERS else -1
        if not least <= number < 2**32:
            raise invalid(node.at, f"{what} must be an integer of {least} or more. Change it.")
        return number

    def initializer(self, node: s.Value) -> ir.Expression | None:
        """A declaration's value, as the type that it names. Only a `const` may stay abstract."""
        if not node.initializer:
            return None
        if node.keyword == "const":
            before = len(self.floats)
            constant = self.constant(node.initializer, f"`{node.name}`")
            if constant.type.scalar in FLOATS:  # It counts where it is used.
                del self.floats[before:]
            value: ir.Expression = replace(constant, name=node.name)
        else:
            value = self.value(node.initializer)
        if node.type:
            return convert(value, self.type(node.type), f"the value of `{node.name}`")
        return value if node.keyword == "const" else concrete(value)

    def assertion(self, node: s.ConstAssert) -> None:
        if not numbers(convert(self.constant(node.condition, "an assertion"), BOOL, "it"))[0]:
            raise invalid(node.at, "this `const_assert` is false. Change what it tests.")

    def expression(self, node: s.Node) -> ir.Expression | ir.View:
        match node:
            case s.Literal():
                return _literal(node)
            case s.Name():
                meant = self._lookup(node)
                if isinstance(meant, ir.Expression | ir.View):
                    return replace(meant, at=node.at)
                raise self._misused(node, "a value")
            case s.Call():
                return self._call(node)
            case s.Unary(operator="&"):
                return _address(node.at, self.expression(node.operand))
            case s.Unary(operator="*"):
                return calls.dereference(node.at, self.value(node.operand))
            case s.Unary():
                return unary(node.at, node.operator, self.value(node.operand))
            case s.Binary(operator="&&" | "||"):
                return self._logical(node)
            case s.Binary():
                return binary(node.at, node.operator, self.value(node.left), self.value(node.right))
            case s.Index():
                return _index(node.at, self._composite(node.base), self.value(node.index))
        assert isinstance(node, s.Member)
        return _member(node.at, self._composite(node.base), node.name)

    def type(self, node: s.Node) -> Type:
        if not isinstance(node, s.Name):
            raise invalid(node.at, "this is a value, and a type belongs here. Name one.")
        meant, name, template = self._lookup(node), node.text, node.template
        if isinstance(meant, Type):
            return meant
        if meant is None:
            if name in _TYPES and not template:
                return _TYPES[name]
            if name in _VECTORS and len(template) == 1:
                if isinstance(element := self.type(template[0]), Scalar):
                    return Vector(element, int(name[-1]))
            elif name in _MATRICES and len(template) == 1:
                if self.type(template[0]) == F32:
                    return _MATRICES[name]
            elif name == "atomic" and len(template) == 1:
                if (element := self.type(template[0])) in (I32, U32):
                    return Atomic(I32 if element == I32 else U32)
            elif name == "array" and 1 <= len(template) <= 2:
                return self._array(*template)
            elif name == "ptr" and 2 <= len(template) <= 3:
                space, writable = address_space(node.at, (template[0], *template[2:]))
                store = self.type(template[1])
                if store.fixed or (
                    space in ("storage", "workgroup") and not isinstance(store, Pointer)
                ):
                    return Pointer(space, store, writable)
        raise self._misused(node, "a type, as it is written here")

    def _array(self, element: s.Node, count: s.Node | None = None) -> Array:
        if not (kind := self.type(element)).fixed:
            raise invalid(element.at, f"an array cannot hold {kind}. Use a type of fixed size.")
        if count is None:
            return Array(kind, None)
        length = self.natural(count, "an array's length", 1, overridable=True)
        if is_const(given := self.value(count)):
            return Array(kind, length)
        return Array(kind, length, count.text if isinstance(count, s.Name) else count, given)

    def _lookup(self, name: s.Name) -> Meaning | None:
        local = self.item.local.get(name)
        meant = self.locals[local] if local else self._module_scope(name)
        if meant and name.template:
            raise invalid(name.at, f"`{name.text}` takes no `<…>`. If these compare, add brackets.")
        return meant

    def _misused(self, name: s.Name, wanted: str) -> Rejected:
        if self._lookup(name) or name.text in {*TYPE_NAMES, *calls.BUILTINS, "bitcast"}:
            return invalid(name.at, f"`{name.text}` is not {wanted}. Correct it.")
        if _BEYOND.fullmatch(name.text):
            return unsupported(name.at, f"`{name.text}`")
        return invalid(name.at, f"`{name.text}` is not declared. Declare it, or mend its spelling.")

    def _composite(self, node: s.Node) -> ir.Expression | ir.View:
        base = self.expression(node)
        if isinstance(base, ir.Expression) and isinstance(base.type, Pointer):
            return calls.dereference(node.at, base)
        return base

    def _logical(self, node: s.Binary) -> ir.Expression:
        what, decisive = f"an operand of `{node.operator}`", node.operator == "||"
        left = convert(self.value(node.left), BOOL, what)
        try:
            right = convert(self.value(node.right), BOOL, what)
        except Unevaluable:
            if isinstance(left, ir.Constant) and left.value in (decisive, None):
                return left
            raise
        return fold(ir.Logical(node.at, BOOL, decisive, left, right), (left, right))

    def _call(self, node: s.Call) -> ir.Expression:
        at, callee, name = node.at, node.callee, node.callee.text
        meant, before = self._lookup(callee), len(self.floats)
        if meant is None and _BEYOND.fullmatch(name):
            raise unsupported(at, f"`{name}`")
        arguments = [self.value(argument) for argument in node.arguments]
        if isinstance(meant, ir.Function):
            if meant.is_entry:
                raise invalid(at, f"`{name}` is an entry point. Move its work to another function.")
            passed = calls.pass_arguments(at, name, arguments, [p.type for p in meant.parameters])
            return ir.Invoke(at, meant.result, meant, passed)
        if meant is None and not callee.template:
            if name in calls.BUILTINS:
                self.floats += [at] if name in calls.FLOAT_BUILTINS else []
                return calls.call_builtin(at, name, arguments)
            if name in (*_VECTORS, *_MATRICES, "array"):
                return calls.construct_inferred(at, name, arguments)
        if meant is None and name == "bitcast" and len(callee.template) == 1:
            match node.arguments, arguments:
                case [s.Name()], [ir.Constant(overridden=True)]:  # Its bits are the host's.
                    del self.floats[before:]
            return calls.bitcast(at, self.type(callee.template[0]), arguments)
        return calls.construct(at, self.type(callee), arguments)


def words(nodes: tuple[s.Node, ...]) -> list[str]:
    """The arguments of a template or an attribute that are words rather than values."""
    return [node.text if isinstance(node, s.Name) else "?" for node in nodes]


def address_space(at: Place, template: tuple[s.Node, ...]) -> tuple[str, bool]:
    """The space that a template names, and whether its memory can be written."""
    match words(template):
        case [space] if space in SPACES:
            return space, space not in ("uniform", "storage")
        case ["storage", "read" | "read_write" as access]:
            return "storage", access == "read_write"
        case ["immediate" | "push_constant" as space]:
            raise unsupported(at, f"the address space `{space}`")
    message = f"name one address space of {', '.join(SPACES)}; `storage` may add `read_write`."
    raise invalid(at, message)


def _literal(node: s.Literal) -> ir.Constant:
    if node.kind == "BOOLEAN":
        return ir.Constant(node.at, BOOL, node.text == "true")
    if node.kind == "FLOAT":
        return _float_literal(node)
    kind, digits = {"i": I32, "u": U32}.get(node.text[-1], ABSTRACT), node.text.rstrip("iu").lower()
    if re.match("0[0-9]", digits):
        raise rejection(node.at, "syntax", "a decimal number cannot begin with 0. Remove it.")
    number = int(digits, 16) if "x" in digits else int(digits[:21])
    if number not in RANGES[kind]:
        raise invalid(node.at, f"`{node.text[:40]}` does not fit its type. Use a smaller number.")
    return ir.Constant(node.at, kind, number)


def _float_literal(node: s.Literal) -> ir.Constant:
    if len(node.text) > abstract.LONGEST_LITERAL:
        message = f"this number is over {abstract.LONGEST_LITERAL} characters long. Round it."
        raise rejection(node.at, "limit", message)
    number, suffix = abstract.exact_value(node.text)
    if suffix == "h":
        raise unsupported(node.at, f"the f16 `{node.text[:40]}`")
    if suffix and abstract.is_finite(bits := abstract.bits_of(number)):
        return ir.Constant(node.at, F32, bits)
    if not suffix and number < 2**1024 - 2**970:
        return ir.Constant(node.at, ABSTRACT_FLOAT, float(number))
    raise invalid(node.at, f"`{node.text[:40]}` does not fit its type. Use a smaller number.")


def _address(at: Place, view: ir.Expression | ir.View) -> ir.Address:
    if not isinstance(view, ir.View):
        raise invalid(at, "only a variable or a part of one has an address. Declare it with `var`.")
    if isinstance(view, ir.Part | ir.Indexed) and isinstance(view.base.type, Vector):
        raise invalid(at, "a vector's component has no address. Point at the whole vector.")
    return ir.Address(at, Pointer(view.space, view.type, view.writable), view)


def _pick(at: Place, kind: Type, base: ir.Expression, positions: list[int]) -> ir.Expression:
    return fold(ir.Pick(at, kind, base, tuple(positions)), [base])


def _index(
    at: Place, base: ir.Expression | ir.View, index: ir.Expression
) -> ir.Expression | ir.View:
    if isinstance(base, ir.Expression) and not is_const(index):
        base = concrete(base)
    if not isinstance(kind := base.type, Array | Vector | Matrix) or index.type not in INTEGERS:
        raise invalid(
            at, f"{kind} cannot be indexed by {index.type}. Index an array by an integer."
        )
    known, count = numbers(index), kind.count if kind.fixed else None
    if known and not 0 <= known[0] < (count or 2**32):
        raise rejection(
            at, "bounds", f"the constant index {known[0]} is outside {kind}. Change it."
        )
    element = kind.element
    if isinstance(base, ir.View):
        if known and count:
            offset = known[0] * kind.stride // 4
            return ir.Part(at, element, base.space, base.writable, base, offset)
        index = convert(index, U32, "an index") if index.type == ABSTRACT else index
        return ir.Indexed(at, element, base.space, base.writable, base, index)
    if not known:
        return fold(ir.Element(at, element, base, index), [base, index])
    first = known[0] * element.scalars
    picked = ir.Pick(at, element, base, tuple(range(first, first + element.scalars)))
    return fold(picked, [base, index])


def _member(at: Place, base: ir.Expression | ir.View, name: str) -> ir.Expression | ir.View:
    kind, first = base.type, 0
    for member in kind.members if isinstance(kind, Struct) else ():
        if member.name == name:
            if isinstance(base, ir.View):
                return ir.Part(at, member.type, base.space, base.writable, base, member.offset // 4)
            return _pick(at, member.type, base, list(range(first, first + member.type.scalars)))
        first += member.type.scalars
    for letters in ("xyzw", "rgba"):
        if isinstance(kind, Vector) and len(name) <= 4 and set(name) <= set(letters[: kind.count]):
            positions = list(map(letters.index, name))
            if isinstance(base, ir.View):
                if len(name) == 1:
                    return ir.Part(at, kind.element, base.space, base.writable, base, positions[0])
                base = ir.Load(at, kind, base)
            picked = Vector(kind.element, len(name)) if len(name) > 1 else kind.element
            return _pick(at, picked, base, positions)
    raise invalid(at, f"{kind} has no member `{name}`. Mend its spelling.")
