"""Driver bugs that were declared before a run: config/exceptions.json."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from samebits.evidence.format.documents import read_document

# What a declaration must match: the adapter's key, the case, the observed and the expected hash.
Mismatch = tuple[str, str, str, str]


@dataclass(frozen=True)
class Excuse:
    reason: str
    evidence_url: str


Exceptions = Mapping[Mismatch, Excuse]

_MATCHED = ("adapter", "kernel", "observedSha256", "expectedSha256")


def load_exceptions(path: Path) -> Exceptions:
    return exceptions_from_document(read_document(path, "exceptions"))


def exceptions_from_document(document: Mapping[str, Any]) -> Exceptions:
    entries: Iterable[Mapping[str, str]] = document["exceptions"]
    return {
        (e["adapter"], e["kernel"], e["observedSha256"], e["expectedSha256"]): Excuse(
            e["reason"], e["evidenceUrl"]
        )
        for e in entries
    }


def exceptions_document(exceptions: Exceptions) -> dict[str, Any]:
    entries = [
        dict(zip(_MATCHED, mismatch, strict=True))
        | {"reason": excuse.reason, "evidenceUrl": excuse.evidence_url}
        for mismatch, excuse in exceptions.items()
    ]
    return {"schemaVersion": 1, "exceptions": entries}
