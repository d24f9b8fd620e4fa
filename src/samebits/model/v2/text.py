"""The tokenizer's files and the chat template, read as transformers reads them."""

import json
import re
from collections.abc import Mapping
from functools import cache, cached_property
from typing import Any

from jinja2 import nodes
from jinja2.ext import Extension
from jinja2.parser import Parser

from samebits.errors import InputError
from samebits.model import text
from samebits.model.files import SPECIAL_TOKENS, TOKENIZER_CONFIG, ModelFiles

_FLAGS = ("single_word", "lstrip", "rstrip", "normalized", "special")
_BYTE = re.compile(r"<0x([0-9A-F]{2})>")


class _Generation(Extension):
    """`{% generation %}` marks the assistant's words for training. Here it is only its body."""

    tags = {"generation"}  # noqa: RUF012

    def parse(self, parser: Parser) -> nodes.Node:
        next(parser.stream)
        return nodes.Scope(parser.parse_statements(("name:endgeneration",), drop_needle=True))


class Tokenizer(text.Tokenizer):
    _extensions = (*text.Tokenizer._extensions, _Generation)

    @property
    def end_tokens(self) -> frozenset[int]:
        """That of `eos_token`, if there is one."""
        name = self._special.get("eos_token")
        return frozenset(number for number, word in self._words.items() if word == name)

    def spelling(self, token: int) -> bytes:
        """A token's own bytes, which need not be whole characters."""
        word = self._words.get(token, "")
        if token in self._added:
            return word.encode()
        if self._by_bytes and set(word) <= _letters().keys():
            return bytes(map(_letters().__getitem__, word))
        if byte := _BYTE.fullmatch(word):
            return bytes.fromhex(byte[1])
        return word.replace("\u2581", " ").encode()

    def _configured(self, files: ModelFiles, document: dict[str, Any]) -> dict[str, Any]:
        config = files.document(TOKENIZER_CONFIG, optional=True)
        if "added_tokens_decoder" not in config:
            config |= files.document(SPECIAL_TOKENS, optional=True)
        if isinstance(named := config.get("extra_special_tokens"), dict):
            config |= named
        try:
            self._add_tokens(document, config)
        except (TypeError, KeyError, AttributeError, ValueError) as error:
            raise InputError(
                f"{files.name}: its vocabulary or added tokens are malformed ({error!r})"
            ) from error
        self._by_bytes = '"ByteLevel"' in json.dumps(document.get("decoder"))
        return config

    def _add_tokens(self, document: dict[str, Any], config: Mapping[str, Any]) -> None:
        """A token that the config adds or names is never split, though `document` may lack it."""
        vocabulary = document["model"]["vocab"]
        if isinstance(vocabulary, list):
            vocabulary = {word: number for number, (word, _) in enumerate(vocabulary)}
        added = {token["content"]: token for token in document.get("added_tokens") or []}
        more = [t | {"id": int(n)} for n, t in (config.get("added_tokens_decoder") or {}).items()]
        more += [
            {"content": word, "id": vocabulary[word], "special": True}
            for word in text.special_tokens(config).values()
            if word in vocabulary
        ]
        for token in more:
            flags = {flag: bool(token.get(flag)) for flag in _FLAGS}
            added.setdefault(token["content"], flags | {k: token[k] for k in ("id", "content")})
        document["added_tokens"] = sorted(added.values(), key=lambda token: token["id"])
        self._added: dict[int, str] = {token["id"]: word for word, token in added.items()}
        self._words: dict[int, str] = {n: word for word, n in vocabulary.items()} | self._added

    def encode_chat(self, messages: text.Messages) -> list[int]:
        for message in messages:
            if not isinstance(message, Mapping):
                raise InputError("a message is an object, with a role and its content")
            if isinstance(parts := message.get("content"), list) and not all(map(_is_text, parts)):
                raise InputError('each part of a message is {"type": "text", "text": …}')
        return super().encode_chat(messages)

    def _message(self, message: Mapping[str, Any]) -> dict[str, Any]:
        """Parts are joined for a template that does not go through them itself."""
        if isinstance(parts := message.get("content"), list) and not self._takes_parts:
            return {**message, "content": "".join(part["text"] for part in parts)}
        return dict(message)

    @cached_property
    def _takes_parts(self) -> bool:
        return any(_is_content(loop.iter) for loop in self._tree.find_all(nodes.For))


def _is_text(part: object) -> bool:
    return (
        isinstance(part, Mapping) and part.get("type") == "text" and type(part.get("text")) is str
    )


def _is_content(node: nodes.Node | None) -> bool:
    match node:
        case nodes.Filter():
            return _is_content(node.node)
        case nodes.Getitem(arg=nodes.Const(value="content")) | nodes.Getattr(attr="content"):
            return True
    return isinstance(node, nodes.Name) and node.name == "content"


@cache
def _letters() -> dict[str, int]:
    """The byte that each letter of a byte-level vocabulary stands for."""
    visible = [*range(33, 127), *range(161, 173), *range(174, 256)]
    hidden = sorted(set(range(256)) - set(visible))
    return {chr(b): b for b in visible} | {chr(256 + at): b for at, b in enumerate(hidden)}
