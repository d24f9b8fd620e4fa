"""Makes a node of the syntax tree for each rule of wgsl.lark, as the parser reduces it."""

from dataclasses import replace
from itertools import pairwise
from typing import Any

from lark import Token, Transformer

from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Place, rejection

Parts = list[Any]

_COMPARISONS = ("<", ">", "<=", ">=", "==", "!=")
_ARITHMETIC = ("+", "-", "*", "/", "%")
_SHIFTS = ("<<", ">>")

# The operators that may stand at the top of each one's operands with no parentheses around them.
_TIGHTER: dict[str, tuple[str, ...]] = {
    **dict.fromkeys(("*", "/", "%", "&", "|", "^", *_SHIFTS), ()),
    **dict.fromkeys(("+", "-"), ("*", "/", "%")),
    **dict.fromkeys(_COMPARISONS, (*_ARITHMETIC, *_SHIFTS)),
    **dict.fromkeys(("&&", "||"), (*_ARITHMETIC, *_SHIFTS, *_COMPARISONS)),
}

# The neighbours that group from the left.
_CHAINS = {(a, b) for level in ("*/%", "+-", "&", "|", "^") for a in level for b in level}
_CHAINS |= {("&&", "&&"), ("||", "||")}


def _binds_first(earlier: Token, later: Token) -> bool:
    """Whether the operand between two operators belongs to the earlier one."""
    if (str(earlier), str(later)) in _CHAINS or earlier in _TIGHTER[later]:
        return True
    if later in _TIGHTER[earlier]:
        return False
    message = f"WGSL gives `{earlier}` and `{later}` no order. Put parentheses around one of them."
    raise rejection(later.value, "syntax", message)


def _loop(at: Place, condition: s.Node | None, body: s.Block, update: s.Node | None) -> s.Loop:
    statements: tuple[s.Node, ...] = (body,)
    if condition:
        leave = s.Block(at, (s.Jump(at, "break", None),))
        statements = (s.If(condition.at, condition, s.Block(at, ()), leave), body)
    return s.Loop(at, statements, s.Block(update.at, (update,)) if update else None)


class Builder(Transformer[Token, Any]):
    """A method has its rule's name. A token's `value` is its place."""

    def start(self, parts: Parts) -> tuple[Any, ...]:
        return tuple(parts)

    attributes = parameters = template = arguments = start

    def directive(self, parts: Parts) -> s.Node:
        return s.Directive(parts[0].value, str(parts[0]), tuple(parts[1:]))

    def global_value(self, parts: Parts) -> Any:
        return replace(parts[1], attributes=parts[0]) if len(parts) == 2 else parts[0]

    def alias(self, parts: Parts) -> s.Node:
        name, target = parts
        return s.Alias(name.value, str(name), (), target)

    def struct(self, parts: Parts) -> s.Node:
        name, _, *members = parts
        return s.Struct(name.value, str(name), (), tuple(members))

    def function(self, parts: Parts) -> s.Node:
        attributes, name, parameters, marks, result, body = parts
        return s.Function(name.value, str(name), attributes, parameters, marks or (), result, body)

    def field(self, parts: Parts) -> s.Node:
        attributes, name, kind = parts
        return s.Field(name.value, str(name), attributes, kind)

    def attribute(self, parts: Parts) -> s.Node:
        name, arguments = parts
        if arguments == ():
            raise rejection(
                name.value, "syntax", f"`@{name[:40]}()` is empty. Fill or remove `()`."
            )
        return s.Attribute(name.value, str(name), arguments or ())

    def diagnostics(self, parts: Parts) -> None:
        for each in parts[0]:
            if each.name != "diagnostic":
                message = f"a statement cannot have `@{each.name[:40]}`. Remove it."
                raise rejection(each.at, "syntax", message)

    def variable(self, parts: Parts) -> s.Node:
        _, template, name, kind, initializer = parts
        return s.Value(name.value, str(name), (), "var", template or (), kind, initializer)

    def value(self, parts: Parts) -> s.Node:
        keyword, name, kind, initializer = parts
        return s.Value(name.value, str(name), (), str(keyword), (), kind, initializer)

    def const_assert(self, parts: Parts) -> s.Node:
        return s.ConstAssert(parts[0].value, parts[1])

    def block(self, parts: Parts) -> s.Node:
        return s.Block(parts[1].value, tuple(parts[2:]))

    def assignment(self, parts: Parts) -> s.Node:
        return s.Assignment(parts[0].at, "", *parts)

    def compound_assignment(self, parts: Parts) -> s.Node:
        target, operator, value = parts
        return s.Assignment(target.at, operator[:-1], target, value)

    def step(self, parts: Parts) -> s.Node:
        target, operator = parts
        return s.Assignment(target.at, operator[0], target, None)

    def phony(self, parts: Parts) -> s.Node:
        return s.Evaluation(parts[0].value, parts[1], phony=True)

    def evaluation(self, parts: Parts) -> s.Node:
        return s.Evaluation(parts[0].at, parts[0], phony=False)

    def jump(self, parts: Parts) -> s.Node:
        keyword, *value = parts
        return s.Jump(keyword.value, str(keyword), value[0] if value else None)

    def break_if(self, parts: Parts) -> s.Node:
        return s.Jump(parts[0].value, "break if", parts[1])

    def if_statement(self, parts: Parts) -> Any:
        _, *branches = parts
        node = branches.pop() if len(branches) % 2 else None
        for condition, then in reversed(list(pairwise(branches))[::2]):
            node = s.If(condition.at, condition, then, node)
        return node

    def switch(self, parts: Parts) -> s.Node:
        _, selector, _, _, *clauses = parts
        return s.Switch(selector.at, selector, tuple(clauses))

    def clause(self, parts: Parts) -> s.Node:
        *selectors, body = parts
        return s.Clause(body.at, tuple(selectors), body)

    def default(self, _: Parts) -> None:
        return None

    def loop(self, parts: Parts) -> s.Node:
        _, _, brace, *statements, continuing = parts
        return s.Loop(brace.value, tuple(statements), continuing)

    def for_statement(self, parts: Parts) -> s.Node:
        _, start, condition, update, body = parts
        loop = _loop(body.at, condition, body, update)
        return s.Block(start.at, (start, loop)) if start else loop

    def while_statement(self, parts: Parts) -> s.Node:
        _, condition, body = parts
        return _loop(condition.at, condition, body, None)

    def expression(self, parts: Parts) -> s.Node:
        operands: list[s.Node] = [parts[0]]
        operators: list[Token] = []

        def apply() -> None:
            operator, right = operators.pop(), operands.pop()
            operands[-1] = s.Binary(operator.value, str(operator), operands[-1], right)

        for operator, operand in zip(parts[1::2], parts[2::2], strict=True):
            while operators and _binds_first(operators[-1], operator):
                apply()
            operators.append(operator)
            operands.append(operand)
        while operators:
            apply()
        return operands[0]

    def unary(self, parts: Parts) -> s.Node:
        return s.Unary(parts[0].value, str(parts[0]), parts[1])

    def literal(self, parts: Parts) -> s.Node:
        return s.Literal(parts[0].value, parts[0].type, str(parts[0]))

    def index(self, parts: Parts) -> s.Node:
        return s.Index(parts[0].at, *parts)

    def member(self, parts: Parts) -> s.Node:
        return s.Member(parts[1].value, parts[0], str(parts[1]))

    def name(self, parts: Parts) -> s.Node:
        return s.Name(parts[0].value, str(parts[0]), *parts[1:])

    def call(self, parts: Parts) -> s.Node:
        return s.Call(parts[0].at, *parts)
