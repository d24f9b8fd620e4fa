"""`samebits.verify`: the command's verdict as a value, which no one can take for a pass."""

import inspect
import json
import pickle
import re
import shutil

import pytest

import samebits as sb
from samebits.cli.verify import command
from samebits.evidence.signing.keys import public_line
from samebits.resources import ROOT
from tests.evidence.corpus import DIVERGED, OWN, SAMPLES
from tests.evidence.runs import KEY, OTHER_SIGNER, SIGNER, TIME, Run

RECEIPT = ROOT / "examples/receipts/seeded-h100.json"
RECEIPT_KEY = RECEIPT.with_suffix(".pub")


@pytest.mark.parametrize("name", ["good", "divergence", "changed plan", "empty file", "no key"])
def test_only_a_pass_is_returned_or_true(name, save, cli, test_edition):
    sample = SAMPLES[name]
    path = save(sample.build())
    verdict = sb.verify(path, key=sample.keys, check=False)
    assert (bool(verdict), verdict.exit_code) == (name == "good", sample.exit_code)
    assert (verdict.kind, {cause.code for cause in verdict.causes}) == ("bundle", sample.codes)
    authentic = (SIGNER, TIME) if sample.exit_code in (0, 3) else (None, None)
    assert (verdict.signer, verdict.time) == authentic
    keys = [f"--key={key}" for key in sample.keys]
    assert json.loads(cli("verify", path, *keys, "--json")[1]) == verdict.document

    if name == "good":
        assert sb.verify(path, key=sample.keys) == verdict
        assert cli("verify", path, *keys)[1] == f"{verdict}\n"
    else:
        with pytest.raises(sb.NotVerified, match=sample.says) as raised:
            sb.verify(path, key=sample.keys)
        assert pickle.loads(pickle.dumps(raised.value)).verdict == verdict
        assert raised.value.exit_code == sample.exit_code


def test_trust_is_never_implied(save, test_edition):
    path = save(Run().zip())
    with pytest.raises(TypeError, match="key"):
        sb.verify(path)
    assert not sb.verify(path, key=[], check=False)
    assert not sb.verify(path, key=OTHER_SIGNER, check=False)
    file = save(public_line(KEY.public_key()), "key.pub")
    assert all(sb.verify(str(path), key=k) for k in (file, str(file), iter([OTHER_SIGNER, file])))


def test_a_string_is_one_demand_and_not_its_letters(save, test_edition):
    path = save(Run().zip())
    assert sb.verify(path, key=SIGNER, require="Test GPU")
    assert not sb.verify(path, key=SIGNER, require="UPG", check=False)


@pytest.mark.parametrize(
    ("options", "says"),
    [
        ({"require": ""}, "--require is empty"),
        ({"pins": "absent.json"}, "absent.json"),
        ({"tsa_root": ""}, "directory"),
        ({"adapter": "x"}, "--adapter needs --replay"),
    ],
)
def test_wrong_usage_is_no_verdict(options, says, save, test_edition):
    with pytest.raises(sb.SamebitsError, match=says) as raised:
        sb.verify(save(DIVERGED.zip()), key=SIGNER, check=False, **options)
    assert not isinstance(raised.value, sb.NotVerified)


@pytest.mark.parametrize("options", [{"steps": "1:2"}, {"replay": True, "outputs": "out.npz"}])
def test_a_mistyped_path_is_not_taken_for_a_wrong_option(options, tmp_path):
    verdict = sb.verify(tmp_path / "absent", key=SIGNER, check=False, **options)
    assert (verdict.exit_code, verdict.causes[0].code) == (2, "unreadable")


def test_it_says_whether_it_replayed(save):
    path = save(OWN.zip())
    assert not sb.verify(path, key=SIGNER).replayed
    assert sb.verify(path, key=SIGNER, replay=True, adapter="lavapipe").replayed
    verdict = sb.verify(path, key=SIGNER, replay=True, adapter="no such", check=False)
    assert (bool(verdict), verdict.replayed, verdict.causes[0].code) == (False, False, "replay")


def test_a_receipt_gets_the_same_kind_of_verdict(save, tmp_path):
    verdict = sb.verify(RECEIPT, key=RECEIPT_KEY)
    assert (verdict.kind, verdict.replayed, verdict.headline[:9]) == ("receipt", False, "AUTHENTIC")
    assert str(RECEIPT_KEY) in str(verdict)
    with pytest.raises(sb.NotVerified, match="another key"):
        sb.verify(RECEIPT, key=SIGNER)
    with pytest.raises(sb.NotVerified, match="cannot be replayed"):
        sb.verify(RECEIPT, key=RECEIPT_KEY, replay=True, model=tmp_path / "absent")
    with pytest.raises(sb.NotVerified, match="not valid JSON"):
        sb.verify(save(b"", "empty.json"), key=SIGNER)


def test_every_option_of_the_command_is_a_keyword():
    ours, theirs = (inspect.signature(f).parameters.keys() for f in (sb.verify, command))
    assert (ours - theirs, theirs - ours) == ({"check"}, {"as_json"})


def test_the_example_in_the_docs_runs(tmp_path, monkeypatch, capsys):
    published = ROOT / "results/published/nvidia-h100"
    shutil.copy(published / "evidence.zip", tmp_path)
    shutil.copy(published / "key.pub", tmp_path / "signer.pub")
    monkeypatch.chdir(tmp_path)
    (code,) = re.findall(r"```python\n(.*?)```", (ROOT / "docs/verifying.md").read_text(), re.S)
    exec(code)
    lines = capsys.readouterr().out.splitlines()
    assert [line.split()[0] for line in lines] == ["Verified:", "require"]
