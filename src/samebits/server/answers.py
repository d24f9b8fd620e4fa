"""An answer in OpenAI's form: whole, or as the chunks of a stream."""

import secrets
import time
from collections.abc import Callable, Iterator, Sequence

from samebits.model.request import Response, Token
from samebits.server.parameters import Asked
from samebits.server.wire import Document

_REASONS = {"end_token": "stop", "stop": "stop", "max_tokens": "length", "context": "length"}

# What OpenAI gives for a token that cannot come. JSON has no infinity.
_LEAST_LOGPROB = -9999.0


class Answer:
    """`spelling` gives a token's bytes. Choices are numbered by prompt, and then within it."""

    def __init__(self, asked: Asked, fingerprint: str, spelling: Callable[[int], bytes]) -> None:
        self._asked, self._spelling = asked, spelling
        self._head = {
            "id": f"{'chatcmpl' if asked.chat else 'cmpl'}-{secrets.token_hex(16)}",
            "object": "chat.completion" if asked.chat else "text_completion",
            "created": int(time.time()),
            "model": asked.model,
            "system_fingerprint": fingerprint,
            "seed": asked.settings["seed"],
        }
        if asked.stream and asked.chat:
            self._head["object"] = "chat.completion.chunk"
        # For each choice that has begun, the characters that its tokens have spelt.
        self._offsets: dict[int, int] = {}

    def whole(self, responses: Sequence[Response], closing: Document) -> Document:
        choices = [
            self._choice(index, choice.text, choice.tokens, choice.stop)
            for index, choice in enumerate(c for response in responses for c in response.choices)
        ]
        return self._head | {"choices": choices} | closing

    def chunks(
        self, index: int, text: str, tokens: Sequence[Token], stop: str | None
    ) -> Iterator[Document]:
        blank = {"usage": None} if self._asked.usage else {}
        if self._asked.chat and index not in self._offsets:
            opening = {"delta": {"role": "assistant", "content": ""}, "logprobs": None}
            first = {"index": index, **opening, "finish_reason": None}
            yield self._head | {"choices": [first]} | blank
        choice = self._choice(index, text, tokens, stop)
        if text or stop or choice["logprobs"]:
            yield self._head | {"choices": [choice]} | blank

    def last_chunk(self, closing: Document) -> Document:
        return self._head | {"choices": []} | closing

    def _choice(self, index: int, text: str, tokens: Sequence[Token], stop: str | None) -> Document:
        self._offsets.setdefault(index, 0)
        logprobs = None
        if tokens and "logprobs" in self._asked.settings:
            logprobs = self._by_token(tokens) if self._asked.chat else self._by_field(index, tokens)
        said: Document = {"text": text}
        if self._asked.chat:
            message = {"role": "assistant", "content": text, "refusal": None}
            said = {"delta": {"content": text}} if self._asked.stream else {"message": message}
        reason = stop and _REASONS[stop]
        return {"index": index, **said, "logprobs": logprobs, "finish_reason": reason}

    def _by_token(self, tokens: Sequence[Token]) -> Document:
        def entry(token: int, logprob: float | None) -> Document:
            spelt = self._spelling(token)
            return {"token": _shown(spelt), "logprob": _finite(logprob), "bytes": list(spelt)}

        content = [
            entry(token.id, token.logprob) | {"top_logprobs": [entry(*top) for top in token.top]}
            for token in tokens
        ]
        return {"content": content, "refusal": None}

    def _by_field(self, index: int, tokens: Sequence[Token]) -> Document:
        offsets, tops = [], []
        for token in tokens:
            offsets.append(self._offsets[index])
            self._offsets[index] += sum(byte & 0xC0 != 0x80 for byte in self._spelling(token.id))
            top: dict[str, float] = {}
            for other, logprob in (*token.top, (token.id, token.logprob)):
                top.setdefault(_shown(self._spelling(other)), _finite(logprob))
            tops.append(top)
        return {
            "tokens": [_shown(self._spelling(token.id)) for token in tokens],
            "token_logprobs": [_finite(token.logprob) for token in tokens],
            "top_logprobs": tops,
            "text_offset": offsets,
        }


def usage(responses: Sequence[Response], cached: int) -> Document:
    prompt = sum(len(response.request.prompt_tokens) for response in responses)
    completion = sum(len(choice.tokens) for response in responses for choice in response.choices)
    return {
        "prompt_tokens": prompt,
        "completion_tokens": completion,
        "total_tokens": prompt + completion,
        "prompt_tokens_details": {"cached_tokens": cached},
    }


def _shown(spelt: bytes) -> str:
    try:
        return spelt.decode()
    except UnicodeDecodeError:
        return "bytes:" + "".join(f"\\x{byte:02x}" for byte in spelt)


def _finite(logprob: float | None) -> float:
    return logprob if logprob is not None and logprob > -float("inf") else _LEAST_LOGPROB
