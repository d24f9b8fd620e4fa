"""From a prompt in any form to tokens that a model can take."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from numbers import Integral
from typing import Any

from samebits.errors import InputError
from samebits.model.request import TooLong
from samebits.model.text import Messages, Tokenizer

Prompt = str | Messages | Sequence[int]


@dataclass(frozen=True)
class Prompter:
    tokenizer: Tokenizer
    vocabulary: int
    context: int

    def plain(self, prompt: Any, raw: bool) -> Any:
        """Text that needs no template, or a list of messages, or a tuple of tokens."""
        if isinstance(prompt, bytes):
            raise InputError("a prompt is text, messages or tokens, not bytes; decode it first")
        if not isinstance(prompt, Iterable):
            raise InputError(f"a prompt is text, messages or tokens, not {prompt!r}")
        if isinstance(prompt, str):
            templated = self.tokenizer.has_template and not raw
            return [{"role": "user", "content": prompt}] if templated else prompt
        items = list(prompt)
        if not any(isinstance(item, Mapping) for item in items):
            return tuple(items)
        if raw:
            raise InputError("a raw prompt is a string, not a list of messages")
        return items

    def encode(self, prompt: str | Messages, raw: bool = False) -> list[int]:
        if isinstance(prompt, str):
            prompt = self.plain(prompt, raw)
        elif raw:
            raise InputError("a raw prompt is a string, not a list of messages")
        if isinstance(prompt, str):
            return self.tokenizer.encode(prompt)
        return self.tokenizer.encode_chat(prompt)

    def tokens(self, prompt: Prompt, raw: bool) -> tuple[int, ...]:
        """Those of a prompt that leaves room for one more."""
        plain = self.plain(prompt, raw)
        return self.checked(plain if isinstance(plain, tuple) else self.encode(plain, raw), room=1)

    def known(self, tokens: object) -> tuple[int, ...]:
        """The tokens, if they are all the model's."""
        if isinstance(tokens, str) or not isinstance(tokens, Iterable):
            raise InputError(f"a list of tokens is needed, not this {type(tokens).__name__}")
        known = []
        for token in tokens:
            whole = type(token) is int or isinstance(token, Integral)
            if not whole or not 0 <= int(token) < self.vocabulary:
                last = self.vocabulary - 1
                raise InputError(f"{token!r} is not a token of this model, which has 0 to {last}")
            known.append(int(token))
        return tuple(known)

    def checked(self, tokens: object, *, room: int) -> tuple[int, ...]:
        """The tokens, if the model knows them and its context has `room` for that many more."""
        checked = self.known(tokens)
        if not checked:
            raise InputError("the prompt has no tokens; give it some text")
        if len(checked) > (most := self.context - room):
            raise TooLong(
                f"the prompt has {len(checked)} tokens, and this model takes at most {most} "
                "(max_position_embeddings); shorten it"
            )
        return checked
