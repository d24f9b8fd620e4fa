"""`record`: the suite does the function's work, and is pinned to the cpu's result."""

import hashlib
import re
import zipfile
from collections import namedtuple
from pathlib import Path

import numpy as np
import pytest

import samebits as sb
from samebits.cases.execution import run_plan
from samebits.cases.user import check_suite
from samebits.errors import Refused
from samebits.evidence.signing.keys import fingerprint, signing_key
from tests.values import floats


def everything(x, weight, words, eps, device=None):
    """Every function of the library, an array from outside, a number and a reshaped output."""
    h = sb.layernorm(x @ floats(3, (12, 12)), weight, weight, eps=eps).reshape(5, 2, 6)
    h = sb.attention(sb.rope(h, offset=3), h, h).reshape(5, 12)
    noise = sb.uniform((5, 1), key=(1, 2), device=device)
    return {
        "rows": sb.softmax(sb.rmsnorm(h, weight, order="chain") - noise).reshape(-1),
        "each": sb.minimum(sb.exp(-x), sb.sigmoid(x) / sb.sqrt(sb.maximum(x, 0)) * 2 + 1),
        "total": sb.sum(h.T[1:], axis=1),
        "fixed point": sb.matmul_q16(words, words.T),
        "words": sb.philox(3, key=(3, 4), device=device),
    }


def double(x):
    return x + x


def test_the_suite_gives_the_cpus_bytes_on_an_adapter(tmp_path, lavapipe):
    arrays = {"x": floats(1, (5, 12)), "weight": floats(2, (12,))}
    arrays["words"] = floats(4, (3, 4), "bits").view("i4")
    arrays["x"][4, :3] = 1e-40, np.inf, -0.0
    path = sb.record(tmp_path / "é x", everything, inputs={**arrays, "eps": 1e-3})
    on_cpu = {name: sb.asarray(x, device="cpu") for name, x in arrays.items()}
    wanted = everything(**on_cpu, eps=1e-3, device="cpu")
    data = tuple(np.asarray(x).tobytes() for x in wanted.values())

    suite = check_suite(path)
    (case,) = suite.cases
    assert (case.name, case.contract) == ("é x:everything", "integer")
    assert [(o.name, o.shape) for o in case.plan.outputs] == [
        (name, x.shape) for name, x in wanted.items()
    ]
    assert suite.pins.cases[case.name].output.sha256 == hashlib.sha256(b"".join(data)).hexdigest()
    assert run_plan(lavapipe, case.plan).outputs == data


def test_a_recording_becomes_a_bundle_that_replays(tmp_path, cli):
    x = floats(1, (3,))
    path = sb.record(tmp_path / "twice", double, inputs={"x": x})
    code, out, err = cli("run", path, "--adapter", "lavapipe", "--results", tmp_path / "results")
    assert code == 0, err
    bundle = Path(out.splitlines()[-1])
    with zipfile.ZipFile(bundle) as members:
        assert sb.digest(x + x).encode() in members.read("manifest.json")
    key = fingerprint(signing_key(None).public_key())
    trust = ("--key", key, "--pins", path.with_suffix(".pins.json"))
    code, _, err = cli("verify", bundle, *trust, "--replay", "--adapter", "SwiftShader")
    assert code == 0, err


def test_changed_data_breaks_the_pin(tmp_path):
    x = floats(1, (3,))
    path = sb.record(tmp_path, double, inputs={"x": x})
    (data,) = [file for file in tmp_path.glob("data/*") if file.read_bytes() == x.tobytes()]
    data.write_bytes((-x).tobytes())
    with pytest.raises(Refused, match="inputs or passes have changed"):
        check_suite(path)


def test_only_the_interpreter_is_left_out_and_it_can_be_put_back(tmp_path):
    path = sb.record(tmp_path, double, inputs={"x": floats(1, (3,))})
    text = path.read_text(encoding="utf-8")
    (quick,) = check_suite(path).cases
    path.write_text(text.replace("interpret: false", "interpret: true"), encoding="utf-8")
    (slow,) = check_suite(path).cases
    assert quick.reference is None and slow.reference().result.outputs == quick.expected
    for edited, message in [
        (text.replace("version: 2", "version: 1"), "needs `version: 2`"),
        (re.sub(r"expect: \S+\.npy", "offset: 0", text), "each output needs an `expect`"),
    ]:
        path.write_text(edited, encoding="utf-8")
        with pytest.raises(sb.SamebitsError, match=message):
            check_suite(path)


Layer = namedtuple("Layer", "weight bias")


