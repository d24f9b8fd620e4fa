"""Text to tokens and back, with the model's own tokenizer and chat template."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property
from typing import Any, NoReturn

from jinja2 import Template, TemplateError, nodes
from jinja2.ext import Extension
from jinja2.sandbox import ImmutableSandboxedEnvironment

from samebits.errors import InputError
from samebits.extras import extra
from samebits.model.files import CHAT_TEMPLATE, TOKENIZER, TOKENIZER_CONFIG, ModelFiles

Messages = Sequence[Mapping[str, Any]]

LONGEST_TEXT = 2**24  # Characters. No context holds that many, so tokenizing them is wasted.


class Tokenizer:
    """`tokenizer.json`, and the chat template if the model has one, as `numerics` 1 reads them."""

    _extensions: Sequence[str | type[Extension]] = ("jinja2.ext.loopcontrols",)

    def __init__(self, files: ModelFiles) -> None:
        # A prompt is never cut or padded, whatever batch settings were saved with the tokenizer.
        document = files.document(TOKENIZER) | {"truncation": None, "padding": None}
        config = self._configured(files, document)
        tokenizers = extra("tokenizers", "model")
        try:
            codec = tokenizers.Tokenizer.from_str(json.dumps(document))
            self._codec = codec.compile() if hasattr(codec, "compile") else codec
        except Exception as error:  # Before version 1, tokenizers raises nothing narrower.
            raise InputError(f"{files.path(TOKENIZER)}: not a usable tokenizer: {error}") from error
        self._special = special_tokens(config)
        separate = files.has(CHAT_TEMPLATE)
        self._template_file = files.path(CHAT_TEMPLATE if separate else TOKENIZER_CONFIG)
        self._template = files.text(CHAT_TEMPLATE) if separate else config.get("chat_template")

    @property
    def has_template(self) -> bool:
        return bool(self._template)

    def encode(self, text: str) -> list[int]:
        """Plain text, with whatever the tokenizer puts around it, such as a first token."""
        return self._encode(text, add_special_tokens=True)

    def encode_chat(self, messages: Messages) -> list[int]:
        """A conversation, up to where the assistant's next turn begins."""
        return self._encode(self._render(messages), add_special_tokens=False)

    def decode(self, tokens: Sequence[int], *, special: bool = False) -> str:
        return str(self._codec.decode(list(tokens), skip_special_tokens=not special))

    def pieces(self, prompt: Sequence[int], tokens: Iterable[int]) -> Iterator[str]:
        """The text of `tokens` as they arrive, in whole characters."""
        decoder = Decoder(self, prompt)
        yield from filter(None, map(decoder.take, tokens))
        if decoder.rest:
            yield decoder.rest

    def _configured(self, files: ModelFiles, document: dict[str, Any]) -> dict[str, Any]:
        """The tokenizer's settings, which may add to its `document`."""
        return files.document(TOKENIZER_CONFIG, optional=True)

    def _encode(self, text: str, *, add_special_tokens: bool) -> list[int]:
        if len(text) > LONGEST_TEXT:
            raise InputError(f"the prompt is longer than {LONGEST_TEXT} characters; shorten it")
        try:
            text.encode()
        except UnicodeEncodeError as error:
            raise InputError("the prompt is not valid Unicode; give it as UTF-8") from error
        return list(self._codec.encode(text, add_special_tokens=add_special_tokens).ids)

    def _render(self, messages: Messages) -> str:
        """The template is the model author's program, so it runs in Jinja's sandbox.

        It is given no clock, which keeps a prompt's tokens the same from day to day.
        """
        if not self._template:
            raise InputError("this model has no chat template; give the prompt as plain text")
        try:
            return self._program.render(
                self._special,
                messages=[self._message(message) for message in messages],
                add_generation_prompt=True,
                tools=None,
                documents=None,
            )
        except Exception as error:  # A template can raise whatever its expressions can.
            raise InputError(
                f"{self._template_file}: the chat_template failed ({error}). "
                "To go without it, give the prompt raw (--raw)"
            ) from error

    def _message(self, message: Mapping[str, Any]) -> dict[str, Any]:
        return dict(message)

    @cached_property
    def _tree(self) -> nodes.Template:
        source: Any = self._template
        if isinstance(source, list):
            source = {entry["name"]: entry["template"] for entry in source}["default"]
        return self._jinja.parse(source)

    @cached_property
    def _program(self) -> Template:
        return self._jinja.from_string(self._tree)

    @cached_property
    def _jinja(self) -> ImmutableSandboxedEnvironment:
        jinja = ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=self._extensions
        )
        jinja.filters["tojson"] = _to_json
        jinja.globals["raise_exception"] = _raise_exception
        return jinja


class Decoder:
    """A token's text depends on the one before it, so each is decoded behind the last piece.

    `rest` is what has been held back, since it does not end with a whole character. It is given
    as it stands once it has `most` tokens.
    """

    def __init__(self, tokenizer: Tokenizer, prompt: Sequence[int], most: float = math.inf) -> None:
        self._most = most
        self._decode, self._window = tokenizer.decode, list(prompt[-4:])
        while self._window and self._decode(self._window).endswith("\ufffd"):
            self._window.pop()
        self._settled, self.rest = len(self._window), ""

    def take(self, token: int) -> str:
        """The text that this token completes, if any."""
        window = self._window
        window.append(token)
        text = self.rest = self._decode(window)[len(self._decode(window[: self._settled])) :]
        if (not text or text.endswith("\ufffd")) and len(window) - self._settled < self._most:
            return ""
        del window[: self._settled]
        self._settled, self.rest = len(window), ""
        return text


def special_tokens(config: Mapping[str, Any]) -> dict[str, Any]:
    """The text of each, under a name such as `bos_token`."""
    return {
        name: token.get("content") if isinstance(token, dict) else token
        for name, token in config.items()
        if name.endswith("_token") and isinstance(token, str | dict)
    }


def _to_json(value: object, **options: Any) -> str:
    """Jinja's own filter escapes HTML, which templates are not written to expect."""
    options.setdefault("ensure_ascii", False)
    return json.dumps(value, **options)


def _raise_exception(message: str) -> NoReturn:
    raise TemplateError(message)
