"""What a generation was given and what it gave, in tokens: the claim that a replay checks."""

from dataclasses import dataclass

from samebits.model.forward import Logits
from samebits.model.sampling import Sampling
from samebits.plan import sha256_hex


@dataclass(frozen=True)
class Transcript:
    """`logits_sha256[i]` is the digest of the logits from which `tokens[i]` was chosen."""

    prompt_tokens: tuple[int, ...]
    sampling: Sampling
    tokens: tuple[int, ...]
    logits_sha256: tuple[str, ...]


@dataclass(frozen=True)
class Difference:
    """The first produced token, counted from 0, at which a replay parts from a transcript."""

    token: int
    reason: str

    def __str__(self) -> str:
        return f"token {self.token} differs: {self.reason}"


def logits_digest(logits: Logits) -> str:
    return sha256_hex(logits.astype("<f4", copy=False).tobytes())
