"""What a generation of `numerics` 1 was given and what it gave, and how a replay differs."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from samebits.errors import InputError
from samebits.model.config import LONGEST_CONTEXT
from samebits.model.request import LARGEST_SEED, ranged


@dataclass(frozen=True)
class Sampling:
    """A `temperature` of 0 takes the likeliest token; a `top_k` of 0 or `top_p` of 1 keeps all."""

    max_tokens: int = 256
    temperature: float = 0.0
    top_k: int = 0
    top_p: float = 1.0
    seed: int = 0

    def __post_init__(self) -> None:
        for name, kind, least, most in (
            ("max_tokens", int, 1, LONGEST_CONTEXT),
            ("temperature", float, 0, 1e15),
            ("top_k", int, 0, 2**32),
            ("top_p", float, 0, 1),
            ("seed", int, 0, LARGEST_SEED),
        ):
            object.__setattr__(self, name, ranged(name, getattr(self, name), kind, least, most))


@dataclass(frozen=True)
class Transcript:
    """`logits_sha256[i]` is the digest of the logits from which `tokens[i]` was chosen.

    `files` has the SHA-256 of each of the model's files. `model` and `device` are only names.
    """

    model: str
    files: Mapping[str, str] = field(hash=False, repr=False)
    device: str
    prompt_tokens: tuple[int, ...]
    sampling: Sampling
    tokens: tuple[int, ...]
    logits_sha256: tuple[str, ...] = field(repr=False)

    def __post_init__(self) -> None:
        if not 0 < len(self.tokens) == len(self.logits_sha256):
            raise InputError(
                f"it has {len(self.tokens)} tokens and {len(self.logits_sha256)} digests of "
                "logits; it needs at least one token, and a digest for each"
            )


@dataclass(frozen=True)
class Difference:
    """The first produced token, counted from 0, at which a replay parts from a transcript.

    `token` is None where the model's files are not the transcript's, or no one token is at fault.
    `choice` is given where a response has several.
    """

    token: int | None
    reason: str
    choice: int | None = None
    subject: str = "the model"

    def __str__(self) -> str:
        subject = self.subject if self.token is None else f"token {self.token}"
        whose = "" if self.choice is None else f" of choice {self.choice}"
        return f"{subject}{whose} differs: {self.reason}"


def file_difference(claimed: Mapping[str, str], found: Mapping[str, str]) -> Difference | None:
    for name in sorted(claimed.keys() | found.keys()):
        if name not in found:
            return Difference(None, f"{name} is not among its files here")
        if name not in claimed:
            return Difference(None, f"it has {name} here, which the signer's lacked")
        if found[name] != claimed[name]:
            return Difference(None, f"{name} hashes to {found[name]} here, not {claimed[name]}")
    return None
