"""`samebits infer`, and what `verify` makes of its receipts, honest and forged."""

import base64
import io
import json
import subprocess
import sys
import zipfile
from pathlib import Path

import numpy as np
import onnx
import pytest
from cryptography.hazmat.primitives import serialization

import samebits as sb
from samebits import hub
from samebits.evidence.format.inference import SMALL_TENSOR
from samebits.evidence.render.tensors import contents, form
from samebits.onnx import InferenceSession, npz, run_with_receipt
from samebits.onnx.receipts import tensor_of
from samebits.plan import sha256_hex
from tests.evidence.runs import KEY, OTHER_SIGNER, SIGNER
from tests.onnx.models import model
from tests.onnx.receipts import (
    COMMIT,
    INPUTS,
    PUBLISHED,
    WEIGHT,
    held,
    nudged,
    resigned,
    save_model,
    statement_of,
)

FIXTURES = Path(__file__).parent / "fixtures"
ROWS = WEIGHT[INPUTS["ids"]] * INPUTS["scale"]
RECEIPT = Path("receipt.json")


@pytest.fixture(autouse=True)
def _folder(tmp_path, monkeypatch):
    (folder := tmp_path / "é x").mkdir()
    monkeypatch.chdir(folder)
    monkeypatch.setenv("SAMEBITS_DEVICE", "cpu")
    save_model(Path("model.onnx"))
    np.savez("in.npz", **INPUTS)
    pem, form = serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8
    Path("key").write_bytes(KEY.private_bytes(pem, form, serialization.NoEncryption()))


@pytest.fixture
def published(tmp_path, monkeypatch):
    """Stands in for Hugging Face, which has the model as `PUBLISHED`."""
    save_model(tmp_path / COMMIT / "onnx/model.onnx")
    monkeypatch.setattr(hub, "download", lambda *_: tmp_path / COMMIT)


@pytest.fixture
def infer(cli):
    def run(*options, name="model.onnx", inputs="in.npz"):
        signing = ("--receipt", RECEIPT, "--key", "key")
        code, out, err = cli("infer", name, "--inputs", inputs, *signing, *options)
        assert code == 0, err
        return out

    return run


def replay(**options):
    return sb.verify(RECEIPT, key=SIGNER, replay=True, check=False, **options)


def forge(change):
    RECEIPT.write_bytes(resigned(RECEIPT.read_bytes(), change))


def fails(verdict, words):
    assert (verdict.exit_code, verdict.headline[:13]) == (3, "NOT CONFIRMED")
    assert words in verdict.headline


def save_text(text, name="other.onnx"):
    onnx.save(model(text), name)
    return name


def test_a_receipt_from_an_adapter_replays_on_the_cpu(infer, cli):
    out = infer("--out", "out.npz", "--device", "lavapipe")
    assert out.startswith(f"{sha256_hex(ROWS.tobytes())}  rows is 1×3×16 numbers (float32): ")
    with np.load("out.npz") as saved:
        assert saved["rows"].tobytes() == ROWS.tobytes()
        assert saved["best"].tolist() == ROWS.argmax(-1).tolist()

    files = ("--inputs", "in.npz", "--outputs", "out.npz", "--report", "page.html")
    code, out, err = cli("verify", RECEIPT, "--key", SIGNER, "--replay", *files)
    assert code == 0, err
    assert out.startswith("VERIFIED: these inputs give both outputs here")
    assert "made on        lavapipe" in out and "replayed on    cpu" in out
    for text in (out, Path("page.html").read_text(encoding="utf-8")):
        assert "the local file" in text and sha256_hex(Path("model.onnx").read_bytes()) in text
        assert "1×3 whole numbers (int64)" in text and "3, 19, 0" in text
        assert "out.npz holds the receipt" in text


def test_without_a_replay_it_is_only_authentic_and_loads_nothing(infer):
    infer()
    Path("model.onnx").unlink()
    code = (
        f"import sys, samebits; print(samebits.verify('{RECEIPT}', key='{SIGNER}', "
        "report='page.html').headline, *sys.modules)"
    )
    first, *words = subprocess.check_output([sys.executable, "-c", code], text=True).split()
    assert first == "AUTHENTIC:" and not {"numpy", "onnx", "wgpu", "llvmlite"} & set(words)
    assert "Not replayed" in Path("page.html").read_text(encoding="utf-8")
    fails(replay(), "there is no file model.onnx; name a copy with --model")


