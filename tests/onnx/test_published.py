"""Real models, from Hugging Face: the published receipt, and the example's suite."""

import subprocess
import sys
from pathlib import Path

import pytest

import samebits as sb
from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.resources import ROOT

EXAMPLE = ROOT / "examples/onnx"


@pytest.mark.long
def test_the_examples_suite_gives_a_small_bundle_that_names_its_model(tmp_path):
    run = [sys.executable, "-m", "samebits", "run", EXAMPLE, "--adapter", "lavapipe"]
    bundle = tmp_path / subprocess.check_output(run, cwd=tmp_path, text=True).splitlines()[-1]
    assert Path(bundle).stat().st_size < 5_000_000
    key = fingerprint(signing_key(None).public_key())
    verdict = sb.verify(bundle, key=key, replay=True, adapter="lavapipe")
    assert verdict.headline.endswith(":onnx/model.onnx on Hugging Face, imported afresh.")
