"""What a generation was given and what it gave, in tokens: the claim that a replay checks."""

from collections.abc import Mapping
from dataclasses import dataclass, field

from samebits.errors import InputError
from samebits.model.cache import Logits
from samebits.model.sampling import Sampling
from samebits.plan import sha256_hex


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

    `token` is None where the model's files are not the transcript's.
    """

    token: int | None
    reason: str

    def __str__(self) -> str:
        subject = "the model" if self.token is None else f"token {self.token}"
        return f"{subject} differs: {self.reason}"


def logits_digest(logits: Logits) -> str:
    return sha256_hex(logits.astype("<f4", copy=False).tobytes())


def file_difference(claimed: Mapping[str, str], found: Mapping[str, str]) -> Difference | None:
    for name in sorted(claimed.keys() | found.keys()):
        if name not in found:
            return Difference(None, f"{name} is not among its files here")
        if name not in claimed:
            return Difference(None, f"it has {name} here, which the signer's lacked")
        if found[name] != claimed[name]:
            return Difference(None, f"{name} hashes to {found[name]} here, not {claimed[name]}")
    return None
