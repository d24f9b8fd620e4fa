"""A suite's case that is a model: its plan, its bundle, and what a verdict may say of it."""

import json
import shutil
import subprocess
import sys
import zipfile
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import onnx
import pytest

import samebits as sb
from samebits.cases.execution import run_plan
from samebits.cases.user import check_suite, pin_suite
from samebits.errors import InputError, Refused
from samebits.evidence.format.bundle import MODELS, PREDICATE_TYPE
from samebits.evidence.signing.keys import fingerprint, signing_key
from samebits.onnx import InferenceSession
from samebits.plan import Result, sha256_hex
from tests.evidence.runs import SIGNER
from tests.onnx.bundles import CASE, SUITE, bundle_of, save_suite
from tests.onnx.models import model
from tests.onnx.receipts import INPUTS, WEIGHT, nudged, save_model

PLANS = f"{CASE} ran as the signer's plans, and no model was checked."


@pytest.fixture
def suite(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return save_suite(Path("é x"))


def replay(data, **options):
    Path("evidence.zip").write_bytes(data)
    options |= {"replay": True, "adapter": "lavapipe", "check": False}
    return sb.verify("evidence.zip", key=SIGNER, **options)


def run(suite, *options):
    command = [sys.executable, "-m", "samebits", "run", suite, "--adapter", "lavapipe", *options]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[-1], fingerprint(signing_key(None).public_key()), done.stderr


def test_a_run_signs_a_bundle_without_the_weights_that_replays(suite):
    bundle, key, _ = run(suite)
    with zipfile.ZipFile(bundle) as members:
        everything = b"".join(map(members.read, members.namelist()))
    assert WEIGHT[3].tobytes() not in everything and str(Path.cwd()).encode() not in everything

    verdict = sb.verify(bundle, key=key)
    assert verdict.headline.endswith(PLANS) and "model.onnx" not in str(verdict)
    assert verdict.document["models"] == {CASE: None}

    options = {"replay": True, "adapter": "lavapipe", "inputs": suite.parent, "report": "page.html"}
    verdict = sb.verify(bundle, key=key, **options)
    named = f"The outputs of {CASE} are those of the local file 'é x/model.onnx', imported afresh."
    assert verdict.headline.endswith(named) and "signer's plans" not in str(verdict)
    for text in (str(verdict), Path("page.html").read_text(encoding="utf-8")):
        assert "1×3 whole numbers (int64)" in text and "3, 19, 0" in text


@pytest.mark.usefixtures("_in_process")
def test_a_bundle_of_version_2_still_verifies():
    fixtures = Path(__file__).parent / "fixtures"
    options = {"replay": True, "adapter": "lavapipe", "model": fixtures / "inference-1.onnx"}
    assert "imported afresh" in sb.verify(fixtures / "bundle-2.zip", key=SIGNER, **options).headline


@pytest.fixture
def _in_process(monkeypatch, lavapipe):
    """Replays on an adapter that is already open, in place of a new process for each."""
    runner = SimpleNamespace(adapter=lavapipe.adapter, run=lavapipe.run, close=lambda: None)
    monkeypatch.setattr("samebits.pipeline.replay.list_adapters", lambda: [lavapipe.adapter])
    monkeypatch.setattr("samebits.pipeline.replay.IsolatedRunner", lambda *_: runner)


@pytest.mark.usefixtures("_in_process")
def test_plans_that_ignore_the_model_never_name_it(suite):
    honest = check_suite(suite, locked=False).models[CASE].claim
    other = save_suite(Path("other"))
    onnx.save(
        model("""
            g (int64[1, N] ids, float[1] scale) => (float[1] rows, int64[1, N] best) {
                rows = Neg(scale)
                best = Neg(ids)
            }
        """),
        other.with_name("model.onnx"),
    )
    own = check_suite(other, locked=False).models[CASE].claim
    files = honest.inference.files
    for claim, words in [
        (honest, "its pin, which the adapters were held to, is not of the model's outputs"),
        (replace(own, inference=replace(own.inference, files=files)), "the output 'rows' differs"),
        (own, "is another model than the signer's"),
    ]:
        verdict = replay(bundle_of(other, claim=claim), inputs=suite.parent)
        assert verdict.exit_code == 3 and "Not confirmed" in verdict.headline
        assert [words in cause.message for cause in verdict.causes] == [True]
        assert verdict.document["models"] == {CASE: None}

    verdict = replay(bundle_of(other, claim=honest))
    assert verdict and verdict.replayed and verdict.headline.endswith(PLANS)
    assert any("there is no file model.onnx" in note for note in verdict.notes)
    assert not replay(bundle_of(other, claim=honest), model="absent.onnx")


def test_a_replay_needs_the_very_weights(suite):
    data = bundle_of(suite)
    verdict = replay(data)
    assert not verdict and "that comes from its model" in verdict.causes[0].message
    verdict = replay(data, model=save_model(Path("changed.onnx"), nudged(WEIGHT, 16)))
    assert not verdict and "is another model" in verdict.causes[0].message


@pytest.mark.usefixtures("_in_process")
def test_swapped_inputs_fail_though_the_bundle_holds_its_own(suite):
    data, given = bundle_of(suite), suite.with_name("in.npz")
    assert "imported afresh" in replay(data, inputs=given).headline
    np.savez(given, **INPUTS | {"scale": np.float32([2])})
    verdict = replay(data, inputs=given)
    assert verdict.exit_code == 3 and "imported afresh" not in verdict.headline
    assert ["is not the bundle's" in cause.message for cause in verdict.causes] == [True]
    assert "was not compared" in replay(data, inputs=suite.parent).notes[-1]
    np.savez(given, **INPUTS, more=np.float32([2]))
    assert "holds 'more'" in replay(data, inputs=given).causes[0].message
    with pytest.raises(InputError, match="absent"):
        replay(data, inputs="absent", model=suite.with_name("model.onnx"))


@pytest.mark.long
def test_withheld_inputs_are_in_no_member(suite):
    bundle, key, said = run(suite, "--no-embed-inputs")
    assert f"withholding the inputs of {CASE}" in said
    with zipfile.ZipFile(bundle) as members:
        assert not any(INPUTS["ids"].tobytes() in members.read(n) for n in members.namelist())
        assert all(
            "data" not in x for x in json.loads(members.read(MODELS))["cases"][CASE]["inputs"]
        )
    options = {"replay": True, "adapter": "lavapipe", "model": suite.with_name("model.onnx")}
    verdict = sb.verify(bundle, key=key, check=False, **options)
    assert "it withholds the input 'ids'" in verdict.causes[0].message
    assert sb.verify(bundle, key=key, inputs=suite.with_name("in.npz"), **options)


BRANCHING = """
    g (float[5] x, int8[3] n)
    => (float[1, K] y, bool[3] odd, float[0] none, float[2] noise, bool[3] odd) {
        zero = Constant <value = float {0}> ()
        above = Greater(x, zero)
        places = NonZero(above)
        kept = Gather(x, places)
        total = ReduceSum <keepdims = 0> (x)
        positive = Greater(total, zero)
        y = If(positive) <
            then_branch = a () => (float[1, K] t) { t = Sqrt(kept) },
            else_branch = b () => (float[1, K] e) { e = Neg(kept) }
        >
        odd = Cast <to = 9> (n)
        none = Constant <value = float[0] {}> ()
        noise = RandomUniform <shape = [2]> ()
    }
"""


@pytest.mark.parametrize(("contract", "last"), [("integer", 1), ("pinned", -99)])
def test_branches_and_shapes_are_fixed_at_these_inputs(suite, lavapipe, contract, last):
    feed = {"x": np.float32([4, -1, 9, 2, last]), "n": np.int8([0, 5, -1])}
    onnx.save(model(BRANCHING), path := suite.with_name("model.onnx"))
    np.savez(suite.with_name("in.npz"), **feed)
    suite.write_text(f"{SUITE}    seed: 7\n    contract: {contract}\n", encoding="utf-8")
    checked = check_suite(suite, locked=False)
    wanted = InferenceSession(path, device="reference", seed=7).run(None, feed)
    (case,) = checked.cases
    assert [output.name for output in case.plan.outputs] == ["y", "odd", "noise"]
    result = run_plan(lavapipe, case.plan)
    assert result.sha256 == Result.of(x.tobytes() for x in wanted[:-1]).sha256
    assert (case.contract, checked.pins.cases[CASE].output.sha256) == (contract, result.sha256)
    assert checked.models[CASE].depends_on_values


def test_weights_are_found_in_external_data(suite):
    path = suite.with_name("model.onnx")
    save_model(path, save_as_external_data=True, location="w.bin")
    (weight,) = check_suite(suite, locked=False).models[CASE].claim.weights
    assert weight.file == weight.sha256 == sha256_hex(path.with_name("w.bin").read_bytes())


def test_a_bundle_of_version_1_has_no_models(suite, monkeypatch):
    monkeypatch.setattr("samebits.evidence.signing.sign.type_of", lambda _: PREDICATE_TYPE)
    assert "models.json has a name that" in replay(bundle_of(suite)).causes[0].message


def test_once_pinned_a_changed_weight_is_refused(suite):
    with pytest.raises(Refused, match="has no pin"):
        check_suite(suite)
    pin_suite(suite)
    assert check_suite(shutil.copytree(suite.parent, Path("moved")))
    save_model(suite.with_name("model.onnx"), nudged(WEIGHT, 16))
    with pytest.raises(Refused, match="its model, inputs or kernels have changed"):
        check_suite(suite, fresh_models=True)


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("version: 2", "version: 1", ":5: `model` needs `version: 2`"),
        ("model.onnx", "none.onnx", ":5: there is no file"),
        ("model.onnx", "in.npz", ":4: .*not a whole ONNX"),
        ("in.npz", "model.onnx", ":4: .*not a whole .npz file"),
        ("inputs: in.npz", "seed: 1", ":4: .*needs the input 'ids' .* and 'scale'"),
        ("inputs: in.npz", "contract: control", ":6: 'control' is not a model's contract"),
        ("inputs: in.npz", "passes: []", ":6: 'passes' is not a key of a case with `model`"),
    ],
)
def test_a_fault_is_refused_with_its_line(suite, old, new, words):
    suite.write_text(SUITE.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=words):
        check_suite(suite, locked=False)
