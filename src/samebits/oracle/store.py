"""A model's oracles, kept beside it in NAME.oracles.json. docs/oracles.md gives the format."""

import json
import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from samebits.atomic import write_atomically
from samebits.errors import InputError
from samebits.evidence.format.documents import canonical, read_document
from samebits.oracle.platforms import Platform
from samebits.oracle.providers import Provider
from samebits.oracle.subject import Subject


@dataclass(frozen=True)
class Key:
    """All that must be equal for one digest to be held to another."""

    model_sha256: str
    precision: str
    provider: Provider
    inputs_sha256: str
    platform: Platform

    @classmethod
    def of(cls, subject: Subject, provider: Provider, platform: Platform) -> "Key":
        return cls(
            subject.model_sha256, subject.precision, provider, subject.inputs_sha256, platform
        )


@dataclass(frozen=True)
class Oracle:
    """`inputs` is the file that the inputs were read from, if they were not seeded."""

    key: Key
    output_sha256: str
    inputs: Path | None = field(compare=False)


class Store:
    def __init__(self, model: Path) -> None:
        self.path = model.with_suffix(".oracles.json")

    def read(self) -> list[Oracle]:
        if not self.path.exists():
            return []
        entries = read_document(self.path, "oracles")["oracles"]
        oracles = [self._oracle(entry) for entry in entries]
        if len({oracle.key for oracle in oracles}) < len(oracles):
            raise InputError(f"{self.path}: it has two oracles for one case; remove the wrong one")
        return oracles

    def find(self, key: Key) -> Oracle | None:
        return next((oracle for oracle in self.read() if oracle.key == key), None)

    def write(self, oracles: Sequence[Oracle]) -> None:
        """In an order that does not depend on who recorded first, so that copies merge well."""
        entries = sorted(map(self._entry, oracles), key=canonical)
        text = json.dumps({"oraclesVersion": 1, "oracles": entries}, indent=2, ensure_ascii=False)
        write_atomically(self.path, f"{text}\n".encode())

    def _oracle(self, entry: Mapping[str, Any]) -> Oracle:
        key = Key(
            entry["modelSha256"],
            entry["precision"],
            Provider(entry["provider"], entry["options"]),
            entry["inputsSha256"],
            Platform(entry["family"], entry["os"], entry["compiler"]),
        )
        inputs = self.path.parent / entry["inputs"] if entry["inputs"] else None
        return Oracle(key, entry["outputSha256"], inputs)

    def _entry(self, oracle: Oracle) -> dict[str, Any]:
        key, inputs = oracle.key, oracle.inputs
        return {
            "modelSha256": key.model_sha256,
            "precision": key.precision,
            "provider": key.provider.name,
            "options": dict(sorted(key.provider.options.items())),
            "inputs": inputs and Path(os.path.relpath(inputs, self.path.parent)).as_posix(),
            "inputsSha256": key.inputs_sha256,
            **vars(key.platform),
            "outputSha256": oracle.output_sha256,
        }
