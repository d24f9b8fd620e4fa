"""Models that are broken, unsupported or too large, and the reading of a model's files."""

import hashlib
import tracemalloc

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper

from samebits.errors import InputError
from samebits.onnx import InferenceSession, importing, reading
from samebits.onnx.importing import Unsupported
from samebits.onnx.limits import MOST_NESTING, Limits
from tests.onnx.definitions import Expression
from tests.onnx.models import model, session

WEIGHT = np.arange(3000, dtype="f4")


def weighted(weight=WEIGHT):
    """With a stored tensor, one in a node, and one in a branch."""
    made = model("""m (bool c) => (float[N] y) {
        k = Constant<value = float {0}>()
        b = If(c) <then_branch = t () => (float[N] p) { p = Identity(v) },
                   else_branch = e () => (float[N] q) { q = Identity(k) }>
        y = Sum(w, k, b)
    }""")
    made.graph.initializer.append(numpy_helper.from_array(weight, "w"))
    made.graph.node[0].attribute[0].t.CopyFrom(numpy_helper.from_array(2 * weight))
    made.graph.node[1].attribute[0].g.initializer.append(numpy_helper.from_array(4 * weight, "v"))
    return made


def is_right(path):
    (y,) = InferenceSession(path, device="reference").run(None, {"c": np.True_})
    return np.array_equal(y, 7 * WEIGHT)


def with_external(folder, location, **about):
    made, folder = weighted(), folder / "modèle 1"
    (folder / "sub").mkdir(parents=True)
    for path in (folder / "sub" / "w.bin", folder.parent / "outside.bin"):
        path.write_bytes(b"odd" + WEIGHT.tobytes())
    tensor = made.graph.initializer[0]
    tensor.ClearField("raw_data")
    tensor.data_location = tensor.EXTERNAL
    for key, value in ({"location": location, "offset": 3} | about).items():
        tensor.external_data.add(key=key, value=str(value))
    (folder / "m.onnx").write_bytes(made.SerializeToString())
    return folder / "m.onnx"


@pytest.mark.parametrize("fields", [0, 7, 30, 10**6])
def test_large_tensors_are_read_wherever_they_stand(monkeypatch, fields):
    monkeypatch.setattr(reading, "_MOST_FIELDS", fields)
    data = weighted().SerializeToString()
    assert is_right(data)
    files = InferenceSession(data, device="reference").files
    assert files == {"model.onnx": hashlib.sha256(data).hexdigest()}


def test_loading_holds_each_weight_once(tmp_path):
    onnx.save(weighted(np.zeros(2**20, "f4")), path := tmp_path / "m.onnx")
    is_right(weighted().SerializeToString())
    tracemalloc.start()
    try:
        InferenceSession(path, device="cpu")
        assert tracemalloc.get_traced_memory()[1] < 1.1 * path.stat().st_size
    finally:
        tracemalloc.stop()


def test_a_file_that_is_cut_anywhere_is_refused():
    data = weighted().SerializeToString()
    for length in {*range(200), *range(0, len(data), 101), *range(len(data) - 200, len(data))}:
        with pytest.raises(InputError, match="not a whole ONNX"):
            InferenceSession(data[:length], device="reference")


def test_a_spoilt_file_runs_or_gets_a_clear_error():
    data, rng = weighted(WEIGHT[:2]).SerializeToString(), np.random.default_rng(0)
    refused = 0
    for at, byte in zip(rng.integers(len(data), size=600), rng.bytes(600), strict=True):
        try:
            spoilt = data[:at] + bytes([byte]) + data[at + 1 :]
            InferenceSession(spoilt, device="reference").run(None, {"c": np.True_})
        except InputError:
            refused += 1
    assert 300 < refused < 600


def test_external_data_is_read_and_hashed(tmp_path):
    path = with_external(tmp_path, "sub/w.bin")
    assert is_right(path)
    wanted = hashlib.sha256(b"odd" + WEIGHT.tobytes()).hexdigest()
    assert InferenceSession(path, device="reference").files["data/sub/w.bin"] == wanted
    with pytest.raises(InputError, match="as bytes can have no external data"):
        is_right(path.read_bytes())


