"""Finds the shifts whose amount is known only at run time and is not visibly below 32."""

import operator
import re
from collections import Counter
from collections.abc import Iterable, Iterator
from typing import NamedTuple

from samebits.wgsl import syntax as s
from samebits.wgsl.findings import Finding
from samebits.wgsl.parser import Unit
from samebits.wgsl.scopes import Item

# The least and the most that a value can be. One that may be negative or huge has no range.
Range = tuple[int, int] | None

_UNSIGNED = (0, 2**32 - 1)
_CONSTRUCTOR = re.compile("[iu]32|vec[234][iu]?")
_MONOTONIC = {"+": operator.add, "*": operator.mul, "<<": operator.lshift}
_ANTITONIC = {"-": operator.sub, "/": operator.floordiv, ">>": operator.rshift}


class _Counted(NamedTuple):
    """The head of a `for` loop. `signed` says that its counter is known to be an i32."""

    first: s.Node
    test: s.Binary
    update: s.Assignment
    signed: bool


def unmasked_shifts(unit: Unit, items: Iterable[Item]) -> Iterator[Finding]:
    amounts = _Amounts(unit)
    for item in items:
        for node in item.nodes:
            if isinstance(node, s.Binary | s.Assignment) and node.operator in ("<<", ">>"):
                amount = node.right if isinstance(node, s.Binary) else node.value
                if amount and not amounts.is_safe(amount):
                    yield Finding(
                        node.at,
                        "shift",
                        f"the amount of this `{node.operator}` may pass 31, where WGSL takes it "
                        "modulo 32 and not every driver does. Write `(amount & 31u)`.",
                    )


class _Amounts:
    def __init__(self, unit: Unit) -> None:
        self._unit = unit
        self._local = {name: node for item in unit.items for name, node in item.local.items()}
        self._ranges: dict[tuple[s.Node, bool], Range] = {}
        self._owners = {node: item for item in unit.items for node in item.local.values()}
        self._loops: dict[Item, dict[s.Name, _Counted]] = {}

    def is_safe(self, amount: s.Node) -> bool:
        """A compiler rejects a fixed amount past 31, so only the others need a bound."""
        return self._is_fixed(amount) or (self._range(amount, True, 0) or _UNSIGNED)[1] < 32

    def _declaration(self, name: s.Name) -> s.Node | None:
        item = self._unit.declared.get(name.text)
        return self._local.get(name) or (item.node if item else None)

    def _is_fixed(self, node: s.Node) -> bool:
        if not isinstance(node, s.Name):
            for child in node.children():  # noqa: SIM110 (`all` would recurse on the C stack)
                if not self._is_fixed(child):
                    return False
            return True
        declaration = self._declaration(node)
        if isinstance(declaration, s.Value):
            return declaration.keyword in ("const", "override")
        return not isinstance(declaration, s.Field | s.Function)

    def _range(self, node: s.Node, unsigned: bool, depth: int) -> Range:
        """`unsigned` says that the node's type is known to be u32, or a vector of them."""
        key = (node, unsigned)
        if key not in self._ranges:
            self._ranges[key] = None  # for a constant that is defined by itself
            found = self._work_out(node, unsigned, depth + 1) if depth < 100 else None
            self._ranges[key] = found if found and 0 <= found[0] <= found[1] < 2**31 else None
        return self._ranges[key] or (_UNSIGNED if unsigned else None)

    def _work_out(self, node: s.Node, unsigned: bool, depth: int) -> Range:
        match node:
            case s.Literal(kind="INTEGER") if len(node.text) < 20:
                value = int(node.text.rstrip("iu"), 16 if "x" in node.text.lower() else 10)
                return value, value
            case s.Name():
                named = self._declaration(node)
                if isinstance(named, s.Value) and named.keyword in ("const", "let"):
                    return self._range(named.initializer or node, unsigned, depth)
                if isinstance(named, s.Value) and (item := self._owners.get(named)):
                    if item not in self._loops:
                        self._loops[item] = dict(_counters(item))
                    return self._counted(self._loops[item].get(node), depth)
            case s.Member() | s.Index():
                return self._range(node.base, False, depth)
            case s.Binary():
                if node.operator == "%" and isinstance(node.right, s.Literal):
                    unsigned |= node.right.text.endswith("u")
                left, right = (self._range(n, unsigned, depth) for n in (node.left, node.right))
                return _binary(node.operator, left, right)
            case s.Call() if node.arguments and not self._declaration(node.callee):
                name = node.callee.text
                unsigned = unsigned and not _CONSTRUCTOR.fullmatch(name)
                return _call(name, [self._range(n, unsigned, depth) for n in node.arguments])
        return None

    def _counted(self, loop: _Counted | None, depth: int) -> Range:
        if not loop:
            return None
        first, bound = (self._range(node, False, depth) for node in (loop.first, loop.test.right))
        step = self._range(loop.update.value, False, depth) if loop.update.value else (1, 1)
        if not first or not bound or not step:
            return None
        match loop.test.operator, loop.update.operator:
            case "<" | "<=" as sign, "+" if bound[1] + step[1] < 2**31:
                return first[0], bound[1] - (sign == "<")
            case ">" | ">=" as sign, "-" if loop.signed or step[1] <= bound[0] + (sign == ">"):
                return bound[0] + (sign == ">"), first[1]
        return None


