"""A checked program: every name resolved, every expression typed, every constant worked out."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from samebits.wgsl.findings import Place
from samebits.wgsl.types import Scalar, Type


@dataclass(frozen=True, eq=False)
class Node:
    at: Place

    def walk(self) -> Iterator[Node]:
        """This node and all inside it. It does not follow a call into the function."""
        waiting: list[Node] = [self]
        while waiting:
            yield (node := waiting.pop())
            for value in vars(node).values():
                if isinstance(value, Node):
                    waiting.append(value)
                elif type(value) is tuple and value and isinstance(value[0], Node):
                    waiting += value


@dataclass(frozen=True, eq=False)
class Named:
    """A `let` or a parameter."""

    at: Place
    name: str
    type: Type
    builtin: str | None = None


@dataclass(frozen=True, eq=False)
class Variable:
    """`initial` belongs to a private variable, and `slot`, a group and a binding, to a buffer."""

    at: Place
    name: str
    type: Type
    space: str
    writable: bool = True
    initial: Constant | None = None
    slot: tuple[int, int] | None = None


@dataclass(frozen=True, eq=False)
class Function:
    at: Place
    name: str
    parameters: tuple[Named, ...]
    result: Type
    body: Block = field(repr=False)
    must_use: bool
    is_entry: bool

    @cached_property
    def nodes(self) -> tuple[Node, ...]:
        return tuple(self.body.walk())


def call_order(functions: Iterable[Function]) -> list[Function]:
    """The functions and those that they reach, each after all that it calls."""
    order: dict[Function, None] = {}

    def visit(function: Function) -> None:
        if function not in order:
            for node in function.nodes:
                if isinstance(node, Invoke):
                    visit(node.function)
            order[function] = None

    for function in functions:
        visit(function)
    return list(order)


def contain(functions: Iterable[Function], kind: type[Node]) -> bool:
    return any(isinstance(node, kind) for function in functions for node in function.nodes)


# Views: the specification's references, which name memory and do not yet read it.


@dataclass(frozen=True, eq=False)
class View(Node):
    type: Type
    space: str
    writable: bool


@dataclass(frozen=True, eq=False)
class Root(View):
    variable: Variable


@dataclass(frozen=True, eq=False)
class Dereference(View):
    pointer: Expression


@dataclass(frozen=True, eq=False)
class Part(View):
    """A member, component or element that is known to be `offset` words into `base`."""

    base: View
    offset: int


@dataclass(frozen=True, eq=False)
class Indexed(View):
    base: View
    index: Expression


# Expressions. A scalar's value is a bool, or an int that holds its 32 bits or an abstract integer,
# or a float that is an abstract one. Any other value is a flat list of scalars.


@dataclass(frozen=True, eq=False)
class Expression(Node):
    type: Type


@dataclass(frozen=True, eq=False)
class Constant(Expression):
    """One that is `overridden` depends on an override, and has no value before a pipeline.

    Until then it is an override's `name`, or has the expression that it stands for as its `origin`.
    A `const` has its name too.
    """

    value: Any
    overridden: bool = False
    name: str | None = None
    origin: Expression | None = None


@dataclass(frozen=True, eq=False)
class Use(Expression):
    named: Named


@dataclass(frozen=True, eq=False)
class Load(Expression):
    view: View


@dataclass(frozen=True, eq=False)
class Address(Expression):
    view: View


@dataclass(frozen=True, eq=False)
class Operation(Expression):
    """The operator or built-in function that operations.py has for `name` and `scalar`."""

    name: str
    scalar: Scalar
    operands: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class FloatOperation(Operation):
    """One that floats/definitions.py has."""

    @property
    def kinds(self) -> tuple[Type, ...]:
        return tuple(operand.type for operand in self.operands)


@dataclass(frozen=True, eq=False)
class Logical(Expression):
    """`right` is evaluated only where `left` is not `decisive`: True for `||`, False for `&&`."""

    decisive: bool
    left: Expression
    right: Expression


@dataclass(frozen=True, eq=False)
class Construct(Expression):
    parts: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class Pick(Expression):
    """Some of a value's scalars: a member, a swizzle, a fixed element or a scalar repeated."""

    base: Expression
    positions: tuple[int, ...]


@dataclass(frozen=True, eq=False)
class Element(Expression):
    base: Expression
    index: Expression


@dataclass(frozen=True, eq=False)
class Invoke(Expression):
    function: Function
    arguments: tuple[Expression, ...]


@dataclass(frozen=True, eq=False)
class ArrayLength(Expression):
    view: View


@dataclass(frozen=True, eq=False)
class Barrier(Expression):
    """It orders the accesses to `space`. `workgroupUniformLoad` also reads a `view`."""

    name: str
    space: str
    view: View | None = None


@dataclass(frozen=True, eq=False)
class AtomicCall(Expression):
    name: str
    view: View
    operand: Expression | None


# Statements.

NEXT = frozenset({"next"})


@dataclass(frozen=True, eq=False)
class Statement(Node):
    """`behavior` has the ways that it can end: next, break, continue and return."""

    behavior: frozenset[str]


@dataclass(frozen=True, eq=False)
class Block(Statement):
    statements: tuple[Statement, ...]


@dataclass(frozen=True, eq=False)
class Let(Statement):
    named: Named
    value: Expression


@dataclass(frozen=True, eq=False)
class Declare(Statement):
    variable: Variable
    value: Expression | None


@dataclass(frozen=True, eq=False)
class Assign(Statement):
    """In a compound assignment, `value` uses `previous` for what the target held."""

    target: View
    value: Expression
    previous: Named | None


@dataclass(frozen=True, eq=False)
class Evaluate(Statement):
    value: Expression


@dataclass(frozen=True, eq=False)
class Jump(Statement):
    """A `break`, `continue` or `return`, as its behavior says."""

    value: Expression | None = None


@dataclass(frozen=True, eq=False)
class If(Statement):
    condition: Expression
    then: Statement
    otherwise: Statement | None


@dataclass(frozen=True, eq=False)
class Switch(Statement):
    """`cases` gives the index of the body for each selector, and for None the default's."""

    selector: Expression
    cases: dict[int | None, int]
    bodies: tuple[Block, ...]


@dataclass(frozen=True, eq=False)
class Loop(Statement):
    body: Block
    continuing: Block
    break_if: Expression | None
