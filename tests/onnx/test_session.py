"""Sessions: their interface, their branches and loops, and what they compile."""

import numpy as np
import onnx
import pytest

import samebits as sb
from samebits.errors import InputError
from samebits.onnx import InferenceSession, backend
from samebits.onnx.bodies import Run
from tests.onnx.models import model, session

SUMS = """
sums (float[N] x, float[N] y, float[1] w) => (float[N] total, float[N] same, float[1] fixed)
<float[1] w = {10}> {
    total = Add(part, w)
    part = Add(x, y)
    same = Identity(x)
    fixed = Add(w, w)
}"""

BRANCH = """
branch (float x) => (float y) {
    zero = Constant<value_float = 0.0>()
    negative = Less(x, zero)
    y = If(negative) <
        then_branch = low () => (float a) { a = Identity(zero) },
        else_branch = high () => (float b) { b = Add(x, x) }
    >
}"""

LOOP = """
doubling (float x, int64 most, float bound) => (float last, float[N] each) {
    going = Less(x, bound)
    last, each = Loop(most, going, x) <
        body = pass (int64 i, bool on, float v) => (bool again, float next, float seen) {
            next = Add(v, v)
            again = Less(next, bound)
            seen = Identity(v)
        }
    >
}"""


def lists(outputs):
    return [x.tolist() for x in outputs]


def test_it_is_used_as_onnx_runtimes_is(tmp_path):
    onnx.save(model(SUMS), path := tmp_path / "é m.onnx")
    ours = InferenceSession(path, providers=["CPUExecutionProvider"], device="cpu")
    feed = {"x": np.float32([1, 2]), "y": [3, 4]}
    assert lists(ours.run(None, feed)) == [[14, 16], [1, 2], [20]]
    assert lists(ours.run(["fixed", "total"], feed | {"w": np.float32([1])})) == [[2], [5, 7]]
    assert [(x.name, x.type, x.shape) for x in ours.get_inputs()] == [
        ("x", "tensor(float)", ["N"]),
        ("y", "tensor(float)", ["N"]),
    ]
    assert [x.name for x in ours.get_overridable_initializers()] == ["w"]
    assert ours.get_modelmeta().graph_name == "sums"


@pytest.mark.parametrize("device", ["reference", "cpu", "lavapipe"])
def test_each_set_of_shapes_is_interpreted_once(monkeypatch, device):
    ours, runs, body = session(SUMS, device=device), [], Run.body
    monkeypatch.setattr(Run, "body", lambda *arguments: runs.append(1) or body(*arguments))
    for length in (2, 2, 0, 300, 2, 300, 0):
        x = np.arange(length, dtype="f4") + len(runs)
        held = sb.asarray(x, device=device)
        for feed in ({"x": x, "y": -2 * x}, {"x": held, "y": held}):
            total = x + np.asarray(feed["y"]) + 10
            assert lists(ours.run(None, feed)) == [total.tolist(), x.tolist(), [20]]
    assert len(runs) == 3


@pytest.mark.parametrize("device", ["cpu", "lavapipe"])
def test_a_branch_and_a_loop_follow_each_runs_own_data(device):
    branch, loop = session(BRANCH, device=device), session(LOOP, device=device)
    assert [lists(branch.run(None, {"x": x})) for x in (3.0, -3.0, 4.0)] == [[6], [0], [8]]
    for most, bound, wanted in [(9, 5, [8, [1, 2, 4]]), (2, 5, [4, [1, 2]]), (9, 0, [1, []])]:
        assert lists(loop.run(None, {"x": 1.0, "most": most, "bound": bound})) == wanted


def test_a_models_own_functions_are_written_out():
    text = """
    main (float[2] x) => (float[2] y) { a = ours.plus<by = 1.0>(x)  y = ours.plus(a) }
    <domain: "ours", opset_import: ["" : 21]>
    plus <by: float = 100.0> (x) => (y) { b = Constant<value_float: float = @by>()  y = Add(x, b) }
    """
    ours = session(text, domains=', "ours" : 1')
    assert lists(ours.run(None, {"x": [1, 2]})) == [[102, 103]]


def test_half_precision_is_worked_in_float32():
    text = "m (float16[1] x, float16[1] y) => (float16[1] z) { a = Add(x, y)  z = Add(a, y) }"
    (z,) = session(text).run(None, {"x": np.float16([2048]), "y": np.float16([1])})
    assert (z.dtype, z.tolist()) == (np.float16, [2050])


def test_the_backend_api():
    x = np.float32([1, 2])
    outputs = backend.prepare(model(SUMS), "CPU").run([x, x])
    assert outputs["total"].tolist() == outputs[0].tolist() == [12, 14]
    assert lists(backend.run_node(onnx.helper.make_node("Add", ["a", "b"], ["c"]), [x, x])) == [
        [2, 4]
    ]
    assert backend.supports_device("CPU") and not backend.supports_device("TPU")
    assert not backend.is_compatible(model("m (double x) => (double y) { y = Identity(x) }"))


DOUBLES = """m (float x) => (float y, int64 n) <double big = {9007199254740991}> {
    a = Constant<value = double {2}>()  root = Sqrt(a)  one = Div(a, a)
    b = Add(big, one)  c = Sub(b, big)  d = Mul(c, root)
    e = Cast<to = 1>(d)  y = Mul(x, e)  n = Cast<to = 7>(big)
}"""


def test_small_doubles_are_worked_as_doubles_until_their_cast():
    assert lists(session(DOUBLES).run(None, {"x": 1.0})) == [np.float32(2**0.5), 2**53 - 1]
    for other in ("root = Exp(a)", "root = Sqrt(a)  z = Cast<to = 11>(x)"):
        with pytest.raises(InputError, match="the type double"):
            session(DOUBLES.replace("root = Sqrt(a)", other))
