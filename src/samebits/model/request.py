"""What `numerics` 2 is asked and what it answers: the claim that a replay checks."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from numbers import Integral, Real
from typing import Any, Literal, NamedTuple

from samebits.errors import InputError, SamebitsError
from samebits.evidence.format.documents import parse
from samebits.model.config import LARGEST_SIZE, LONGEST_CONTEXT

LARGEST_SEED = 2**53 - 1  # The largest integer of canonical JSON.
MOST_CHOICES, MOST_ALTERNATIVES, MOST_BIASES = 128, 20, 1024
MOST_STOPS, LONGEST_STOP = 16, 1024

Stop = Literal["end_token", "stop", "max_tokens", "context"]


class BadSetting(InputError):
    """The setting `name` is not implemented, or is out of its range."""

    def __init__(self, name: str, message: str) -> None:
        super().__init__(message)
        self.name = name


class TooLong(InputError):
    """The prompt leaves no room in the context."""


class Overloaded(SamebitsError):
    """An engine's queue is full."""


def ranged(name: str, value: Any, kind: type, least: float, most: float) -> Any:
    """`value` as an int or a float, if it is one and in range."""
    numeric = isinstance(value, Integral if kind is int else Real)
    if isinstance(value, bool) or not (numeric and least <= value <= most):
        number = "a whole number" if kind is int else "a number"
        raise BadSetting(name, f"{name} is {value!r}; it must be {number} from {least} to {most}")
    return kind(value)


_RANGES: Mapping[str, tuple[type, float, float]] = {
    "max_tokens": (int, 1, LONGEST_CONTEXT),
    "temperature": (float, 0, 1000),
    "top_k": (int, 0, 2**32 - 1),
    "top_p": (float, 0, 1),
    "min_p": (float, 0, 1),
    "seed": (int, 0, LARGEST_SEED),
    "n": (int, 1, MOST_CHOICES),
    "presence_penalty": (float, -2, 2),
    "frequency_penalty": (float, -2, 2),
    "repetition_penalty": (float, 0.001, 1000),
}


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """docs/language-model.md gives each setting. `logit_bias` is pairs, by rising token."""

    max_tokens: int = 256
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    min_p: float = 0.0
    seed: int = 0
    n: int = 1
    stop: tuple[str, ...] = ()
    presence_penalty: float = 0.0
    frequency_penalty: float = 0.0
    repetition_penalty: float = 1.0
    logit_bias: tuple[tuple[int, float], ...] = ()
    logprobs: int | None = None

    def __post_init__(self) -> None:
        tidy = {name: ranged(name, getattr(self, name), *span) for name, span in _RANGES.items()}
        tidy |= {"stop": _stops(self.stop), "logit_bias": _biases(self.logit_bias)}
        if self.logprobs is not None:
            tidy["logprobs"] = ranged("logprobs", self.logprobs, int, 0, MOST_ALTERNATIVES)
        for name, value in tidy.items():
            object.__setattr__(self, name, value)

    @property
    def penalises(self) -> bool:
        """Whether the tokens so far move the next one's logits."""
        return (self.presence_penalty, self.frequency_penalty, self.repetition_penalty) != (0, 0, 1)


def _stops(given: Any) -> tuple[str, ...]:
    stops = [given] if isinstance(given, str) else given
    if not (
        isinstance(stops, Sequence)
        and len(stops) <= MOST_STOPS
        and all(isinstance(s, str) and 0 < len(s) <= LONGEST_STOP and is_unicode(s) for s in stops)
    ):
        raise BadSetting(
            "stop", f"stop is a text of 1 to {LONGEST_STOP} characters, or up to {MOST_STOPS} such"
        )
    return tuple(stops)


def _biases(given: Any) -> tuple[tuple[int, float], ...]:
    name = "logit_bias"
    try:
        biases = dict(given)
    except (TypeError, ValueError):
        raise BadSetting(name, f"{name} maps tokens to numbers") from None
    if len(biases) > MOST_BIASES:
        raise BadSetting(name, f"{name} may name at most {MOST_BIASES} tokens")
    pairs = [
        (ranged(name, token, int, 0, LARGEST_SIZE - 1), ranged(name, bias, float, -100, 100))
        for token, bias in biases.items()
    ]
    return tuple(sorted(pairs))


def is_unicode(text: str) -> bool:
    """Python's strings can hold halves of surrogate pairs, which UTF-8 cannot."""
    return text.encode(errors="ignore").decode() == text


@dataclass(frozen=True)
class Request:
    """The prompt was plain `text`, or `messages` for the chat template, or else the tokens.

    `messages` is JSON, whose keys keep their order, since a template may print them.
    """

    prompt_tokens: tuple[int, ...]
    settings: Sampling
    text: str | None = None
    messages: str | None = None

    def __post_init__(self) -> None:
        if self.messages is None:
            return
        if self.text is not None:
            raise InputError("a prompt is text or messages, not both")
        messages = parse(self.messages.encode(errors="replace"), "messages")
        if not (isinstance(messages, list) and {type(each) for each in messages} == {dict}):
            raise InputError("messages are a list of objects, each with a role and its content")

    @property
    def prompt(self) -> Any:
        """As it was given."""
        if self.messages is not None:
            return json.loads(self.messages)
        return self.prompt_tokens if self.text is None else self.text


class Token(NamedTuple):
    """`state_sha256` is the digest of the last hidden state, which fixes the logits.

    If log-probabilities were asked for, `top` has the likeliest tokens, each with its own.
    """

    id: int
    state_sha256: str
    logprob: float | None = None
    top: tuple[tuple[int, float], ...] = ()


@dataclass(frozen=True)
class Choice:
    """`tokens` include an end token, and those of a stop string. `text` has neither."""

    tokens: tuple[Token, ...] = field(repr=False)
    text: str
    stop: Stop


@dataclass(frozen=True)
class Response:
    """`files` has the SHA-256 of each of the model's files. `model` and `device` are only names.

    Its `text`, `tokens`, `stop` and `logprobs` are those of the first choice.
    """

    model: str
    files: Mapping[str, str] = field(hash=False, repr=False)
    device: str
    request: Request = field(repr=False)
    choices: tuple[Choice, ...]

    def __post_init__(self) -> None:
        if len(self.choices) != self.sampling.n or not all(c.tokens for c in self.choices):
            raise InputError(
                f"it has {len(self.choices)} choices; it needs the {self.sampling.n} that were "
                "asked for, each with at least one token"
            )

    @property
    def prompt_tokens(self) -> tuple[int, ...]:
        return self.request.prompt_tokens

    @property
    def sampling(self) -> Sampling:
        return self.request.settings

    @property
    def text(self) -> str:
        return self.choices[0].text

    @property
    def tokens(self) -> tuple[int, ...]:
        return tuple(token.id for token in self.choices[0].tokens)

    @property
    def stop(self) -> Stop:
        return self.choices[0].stop

    @property
    def logprobs(self) -> tuple[float | None, ...]:
        return tuple(token.logprob for token in self.choices[0].tokens)
