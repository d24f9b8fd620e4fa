"""What the checks report, and where."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from typing import Literal, NamedTuple

from samebits.errors import Refused
from samebits.plan import Module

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

# Findings of these kinds begin with the word that was found, and go on alike.
_BY_WORD = ("float", "subgroup", "shift", "unsupported")
_MOST_PLACES = 12


class Place(NamedTuple):
    """A line of the file that its author wrote, before any include was expanded."""

    file: str
    line: int

    @classmethod
    def of(cls, module: Module, line: int) -> "Place":
        """Where `line` of the module's source was written."""
        return cls(*module.locate(line))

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
        return "\n".join(summarised(self.findings))


def summarised(findings: Iterable[Finding]) -> Iterator[str]:
    """A line for each thing that is said, which lists the other places where it holds."""
    alike: dict[tuple[Kind, str], list[Finding]] = {}
    for finding in findings:
        said = finding.message
        said = re.sub("`[^`]*`", "", said, count=1) if finding.kind in _BY_WORD else said
        alike.setdefault((finding.kind, said), []).append(finding)
    for first, *others in alike.values():
        places = list(dict.fromkeys(each.at for each in others if each.at != first.at))
        shown = [f"line {at.line}" if at.file == first.at.file else str(at) for at in places]
        if len(shown) > _MOST_PLACES:
            shown[_MOST_PLACES:] = [f"and {len(shown) - _MOST_PLACES} more"]
        yield f"{first} Also at {', '.join(shown)}." if shown else str(first)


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