def test_a_receipt_of_version_1_replays():
    verdict = sb.verify(FIXTURES / "inference-1.json", key=SIGNER, replay=True)
    assert (verdict.kind, verdict.replayed) == ("inference", True)


def test_a_changed_weight_fails_even_if_no_output_shows_it(infer):
    infer()
    save_model(Path("model.onnx"), nudged(WEIGHT, 16))
    fails(replay(), "is another model than the signer's: its model.onnx has the SHA-256")


def test_changed_external_data_fails(infer):
    save_model(Path("a/m.onnx"), save_as_external_data=True, location="w.bin")
    infer(name="a/m.onnx")
    assert replay()
    Path("a/w.bin").write_bytes(nudged(WEIGHT, 16).tobytes())
    fails(replay(), "its data/w.bin has the SHA-256")
    forge(lambda _, files: files.pop("data/w.bin") and None)
    fails(replay(), "it has data/w.bin, which the signer leaves out")
    forge(lambda _, files: files.update({"data/a.bin": "0" * 64}))
    fails(replay(), "it has no data/a.bin")
    fails(replay(model="model.onnx"), "its model.onnx has the SHA-256")


def test_a_signer_who_ran_other_weights_is_caught(infer):
    honest = sha256_hex(Path("model.onnx").read_bytes())
    infer(name=save_model(Path("other.onnx"), nudged(WEIGHT, 19 * 16 + 5)))
    forge(
        lambda claim, files: [
            claim.update(model="model.onnx"),
            files.update({"model.onnx": honest}),
        ]
    )
    fails(verdict := replay(), "the output 'rows' differs here: its value at [0, 1, 5] is")
    assert verdict.document["replay"]["firstDifferentOutput"] == "rows"


FORGERIES = {
    "'rows' differs here: its value at [0, 0, 0]": lambda c: c["inputs"][0].update(
        held(np.int64([[19, 3, 0]]))
    ),
    "(1 of 48 differ)": lambda c: c["outputs"][0].update(held(nudged(ROWS, 47))),
    "the output 'best' differs": lambda c: c["outputs"][1].update(held(np.int64([[1, 1, 1]]))),
    "not 3×16 numbers": lambda c: c["outputs"][0].update(shape=[3, 16]),
    "not 1×3×16 whole numbers": lambda c: c["outputs"][0].update(type="int32"),
    "leaves out the model's output 'best'": lambda c: c["outputs"].pop(),
    "has no output 'more'": lambda c: c["outputs"].append(c["outputs"][0] | {"name": "more"}),
    "has no input 'more'": lambda c: c["inputs"].append(c["inputs"][0] | {"name": "more"}),
    "needs the input 'scale'": lambda c: c["inputs"].pop(),
    "version 9 of the importer": lambda c: c.update(importer=9),
    "names no file of one commit": lambda c: c.update(source="Hugging Face"),
}


@pytest.mark.parametrize("words", FORGERIES)
def test_a_false_claim_fails_its_replay(infer, words):
    infer()
    forge(lambda claim, _: FORGERIES[words](claim))
    fails(replay(), words)


@pytest.mark.parametrize(
    ("code", "change"),
    [
        ("malformed", lambda c: c["outputs"][0].update(data=held(nudged(ROWS))["data"])),
        ("malformed", lambda c: c["outputs"][0].update(shape=[1, 3, 15])),
        ("malformed", lambda c: c["outputs"].append(c["outputs"][0])),
        ("malformed", lambda c: c.update(outputs=[])),
        ("malformed", lambda c: c.update(seed="1\n")),
        ("malformed", lambda c: "urn:samebits:receipt:v1"),
        ("newer-version", lambda c: c.update(inferenceVersion=2)),
        ("newer-version", lambda c: "urn:samebits:inference:v99"),
    ],
)
def test_a_malformed_claim_is_refused_with_no_replay(infer, code, change):
    infer()
    forge(lambda claim, _: change(claim))
    verdict = sb.verify(RECEIPT, key=SIGNER, check=False)
    assert ([cause.code for cause in verdict.causes], verdict.signer) == ([code], None)


