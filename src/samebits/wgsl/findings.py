"""What the checks report, and where."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal, NamedTuple

from samebits.errors import Refused

Kind = Literal[
    "syntax",
    "invalid",
    "float",
    "atomic",
    "discard",
    "subgroup",
    "shift",
    "uniformity",
    "race",
    "bounds",
    "unwritten",
    "limit",
    "unsupported",
    "driver",
]


class Place(NamedTuple):
    """A line of the file that its author wrote, before any include was expanded."""

    file: str
    line: int

    def __str__(self) -> str:
        return f"{self.file}:{self.line}"


@dataclass(frozen=True, order=True)
class Finding:
    """`message` gives the cause and then the way to mend it."""

    at: Place
    kind: Kind
    message: str

    def __str__(self) -> str:
        return f"{self.at}: {self.kind}: {self.message}"


class Rejected(Refused):
    """WGSL that is invalid, outside the subset, or not shown to give the same bytes everywhere."""

    def __init__(self, findings: Iterable[Finding]) -> None:
        self.findings = tuple(findings)
        super().__init__(self.findings)

    def __str__(self) -> str:
        return "\n".join(map(str, self.findings))


def rejection(at: Place, kind: Kind, message: str) -> Rejected:
    return Rejected([Finding(at, kind, message)])


def invalid(at: Place, message: str) -> Rejected:
    """The error for a program that the specification tells every compiler to reject."""
    return rejection(at, "invalid", message)


def unsupported(at: Place, what: str) -> Rejected:
    """The error for WGSL that may well be valid, and that the interpreter cannot vouch for."""
    return rejection(
        at,
        "unsupported",
        f"the interpreter cannot yet run {what}, though it may be valid WGSL. "
        "Write the kernel without it, or give the case `contract: pinned`.",
    )
