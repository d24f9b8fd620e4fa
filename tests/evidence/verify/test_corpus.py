"""Each sample of the corpus gets its verdict, from the command itself."""

import json
from typing import get_args

import pytest

from samebits.evidence.format.causes import CauseCode, RejectionCode
from tests.evidence.corpus import SAMPLES


@pytest.mark.parametrize("name", SAMPLES)
def test_verdict(name, cli, save, test_edition):
    sample = SAMPLES[name]
    arguments = ["verify", save(sample.build()), *["--allow-exceptions"] * sample.allow_exceptions]
    arguments += [f"--key={key}" for key in sample.keys]
    arguments += [f"--require={text}" for text in sample.require]
    for suite in sample.pins:
        arguments += ["--pins", save(json.dumps(suite.document()).encode(), "mine.pins.json")]

    code, out, _ = cli(*arguments, "--json")
    verdict = json.loads(out)
    assert {cause["code"] for cause in verdict["causes"]} == sample.codes, verdict["causes"]
    assert code == verdict["exitCode"] == sample.exit_code
    assert sample.says in "\n".join(cause["message"] for cause in verdict["causes"])

    code, out, err = cli(*arguments)
    assert code == sample.exit_code
    assert sample.says in out + err
    assert ("Verified" in out) == (code == 0)


def test_every_cause_that_one_bundle_can_show_has_a_sample():
    codes = {*get_args(RejectionCode), *get_args(CauseCode)} - {"replay", "conflict"}
    assert {code for sample in SAMPLES.values() for code in sample.codes} == codes
