"""WGSL text to tokens, after the specification's "Textual Structure"."""

import re
from collections.abc import Iterator, Sequence

from lark import Token

from samebits.plan import Module
from samebits.wgsl.findings import Place, rejection

_LINE_BREAKS = "\n\v\f\r\x85\u2028\u2029"
_BLANKS = _LINE_BREAKS + " \t\u200e\u200f"

_COMMENT_START = re.compile(f"//[^{_LINE_BREAKS}]*|/\\*")
_COMMENT_MARK = re.compile(r"/\*|\*/")

_HEX = "[0-9a-fA-F]"
_TOKEN = re.compile(
    rf"""
    (?P<NAME> (?:[A-Za-z_]|[^\0-\x7f{_BLANKS}]) (?:\w|[^\0-\x7f{_BLANKS}])* )
  | (?P<FLOAT> 0[xX] (?:{_HEX}*+\.{_HEX}+|{_HEX}++\.) (?:[pP][+-]?[0-9]+[fh]?)?
             | 0[xX] {_HEX}++ [pP][+-]?[0-9]+[fh]?
             | (?:[0-9]*+\.[0-9]+|[0-9]++\.) (?:[eE][+-]?[0-9]+)? [fh]?
             | [0-9]++ [eE][+-]?[0-9]+[fh]?
             | (?:0|[1-9][0-9]*+) [fh] )
  | (?P<INTEGER> (?:0[xX]{_HEX}+|[0-9]+) [iu]? )
  | (?P<STEP> (?:\+\+|--) (?=[{_BLANKS}]*[;)]) )
  | (?P<LINE> \n )
  | (?P<SIGN> <<=? | >>=? | && | \|\| | -> | [-+*/%&|^<>=!]= | [^{_BLANKS}] )
    """,
    re.VERBOSE,
)

_KEYWORDS = (
    "alias break case const const_assert continue continuing default diagnostic discard else "
    "enable fn for if let loop override requires return struct switch var while"
)

# The grammar's name for each token that is always spelt the same way.
TERMINALS = {
    **{word: word.upper() for word in _KEYWORDS.split()},
    **dict.fromkeys(("true", "false"), "BOOLEAN"),
    **dict.fromkeys(("+", "/", "%", "|", "^", "&&", "||", "<<", ">>"), "BINARY"),
    **dict.fromkeys(("<", ">", "<=", ">=", "==", "!="), "BINARY"),
    **{f"{sign}=": "COMPOUND" for sign in (*"+-*/%&|^", "<<", ">>")},
    **{"!": "UNARY", "~": "UNARY", "-": "MINUS", "*": "STAR", "&": "AMPERSAND", "_": "PHONY"},
    **{"(": "LPAR", ")": "RPAR", "[": "LSQB", "]": "RSQB", "{": "OPEN", "}": "RBRACE"},
    **{",": "COMMA", ".": "DOT", ":": "COLON", ";": "SEMICOLON", "=": "EQUAL", "@": "AT"},
    "->": "_ARROW",
}


def without_comments(module: Module) -> str:
    """Its source with a space for each comment, and with every line where it was."""
    source, kept, position = module.source, [], 0
    for start, end in comment_spans(module):
        kept += [source[position:start], " ", "\n" * source.count("\n", start, end)]
        position = end
    return "".join(kept) + source[position:]


def comment_spans(module: Module) -> Iterator[tuple[int, int]]:
    source = module.source

    def place(position: int) -> Place:
        return Place.of(module, source.count("\n", 0, position) + 1)

    if "\0" in source:
        raise rejection(place(source.index("\0")), "syntax", "WGSL cannot hold a NUL. Remove it.")
    position = 0
    while start := _COMMENT_START.search(source, position):
        end, depth = start.end(), int(start[0] == "/*")
        while depth:
            if not (mark := _COMMENT_MARK.search(source, end)):
                message = "this comment never ends. Block comments nest: close each `/*` with `*/`."
                raise rejection(place(start.start()), "syntax", message)
            end, depth = mark.end(), depth + (1 if mark[0] == "/*" else -1)
        yield start.start(), (position := end)


def tokenize(text: str, places: Sequence[Place]) -> list[Token]:
    """The tokens of comment-free text whose lines are at `places`. A token's value is its place."""
    lines = iter(places)
    at = next(lines)
    found = _TemplateLists()
    for match in _TOKEN.finditer(text):
        kind, word = match.lastgroup, match[0]
        if kind == "LINE":
            at = next(lines)
        elif word in TERMINALS:
            found.add(word, at)
        elif word == "#":
            raise rejection(at, "syntax", _directive_fault(text, match.start()))
        elif kind is None or kind == "SIGN" or (kind == "NAME" and not word.isidentifier()):
            raise rejection(at, "syntax", f"{word!a} is not part of WGSL. Remove or retype it.")
        else:
            found.tokens.append(_token(kind, word, at))
    return found.tokens


def _directive_fault(text: str, start: int) -> str:
    directive = re.match(r"#[A-Za-z_]*", text[start : start + 40])
    assert directive
    cure = "Give samebits the text that your preprocessor makes."
    if directive[0] in ("#import", "#include"):
        cure = 'Write `// @include "FILE.wgsl"`, on a line of its own.'
    return f"`{directive[0]}` is for a preprocessor, and is not part of WGSL. {cure}"


def _token(kind: str, word: str, at: Place) -> Token:
    token = Token(kind, word)
    token.value = at
    return token


class _TemplateLists:
    """The specification's "template list discovery": which `<` and `>` are brackets."""

    def __init__(self) -> None:
        self.tokens: list[Token] = []
        self._pending: list[tuple[Token, int]] = []
        self._depth = 0

    def add(self, word: str, at: Place) -> None:
        pending = self._pending
        while word[0] == ">" and pending and pending[-1][1] == self._depth:
            pending.pop()[0].type = "_TEMPLATE_OPEN"
            self.tokens.append(_token("_TEMPLATE_CLOSE", ">", at))
            if not (word := word[1:]):
                return
        token = _token(TERMINALS[word], word, at)
        if word in ("(", "["):
            self._depth += 1
        elif word in (")", "]", "&&", "||"):
            while pending and pending[-1][1] >= self._depth:
                pending.pop()
            if word in (")", "]"):
                self._depth = max(0, self._depth - 1)
        elif word in (";", "{", ":", "=") or token.type == "COMPOUND":
            pending.clear()
            self._depth = 0
        elif word == "<" and self.tokens and self.tokens[-1].type in ("NAME", "VAR"):
            pending.append((token, self._depth))
        self.tokens.append(token)
