"""A receipt: a transcript, signed in the bundle's envelope. docs/receipts.md gives the format."""

import errno
import os
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from samebits.atomic import write_atomically
from samebits.errors import InputError
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.documents import check_signed, parse, parse_canonical, utc_now
from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.evidence.signing.keys import parse_public_key, public_line, trusted_fingerprint
from samebits.model.request import Response
from samebits.model.transcript import Sampling, Transcript
from samebits.terminal import printable
from samebits.version import VERSION

PREDICATE_TYPE = "urn:samebits:receipt:v1"
LARGEST_RECEIPT = 2**24  # Bytes: room for the longest context.

_SETTINGS = {
    "maxTokens": "max_tokens",
    "temperature": "temperature",
    "topK": "top_k",
    "topP": "top_p",
    "seed": "seed",
}


@dataclass(frozen=True)
class Receipt(Transcript):
    """A transcript that `signer`, a trusted key, signed. `time` is by the signer's own clock."""

    signer: str
    time: str


@dataclass(frozen=True)
class SignedResponse(Response):
    signer: str
    time: str


class Signable:
    def write_receipt(self, path, *, key=None):
        from samebits.evidence.signing.keys import signing_key
        write_receipt(Path(path), self, signing_key(Path(key) if key else None))


def sign_receipt(transcript: Transcript, key: Ed25519PrivateKey) -> bytes:
    predicate = {
        "receiptVersion": 1,
        "time": utc_now(),
        "tool": f"samebits/{VERSION}",
        "publicKey": public_line(key.public_key()).decode().strip(),
        "model": printable(transcript.model),
        "device": printable(transcript.device),
        "promptTokens": list(transcript.prompt_tokens),
        "settings": {k: getattr(transcript.sampling, name) for k, name in _SETTINGS.items()},
        "tokens": list(transcript.tokens),
        "logitsSha256": list(transcript.logits_sha256),
    }
    return Envelope.sign(Statement(transcript.files, PREDICATE_TYPE, predicate), key).to_bytes()


def open_receipt(data: bytes, trusted: Collection[str]) -> Receipt:
    """The receipt in `data`, if it is signed by a key with one of the `trusted` fingerprints."""
    envelope = _envelope(data)
    statement = envelope.open(_claimed_key(envelope), trusted, PREDICATE_TYPE)
    claim = statement.predicate
    check_signed(claim, "receipt", "the receipt", "receiptVersion")
    try:
        return Receipt(
            model=claim["model"],
            files=statement.subjects,
            device=claim["device"],
            prompt_tokens=tuple(claim["promptTokens"]),
            sampling=Sampling(**{name: claim["settings"][k] for k, name in _SETTINGS.items()}),
            tokens=tuple(claim["tokens"]),
            logits_sha256=tuple(claim["logitsSha256"]),
            signer=envelope.key_id,
            time=claim["time"],
        )
    except InputError as error:
        raise Rejected("malformed", f"the receipt is malformed: {error}") from error


def read_receipt(path: str | os.PathLike[str], *, key: str | os.PathLike[str]) -> Receipt:
    """The receipt at `path`, if `key` signed it: a public key's file, or a SHA256: fingerprint."""
    return open_receipt(receipt_bytes(Path(path)), [trusted_fingerprint(os.fspath(key))])


def receipt_bytes(path: Path) -> bytes:
    """The file, or enough of it to show that it is too large."""
    with path.open("rb") as file:
        return file.read(LARGEST_RECEIPT + 1)


def write_receipt(path: Path, transcript: Transcript, key: Ed25519PrivateKey) -> None:
    check_destination(path)
    write_atomically(path, sign_receipt(transcript, key))


def check_destination(path: Path) -> None:
    """A receipt replaces an earlier receipt, but never a file of another kind, such as the key."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(errno.EACCES, f"cannot write in {folder}", str(path))
    if path.exists() and not (path.is_file() and _is_spare(receipt_bytes(path))):
        raise InputError(f"{path}: it exists and is not a receipt; give the receipt another name")


def _is_spare(data: bytes) -> bool:
    with suppress(Rejected):
        return not data or PREDICATE_TYPE.encode() in _envelope(data).payload
    return False


def _envelope(data: bytes) -> Envelope:
    """The signature covers the payload alone, so the JSON around it may have been reformatted."""
    if len(data) > LARGEST_RECEIPT:
        raise Rejected("over-limit", f"it is past a receipt's limit of {LARGEST_RECEIPT} bytes")
    try:
        return Envelope.from_document(parse(data, "the receipt"), "the receipt")
    except InputError as error:
        raise Rejected("unreadable", str(error)) from error


def _claimed_key(envelope: Envelope) -> Ed25519PublicKey:
    """The key rides in the statement, so that a fingerprint is all that a verifier needs."""
    match parse_canonical(envelope.payload, "the statement"):
        case {"predicate": {"publicKey": str(line)}}:
            with suppress(InputError):
                return parse_public_key(line.encode(), "publicKey")
    raise Rejected("malformed", "the statement is not a receipt's: it has no usable publicKey")
