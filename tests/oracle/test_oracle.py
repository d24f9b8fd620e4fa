"""`samebits oracle` on two real providers: the runtime's CPU, and WebGPU on SwiftShader."""

import hashlib
import json
import runpy
import shutil
from contextlib import chdir
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest

from samebits.errors import InputError
from samebits.evidence.format.documents import check_schema
from samebits.evidence.format.manifest import Manifest
from samebits.oracle.checking import oracle_records, record_oracle
from samebits.oracle.measuring import Measurement
from samebits.oracle.platforms import linux_processor
from samebits.oracle.providers import CPU, Provider
from samebits.oracle.runtime import Observation
from samebits.oracle.store import Store
from samebits.oracle.subject import Subject
from samebits.pipeline.host import run_host
from samebits.pipeline.prepare import prepare
from samebits.resources import ROOT
from tests.pipeline.cases import case, finish_run, start_run

WEBGPU = Provider("webgpu")


def write(folder, body, signature="(float[4, 8] x) => (float[4, 8] y)"):
    header = '<ir_version: 9, opset_import: ["": 19, "ai.onnx.ml": 3]>'
    onnx.save(onnx.parser.parse_model(f"{header} g {signature} {{ {body} }}"), folder / "m.onnx")
    return folder / "m.onnx"


def edit(model, **fields):
    """Changes every stored oracle, and saves the store as Notepad would."""
    document = json.loads(Store(model).path.read_bytes())
    document["oracles"] = [entry | fields for entry in document["oracles"]]
    text = json.dumps(document, indent=1).replace("\n", "\r\n")
    Store(model).path.write_bytes(text.encode("utf-8-sig"))


@pytest.fixture(autouse=True)
def _software_webgpu(monkeypatch):
    use_swiftshader(monkeypatch)


def use_swiftshader(patch):
    patch.setenv("ORT_WEBGPU_EP_ALLOW_SOFTWARE_ADAPTER", "1")
    patch.setenv("VK_ICD_FILENAMES", "/usr/lib/chromium/vk_swiftshader_icd.json")
    patch.delenv("VK_ADD_DRIVER_FILES", raising=False)


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("oracles")
    with chdir(folder), pytest.MonkeyPatch.context() as patch:
        use_swiftshader(patch)
        runpy.run_path(str(ROOT / "examples/oracle/make_model.py"))
        return folder, [record_oracle(folder / "mlp.onnx", provider) for provider in (CPU, WEBGPU)]


@pytest.fixture
def model(recorded, tmp_path):
    return Path(shutil.copytree(recorded[0], tmp_path / "mes modèles")) / "mlp.onnx"


def test_each_provider_is_recorded_with_its_engagement_and_the_cpu_beside_it(recorded):
    cpu, webgpu = recorded[1]
    assert (cpu.outcome, webgpu.outcome, webgpu.precision) == ("pass", "pass", "fp32")
    assert webgpu.details["nodesOnProvider"] == webgpu.details["nodes"] == 3
    assert webgpu.details["cpuSha256"] == cpu.output_sha256 != webgpu.output_sha256
    assert webgpu.details["cpuMicroseconds"] > 0
    assert "webgpu" in webgpu.compiler and "webgpu" not in cpu.compiler


def test_the_records_of_a_check_pass_and_fit_a_manifest(model):
    records = oracle_records(model, host="here")
    assert [(r.provider, r.outcome) for r in records] == [("cpu", "pass"), ("webgpu", "pass")]
    document = Manifest((), {}, tuple(records), frozenset()).document()
    check_schema(document, "manifest", "the manifest")


@pytest.mark.parametrize(
    ("change", "outcome", "code"),
    [({}, "pass", 0), ({"outputSha256": "0" * 64}, "fail", 3), ({"os": "macOS 26"}, "skip", 0)],
)
def test_oracle_cases_join_a_signed_bundle(model, tmp_path, monkeypatch, change, outcome, code):
    monkeypatch.delenv("VK_ICD_FILENAMES")
    Store(model).write([o for o in Store(model).read() if o.key.provider == CPU])
    edit(model, **change)
    settings, folder = start_run(tmp_path, [case()], oracles=[str(model)])
    run_host(settings, folder, settings.hosts[0].name)
    verification = finish_run(settings, folder)
    assert [record.outcome for record in verification.manifest.oracles] == [outcome]
    assert verification.exit_code == code


def test_a_run_refuses_a_model_with_no_store_before_any_work(model, tmp_path):
    Store(model).path.unlink()
    with pytest.raises(InputError, match="no oracle is stored"):
        prepare(*start_run(tmp_path, [case()], oracles=[str(model)]))


