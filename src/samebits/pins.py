"""What is pinned, and the files under pins/ that say so. docs/pins.md describes each file.

This module only reads. `samebits.gate.pinning` writes, and only when a maintainer asks.
"""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

import rfc8785

from samebits.errors import InputError
from samebits.plan import Contract, Result, sha256_hex
from samebits.resources import ROOT

PINS_VERSION = 1


@dataclass(frozen=True)
class OutputPin:
    """The hash of a case's outputs, and the status words that go with it."""

    sha256: str
    count: int
    flags: int = 0

    @classmethod
    def of(cls, result: Result) -> OutputPin:
        return cls(result.sha256, result.count, result.flags)


@dataclass(frozen=True)
class CasePin:
    """A control has no `output`. `pinned_by` is the key of the adapter that gave it, if one did."""

    contract: Contract
    plan_sha256: str
    output: OutputPin | None
    pinned_by: str | None = None


@dataclass(frozen=True)
class SuitePins:
    """Every case of one suite, by the name that its records carry.

    An edition of the built-in suite, whose `suite` is None, and a user's NAME.pins.json are both
    this, so each stands alone.
    """

    suite: str | None
    cases: Mapping[str, CasePin] = field(hash=False, repr=False)

    @cached_property
    def id(self) -> str:
        """The start of the canonical document's SHA-256. It names an edition's file."""
        return sha256_hex(rfc8785.dumps(self.document()))[:16]

    def document(self) -> dict[str, Any]:
        cases = {
            name: {
                "contract": pin.contract,
                "planSha256": pin.plan_sha256,
                "output": dict(vars(pin.output)) if pin.output else None,
            }
            | ({"pinnedBy": pin.pinned_by} if pin.pinned_by else {})
            for name, pin in sorted(self.cases.items())
        }
        return {"pinsVersion": PINS_VERSION, "suite": self.suite, "cases": cases}

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> SuitePins:
        """The inverse of `document`, for one that fits schemas/pins.schema.json."""
        cases = {
            name: CasePin(
                pin["contract"],
                pin["planSha256"],
                OutputPin(**pin["output"]) if pin["output"] else None,
                pin.get("pinnedBy"),
            )
            for name, pin in document["cases"].items()
        }
        return cls(document["suite"], cases)


@dataclass(frozen=True)
class Row:
    """The output pin that the built-in cases of one row share, and who first gave it."""

    output: OutputPin
    origin: str
    fnv1a: str | None = None


@dataclass(frozen=True)
class Published:
    """A bundle under results/published/, and the edition that it ran."""

    manifest_sha256: str
    edition: str


@dataclass(frozen=True)
class KnownAnswer:
    """One line of known-answers.txt: an algorithm's inputs, then its result."""

    line: int
    algorithm: str
    fields: tuple[str, ...]


class Pins:
    """The pins/ folder under `root`. Each file is read when it is first needed."""

    def __init__(self, root: Path = ROOT) -> None:
        self.root = root
        self.folder = root / "pins"

    @cached_property
    def sources(self) -> dict[str, str]:
        """The SHA-256 of each WGSL file, by its path under wgsl/."""
        return dict(self._read("sources.json")["sources"])

    @cached_property
    def rows(self) -> dict[str, Row]:
        return {
            name: Row(OutputPin(r["sha256"], r["count"], r["flags"]), r["origin"], r.get("fnv1a"))
            for name, r in self._read("outputs.json")["rows"].items()
        }

    @cached_property
    def known_answers(self) -> tuple[KnownAnswer, ...]:
        lines = (self.folder / "known-answers.txt").read_text(encoding="utf-8-sig").splitlines()
        words = ((number, line.partition("#")[0].split()) for number, line in enumerate(lines, 1))
        return tuple(KnownAnswer(number, w[0], tuple(w[1:])) for number, w in words if w)

    @cached_property
    def editions(self) -> dict[str, SuitePins]:
        """The built-in suite as it is now, and as each release and published bundle had it."""
        names = sorted(path.stem for path in (self.folder / "editions").glob("*.json"))
        return {n: SuitePins.from_document(self._read(f"editions/{n}.json")) for n in names}

    @property
    def current(self) -> SuitePins:
        """The edition that this version of samebits runs."""
        if (name := self._index["current"]) not in self.editions:
            raise InputError(f"{self.folder / 'editions'}: the edition {name} is missing")
        return self.editions[name]

    @property
    def releases(self) -> dict[str, str]:
        """The edition of each release."""
        return dict(self._index["releases"])

    @property
    def published(self) -> dict[str, Published]:
        """Each results/published/NAME/evidence.zip, by NAME. Its signer's key.pub is beside it."""
        entries = self._index["published"].items()
        return {name: Published(e["manifestSha256"], e["edition"]) for name, e in entries}

    @cached_property
    def published_files(self) -> dict[str, str]:
        """The SHA-256 of each published bundle and key, by its path under results/published/."""
        return dict(self._read("published.json")["files"])

    @cached_property
    def logs(self) -> dict[str, dict[str, str]]:
        """The `signer` and the chain's `head` of each log in results/published/logs/."""
        return dict(self._read("logs.json")["logs"]) if (self.folder / "logs.json").exists() else {}

    @property
    def promised(self) -> dict[str, str]:
        """The editions that are kept for good, each with one release or bundle that has it."""
        bundles = {p.edition: f"the published bundle {name}" for name, p in self.published.items()}
        return bundles | {e: f"the release {name}" for name, e in reversed(self.releases.items())}

    @cached_property
    def _index(self) -> Any:
        return self._read("index.json")

    def _read(self, name: str) -> Any:
        path = self.folder / name
        try:
            document = json.loads(path.read_text(encoding="utf-8-sig"))
        except (OSError, ValueError) as error:
            raise InputError(f"{path}: {error}; restore it from the repository") from error
        if not isinstance(document, dict) or document.get("pinsVersion") != PINS_VERSION:
            raise InputError(f"{path}: not a pins file of version {PINS_VERSION}")
        return document
