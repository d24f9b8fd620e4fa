"""What goes into a bundle, and how it is written."""

import json
import os
import random
from dataclasses import replace

import jsonschema
import pytest
import rfc8785

from samebits.errors import InputError
from samebits.evidence.format import bundle as layout
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.deviations import load_exceptions
from samebits.evidence.format.documents import parse_canonical
from samebits.evidence.signing.sign import write_bundle
from samebits.evidence.verify.verification import verify_bundle
from samebits.plan import sha256_hex
from samebits.resources import ROOT
from tests.evidence.corpus import DIVERGED, DOUBLE, PLAN, PROBED, SAMPLES, excused, oracle
from tests.evidence.runs import BUILT_IN, GPU, INPUT, KEY, WRONG, Run, ended


def test_a_bundle_reads_back_as_it_was_written(tmp_path):
    written = replace(excused(), extras=PROBED.extras | oracle().extras).bundle()
    write_bundle(tmp_path / "evidence.zip", written, KEY)
    read = verify_bundle(tmp_path / "evidence.zip", SAMPLES["good"].policy).bundle
    assert read.members() == written.members()
    assert [read.plan(name) for name in BUILT_IN] == [case.plan for case in BUILT_IN.values()]


def test_a_bundle_is_never_overwritten(save):
    path = save(b"an earlier bundle")
    with pytest.raises(FileExistsError):
        write_bundle(path, Run().bundle(), KEY)
    assert [file.read_bytes() for file in path.parent.iterdir()] == [b"an earlier bundle"]


def test_nothing_is_left_of_a_write_that_is_cut_short(tmp_path, monkeypatch):
    def interrupt(_):
        assert not (tmp_path / "evidence.zip").exists()
        raise KeyboardInterrupt

    monkeypatch.setattr(os, "fsync", interrupt)
    with pytest.raises(KeyboardInterrupt):
        write_bundle(tmp_path / "evidence.zip", Run().bundle(), KEY)
    assert not list(tmp_path.iterdir())


def test_a_bundle_that_no_verifier_would_read_is_not_written(tmp_path):
    whole = Run().bundle()
    broken = replace(whole, files={n: data for n, data in whole.files.items() if n != PLAN})
    with pytest.raises(Rejected, match=PLAN):
        write_bundle(tmp_path / "evidence.zip", broken, KEY)
    assert not list(tmp_path.iterdir())


def test_a_large_output_is_kept_only_if_it_is_wrong(monkeypatch):
    right, wrong = (layout.blob_member(sha256_hex(data)) for data in (DOUBLE.data, WRONG))
    assert {right, wrong} <= DIVERGED.members().keys()
    monkeypatch.setattr(layout, "SMALL_OUTPUT", len(WRONG) - 1)
    assert {right, wrong} & DIVERGED.members().keys() == {wrong}


def test_a_withheld_input_takes_its_outputs_with_it():
    members = Run(extras={"withhold": {sha256_hex(INPUT)}}).members()
    assert not [name for name in members if name.startswith("blobs/")]
    assert json.loads(members["manifest.json"])["withheld"] == [sha256_hex(INPUT)]


def test_any_text_from_a_driver_can_be_signed(tmp_path):
    event = ended(compile_errors=["\ud800\0" + "x" * 9000] * 99)
    write_bundle(tmp_path / "evidence.zip", Run(events={("double", GPU): event}).bundle(), KEY)
    (cause,) = verify_bundle(tmp_path / "evidence.zip", SAMPLES["good"].policy).causes
    assert cause.code == "compile-error"


@pytest.mark.parametrize(
    ("member", "schema"),
    [(f"{name}.json", name) for name in ("manifest", "exceptions", "envelope")]
    + [("pins.json", "bundle-pins"), (PLAN, "plan")],
)
def test_a_second_validator_accepts_each_member(member, schema):
    members = replace(excused(), extras=PROBED.extras | oracle().extras).signed()
    definition = json.loads((ROOT / "schemas" / f"{schema}.schema.json").read_bytes())
    jsonschema.validate(json.loads(members[member]), definition)


def test_the_quick_check_of_canonical_json_agrees_with_rfc_8785():
    rng = random.Random(0)
    alphabet = '\0\b\t\n\x1f "/\\a\x7f\x80é\u2028\ud7ff\ue000\uffff\U00010000\U0001f600'

    def text():
        return "".join(rng.choices(alphabet, k=rng.randrange(3)))

    for _ in range(500):
        values = [text(), rng.randrange(1 - 2**53, 2**53), 10.0 ** rng.randrange(-9, 15), None]
        document = {text(): rng.choice(values) for _ in range(3)}
        right = rfc8785.dumps(document)
        assert parse_canonical(right, "it") == document
        near = json.dumps(document, ensure_ascii=False, separators=(",", ":"), sort_keys=True)
        if near.encode() != right:
            with pytest.raises(Rejected):
                parse_canonical(near.encode(), "it")


def test_deep_nesting_is_refused():
    with pytest.raises(Rejected):
        parse_canonical(b"[" * 100_000 + b"]" * 100_000, "it")


def test_an_exceptions_file_is_read_as_people_save_it(save):
    run = excused()
    document = json.loads(run.members()["exceptions.json"])
    text = "\ufeff" + json.dumps(document, indent=2).replace("\n", "\r\n")
    assert load_exceptions(save(text.encode(), "exceptions.json")) == run.exceptions


@pytest.mark.parametrize(
    "fields", [{"reason": " "}, {"evidenceUrl": "javascript:alert(1)"}, {"observedSha256": "*"}]
)
def test_an_exception_needs_its_hashes_a_reason_and_evidence(fields, save):
    document = json.loads(excused().members()["exceptions.json"])
    document["exceptions"][0].update(fields)
    with pytest.raises(InputError, match=next(iter(fields))):
        load_exceptions(save(json.dumps(document).encode(), "exceptions.json"))