def test_another_digest_fails_and_is_replaced_only_on_request(model, cli):
    edit(model, outputSha256="0" * 64)
    before = Store(model).path.read_bytes()
    code, out, _ = cli("oracle", "check", model, "--provider", "cpu")
    assert code == 1 and out.startswith("FAIL") and "0" * 64 in out
    code, _, err = cli("oracle", "record", model, "--provider", "cpu")
    assert code == 1 and "--replace" in err and Store(model).path.read_bytes() == before
    assert cli("oracle", "record", model, "--provider", "CPUExecutionProvider", "--replace")[0] == 0
    stored = {o.key.provider: o.output_sha256 == "0" * 64 for o in Store(model).read()}
    assert stored == {CPU: False, WEBGPU: True}


@pytest.mark.parametrize(
    ("field", "value", "said"),
    [
        ("family", "Apple M5 Max", "the family Apple M5 Max"),
        ("os", "macOS 26", "the os macOS 26"),
        ("compiler", "onnxruntime 1.0", "the compiler onnxruntime 1.0"),
        ("modelSha256", "0" * 64, "another version of the model"),
    ],
)
def test_an_equal_digest_under_another_key_is_no_oracle(model, cli, field, value, said):
    edit(model, **{field: value})
    code, out, _ = cli("oracle", "check", model, "--provider", "cpu")
    assert code == 3 and out.startswith("NO ORACLE") and said in out


def test_a_missing_provider_is_never_answered_by_the_cpu(model, cli):
    units = ["--provider", "coreml", "--option", "MLComputeUnits=CPUAndNeuralEngine"]
    code, _, err = cli("oracle", "record", model, *units)
    assert code == 2 and "no provider coreml here" in err and "finds a device" in err
    code, out, _ = cli("oracle", "check", model, *units, "--json")
    assert code == 3 and json.loads(out)[0]["outputSha256"] is None


def test_a_provider_that_leaves_a_node_to_the_cpu_gets_no_credit(tmp_path, cli):
    model = write(tmp_path, "a = Sigmoid(x) y = ai.onnx.ml.Binarizer<threshold = 0.5>(a)")
    code, out, _ = cli("oracle", "record", model, "--provider", "webgpu")
    assert code == 1 and "only part of the model: cpu ran 1 Binarizer" in out
    assert "it ran 1 of 2 nodes" in out and not Store(model).path.exists()


def test_a_provider_that_cannot_start_fails_its_oracle(model, cli, monkeypatch):
    monkeypatch.setenv("VK_ICD_FILENAMES", str(model.parent / "no-driver.json"))
    code, out, _ = cli("oracle", "check", model, "--provider", "webgpu")
    assert code == 1 and "did not run on webgpu" in out


def test_an_output_that_changes_is_not_recorded(tmp_path, cli):
    model = write(tmp_path, "a = RandomUniformLike(x) y = Add(a, x)")
    code, out, _ = cli("oracle", "record", model, "--provider", "cpu")
    assert code == 1 and "from run to run" in out and not Store(model).path.exists()


def test_the_users_inputs_are_hashed_and_found_again(tmp_path, cli):
    model = write(tmp_path, "y = Neg(x)", "(int64[N] x) => (int64[N] y)")
    code, _, err = cli("oracle", "record", model, "--provider", "cpu")
    assert code == 2 and "--inputs" in err
    np.savez(tmp_path / "in.npz", x=np.arange(3, dtype=">i8"))
    with chdir(tmp_path):
        made = record_oracle(Path("m.onnx"), CPU, Path("in.npz"))
    assert made.output_sha256 == hashlib.sha256(np.array([0, -1, -2], "<i8")).hexdigest()
    assert cli("oracle", "check", model)[0] == 0
    np.savez(tmp_path / "in.npz", x=np.arange(4))
    code, out, _ = cli("oracle", "check", model)
    assert code == 3 and "other inputs" in out


@pytest.fixture
def two_cases(tmp_path, monkeypatch):
    monkeypatch.setattr("samebits.oracle.checking.PROCESSES", 1)
    monkeypatch.chdir(tmp_path)
    model = write(tmp_path, "y = Neg(x)", "(int64[N] x) => (int64[N] y)")
    for name, size in (("a.npz", 1), ("b.npz", 2)):
        np.savez(name, x=np.arange(size))
        record_oracle(model, CPU, Path(name))
    return model


def test_a_stored_case_whose_inputs_are_gone_is_never_a_pass(two_cases, cli):
    shutil.copy("a.npz", "b.npz")
    code, out, _ = cli("oracle", "check", two_cases)
    assert code == 3 and "not checked: b.npz no longer gives the inputs" in out

    np.savez("b.npz", x=np.arange(3))
    record_oracle(two_cases, CPU, Path("b.npz"))
    records = oracle_records(two_cases, host="here")
    assert sorted(record.outcome for record in records) == ["pass", "pass", "skip"]
    check_schema(Manifest((), {}, tuple(records), frozenset()).document(), "manifest", "it")

    record_oracle(two_cases, CPU, Path("b.npz"), overwrite=True)
    assert [record.outcome for record in oracle_records(two_cases)] == ["pass", "pass"]


