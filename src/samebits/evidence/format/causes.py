"""Why a bundle does not verify. docs/verifying.md explains each code."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Literal

from samebits.errors import SamebitsError

UNREADABLE = ("unreadable", "newer-version")

RejectionCode = Literal[
    "unreadable",
    "newer-version",
    "over-limit",
    "duplicate-member",
    "added-member",
    "missing-member",
    "changed-member",
    "no-key",
    "other-key",
    "bad-signature",
    "not-canonical",
    "malformed",
    "bad-timestamp",
]
CauseCode = Literal[
    "contradiction",
    "unknown-pins",
    "missing-record",
    "fail",
    "compile-error",
    "exception",
    "only-controls",
    "not-passed",
    "require",
    "replay",
    "conflict",
]


class Rejected(SamebitsError):
    """Signed evidence is unreadable (exit 2), or altered, malformed or untrusted (exit 1)."""

    def __init__(self, code: RejectionCode, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message
        self.exit_code = 2 if code in UNREADABLE else 1

    def __str__(self) -> str:
        return self.message


@dataclass(frozen=True)
class Cause:
    """One reason why evidence does not pass. An authentic bundle's has a `CauseCode` (exit 3)."""

    code: CauseCode | RejectionCode
    message: str


@contextmanager
def about(subject: object) -> Iterator[None]:
    """Starts the message of a rejection with what it is about, such as a path."""
    try:
        yield
    except Rejected as error:
        raise Rejected(error.code, f"{subject}: {error}") from error
