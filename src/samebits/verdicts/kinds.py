"""The kinds of evidence, and which of them a path holds."""

import json
from dataclasses import dataclass, replace
from importlib import import_module
from pathlib import Path

from samebits.errors import InputError
from samebits.evidence.format.bundle import ENVELOPE, MANIFEST, PINS
from samebits.evidence.format.claims import CLAIMS
from samebits.evidence.signing.receipts import claimed_type, receipt_bytes
from samebits.training.format.files import is_log
from samebits.training.format.replays import holds_replays
from samebits.verdicts.request import Request
from samebits.verdicts.verdict import Verdict

_MEMBERS = (ENVELOPE, MANIFEST, PINS)


@dataclass(frozen=True)
class Kind:
    """`options` are the fields of a `Request` that it acts on, besides `key`."""

    name: str
    options: tuple[str, ...]
    noun: str = ""

    def judge(self, path: Path, request: Request) -> Verdict:
        """Its module loads only now, so that no kind pays for another's imports."""
        verdict: Verdict = import_module(f"{__package__}.{self.name}").judge(path, request)
        return verdict


_TRUST = ("require", "pins", "allow_exceptions", "tsa_root")
BUNDLE = Kind("bundle", (*_TRUST, "replay", "adapter", "inputs", "model", "report", "grid"))
RECEIPT = Kind("receipt", ("replay", "adapter", "model", "report"))
INFERENCE = Kind(
    "inference",
    ("replay", "adapter", "model", "inputs", "outputs", "report"),
    "receipt of an ONNX model",
)
_CHOICES = ("steps", "sample", "timeout")
LOG = Kind("log", ("replay", "adapter", "inputs", *_CHOICES, "report"), "training log")
REPLAYS = Kind("replays", ("tsa_root", "report"), "bundle of a log's replays")

_CLAIMED = {kind.name: kind for kind in (RECEIPT, INFERENCE)}
# A file that is no known claim is refused, and that must not be taken for a wrong option.
_UNKNOWN = replace(INFERENCE, noun="receipt")


def kind_of(path: Path) -> Kind:
    """A receipt is a JSON object. One that was put in a zip's place must not pass for a bundle."""
    if path.name in _MEMBERS and all(path.with_name(name).is_file() for name in _MEMBERS):
        raise InputError(f"{path}: this is one member of a bundle; give the folder that it is in")
    if is_log(path):
        return LOG
    if not path.is_file() or path.suffix.lower() == ".zip":
        return _kind_of_bundle(path)
    with path.open("rb") as file:
        start = file.read(256)
    text = start.decode(json.detect_encoding(start), "replace").lstrip()
    named_so = path.suffix.lower() == ".json" and not text.startswith("PK")
    if not (named_so or text.startswith("{")):
        return _kind_of_bundle(path)
    claim = CLAIMS.get(claimed_type(receipt_bytes(path)))
    return _CLAIMED[claim.kind] if claim else _UNKNOWN


def _kind_of_bundle(path: Path) -> Kind:
    return REPLAYS if holds_replays(path) else BUNDLE