@pytest.mark.parametrize(
    ("location", "about", "cause"),
    [
        ("../outside.bin", {}, "outside the model's folder"),
        ("sub\\..\\..\\outside.bin", {}, "outside the model's folder"),
        ("{}/outside.bin", {}, "outside the model's folder"),
        ("", {}, "outside the model's folder"),
        ("link", {}, "a link out of the model's folder"),
        ("gone.bin", {}, "'gone.bin' is missing"),
        ("sub", {}, "'sub' is missing"),
        ("sub/w.bin", {"offset": 7}, "has 11996 bytes"),
        ("sub/w.bin", {"offset": -12000}, "its offset"),
        ("sub/w.bin", {"offset": 0, "length": -3}, "its length"),
    ],
)
def test_bad_external_data(tmp_path, location, about, cause):
    path = with_external(tmp_path, location.format(tmp_path), **about)
    (path.parent / "link").symlink_to(tmp_path / "outside.bin")
    with pytest.raises(InputError, match=f"the tensor 'w': .*{cause}"):
        is_right(path)


def test_a_small_file_cannot_stand_for_many_weights(tmp_path):
    path = with_external(tmp_path, "sub/w.bin")
    made = onnx.load(path, load_external_data=False)
    for name in "1234":
        made.graph.initializer.append(made.graph.initializer[0])
        made.graph.initializer[-1].name = name
    path.write_bytes(made.SerializeToString())
    with pytest.raises(InputError, match="over 4 times its external data"):
        is_right(path)


def test_all_that_is_unsupported_is_listed_before_any_work():
    text = """m (double x, float[1] v) => (float y) {
        a = RegexFullMatch(x)  b = RegexFullMatch(x)  c = theirs.Magic(v)
        d = Pad<mode = "mirror">(v, v)  e = Cast<to = 5>(v)  f = Relu<slope = 1>(v)
        y = If(v) <then_branch = t () => (float p) { p = ImageDecoder(v) },
                   else_branch = e () => (float q) { q = Identity(v) }>
    }"""
    with pytest.raises(Unsupported) as refusal:
        session(text, domains=', "theirs" : 1')
    assert str(refusal.value).splitlines() == [
        "the model: samebits does not support",
        "  Pad with mode='mirror'",
        "  Relu with the attribute slope",
        "  the operator ImageDecoder",
        "  the operator RegexFullMatch (2 times)",
        "  the operator theirs.Magic",
        "  the type double",
        "  the type int16",
    ]
    for opset in (6, 30):
        with pytest.raises(Unsupported, match=f"the opset {opset}"):
            session("m (float x) => (float y) { y = Neg(x) }", opset)


@pytest.mark.parametrize(
    ("nodes", "cause"),
    [
        ("y = Neg(a)  a = Neg(b)  b = Add(x, a)", "a cycle, through the (Neg|Add) node '[ab]'"),
        ("y = Neg(a)", "nothing gives the value 'a'"),
        ("y = Neg(x)  y = Abs(x)", "'y' is given twice"),
        ("y = Add(x)", "the Add node 'y': missing"),
        ("y = Concat(x)", "the Concat node 'y': missing .*axis"),
        ('y = Concat<axis = "a">(x)', "the Concat node 'y'"),
        ("y = Transpose<perm = [1, 0]>(x)", "the Transpose node 'y'"),
        ("y, z = Neg(x)", "gives 1 outputs"),
        ("y = Shape(x)", "'y' is declared as float32, but is int64"),
        ("y = SequenceConstruct(x)", "'y' is not a tensor"),
    ],
)
def test_a_broken_graph(nodes, cause):
    with pytest.raises(InputError, match=cause):
        session(f"m (float[2] x) => (float[2] y) {{ {nodes} }}").run(None, {"x": [1, 2]})


@pytest.mark.parametrize(
    ("names", "feed", "cause"),
    [
        (None, {"z": [[1, 2]]}, "no input 'z'; it takes 'x'"),
        (None, {}, "needs the input 'x'"),
        (None, {"x": np.zeros((1, 2))}, "must be float32, not float64"),
        (None, {"x": np.zeros((1, 3), "f4")}, r"shape \['N', 2\], not \[1, 3\]"),
        (None, {"x": np.zeros(2, "f4")}, r"shape \['N', 2\], not \[2\]"),
        (["z"], {"x": [[1, 2]]}, "no output 'z'; it has 'y'"),
    ],
)
def test_a_wrong_name_type_or_shape(names, feed, cause):
    with pytest.raises(InputError, match=cause):
        session("m (float[N, 2] x) => (float[N, 2] y) { y = Neg(x) }").run(names, feed)


