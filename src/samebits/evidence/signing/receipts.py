"""A claim that is signed as one file: an envelope whose statement carries the signer's key."""

import errno
import os
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from samebits.errors import InputError
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.claims import CLAIMS, is_later
from samebits.evidence.format.documents import (
    check_schema,
    check_signed,
    parse,
    parse_canonical,
    utc_now,
)
from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.evidence.signing.keys import parse_public_key, public_line
from samebits.version import VERSION

LARGEST_RECEIPT = 2**24  # Bytes: room for the longest context.


@dataclass(frozen=True)
class Signed:
    """A statement that fits its schema, and the trusted key that signed it."""

    statement: Statement
    signer: str

    @property
    def time(self) -> str:
        """By the signer's own clock."""
        return str(self.statement.predicate["time"])


def sign_claim(
    predicate_type: str,
    subjects: Mapping[str, str],
    predicate: Mapping[str, Any],
    key: Ed25519PrivateKey,
) -> bytes:
    """Adds `time`, `tool` and `publicKey`. It signs nothing that a verifier would refuse."""
    public = public_line(key.public_key()).decode().strip()
    whole = {"time": utc_now(), "tool": f"samebits/{VERSION}", "publicKey": public, **predicate}
    check_schema(whole, CLAIMS[predicate_type].schema, "a receipt cannot hold this")
    data = Envelope.sign(Statement(subjects, predicate_type, whole), key).to_bytes()
    if len(data) > LARGEST_RECEIPT:
        raise InputError(f"the receipt would be past the limit of {LARGEST_RECEIPT} bytes")
    return data


def open_claim(data: bytes, trusted: Collection[str], types: Collection[str]) -> Signed:
    """The claim in `data`, if it is of one of these `types` and a `trusted` key signed it."""
    envelope = _envelope(data)
    found = _type_of(envelope)
    statement = envelope.open(_claimed_key(envelope), trusted, *types, *[found] * is_later(found))
    if is_later(found):
        raise Rejected("newer-version", f"the receipt is of the kind {found}; upgrade samebits")
    check_signed(statement.predicate, CLAIMS[found].schema, "the receipt", CLAIMS[found].version)
    return Signed(statement, envelope.key_id)


def claimed_type(data: bytes) -> str:
    """The `predicateType` that it gives itself, which nothing has vouched for; or else ""."""
    with suppress(Rejected):
        return _type_of(_envelope(data))
    return ""


def receipt_bytes(path: Path) -> bytes:
    """The file, or enough of it to show that it is too large."""
    with path.open("rb") as file:
        return file.read(LARGEST_RECEIPT + 1)


def check_destination(path: Path) -> None:
    """A receipt replaces an earlier receipt, but never a file of another kind, such as the key."""
    folder = next(parent for parent in path.absolute().parents if parent.exists())
    if not (folder.is_dir() and os.access(folder, os.W_OK)):
        raise OSError(errno.EACCES, f"cannot write in {folder}", str(path))
    if path.exists() and not (path.is_file() and _is_spare(receipt_bytes(path))):
        raise InputError(f"{path}: it exists and is not a receipt; give the receipt another name")


def _is_spare(data: bytes) -> bool:
    claim = CLAIMS.get(claimed_type(data))
    return not data or bool(claim and claim.kind in ("receipt", "inference"))


def _envelope(data: bytes) -> Envelope:
    """The signature covers the payload alone, so the JSON around it may have been reformatted."""
    if len(data) > LARGEST_RECEIPT:
        raise Rejected("over-limit", f"it is past a receipt's limit of {LARGEST_RECEIPT} bytes")
    try:
        document = parse(data, "the receipt")
        if cure := _cure_for_an_answer(document):
            raise Rejected("malformed", f"this is a server's whole answer, not a receipt; {cure}")
        return Envelope.from_document(document, "the receipt")
    except InputError as error:
        raise Rejected("unreadable", str(error)) from error


def _cure_for_an_answer(document: object) -> str | None:
    """The receipt is not taken out of one, since a pass would seem to cover the text beside it."""
    match document:
        case {"receipt": dict()}:
            return "save its `receipt` field as a file, and verify that"
        case {"receipts": list()}:
            return "save each item of its `receipts` field as a file, and verify those"
        case {"choices": list()}:
            return "ask with `receipt: true`, and save the answer's `receipt` field as a file"
    return None


def _type_of(envelope: Envelope) -> str:
    with suppress(InputError):
        match parse(envelope.payload, "the statement"):
            case {"predicateType": str(found)}:
                return found
    return ""


def _claimed_key(envelope: Envelope) -> Ed25519PublicKey:
    """The key rides in the statement, so that a fingerprint is all that a verifier needs."""
    match parse_canonical(envelope.payload, "the statement"):
        case {"predicate": {"publicKey": str(line)}}:
            with suppress(InputError):
                return parse_public_key(line.encode(), "publicKey")
    raise Rejected("malformed", "the statement is not a receipt's: it has no usable publicKey")