def test_an_edit_by_anyone_else_breaks_the_signature(infer):
    infer()
    assert sb.verify(RECEIPT, key=OTHER_SIGNER, check=False).causes[0].code == "other-key"
    envelope = json.loads(RECEIPT.read_bytes())
    RECEIPT.write_text(json.dumps(envelope, indent=2), encoding="utf-16", newline="\r\n")
    assert replay()
    edited = resigned(RECEIPT.read_bytes(), lambda c, _: c["outputs"][0].update(held(nudged(ROWS))))
    RECEIPT.write_text(json.dumps(envelope | {"payload": json.loads(edited)["payload"]}))
    assert replay().causes[0].code == "bad-signature"


def test_swapped_and_edited_files_fail(infer):
    infer("--withhold", "ids")
    np.savez("swapped.npz", ids=INPUTS["ids"][:, ::-1])
    fails(replay(inputs="swapped.npz"), "'ids' in swapped.npz is not the receipt's: its SHA-256")
    np.savez("swapped.npz", **INPUTS | {"scale": np.float32([2])})
    fails(replay(inputs="swapped.npz"), "its value at [0] is 2.0, not 0.5")
    np.savez("edited.npz", rows=nudged(ROWS, 17))
    fails(
        replay(inputs="in.npz", outputs="edited.npz"), "'rows' in edited.npz is not the receipt's"
    )
    np.savez("edited.npz", rows=ROWS, more=ROWS)
    fails(replay(inputs="in.npz", outputs="edited.npz"), "edited.npz holds 'more'")


def test_a_npy_file_is_known_by_its_values_unless_it_has_a_tensors_name(infer):
    infer("--withhold", "ids")
    np.save("secret.npy", INPUTS["ids"])
    np.save("answer.npy", ROWS.argmax(-1))
    verdict = replay(inputs="secret.npy", outputs="answer.npy")
    assert verdict and "secret.npy holds the receipt's ids" in str(verdict)
    assert "answer.npy holds the receipt's best" in str(verdict)
    fails(replay(inputs="secret.npy", outputs="secret.npy"), "is none of the receipt's rows, best")
    np.save("scale.npy", INPUTS["ids"])
    fails(replay(inputs="scale.npy"), "'scale' in scale.npy is not the receipt's")
    np.save("secret.npy", INPUTS["ids"].T)
    fails(replay(inputs="secret.npy"), "secret.npy is none of the receipt's ids, scale")


@pytest.mark.parametrize("name", [PUBLISHED, "owner/name:onnx/model.onnx"])
def test_a_local_file_cannot_pose_as_a_published_model(infer, published, name):
    infer(name=PUBLISHED)
    assert replay().headline.endswith(f"with {PUBLISHED} on Hugging Face")

    infer(name=f"./{save_model(Path(name), nudged(WEIGHT))}")
    assert replay().headline.endswith(f"with the local file './{name}'")
    forge(lambda claim, _: claim.update(model=name))
    assert replay().headline.endswith(f"with the local file './{name}'")
    forge(lambda claim, _: claim.update(source="Hugging Face"))
    fails(replay(), "another model" if COMMIT in name else "names no file of one commit")

    verdict = replay(model=f"./{name}")
    assert verdict and "Hugging Face" not in verdict.headline
    assert verdict.notes == (f"Nothing here shows that this copy is {name} on Hugging Face.",)


def test_an_input_in_the_place_of_a_weight_is_called_out(infer):
    name = save_text("g (float[1] x, float[1] w = {2}) => (float[1] y) { y = Mul(x, w) }")
    np.savez("x.npz", x=np.float32([1]), w=np.float32([3]))
    infer(name=name, inputs="x.npz")
    assert replay().headline.endswith("ALTERED by inputs that replace its own w")


