"""RFC 3161, against a local `openssl ts`."""

import json
import random
import sys
from datetime import UTC, datetime, timedelta

import pytest

from samebits.evidence.format.causes import Rejected
from samebits.evidence.signing.envelope import Envelope
from samebits.evidence.signing.sign import sign_members, write_bundle, zip_members
from samebits.evidence.signing.timestamp import TimestampError, check_token
from tests.evidence.runs import KEY, SIGNER, TIME, Run
from tests.evidence.signing.authority import Authority, serving


@pytest.fixture(scope="module")
def authority(tmp_path_factory):
    return Authority(tmp_path_factory.mktemp("authority"))


@pytest.fixture(scope="module")
def stamped(authority):
    """The members of a bundle whose signer claims `TIME`, stamped now."""
    with serving(authority.reply) as url:
        return sign_members(Run().members(), KEY, tsa_url=url, time=TIME)


@pytest.fixture
def verify(cli, save, test_edition):
    def run(members, *arguments):
        path = save(zip_members(members))
        code, out, err = cli("verify", path, "--key", SIGNER, "--json", *arguments)
        return code, json.loads(out) if out else err

    return run


def signature_of(members):
    return Envelope.from_document(json.loads(members["envelope.json"]), "envelope").signature


def test_the_authority_gives_the_time_only_under_its_root(verify, stamped, authority):
    code, verdict = verify(stamped, "--tsa-root", authority.root)
    assert (code, verdict["timeSource"]) == (0, "authority")
    assert abs(datetime.fromisoformat(verdict["time"]) - datetime.now(UTC)) < timedelta(hours=1)

    code, verdict = verify(stamped)
    assert (code, verdict["timeSource"], verdict["time"]) == (0, "unchecked token", TIME)


@pytest.mark.parametrize("chain", [("middle", "root"), ("root", "middle")])
def test_certificates_may_come_in_any_order(chain, verify, authority, tmp_path):
    """One of the two, at least, is not the order of DER."""
    with serving(lambda query: authority.reply(query, chain)) as url:
        members = sign_members(Run().members(), KEY, tsa_url=url)
    code, verdict = verify(members, "--tsa-root", authority.root)
    assert (code, verdict["timeSource"]) == (0, "authority")
    assert verify(members, "--tsa-root", Authority(tmp_path).root)[0] == 1


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_root_may_be_saved_on_windows(encoding, verify, stamped, authority, tmp_path):
    (root := tmp_path / "root.pem").write_text(authority.root.read_text(), encoding, newline="\r\n")
    assert verify(stamped, "--tsa-root", root)[0] == 0


def test_openssl_accepts_the_token(stamped, authority):
    (authority.folder / "timestamp.tsr").write_bytes(stamped["timestamp.tsr"])
    (authority.folder / "signature").write_bytes(signature_of(stamped))
    said = authority.openssl("ts -verify -in timestamp.tsr -data signature -CAfile root.pem")
    assert b"Verification: OK" in said


def test_another_root_is_refused(verify, stamped, tmp_path):
    code, verdict = verify(stamped, "--tsa-root", Authority(tmp_path).root)
    assert (code, verdict["causes"][0]["code"]) == (1, "bad-timestamp")


def test_a_root_demands_a_token(verify, authority):
    code, verdict = verify(Run().signed(), "--tsa-root", authority.root)
    assert code == 1
    assert "no time stamp" in verdict["causes"][0]["message"]


def test_a_token_cannot_move_to_another_bundle(verify, stamped, authority):
    other = Run(time="2020-01-01T00:00:00Z").signed() | {"timestamp.tsr": stamped["timestamp.tsr"]}
    for arguments in ([], ["--tsa-root", authority.root]):
        code, verdict = verify(other, *arguments)
        assert (code, verdict["causes"][0]["code"]) == (1, "bad-timestamp")


def test_a_backdated_token_is_refused(verify, stamped, authority):
    time = check_token(stamped["timestamp.tsr"], signature_of(stamped), authority.root)
    real = datetime.fromisoformat(time)
    old, new = (f"{t:%Y%m%d%H%M%SZ}".encode() for t in (real, real + timedelta(seconds=1)))
    token = stamped["timestamp.tsr"].replace(old, new)
    assert token != stamped["timestamp.tsr"]
    assert verify(stamped | {"timestamp.tsr": token}, "--tsa-root", authority.root)[0] == 1


def test_no_damage_to_a_token_crashes_or_changes_the_time(stamped, authority):
    token, signature, rng = stamped["timestamp.tsr"], signature_of(stamped), random.Random(0)
    time = check_token(token, signature, authority.root)
    refusals = 0
    for at in range(len(token)):
        damaged = token[:at] + bytes([token[at] ^ 1 << rng.randrange(8)]) + token[at + 1 :]
        try:
            assert check_token(damaged, signature, authority.root) == time
        except Rejected:
            refusals += 1
    assert refusals > len(token) * 0.9


def test_a_root_that_is_no_certificate_is_wrong_usage(verify, stamped, save, tmp_path):
    code, error = verify(stamped, "--tsa-root", save(b"text", "root.txt"))
    assert (code, "root.txt: --tsa-root takes certificates" in error) == (2, True)
    assert verify(stamped, "--tsa-root", tmp_path / "absent.pem")[0] == 2


def test_only_a_root_needs_the_extra(verify, stamped, authority, monkeypatch):
    monkeypatch.setitem(sys.modules, "rfc3161_client", None)
    assert verify(stamped)[0] == 0
    code, error = verify(stamped, "--tsa-root", authority.root)
    assert (code, "`timestamp` extra" in error) == (2, True)


@pytest.mark.parametrize("answer", ["error", "text", "stale", "refusal"])
def test_no_bundle_is_written_without_the_token_that_was_asked_for(answer, stamped, tmp_path):
    refusal = bytes.fromhex("30053003020102")
    body = {"text": b"<html>", "stale": stamped["timestamp.tsr"], "refusal": refusal}.get(answer)
    with serving(lambda _: body) as url, pytest.raises(TimestampError, match="gave no token"):
        write_bundle(tmp_path / "evidence.zip", Run().bundle(), KEY, tsa_url=url)
    assert not list(tmp_path.iterdir())
