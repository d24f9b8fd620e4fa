"""Other people's tools accept our envelope, and refuse it once it is changed."""

import base64
import json
import subprocess

import pytest
from cryptography.hazmat.primitives import serialization
from securesystemslib import dsse
from securesystemslib.exceptions import VerificationError
from securesystemslib.signer import SSlibKey

from samebits.evidence.signing.envelope import signed_bytes
from samebits.plan import sha256_hex
from tests.evidence.runs import KEY, OTHER_KEY, SIGNER, Run

MEMBERS = Run().signed()
ENVELOPE = json.loads(MEMBERS["envelope.json"])
PAYLOAD = base64.b64decode(ENVELOPE["payload"])
CASES = [(KEY, PAYLOAD, True), (OTHER_KEY, PAYLOAD, False), (KEY, PAYLOAD[:-1] + b" ", False)]
IDS = ["whole", "another key", "changed"]


@pytest.mark.parametrize(("key", "payload", "accepted"), CASES, ids=IDS)
def test_openssl(key, payload, accepted, save):
    kind = ENVELOPE["payloadType"].encode()
    message = b" ".join([b"DSSEv1", b"%d" % len(kind), kind, b"%d" % len(payload), payload])
    pem = key.public_key().public_bytes(
        serialization.Encoding.PEM, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    signature = base64.b64decode(ENVELOPE["signatures"][0]["sig"])
    command = ["openssl", "pkeyutl", "-verify", "-pubin", "-rawin", "-inkey", save(pem, "pem")]
    command += ["-in", save(message, "message"), "-sigfile", save(signature, "signature")]
    said = subprocess.run(command, capture_output=True, text=True).stdout.strip()
    assert said == f"Signature {'Verified Successfully' if accepted else 'Verification Failure'}"


@pytest.mark.parametrize(("key", "payload", "accepted"), CASES, ids=IDS)
def test_securesystemslib(key, payload, accepted):
    envelope = dsse.Envelope.from_dict(json.loads(MEMBERS["envelope.json"]))
    assert envelope.pae() == signed_bytes(PAYLOAD)
    envelope.payload = payload
    keys = [SSlibKey.from_crypto(key.public_key(), keyid=SIGNER)]
    if accepted:
        assert list(envelope.verify(keys, 1)) == [SIGNER]
    else:
        with pytest.raises(VerificationError):
            envelope.verify(keys, 1)


def test_the_statement_names_every_other_member():
    statement = json.loads(PAYLOAD)
    assert statement["_type"] == "https://in-toto.io/Statement/v1"
    assert {s["name"]: s["digest"]["sha256"] for s in statement["subject"]} == {
        name: sha256_hex(data) for name, data in MEMBERS.items() if name != "envelope.json"
    }
