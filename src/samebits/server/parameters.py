"""Reads a request's parameters. Each is honoured or refused: none is ignored."""

import re
import secrets
from collections.abc import Mapping
from typing import Any, NamedTuple

from samebits.server.wire import ApiError, Document

MOST_PROMPTS = 128

_NUMBER = (int, float)
_NOUNS = {
    bool: "true or false",
    int: "a whole number",
    float: "a number",
    str: "a string",
    list: "a list",
    dict: "an object",
}

# The engine takes these under the same names, and checks their ranges.
_SETTINGS: Mapping[str, tuple[type, ...]] = {
    **dict.fromkeys(("max_tokens", "n", "seed", "top_k"), (int,)),
    **dict.fromkeys(("temperature", "top_p", "min_p", "repetition_penalty"), _NUMBER),
    **dict.fromkeys(("presence_penalty", "frequency_penalty"), _NUMBER),
    "stop": (str, list),
}

# These ask for nothing in an answer.
_LABELS = ("user", "safety_identifier", "prompt_cache_key")

# What is not implemented, and the values that ask for none of it.
_ABSENT: Mapping[str, tuple[Any, ...]] = {
    "annotations": ([],),
    "echo": (False,),
    "function_call": ("none", "auto"),
    "functions": ([],),
    "include_obfuscation": (False,),
    "metadata": ({},),
    "modalities": (["text"],),
    "parallel_tool_calls": (False, True),
    "response_format": ({"type": "text"},),
    "service_tier": ("auto", "default"),
    "store": (False,),
    "suffix": ("",),
    "tool_calls": ([],),
    "tool_choice": ("none", "auto"),
    "tools": ([],),
}

_ROLES = {"system": "system", "developer": "system", "user": "user", "assistant": "assistant"}


class Asked(NamedTuple):
    """`spellings` has the client's own name for each setting where that is not the engine's."""

    chat: bool
    model: str
    prompts: list[Any]
    settings: dict[str, Any]
    spellings: dict[str, str]
    stream: bool
    usage: bool
    receipt: bool


class _Fields:
    """An object whose members are taken out as they are read. Null is the same as left out."""

    def __init__(self, members: object, path: str = "") -> None:
        if not isinstance(members, dict):
            raise ApiError(f"{path} must be an object", path)
        self._left = {name: value for name, value in members.items() if value is not None}
        self._prefix = f"{path}." if path else ""

    def take(self, name: str, *types: type, required: bool = False) -> Any:
        value, path = self._left.pop(name, None), self._prefix + name
        if value is None and required:
            raise ApiError(f"{path} is required", path, code="missing_required_parameter")
        if value is not None and type(value) not in types:
            nouns = ["a number"] if types == _NUMBER else [_NOUNS[each] for each in types]
            raise ApiError(f"{path} must be {' or '.join(nouns)}", path, code="invalid_type")
        return value

    def finish(self) -> None:
        for name, value in self._left.items():
            if value not in _ABSENT.get(name, ()):
                path = self._prefix + name
                raise ApiError(
                    f"this server cannot honour {path}; leave it out",
                    path,
                    code="unsupported_parameter",
                )


def read(document: Document, *, chat: bool) -> Asked:
    fields = _Fields(document)
    model = fields.take("model", str, required=True)
    settings = {name: fields.take(name, *types) for name, types in _SETTINGS.items()}
    settings["logit_bias"] = _biases(fields.take("logit_bias", dict))
    if settings["seed"] is None:
        settings["seed"] = secrets.randbits(53)
    spellings = {}
    if chat:
        prompts = [_messages(fields.take("messages", list, required=True))]
        settings["logprobs"], spellings["logprobs"] = _alternatives(fields), "top_logprobs"
        if (most := fields.take("max_completion_tokens", int)) is not None:
            if settings["max_tokens"] not in (None, most):
                raise ApiError("give max_tokens or max_completion_tokens, not both", "max_tokens")
            settings["max_tokens"], spellings["max_tokens"] = most, "max_completion_tokens"
    else:
        prompts = _prompts(fields.take("prompt", str, list, required=True))
        settings["logprobs"] = fields.take("logprobs", int)
        if fields.take("best_of", int) not in (None, settings["n"] or 1):
            raise ApiError("this server ranks no choices, so best_of must be n", "best_of")
    stream, receipt = (bool(fields.take(name, bool)) for name in ("stream", "receipt"))
    options = _Fields(fields.take("stream_options", dict) or {}, "stream_options")
    usage = bool(options.take("include_usage", bool))
    options.finish()
    for label in _LABELS:
        fields.take(label, str)
    fields.finish()
    given = {name: value for name, value in settings.items() if value is not None}
    return Asked(chat, model, prompts, given, spellings, stream, usage, receipt)


def _alternatives(fields: _Fields) -> int | None:
    wanted, count = fields.take("logprobs", bool), fields.take("top_logprobs", int)
    if count and not wanted:
        raise ApiError("top_logprobs needs logprobs to be true", "top_logprobs")
    return (count or 0) if wanted else None


def _biases(biases: Document | None) -> dict[int, Any] | None:
    if not biases:
        return None
    if not all(re.fullmatch("0|[1-9][0-9]{0,9}", token) for token in biases):
        raise ApiError("each key of logit_bias must be a token's number", "logit_bias")
    return {int(token): bias for token, bias in biases.items()}


def _prompts(prompt: str | list[Any]) -> list[Any]:
    def is_one(x: object) -> bool:
        return isinstance(x, str) or (isinstance(x, list) and all(type(t) is int for t in x))

    if is_one(prompt):
        return [prompt]
    if not all(map(is_one, prompt)):
        raise ApiError("prompt must be a string, a list of tokens, or a list of those", "prompt")
    if len(prompt) > MOST_PROMPTS:
        raise ApiError(f"a request may have at most {MOST_PROMPTS} prompts", "prompt")
    return list(prompt)


def _messages(messages: list[Any]) -> list[dict[str, str]]:
    if not messages:
        raise ApiError("messages must have at least one message", "messages")
    return [_message(message, f"messages[{at}]") for at, message in enumerate(messages)]


def _message(message: object, path: str) -> dict[str, str]:
    fields = _Fields(message, path)
    if (role := fields.take("role", str, required=True)) not in _ROLES:
        raise ApiError(f"{path}.role must be one of {', '.join(_ROLES)}", f"{path}.role")
    content = fields.take("content", str, list, required=True)
    fields.finish()
    if isinstance(content, list):
        content = "".join(_text(part, f"{path}.content[{at}]") for at, part in enumerate(content))
    return {"role": _ROLES[role], "content": content}


def _text(part: object, path: str) -> str:
    fields = _Fields(part, path)
    if fields.take("type", str, required=True) != "text":
        raise ApiError(f"this server reads only text, so {path}.type must be text", f"{path}.type")
    text: str = fields.take("text", str, required=True)
    fields.finish()
    return text