def _counters(item: Item) -> Iterator[tuple[s.Name, _Counted]]:
    """Each use, in a `for` loop's body, of a counter that only the loop's own update changes."""
    changes: Counter[s.Node | None] = Counter()
    for node in item.nodes:
        if isinstance(node, s.Assignment) or (isinstance(node, s.Unary) and node.operator == "&"):
            target = node.target if isinstance(node, s.Assignment) else node.operand
            changes[item.local.get(target) if isinstance(target, s.Name) else None] += 1
    loops: dict[s.Node, _Counted] = {}
    headers: set[s.Node] = set()
    for node in item.nodes:
        match node:
            case s.Block(
                statements=[
                    s.Value(keyword="var", initializer=s.Node() as first) as counter,
                    s.Loop(
                        statements=[
                            s.If(
                                condition=s.Binary(left=s.Name() as tested) as test,
                                then=s.Block(statements=[]),
                                otherwise=s.Block(statements=[s.Jump(keyword="break")]),
                            ),
                            _,
                        ],
                        continuing=s.Block(
                            statements=[s.Assignment(target=s.Name() as set_) as up]
                        ),
                    ),
                ]
            ) if item.local.get(tested) is counter is item.local.get(set_):
                plain = isinstance(first, s.Literal) and not first.text.endswith("u")
                signed = counter.type.text == "i32" if counter.type else plain
                loops |= (
                    {counter: _Counted(first, test, up, signed)} if changes[counter] == 1 else {}
                )
                waiting = [test.right]
                for part in waiting:
                    waiting += part.children()
                headers.update(waiting)
    for name, declaration in item.local.items():
        if declaration in loops and name not in headers:
            yield name, loops[declaration]


def _binary(sign: str, left: Range, right: Range) -> Range:
    if sign == "&" and (left or right):
        return 0, min(side[1] for side in (left, right) if side)
    if not left or not right:
        return None
    if sign == "%":
        return 0, min(left[1], max(right[1] - 1, 0))
    if sign in ("|", "^"):
        return 0, (1 << max(left[1], right[1]).bit_length()) - 1
    if (sign in ("<<", ">>") and right[1] > 31) or (sign == "/" and right[0] == 0):
        return None
    if sign in _MONOTONIC:
        return _MONOTONIC[sign](left[0], right[0]), _MONOTONIC[sign](left[1], right[1])
    if sign in _ANTITONIC:
        return _ANTITONIC[sign](left[0], right[1]), _ANTITONIC[sign](left[1], right[0])
    return None


def _call(name: str, arguments: list[Range]) -> Range:
    if name == "clamp" and len(arguments) == 3 and arguments[1] and arguments[2]:
        return min(arguments[1][0], arguments[2][0]), arguments[2][1]
    if name == "select":
        arguments = arguments[:2]
    known = [each for each in arguments if each]
    if len(known) < len(arguments):
        return None
    lows, highs = zip(*known, strict=True)
    if name in ("firstTrailingBit", "firstLeadingBit") and min(lows) > 0:
        return 0, max(highs).bit_length() - 1
    if name == "min":
        return min(lows), min(highs)
    if name in ("max", "select") or _CONSTRUCTOR.fullmatch(name):
        return min(lows), max(highs)
    return None