def test_a_new_version_of_a_model_answers_for_each_case_of_the_old(two_cases, cli):
    write(two_cases.parent, "y = Abs(x)", "(int64[N] x) => (int64[N] y)")
    np.savez("a.npz", x=np.arange(5))
    record_oracle(two_cases, CPU, Path("a.npz"))
    shutil.copy("a.npz", "b.npz")
    code, out, _ = cli("oracle", "check", two_cases)
    assert code == 3 and "b.npz no longer" in out and "a.npz no longer" not in out


@pytest.mark.parametrize(
    "choice",
    [
        "auto",
        "coreml",
        "CoreML --option MLComputeUnits=ALL",
        "openvino",
        "openvino --option device_type=AUTO:GPU,CPU",
        "openvino --option device_type=HETERO:NPU,CPU",
    ],
)
@pytest.mark.parametrize("verb", ["record", "check"])
def test_an_automatic_choice_of_units_is_refused(model, cli, verb, choice):
    code, _, err = cli("oracle", verb, model, "--provider", *choice.split())
    assert code == 1 and "automatic" in err


def seen(digest, provider="coreml"):
    return Observation((digest,) * 5, 0.001, {provider: ("subgraph",)})


def test_coreml_is_credited_only_where_its_digest_shows_that_it_left_the_cpu():
    """The rule alone, on made-up observations: CoreML itself needs a Mac."""
    engine = Provider(
        "coreml", {"MLComputeUnits": "CPUAndNeuralEngine", "ModelFormat": "MLProgram"}
    )
    assert engine.on_cpu.options == {"MLComputeUnits": "CPUOnly", "ModelFormat": "MLProgram"}
    distinct = Measurement(engine, (seen("a"),), seen("b"))
    assert distinct.not_engaged is None
    for cpu in (seen("a"), seen("b", "cpu"), None):
        assert "left the CPU" in replace(distinct, cpu=cpu).not_engaged
    assert Measurement(engine.on_cpu, (seen("a"),), seen("a", "cpu")).not_engaged is None


def test_every_process_must_agree_and_run_nodes():
    one = seen("a", "cpu")
    assert Measurement(CPU, (one, one), one).unstable is None
    assert "process to process" in Measurement(CPU, (one, seen("b", "cpu")), one).unstable
    assert "no node" in Measurement(CPU, (one, replace(one, nodes={})), one).not_engaged


def test_weights_in_another_file_are_part_of_the_models_hash(model):
    onnx.save(onnx.load(model), model, save_as_external_data=True, location="weights.bin")
    before = Subject.load(model, None).model_sha256
    with (model.parent / "weights.bin").open("r+b") as file:
        file.write(b"\1\2\3")
    assert Subject.load(model, None).model_sha256 != before


def test_precision_is_the_models_own(tmp_path):
    model = write(tmp_path, "y = Cast<to = 1>(x)", "(float16[2] x) => (float[2] y)")
    assert Subject.load(model, None).precision == "fp16+fp32"


def test_a_family_tells_vector_extensions_apart_and_ignores_the_rest():
    def family(flags, speed):
        return linux_processor(f"model name\t: Xeon\ncpu MHz\t: {speed}\nflags\t: {flags}\n")

    assert family("avx2 ibrs", 1) == family("avx2", 2) != family("avx2 avx512f", 2)


@pytest.mark.parametrize(
    ("file", "data", "said"),
    [
        ("mlp.onnx", b"not a model", "not an ONNX model"),
        ("mlp.onnx", b"", "not an ONNX model"),
        ("mlp.oracles.json", b"{", "not valid JSON"),
        ("mlp.oracles.json", b'{"oraclesVersion": 1, "oracles": []}', "no oracle is stored"),
        ("mlp.oracles.json", b'{"oraclesVersion": 2, "oracles": []}', "oraclesVersion"),
    ],
)
def test_a_bad_file_is_named(model, cli, file, data, said):
    (model.parent / file).write_bytes(data)
    code, _, err = cli("oracle", "check", model)
    assert code == 2 and file in err and said in err


def test_wrong_inputs_are_named(model):
    np.savez(model.parent / "in.npz", z=np.zeros(1))
    for inputs, said in (
        (model.parent / "in.npz", "holds z, but mlp.onnx takes x"),
        (model, "npz"),
    ):
        with pytest.raises(InputError, match=said):
            Subject.load(model, inputs)


def test_a_store_of_version_1_is_read_and_written_back_unchanged(tmp_path):
    stored = Path(__file__).with_name("v1.oracles.json")
    oracles = Store(stored.with_name("v1.onnx")).read()
    Store(tmp_path / "v1.onnx").write(oracles[::-1])
    assert (tmp_path / stored.name).read_text() == stored.read_text() and len(oracles) == 2
