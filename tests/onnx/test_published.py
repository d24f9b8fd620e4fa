"""Real models, from Hugging Face: the published receipt, and the example's suite."""

import subprocess
import sys
from pathlib import Path

import pytest

import samebits as sb
from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.resources import ROOT

EXAMPLE = ROOT / "examples/onnx"
RECEIPT = ROOT / "examples/receipts/minilm-h100.json"
KEY = RECEIPT.with_suffix(".pub")


def test_the_published_receipt_is_authentic():
    claim = sb.verify(RECEIPT, key=KEY).document
    assert claim["device"].startswith("NVIDIA H100") and claim["source"] == "Hugging Face"


@pytest.mark.long
def test_the_receipt_from_the_h100_replays_on_the_cpu():
    verdict = sb.verify(
        RECEIPT, key=KEY, replay=True, adapter="cpu", inputs=EXAMPLE / "sentence.npz"
    )
    assert verdict.headline.startswith("VERIFIED") and verdict.document["replay"]["device"] == "cpu"
    assert verdict.headline.endswith(":onnx/model_quantized.onnx on Hugging Face")


@pytest.mark.long
def test_the_examples_suite_gives_a_small_bundle_that_names_its_model(tmp_path):
    run = [sys.executable, "-m", "samebits", "run", EXAMPLE, "--adapter", "lavapipe"]
    bundle = tmp_path / subprocess.check_output(run, cwd=tmp_path, text=True).splitlines()[-1]
    assert Path(bundle).stat().st_size < 5_000_000
    key = fingerprint(signing_key(None).public_key())
    verdict = sb.verify(bundle, key=key, replay=True, adapter="lavapipe")
    assert verdict.headline.endswith(":onnx/model.onnx on Hugging Face, imported afresh.")
