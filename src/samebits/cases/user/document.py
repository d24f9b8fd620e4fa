"""A suite's YAML as a tree in which each value knows its line.

A scalar stays text until its reader says what it should be, so `name: 2026-01-02` is a name and
`010` is ten.
"""

from __future__ import annotations

import codecs
import difflib
import json
import math
import re
import unicodedata
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

import yaml

from samebits.errors import InputError
from samebits.resources import ROOT

MAX_FILE_BYTES = 2**24
MAX_DEPTH = 16
# An alias counts as all that it stands for.
MAX_VALUES = 2**22
LONGEST_NAME = 200
CONTROL = re.compile(r"[\0-\x1f\x7f-\x9f\u2028\u2029\ud800-\udfff]")

_INTEGER = re.compile(r"[-+]?(0x[0-9a-f_]{1,40}|0o[0-7_]{1,40}|0b[01_]{1,80}|[0-9][0-9_]{0,40})")
_FRACTION = re.compile(r"[-+]?([0-9]++\.?[0-9]*+|\.[0-9]++)(e[-+]?[0-9]++)?")
_UNBOUNDED = {".inf": math.inf, "+.inf": math.inf, "-.inf": -math.inf, ".nan": math.nan}
_BASES = {"0x": 16, "0o": 8, "0b": 2}


@dataclass(frozen=True, slots=True)
class Node:
    """A map's `value` gives, for each key's text, the key and what it maps to."""

    file: Path
    line: int
    value: str | list[Node] | dict[str, tuple[Node, Node]]
    values: int = 1

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"

    def fault(self, message: str) -> InputError:
        return InputError(f"{self}: {message}")

    @property
    def is_list(self) -> bool:
        return isinstance(self.value, list)

    @property
    def is_map(self) -> bool:
        return isinstance(self.value, dict)

    def text(self, what: str) -> str:
        if not isinstance(self.value, str) or not self.value or "\0" in self.value:
            raise self._wrong(what, "some text")
        return self.value

    def name(self, what: str) -> str:
        """Text in one spelling, however its accents were typed."""
        text = unicodedata.normalize("NFC", self.text(what))
        if len(text) > LONGEST_NAME or CONTROL.search(text):
            raise self._wrong(what, f"one line of at most {LONGEST_NAME} characters")
        return text

    def path(self, what: str) -> Path:
        """A file that exists, named from the suite's folder with either kind of slash."""
        text = self.text(what).replace("\\", "/")
        spellings = (text, unicodedata.normalize("NFC", text), unicodedata.normalize("NFD", text))
        try:
            return next(filter(Path.is_file, (self.file.parent / each for each in spellings)))
        except (StopIteration, OSError):
            cure = "paths start from the suite's folder"
            raise self.fault(f"there is no file {self.file.parent / text[:300]}; {cure}") from None

    def choice(self, what: str, choices: Collection[str]) -> str:
        if (text := self.name(what)) not in choices:
            raise self.fault(f"{text!r} is not {what}; {_suggestion(text, choices)}")
        return text

    def integer(self, what: str, least: int, most: int, step: int = 1) -> int:
        number = self._number()
        if not isinstance(number, int) or not least <= number <= most or number % step:
            kind = "a whole number" if step == 1 else f"a multiple of {step}"
            raise self._wrong(what, f"{kind} from {least} to {most}")
        return number

    def number(self, what: str) -> int | float:
        if (number := self._number()) is None:
            raise self._wrong(what, "a number")
        return number

    def items(self, what: str, least: int = 1, most: int = MAX_VALUES) -> list[Node]:
        if not isinstance(self.value, list) or not least <= len(self.value) <= most:
            length = f"{least} or more" if most == MAX_VALUES else f"{least} to {most}"
            raise self._wrong(what, f"a list of {length} items")
        return self.value

    def pairs(self, what: str) -> list[tuple[Node, Node]]:
        if not isinstance(self.value, dict):
            raise self._wrong(what, "a map of `key: value`")
        return list(self.value.values())

    def fields(self, what: str, definition: str, version: int | None = None) -> dict[str, Node]:
        """A map with the keys that schemas/suite.schema.json has under that definition.

        A key that the schema marks with `since` is refused in a suite of an earlier `version`.
        """
        schema = definitions()[definition]
        found = {k.choice(f"a key of {what}", schema["properties"]): v for k, v in self.pairs(what)}
        for key in schema.get("required", ()):
            if key not in found:
                raise self.fault(f"{what} needs `{key}`; add it")
        for key, value in found.items():
            if version and version < (since := schema["properties"][key].get("since", 1)):
                raise value.fault(f"`{key}` needs `version: {since}` at the top of the suite")
        return found

    def _number(self) -> int | float | None:
        text = self.value.lower() if isinstance(self.value, str) else ""
        if _INTEGER.fullmatch(text) and not text.endswith("_"):
            return int(text.replace("_", ""), _BASES.get(text.lstrip("+-")[:2], 10))
        return float(text) if _FRACTION.fullmatch(text) else _UNBOUNDED.get(text)

    def _wrong(self, what: str, wanted: str) -> InputError:
        if isinstance(self.value, str):
            given = repr(self.value[:40]) if self.value else "empty"
        else:
            given = f"a list of {len(self.value)}" if self.is_list else "a map"
        return self.fault(f"{what} must be {wanted}, and is {given}")


