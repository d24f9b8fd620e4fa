"""Signs a bundle and writes it as a zip."""

import io
import zipfile
from collections.abc import Mapping
from pathlib import Path

from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey

from samebits.atomic import write_atomically
from samebits.evidence.format.archive import check_limits
from samebits.evidence.format.bundle import ENVELOPE, PUBLIC_KEY, TIMESTAMP, Bundle, type_of
from samebits.evidence.format.contents import read_contents
from samebits.evidence.format.documents import utc_now
from samebits.evidence.signing.envelope import Envelope, Statement
from samebits.evidence.signing.keys import public_line
from samebits.evidence.signing.timestamp import request_token
from samebits.plan import sha256_hex
from samebits.version import VERSION


def write_bundle(
    path: Path, bundle: Bundle, key: Ed25519PrivateKey, *, tsa_url: str | None = None
) -> None:
    """Writes the zip whole or not at all, never over another, and only if it can be read back."""
    members = bundle.members()
    read_contents(members)
    signed = sign_members(members, key, tsa_url=tsa_url)
    check_limits([(name, len(data)) for name, data in signed.items()])
    write_atomically(path, zip_members(signed), replace=False)


def sign_members(
    members: Mapping[str, bytes],
    key: Ed25519PrivateKey,
    *,
    tsa_url: str | None = None,
    time: str | None = None,
) -> dict[str, bytes]:
    """The members, with the public key, the envelope and any time stamp added."""
    signed = {**members, PUBLIC_KEY: public_line(key.public_key())}
    subjects = {name: sha256_hex(data) for name, data in signed.items()}
    predicate = {"time": time or utc_now(), "tool": f"samebits/{VERSION}"}
    envelope = Envelope.sign(Statement(subjects, type_of(members), predicate), key)
    signed[ENVELOPE] = envelope.to_bytes()
    if tsa_url:
        signed[TIMESTAMP] = request_token(tsa_url, envelope.signature)
    return signed


def zip_members(members: Mapping[str, bytes]) -> bytes:
    """A zip that depends on the members alone: no clock, owner or platform shows in it."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name in sorted(members, key=lambda name: ("/" in name, name)):
            entry = zipfile.ZipInfo(name)
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            archive.writestr(entry, members[name], zipfile.ZIP_DEFLATED)
    return stream.getvalue()