def test_too_many_nodes(monkeypatch):
    monkeypatch.setattr(importing, "MOST_NODES", 1000)

    def doubling(depth, last="Neg(x)"):
        """Each function calls the next twice."""
        bodies = [f"a = ours.f{n + 1}(x)  y = ours.f{n + 1}(a)" for n in range(depth)]
        head = '<domain: "ours", opset_import: ["" : 21, "ours" : 1]>'
        each = [f"{head} f{n} (x) => (y) {{ {b} }}" for n, b in enumerate([*bodies, f"y = {last}"])]
        main = "m (float x) => (float y) { y = ours.f0(x) }"
        return session("\n".join([main, *each]), domains=', "ours" : 1')

    assert doubling(7).run(None, {"x": 1.0}) == [1]
    with pytest.raises(InputError, match="limit of 1,000 nodes"):
        doubling(12)
    with pytest.raises(InputError, match=f"nest more than {MOST_NESTING} deep"):
        doubling(0, "ours.f0(x)")


BODY = "graph('g (int64 i, bool c, float v) => (bool d, float w) { d = Identity(c) w = Neg(v) }')"


def run(text, **limits):
    made = Expression(text)
    return made.session("cpu", limits=Limits(**limits)).run(None, made.feed)


@pytest.mark.parametrize("start", ["{}, None", "{}, True", "{}, whole('?', 1, 2)"])
def test_the_limit_of_passes_is_exact(start):
    assert run(f"Loop({start.format(9)}, 1.0, body={BODY})", loop_passes=9) == [-1]
    with pytest.raises(InputError, match="limit of 9 passes"):
        run(f"Loop({start.format(10)}, 1.0, body={BODY})", loop_passes=9)


def test_the_limit_of_memory_counts_what_is_alive_at_once():
    text = "MatMul(Softmax(Expand(f(1), [500, 500])), Softmax(Expand(f(1), [500, 500])))"
    assert run(text, memory=3_000_000)[0].shape == (500, 500)
    with pytest.raises(InputError, match="3,000,000 bytes at once"):
        run(text, memory=2_999_999)


@pytest.mark.parametrize(
    "text",
    [
        f"Loop(None, None, f(), body={BODY})",
        f"Loop(None, True, f(), body={BODY})",
        f"Loop(2**62, None, f(), body={BODY})",
        "ReduceSum(ConstantOfShape([2**20, 2**20]))",
        "NonZero(Expand(f(1), [2**40]))",
        "Range(0, 2**40, 1)",
        "Tile(f(2), [2**33])",
        "Pad(f(2), [0, 2**40], mode='edge')",
        "Resize(f(1, 1, 2), None, None, [1, 1, 2**40])",
        "Resize(f(1, 1, 2), None, [1.0, 1.0, 1e30], mode='cubic')",
        "AveragePool(f(1, 1, 2), kernel_shape=[1], pads=[2**30, 2**30])",
        "RNN(Expand(f(1), [2**30, 1, 1]), f(1, 1, 1), f(1, 1, 1))",
        "SequenceLength(SplitToSequence(Expand(f(1), [2**30])))",
        "DFT(f(1, 2, 1), 1_000_003, 1)",
        "Det(Expand(f(1), [2**16 - 1, 2**16 - 1]))",
        "NonMaxSuppression(f(1, 1, 4), Expand(f(1), [1, 2**30, 1]), [1])",
    ],
)
def test_a_few_bytes_cannot_ask_for_endless_work(text):
    with pytest.raises(InputError, match="limit"):
        run(text)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("GatherND(f(2), Expand([0], [2**30]))", "do not name places"),
        ("SequenceErase(Expand(f(1), [2**30]))", "must be a sequence"),
    ],
)
def test_a_long_input_of_the_wrong_kind_is_not_walked(text, cause):
    with pytest.raises(InputError, match=cause):
        run(text)


def test_an_attribute_cannot_stand_for_what_the_importer_gives():
    node = helper.make_node("Split", ["x"], ["y"], output_count=9)
    made = model("m (float[2] x) => (float[2] y) {}")
    made.graph.node.append(node)
    with pytest.raises(Unsupported, match="the attribute output_count"):
        InferenceSession(made.SerializeToString(), device="reference")
