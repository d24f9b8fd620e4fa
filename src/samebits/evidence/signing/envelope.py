"""An in-toto Statement v1 in a DSSE envelope, signed with ed25519. Any predicate fits."""

import base64
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from cryptography.exceptions import InvalidSignature
from cryptography.hazmat.primitives.asymmetric.ed25519 import Ed25519PrivateKey, Ed25519PublicKey

from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.documents import canonical, check_signed, parse_canonical
from samebits.evidence.signing.keys import SMALL_ORDER, fingerprint, has_small_order

PAYLOAD_TYPE = "application/vnd.in-toto+json"
STATEMENT_TYPE = "https://in-toto.io/Statement/v1"


@dataclass(frozen=True)
class Statement:
    """`subjects` gives the SHA-256 of each thing that the statement is about, by its name."""

    subjects: Mapping[str, str] = field(hash=False)
    predicate_type: str
    predicate: Mapping[str, Any] = field(hash=False)


@dataclass(frozen=True)
class Envelope:
    payload: bytes = field(repr=False)
    key_id: str
    signature: bytes = field(repr=False)

    @classmethod
    def sign(cls, statement: Statement, key: Ed25519PrivateKey) -> "Envelope":
        subjects = sorted(statement.subjects.items())
        payload = canonical(
            {
                "_type": STATEMENT_TYPE,
                "subject": [{"name": name, "digest": {"sha256": h}} for name, h in subjects],
                "predicateType": statement.predicate_type,
                "predicate": dict(statement.predicate),
            }
        )
        return cls(payload, fingerprint(key.public_key()), key.sign(signed_bytes(payload)))

    def to_bytes(self) -> bytes:
        signature = {"keyid": self.key_id, "sig": base64.b64encode(self.signature).decode()}
        payload = base64.b64encode(self.payload).decode()
        return canonical(
            {"payloadType": PAYLOAD_TYPE, "payload": payload, "signatures": [signature]}
        )

    @classmethod
    def from_document(cls, document: Any, name: str) -> "Envelope":
        """Nothing in the result is to be believed until `open` has returned."""
        check_signed(document, "envelope", name)
        (signature,) = document["signatures"]
        payload = _decode(document["payload"], name)
        return cls(payload, signature["keyid"], _decode(signature["sig"], name))

    def open(self, key: Ed25519PublicKey, trusted: Collection[str], *kinds: str) -> Statement:
        """The statement, if it is of these `kinds`, and `key` signed it and is `trusted`."""
        signer = fingerprint(key)
        if has_small_order(key):
            raise Rejected("bad-signature", f"its key {signer} {SMALL_ORDER}")
        if not trusted:
            cure = "if the signer confirms that fingerprint, pass it as --key"
            raise Rejected("no-key", f"no key is trusted. It claims the key {signer}; {cure}")
        if signer not in trusted:
            wanted = " or ".join(sorted(trusted)) if len(trusted) < 4 else "any key given"
            raise Rejected("other-key", f"it is signed with another key: {signer}, not {wanted}")
        try:
            key.verify(self.signature, signed_bytes(self.payload))
        except InvalidSignature:
            raise Rejected("bad-signature", f"its signature is not that of {signer}") from None
        if self.key_id != signer:
            raise Rejected("bad-signature", f"its signature's keyid is not {signer}")
        document = parse_canonical(self.payload, "the statement")
        check_signed(document, "statement", "the statement")
        subjects = {s["name"]: s["digest"]["sha256"] for s in document["subject"]}
        if len(subjects) < len(document["subject"]):
            raise Rejected("malformed", "the statement names a subject twice")
        if (found := document["predicateType"]) not in kinds:
            raise Rejected("malformed", f"the statement is of the kind {found}, not {kinds[0]}")
        return Statement(subjects, found, document["predicate"])


def signed_bytes(payload: bytes) -> bytes:
    """DSSE's pre-authentication encoding of an in-toto payload."""
    return b"DSSEv1 %d %s %d %s" % (len(PAYLOAD_TYPE), PAYLOAD_TYPE.encode(), len(payload), payload)


def _decode(text: str, name: str) -> bytes:
    """DSSE allows either alphabet of RFC 4648, and URL-safe encoders often drop the padding.

    Base64 has spare bits, so only what an encoder would write is taken: an edit is then refused.
    """
    with suppress(ValueError):
        data = base64.b64decode(text.replace("-", "+").replace("_", "/") + "=" * (-len(text) % 4))
        for spelling in base64.b64encode(data), base64.urlsafe_b64encode(data):
            if text.encode() in (spelling, spelling.rstrip(b"=")):
                return data
    raise Rejected("malformed", f"{name} holds text that is not standard or URL-safe base64")
