"""A case under the `oracle` contract: a model on an opaque accelerator. It has no plan."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from samebits.evidence.format.records import Outcome, text_order


@dataclass(frozen=True)
class OracleRecord:
    """`expected_sha256` is the digest stored for (family, os, compiler), if there is one.

    `engaged` says that the provider itself ran the model's nodes. `details` is for people: the
    provider's options, the profile's counts, the CPU's digest and time.
    """

    kernel: str
    host: str
    family: str
    os: str
    compiler: str
    provider: str
    precision: str
    model_sha256: str
    inputs_sha256: str
    expected_sha256: str | None
    output_sha256: str | None
    engaged: bool
    reason: str | None = None
    details: Mapping[str, str | int | bool] = field(default_factory=dict, hash=False)

    @property
    def outcome(self) -> Outcome:
        """With no digest for this family there is no oracle, which is a skip and never a pass."""
        if self.expected_sha256 is None:
            return "skip"
        return "pass" if self.engaged and self.output_sha256 == self.expected_sha256 else "fail"

    @property
    def order(self) -> tuple[bytes, ...]:
        return text_order(self.kernel), text_order(self.host)

    def document(self) -> dict[str, Any]:
        document = {key: getattr(self, name) for name, key in _KEYS.items()}
        return document | {
            "contract": "oracle",
            "outcome": self.outcome,
            "details": dict(self.details),
        }

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> OracleRecord:
        return cls(**{name: document[key] for name, key in _KEYS.items()})


_KEYS = {name: name.replace("_sha", "Sha") for name in OracleRecord.__dataclass_fields__}
