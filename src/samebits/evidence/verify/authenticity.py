"""Who signed a bundle, and whether its members are exactly those that they signed."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PublicKey

from samebits.errors import InputError
from samebits.evidence.format.archive import Archive
from samebits.evidence.format.bundle import (
    ENVELOPE,
    EXCEPTIONS,
    LATER_MEMBERS,
    LATER_TYPE,
    MANIFEST,
    PINS,
    PREDICATE_TYPE,
    PUBLIC_KEY,
    TIMESTAMP,
    named_hash,
)
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.documents import check_signed, parse_canonical
from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.evidence.signing.keys import fingerprint, parse_public_key
from samebits.evidence.signing.timestamp import LARGEST_TOKEN

# These are read before the signature is checked, so they have limits of their own.
_LARGEST = {ENVELOPE: 2**22, PUBLIC_KEY: 2**10, TIMESTAMP: LARGEST_TOKEN}


@dataclass(frozen=True)
class Authentic:
    """The members that a trusted key signed. `token` is the time stamp, which it did not sign."""

    envelope: Envelope
    statement: Statement
    members: Mapping[str, bytes] = field(hash=False, repr=False)
    token: bytes | None = field(repr=False)


def authenticate(archive: Archive, trusted: Collection[str]) -> Authentic:
    """Checks the signature first, so that nothing else of an untrusted bundle is even inflated."""
    document = parse_canonical(_read_early(archive, ENVELOPE), ENVELOPE)
    envelope = Envelope.from_document(document, ENVELOPE)
    key = _public_key(archive, envelope, trusted)
    statement = envelope.open(key, trusted, PREDICATE_TYPE, LATER_TYPE)
    check_signed(statement.predicate, "predicate", "the statement's predicate")

    subjects = statement.subjects
    for name in sorted(subjects.keys() - archive.sizes.keys()):
        raise Rejected("missing-member", f"the member {name} is missing")
    for name in sorted(archive.sizes.keys() - subjects.keys() - {ENVELOPE, TIMESTAMP}):
        raise Rejected("added-member", f"the member {name} was added after it was signed")
    later = LATER_MEMBERS if statement.predicate_type == LATER_TYPE else ()
    named = MANIFEST, PINS, EXCEPTIONS, PUBLIC_KEY, *later
    for name, sha256 in subjects.items():
        if name not in named and named_hash(name) != sha256:
            raise Rejected("malformed", f"the member {name} has a name that the format rules out")
    members = {name: archive.read(name, sha256) for name, sha256 in subjects.items()}
    token = _read_early(archive, TIMESTAMP) if TIMESTAMP in archive.sizes else None
    return Authentic(envelope, statement, members, token)


def _read_early(archive: Archive, name: str) -> bytes:
    if name not in archive.sizes:
        nested = any(other.endswith(f"/{name}") for other in archive.sizes)
        hint = "; there is one in a folder, but a bundle has it at the top" if nested else ""
        raise Rejected("missing-member", f"the member {name} is missing{hint}")
    if archive.sizes[name] > _LARGEST[name]:
        raise Rejected("over-limit", f"{name} is past its size limit of {_LARGEST[name]} bytes")
    return archive.read(name)


def _public_key(archive: Archive, envelope: Envelope, trusted: Collection[str]) -> Ed25519PublicKey:
    changed = Rejected("changed-member", f"the member {PUBLIC_KEY} was changed after it was signed")
    data = _read_early(archive, PUBLIC_KEY)
    try:
        key = parse_public_key(data, PUBLIC_KEY)
    except InputError as error:
        raise changed from error
    if envelope.key_id in trusted and fingerprint(key) not in trusted:
        raise changed
    return key