def test_nested_inputs_and_outputs_keep_their_names(tmp_path, lavapipe):
    def network(x, model, params):
        assert (model["eps"], type(model["layers"]), params.shape) == (0.5, list, (2, 3))
        seen = [x := x @ layer.weight + layer.bias for layer in model["layers"]]
        return {"hidden": seen, "last": {"y": x * model["scale"] + params}}

    w, b = floats(1, (3, 3)), floats(2, (3,))
    layers = [Layer(w, b), Layer(w, sb.asarray(-b, device="cpu"))]
    model = {"layers": layers, "eps": 0.5, "scale": [1.0, 2.0, 4.0], "unused": b}
    inputs = {"x": floats(3, (2, 3)), "model": model, "params": [b, b]}
    (case,) = check_suite(sb.record(tmp_path, network, inputs=inputs)).cases

    held = {buffer.name: buffer.contents for buffer in case.plan.buffers}
    assert held["model.layers.1.bias"] == (-b).tobytes() and "model.unused" not in held
    assert {"x", "model.layers.0.weight", "model.layers.1.weight", "model.scale"} < held.keys()
    assert held["params.1"] == b.tobytes()
    assert [output.name for output in case.plan.outputs] == ["hidden.0", "hidden.1", "last.y"]
    x = sb.asarray(inputs["x"], device="reference")
    wanted = ((x @ w + b) @ w + -b) * model["scale"] + b
    assert run_plan(lavapipe, case.plan).outputs == case.expected
    assert case.expected[-1] == np.asarray(wanted).tobytes()


def test_an_input_may_have_any_name(tmp_path, lavapipe):
    x, names = floats(1, (3,)), ["params", "<<", "é\n" * 200]
    inputs = dict(zip(names, (x, x + x, -x), strict=True))
    (case,) = check_suite(sb.record(tmp_path, lambda **k: sum(k.values()), inputs=inputs)).cases
    assert run_plan(lavapipe, case.plan).outputs == ((x + (x + x) + -x).tobytes(),)


def test_inputs_that_hold_themselves_are_refused(tmp_path):
    x = {"a": []}
    x["a"] += [x, x]
    with pytest.raises(sb.SamebitsError, match="hold themselves"):
        sb.record(tmp_path, double, inputs={"x": x})


def test_it_records_the_same_wherever_the_arrays_are(tmp_path, one_gpu):
    values, seen = floats(1, (3,)), []
    for device in ("cpu", one_gpu):
        x = sb.asarray(values, device=device)
        sb.record(tmp_path, lambda y, x=x: (x * y, x * y), inputs={"y": x})
        seen.append({file: file.read_bytes() for file in tmp_path.rglob("*.*")})
        assert (x + x).device is x.device
    assert seen[0] == seen[1]


def test_a_result_that_holds_the_sentinel_is_recorded(tmp_path):
    x = np.uint32([[0xDEADBEEF, 1], [2, 3]])
    (case,) = check_suite(sb.record(tmp_path, lambda x: [x.T] * 2, inputs={"x": x})).cases
    assert case.expected == (x.T.tobytes(),) * 2


def test_reading_a_result_back_is_warned_of(tmp_path):
    with pytest.warns(UserWarning, match="read back while recording") as caught:
        sb.record(tmp_path, lambda x: x / float(sb.sum(x)), inputs={"x": floats(1, (3,))})
    assert caught[0].filename == __file__


def test_a_result_of_an_earlier_recording_is_only_data(tmp_path):
    kept = []
    sb.record(tmp_path, lambda x: kept.append(x + x) or kept[0], inputs={"x": [1.0]})
    assert float(kept[0] * 3) == 6
    with pytest.raises(sb.SamebitsError, match="no operation computed it"):
        sb.record(tmp_path, lambda x: (x * 3, kept[0]), inputs={"x": [1.0]})


REFUSED = {
    "no operation computed it": lambda x: x.reshape(3, 1),
    "is empty": lambda x: x[:0] * 2,
    "nothing to pin": lambda x: (),
    "'output' is NoneType": lambda x: None,
    "'output1' is float": lambda x: (x + x, 1.0),
    "printable text, not 1": lambda x: {1: x + x},
    "cannot be called by a function": lambda x: sb.record("inner", double, inputs={"x": x}),
    "cannot broadcast": lambda x: x + x[:2],
}


@pytest.mark.parametrize("message", REFUSED)
def test_a_wrong_function_is_refused_and_leaves_nothing(tmp_path, message):
    with pytest.raises(sb.SamebitsError, match=message):
        sb.record(tmp_path, REFUSED[message], inputs={"x": floats(1, (3,))})
    assert not list(tmp_path.iterdir())
    assert sb.asarray([1.0], device="cpu").device.name == "cpu"


def test_wrong_arguments_are_refused_and_the_users_files_kept(tmp_path):
    mine = tmp_path / "suite.yaml"
    mine.write_text("cases: []\n")
    for folder, x, message in [
        (tmp_path, [1.0], "not from a recording"),
        (mine, [1.0], "suite.yaml"),
        (None, [1.0], "takes a folder"),
        (tmp_path, np.ones(1), "the input 'x'.*float64"),
    ]:
        with pytest.raises(sb.SamebitsError, match=message):
            sb.record(folder, double, inputs={"x": x})
    assert list(tmp_path.iterdir()) == [mine] and mine.read_text() == "cases: []\n"
