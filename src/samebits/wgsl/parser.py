"""Parses a module, one module-scope declaration at a time.

Assembled modules share most of their declarations, so each is parsed once for all of them.
"""

import re
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from lark import Lark, Token, UnexpectedToken
from lark.lexer import Lexer

from samebits.plan import Module
from samebits.wgsl import syntax as s
from samebits.wgsl.builder import Builder
from samebits.wgsl.findings import Place, invalid, rejection
from samebits.wgsl.lexer import TERMINALS, tokenize, without_comments
from samebits.wgsl.limits import MAX_SOURCE_CHARACTERS, deep_recursion
from samebits.wgsl.scopes import Item, resolve

_STRUCTURE = re.compile("[{};]")
_CLOSERS = (";", ")", "]", "}", ":", "=", "{")


@dataclass(frozen=True, eq=False)
class Unit:
    """A parsed module: its items in order, and those that declare a name by that name."""

    name: str
    items: tuple[Item, ...]
    declared: Mapping[str, Item]

    def reachable(self, name: str) -> list[s.Node]:
        """The declarations that `name` uses, directly or not, and its own."""
        return [item.node for item in self.reached([name]).values()]

    def reached(self, names: Iterable[str]) -> dict[str, Item]:
        seen = {name: self.declared[name] for name in names}
        waiting = list(seen.values())
        while waiting:
            for use in waiting.pop().free:
                if use.text in self.declared and use.text not in seen:
                    seen[use.text] = self.declared[use.text]
                    waiting.append(seen[use.text])
        return seen


def parse(module: Module) -> Unit:
    """Raises `Rejected` at the first syntax error, or name that is declared twice."""
    return _parse(module, module.origins)


def without_functions(module: Module) -> Module:
    """Its types, values and variables, which take far less time to parse. Their lines move."""
    pieces = (piece for _, piece in _pieces(module))
    kept = (piece for piece in pieces if piece.endswith(";") or piece.startswith("struct"))
    return Module(module.name, "\n".join(kept))


@lru_cache(maxsize=256)
def _parse(module: Module, _origins: object) -> Unit:
    """Modules that are equal may differ in their origins, so those are part of the cache's key."""
    items: list[Item] = []
    with deep_recursion(module.name):
        for line, text in _pieces(module):
            lines = range(line, line + text.count("\n") + 1)
            items += _parse_declaration(text, tuple(Place.of(module, at) for at in lines))
    declared: dict[str, Item] = {}
    for item in items:
        node = item.node
        if isinstance(node, s.Directive) and declared:
            raise invalid(node.at, f"`{node.keyword}` must come before all declarations. Move it.")
        if isinstance(node, s.Declaration) and declared.setdefault(node.name, item) is not item:
            first = declared[node.name].node.at
            raise invalid(node.at, f"`{node.name}` is already declared at {first}. Rename one.")
    return Unit(module.name, tuple(items), declared)


def _pieces(module: Module) -> Iterator[tuple[int, str]]:
    """Its text without comments, cut after each outermost `;` or `}`, with each first line."""
    if len(module.source) > MAX_SOURCE_CHARACTERS:
        message = f"the module is over {MAX_SOURCE_CHARACTERS} characters. Split it."
        raise rejection(Place(module.name, 1), "limit", message)
    text = without_comments(module)
    ends, depth = [], 0
    for mark in _STRUCTURE.finditer(text):
        depth += (mark[0] == "{") - (mark[0] == "}")
        if depth <= 0:
            ends.append(mark.end())
    line = 1
    for start, end in zip([0, *ends], [*ends, len(text)], strict=True):
        piece = text[start:end].lstrip(" \n")
        line += text.count("\n", start, end)
        if piece:
            yield line - piece.count("\n"), piece


@lru_cache(maxsize=8192)
def _parse_declaration(text: str, places: tuple[Place, ...]) -> tuple[Item, ...]:
    tokens = tokenize(text, places)
    parser: Any = _grammar().parse_interactive("")
    previous = None
    try:
        for token in tokens:
            parser.feed_token(token)
            previous = token
        nodes = parser.feed_token(Token("$END", ""))
    except UnexpectedToken as error:
        found = error.token
        expected = [f"`{sign}`" for sign in _CLOSERS if TERMINALS[sign] in parser.accepts()]
        what = f"`{found[:40]}`" if found else "the end of the file"
        after = f" after `{previous[:40]}`" if previous else ""
        hint = f"Is {' or '.join(expected)} missing?" if expected else "Correct the syntax."
        at = found.value if found else tokens[-1].value
        raise rejection(at, "syntax", f"did not expect {what}{after}. {hint}") from None
    return tuple(resolve(node, text) for node in nodes)


class _Fed(Lexer):
    """Stands where lark wants a lexer: the parser is fed its tokens instead."""

    def __init__(self, _configuration: object) -> None:
        pass

    def lex(self, *_: object) -> Iterator[Token]:
        return iter(())


@cache
def _grammar() -> Lark:
    text = Path(__file__).with_name("wgsl.lark").read_text(encoding="utf-8")
    return Lark(text, parser="lalr", lexer=_Fed, transformer=Builder())
