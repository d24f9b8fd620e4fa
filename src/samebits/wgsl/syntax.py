"""The syntax tree. Nodes compare by identity, and each knows the line that it was written on."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import dataclass

from samebits.wgsl.findings import Place


@dataclass(frozen=True, eq=False)
class Node:
    at: Place

    def children(self) -> Iterator[Node]:
        """The nodes directly inside this one, in the order of its fields."""
        for value in vars(self).values():
            if isinstance(value, Node):
                yield value
            elif type(value) is tuple:
                yield from filter(None, value)


@dataclass(frozen=True, eq=False)
class Literal(Node):
    """`kind` is INTEGER, FLOAT or BOOLEAN."""

    kind: str
    text: str


@dataclass(frozen=True, eq=False)
class Name(Node):
    """A use of a name, for a value or a type, with its template list if it has one."""

    text: str
    template: tuple[Node, ...] = ()


@dataclass(frozen=True, eq=False)
class Call(Node):
    callee: Name
    arguments: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Unary(Node):
    operator: str
    operand: Node


@dataclass(frozen=True, eq=False)
class Binary(Node):
    operator: str
    left: Node
    right: Node


@dataclass(frozen=True, eq=False)
class Index(Node):
    base: Node
    index: Node


@dataclass(frozen=True, eq=False)
class Member(Node):
    """A structure's member, or a vector's components."""

    base: Node
    name: str


@dataclass(frozen=True, eq=False)
class Attribute(Node):
    name: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Declaration(Node):
    name: str
    attributes: tuple[Attribute, ...]

    def attribute(self, name: str) -> Attribute | None:
        return next((each for each in self.attributes if each.name == name), None)


@dataclass(frozen=True, eq=False)
class Value(Declaration):
    """A `var`, `let`, `const` or `override`. A `var` may have a template list."""

    keyword: str
    template: tuple[Node, ...]
    type: Name | None
    initializer: Node | None


@dataclass(frozen=True, eq=False)
class Field(Declaration):
    """A function's parameter or a structure's member."""

    type: Name


@dataclass(frozen=True, eq=False)
class Alias(Declaration):
    type: Name


@dataclass(frozen=True, eq=False)
class Struct(Declaration):
    members: tuple[Field, ...]


@dataclass(frozen=True, eq=False)
class Function(Declaration):
    parameters: tuple[Field, ...]
    result_attributes: tuple[Attribute, ...]
    result: Name | None
    body: Block


@dataclass(frozen=True, eq=False)
class Directive(Node):
    keyword: str
    arguments: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class ConstAssert(Node):
    condition: Node


@dataclass(frozen=True, eq=False)
class Block(Node):
    statements: tuple[Node, ...]


@dataclass(frozen=True, eq=False)
class Assignment(Node):
    """`operator` is empty for `=`, and `+` for `+=`. `++` and `--` have no `value`."""

    operator: str
    target: Node
    value: Node | None


@dataclass(frozen=True, eq=False)
class Evaluation(Node):
    """A call as a statement, or with `phony` set, `_ = value`."""

    value: Node
    phony: bool


@dataclass(frozen=True, eq=False)
class Jump(Node):
    """`break`, `break if`, `continue`, `discard` or `return`."""

    keyword: str
    value: Node | None


@dataclass(frozen=True, eq=False)
class If(Node):
    """An `else if` is an `If` in `otherwise`."""

    condition: Node
    then: Block
    otherwise: Node | None


@dataclass(frozen=True, eq=False)
class Clause(Node):
    """`default` is a selector of None."""

    selectors: tuple[Node | None, ...]
    body: Block


@dataclass(frozen=True, eq=False)
class Switch(Node):
    selector: Node
    clauses: tuple[Clause, ...]


@dataclass(frozen=True, eq=False)
class Loop(Node):
    """A `loop`. The parser writes `for` and `while` as one, as the specification defines them."""

    statements: tuple[Node, ...]
    continuing: Block | None
