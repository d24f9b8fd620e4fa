"""Finds which declaration each name inside a module-scope declaration refers to."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from samebits.wgsl import syntax as s
from samebits.wgsl.findings import invalid, rejection
from samebits.wgsl.limits import MAX_NESTING

# The arguments of these are words of their own, which no declaration can shadow.
_WORD_ATTRIBUTES = ("builtin", "diagnostic", "interpolate")


@dataclass(frozen=True, eq=False)
class Item:
    """A module-scope declaration, directive or assertion, its nodes, and its text without comments.

    A name in `local` refers to a declaration inside the item. A `free` one refers to another item,
    or else to something predeclared.
    """

    node: s.Node
    nodes: tuple[s.Node, ...]
    local: Mapping[s.Name, s.Declaration]
    free: tuple[s.Name, ...]
    text: str


def resolve(node: s.Node, text: str) -> Item:
    walk = _Walk()
    walk.visit(node, 0)
    return Item(node, tuple(walk.nodes), walk.local, tuple(walk.free), text)


class _Walk:
    def __init__(self) -> None:
        self.nodes: list[s.Node] = []
        self.local: dict[s.Name, s.Declaration] = {}
        self.free: list[s.Name] = []
        self._scopes: list[dict[str, s.Declaration]] = []

    def visit(self, node: s.Node, depth: int) -> None:
        if depth > MAX_NESTING:
            message = f"this nests over {MAX_NESTING} deep. Name some parts with `let` or `fn`."
            raise rejection(node.at, "limit", message)
        self.nodes.append(node)
        if isinstance(node, s.Name):
            self._use(node)
            self._visit_all(node.template, depth)
        elif isinstance(node, s.Function):
            self._visit_all([*node.attributes, *node.parameters, node.result], depth)
            self._scope(node.parameters, node.body.statements, depth)
        elif isinstance(node, s.Block | s.Loop):
            self._scope((), node.children(), depth)
        elif isinstance(node, s.Attribute) and node.name in _WORD_ATTRIBUTES:
            return
        elif not isinstance(node, s.Directive | s.Literal):
            self._visit_all(node.children(), depth)
            if isinstance(node, s.Value) and self._scopes:
                self._declare(node)

    def _visit_all(self, nodes: Iterable[s.Node | None], depth: int) -> None:
        for node in nodes:
            if node:
                self.visit(node, depth + 1)

    def _scope(self, parameters: Iterable[s.Field], nodes: Iterable[s.Node], depth: int) -> None:
        self._scopes.append({})
        for parameter in parameters:
            self._declare(parameter)
        self._visit_all(nodes, depth)
        self._scopes.pop()

    def _declare(self, node: s.Declaration) -> None:
        if (first := self._scopes[-1].setdefault(node.name, node)) is not node:
            raise invalid(node.at, f"`{node.name}` is already declared at {first.at}. Rename one.")

    def _use(self, name: s.Name) -> None:
        for scope in reversed(self._scopes):
            if name.text in scope:
                self.local[name] = scope[name.text]
                return
        self.free.append(name)