@cache
def definitions() -> Any:
    return json.loads((ROOT / "schemas" / "suite.schema.json").read_bytes())["$defs"]


def read_yaml(path: Path) -> Node:
    with path.open("rb") as file:
        data = file.read(MAX_FILE_BYTES + 1)
    if len(data) > MAX_FILE_BYTES:
        raise InputError(f"{path}: a suite may hold {MAX_FILE_BYTES} bytes; move data to a `file`")
    wide = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if wide else "utf-8-sig")
        documents = list(_Tree(path, text).documents())
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}:{line}: this is not UTF-8 text; save it as UTF-8") from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, text.find(chr(error.character))) + 1
        raise InputError(f"{path}:{line}: YAML cannot hold this control character") from None
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        since = error.context_mark and f" ({error.context} from line {error.context_mark.line + 1})"
        raise InputError(f"{path}:{line}: not valid YAML: {error.problem}{since or ''}") from None
    filled = [document for document in documents if document.value]
    if len(filled) > 1:
        raise filled[1].fault("a suite is one YAML document; remove the `---` above this line")
    return filled[0] if filled else Node(path, 1, {})


def _suggestion(text: str, choices: Collection[str]) -> str:
    if near := difflib.get_close_matches(text, choices, 1):
        return f"did you mean {near[0]!r}?"
    return f"choose from {', '.join(list(choices)[:20])}" if choices else "there is none"


class _Tree:
    """Built from the parser's events, so that too deep or too large a file is stopped early."""

    def __init__(self, path: Path, text: str) -> None:
        self._path = path
        self._events = yaml.parse(text, getattr(yaml, "CSafeLoader", yaml.SafeLoader))
        self._anchors: dict[str, Node] = {}

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._node(event, 0)

    def _node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        node = Node(self._path, line, getattr(event, "value", ""))
        if isinstance(event, yaml.AliasEvent):
            if event.anchor not in self._anchors:
                raise node.fault(f"there is no anchor &{event.anchor} above this alias")
            return self._anchors[event.anchor]
        if event.tag:
            raise node.fault(f"a suite takes no YAML tags; remove {event.tag}")
        if isinstance(event, yaml.CollectionStartEvent):
            if depth == MAX_DEPTH:
                raise node.fault(f"this nests over {MAX_DEPTH} deep, as no suite does")
            inner = []
            while not isinstance(following := next(self._events), yaml.CollectionEndEvent):
                inner.append(self._node(following, depth + 1))
            if (values := 1 + sum(each.values for each in inner)) > MAX_VALUES:
                raise node.fault(f"this holds over {MAX_VALUES} values; move data to a `file`")
            is_list = isinstance(event, yaml.SequenceStartEvent)
            node = Node(self._path, line, inner if is_list else _map(inner), values)
        if event.anchor:
            self._anchors[event.anchor] = node
        return node


def _map(inner: list[Node]) -> dict[str, tuple[Node, Node]]:
    own: dict[str, tuple[Node, Node]] = {}
    for key, value in zip(inner[::2], inner[1::2], strict=True):
        if (text := key.name("a key")) in own:
            raise key.fault(f"{text!r} is already a key at line {own[text][0].line}; remove one")
        own[text] = key, value
    if "<<" not in own:
        return own
    _, merged = own.pop("<<")
    sources = merged.items("`<<`") if merged.is_list else [merged]
    return {k.name("a key"): (k, v) for s in reversed(sources) for k, v in s.pairs("`<<`")} | own