def test_private_and_large_values_are_withheld(infer):
    infer("--private")
    claim = statement_of(RECEIPT.read_bytes())["predicate"]
    assert not any("data" in x for x in claim["inputs"] + claim["outputs"])
    assert "It withholds ids, scale" in sb.verify(RECEIPT, key=SIGNER).notes[0]
    fails(replay(), "it withholds the input 'ids'; give that with --inputs")
    assert "3, 19, 0" in str(replay(inputs="in.npz", report="page.html"))
    assert "3, 19, 0" in Path("page.html").read_text(encoding="utf-8")

    np.savez("long.npz", **INPUTS | {"ids": np.zeros((1, SMALL_TENSOR // 8), np.int64)})
    infer(inputs="long.npz")
    claim = statement_of(RECEIPT.read_bytes())["predicate"]
    assert [x["name"] for x in claim["inputs"] + claim["outputs"] if "data" not in x] == ["rows"]
    assert replay()
    forge(lambda claim, _: claim["outputs"][0].update(sha256="0" * 64))
    fails(replay(), "the output 'rows' differs here: its SHA-256")


def test_the_seed_is_bound(infer):
    name = save_text("g (float[4] x) => (float[4] y) { y = RandomUniformLike(x) }")
    np.save("x.npy", np.zeros(4, np.float32))
    infer("--seed", 2**64 - 1, name=name, inputs="x.npy")
    assert f"seed           {2**64 - 1}" in str(replay()) and replay()
    forge(lambda claim, _: claim.update(seed="1"))
    fails(replay(), "the output 'y' differs")
    infer(name=name, inputs="x.npy")
    forge(lambda claim, _: claim.update(seed=None))
    fails(replay(), "the claim has no seed")


ENDLESS = """
    g (int64 n, float[1] x) => (float[1] y) {
        y = Loop(n, , x) <body = b (int64 i, bool c, float[1] a) => (bool d, float[1] z) {
            d = Identity(c)
            z = Identity(a)
        }>
    }
"""
HUGE = "g (int64[1] n, float[1] x) => (float[N] y) { e = Expand(x, n) y = Neg(e) }"


@pytest.mark.parametrize(
    ("text", "shape", "words"), [(ENDLESS, (), "passes"), (HUGE, (1,), "past the limit")]
)
def test_a_replay_keeps_to_the_limits(infer, text, shape, words):
    np.savez("x.npz", n=np.full(shape, 2, np.int64), x=np.float32([1]))
    infer(name=save_text(text), inputs="x.npz")
    forge(lambda claim, _: claim["inputs"][0].update(held(np.int64([2**33]))))
    fails(replay(), words)


def test_a_session_signs_what_it_runs_from_python():
    session, feed = (
        InferenceSession("model.onnx"),
        {"ids": [[3, 19, 0]], "scale": sb.asarray([0.5])},
    )
    rows, _ = run_with_receipt(session, feed, RECEIPT, key="key", withhold=["ids"])
    assert rows.tobytes() == ROWS.tobytes() and replay(inputs="in.npz")
    with pytest.raises(sb.SamebitsError, match="in a list"):
        run_with_receipt(session, feed, RECEIPT, withhold="ids")


def zipped(**members):
    with zipfile.ZipFile(stream := io.BytesIO(), "w") as archive:
        for name, data in members.items():
            archive.writestr(f"{name}.npy", data)
    return stream.getvalue()


def saved(values):
    np.save(stream := io.BytesIO(), values)
    return stream.getvalue()


IDS, SCALE = map(saved, INPUTS.values())
BAD_INPUTS = {
    "'ids' is a pickle": zipped(ids=saved(np.array([{}])), scale=SCALE),
    "not a whole .npz file": zipped(ids=IDS, scale=SCALE)[:-30],
    "write it with `np.savez": b"",
    "'ids' is cut short": zipped(ids=IDS.replace(b"(1, 3), }   ", b"(1, 3000), }"), scale=SCALE),
    "has no input 'idz'": zipped(idz=IDS, scale=SCALE),
    "needs the input 'scale' (float32, [1])": IDS,
    "must be float32, not float64": zipped(ids=IDS, scale=saved(np.ones(1))),
    "must be int64, not <U1": zipped(ids=saved(np.array([["a"]])), scale=SCALE),
    "must have the shape": zipped(ids=saved(np.int64([3])), scale=SCALE),
}


@pytest.mark.parametrize("words", BAD_INPUTS)
def test_bad_inputs_are_named_and_nothing_is_written(cli, words):
    Path("in.npz").write_bytes(BAD_INPUTS[words])
    files = ("--inputs", "in.npz", "--out", "out.npz", "--receipt", RECEIPT)
    code, out, err = cli("infer", "model.onnx", *files)
    assert (code, out, words in err) == (2, "", True), err
    assert not RECEIPT.exists() and not Path("out.npz").exists()


def test_inputs_past_the_limit_are_not_read(cli, monkeypatch):
    monkeypatch.setattr(npz, "MOST_BYTES", 200)
    assert "past the limit" in cli("infer", "model.onnx", "--inputs", "in.npz")[2]


def test_bad_models_are_named(cli):
    Path("cut.onnx").write_bytes(Path("model.onnx").read_bytes()[:-500])
    save_text("g (float[1] x) => (float[1] y) { y = Add(x, z) z = Neg(y) }", "cycle.onnx")
    path = save_model(Path("a/out.onnx"), save_as_external_data=True, location="...w.bin")
    path.write_bytes(path.read_bytes().replace(b"...w.bin", b"../w.bin"))
    Path("a/...w.bin").rename("w.bin")
    for name, words in {
        "cut.onnx": "not a whole ONNX file",
        "cycle.onnx": "has a cycle",
        "a/out.onnx": "outside the model's folder",
        "none.onnx": "no such file",
    }.items():
        code, _, err = cli("infer", name, "--inputs", "in.npz")
        assert (code, words in err) == (2, True), err


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (("--out", "in.npz"), "would replace in.npz"),
        (("--out", "model.onnx"), "is not an .npz file"),
        (("--out", "x", "--receipt", "x"), "would replace x"),
        (("--receipt", "key"), "is not a receipt"),
        (("--receipt", "x", "--withhold", "idz"), "no 'idz' to withhold"),
        (("--private",), "needs --receipt"),
    ],
)
def test_wrong_options_lose_nothing(cli, options, words):
    before = {path: path.read_bytes() for path in Path().iterdir()}
    code, _, err = cli("infer", "model.onnx", "--inputs", "in.npz", *options)
    assert (code, words in err) == (2, True), err
    assert before == {path: path.read_bytes() for path in Path().iterdir()}


def test_a_report_replaces_no_evidence(infer):
    infer()
    for page in (RECEIPT, "in.npz"):
        with pytest.raises(sb.SamebitsError, match="name another file"):
            replay(inputs="in.npz", report=page)


def test_arrays_as_people_save_them_give_the_same_receipt(infer):
    first = infer()
    np.savez_compressed("in.npz", scale=INPUTS["scale"].astype(">f4"), ids=INPUTS["ids"])
    assert infer() == first
    arrays = {"file": np.asfortranarray(ROWS), "a/b:0": np.bool_(True), "é": np.int8([])}
    npz.write_arrays(Path("any.npz"), {name: np.asarray(x) for name, x in arrays.items()})
    found = npz.read_arrays(Path("any.npz"))
    assert {name: x.tolist() for name, x in found.items()} == {
        name: x.tolist() for name, x in arrays.items()
    }


def test_names_stay_text(infer, cli):
    infer()
    name = "<img src=x>\x1b[2J\nVERIFIED"
    forge(lambda claim, _: [claim.update(model=name), claim["inputs"][0].update(name=name)])
    _, out, _ = cli("verify", RECEIPT, "--key", SIGNER, "--report", "page.html")
    assert "\x1b" not in out and "\nVERIFIED" not in out
    assert "<img" not in Path("page.html").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("values", "words"),
    [
        (np.float32(0.1), "one number (float32): 0.1"),
        (np.float32([-0.0, np.nan, -np.inf]), "3 numbers (float32): -0.0, nan, -inf"),
        (np.float32([3.4028235e38, 1e-45]), "2 numbers (float32): 3.4028235e+38, 1e-45"),
        (
            np.float16([[1, 2], [9, 3]]),
            "2×2 numbers (float16): 1.0, 2.0, 9.0 and 1 more; the largest is 9.0, at [1, 0]",
        ),
        (np.int64([2**63 - 1]), f"1 whole number (int64): {2**63 - 1}"),
        (np.bool_([True, False]), "2 truth values (bool): true, false"),
        (np.uint8([]), "0 whole numbers (uint8): none"),
    ],
)
def test_a_tensor_in_words(values, words):
    x = tensor_of("x", values)
    assert f"{form(x)}: {contents(x, 3)}" == words
    assert base64.b64decode(x.document()["data"]) == values.tobytes()
