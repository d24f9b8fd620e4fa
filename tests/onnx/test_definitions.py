"""What each operator is turned into: right, pinned for good, and the same on every device."""

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx.reference import ReferenceEvaluator

import samebits as sb
from samebits.errors import InputError
from samebits.onnx import declaring, session
from samebits.onnx.declaring import IMPORTER_VERSION, NEWEST_OPSET, OLDEST_OPSET, find, operators
from tests.onnx.definitions import Expression, pins

PINS = [
    (version, text, digest)
    for version in range(1, IMPORTER_VERSION + 1)
    for text, digest in pins(version).items()
]


def moved(device, some=PINS):
    return [text for version, text, pin in some if Expression(text).digest(device, version) != pin]


def test_no_definition_has_moved():
    assert not moved("reference")


@pytest.mark.parametrize(("device", "step"), [("cpu", 7), ("lavapipe", 59)])
def test_a_sample_has_the_same_bits_on_a_device(device, step):
    assert not moved(device, PINS[::step])


@pytest.mark.long
@pytest.mark.parametrize("device", ["cpu", "lavapipe"])
def test_all_have_the_same_bits_on_a_device(device):
    assert not moved(device)


def test_another_order_of_adding_would_be_seen(monkeypatch):
    from samebits.onnx.operators import products

    monkeypatch.setattr(products.sb, "matmul", lambda a, b, order: a @ b)
    product = [pin for pin in PINS if pin[1].startswith("MatMul(f")]
    assert len(moved("reference", product)) == len(product) > 0


def test_every_declaration_is_pinned():
    used = set()
    for version, text, _ in PINS:
        made = Expression(text)
        used |= {find(node.op_type, made.opset, version) for node in made.nodes}
    assert not [(o.name, o.since) for each in operators().values() for o in each if o not in used]


def peer(made):
    """ONNX Runtime's outputs, or if it lacks the operator those of ONNX's own evaluator."""
    if made.nodes[-1].op_type in ("DFT", "Einsum"):  # It is too rough, and refuses capitals.
        return ReferenceEvaluator(made.model).run(None, made.feed)
    errors = onnxruntime.capi.onnxruntime_pybind11_state
    options = onnxruntime.SessionOptions()
    options.log_severity_level, options.intra_op_num_threads = 4, 1
    try:
        runner = onnxruntime.InferenceSession(made.model.SerializeToString(), options)
    except (errors.NotImplemented, errors.Fail, errors.InvalidGraph):
        runner = ReferenceEvaluator(made.model)
    return runner.run(None, made.feed)


@pytest.mark.parametrize("text", pins())
def test_each_agrees_with_another_runtime(text):
    made = Expression(text)
    ours = made.session("reference")
    outputs = ours.run(None, made.feed)
    for x, wanted in zip(outputs, peer(made), strict=True):
        assert (x.dtype, x.shape) == (wanted.dtype, wanted.shape)
        if x.dtype.kind != "f":
            assert ours.is_random or np.array_equal(x, wanted)
        elif not ours.is_random:
            np.testing.assert_allclose(x, wanted, 0, 1e-5 * abs(wanted).max())


def test_every_input_and_attribute_of_a_schema_is_taken():
    lacking = set()
    for name in operators():
        for opset in range(OLDEST_OPSET, NEWEST_OPSET + 1):
            ours = find(name, opset, IMPORTER_VERSION)
            if ours and onnx.defs.has(name, opset):
                schema = onnx.defs.get_schema(name, opset)
                lacking |= {(name, each) for each in schema.attributes.keys() - ours.keywords}
                ours.signature.bind_partial(*schema.inputs)
    assert {name for name, _ in lacking} == {"Constant"}, lacking  # Its strings and sparse values.


def test_a_mended_operator_leaves_the_old_version_as_it_was(monkeypatch):
    monkeypatch.setitem(declaring._declared, "Neg", list(operators()["Neg"]))
    monkeypatch.setattr(declaring, "operators", operators.__wrapped__)
    monkeypatch.setattr(session, "IMPORTER_VERSION", newer := IMPORTER_VERSION + 1)
    declaring.operator("Neg", version=newer)(sb.abs)
    made, pin = Expression("Neg(f(5, 41))"), pins()["Neg(f(5, 41))"]
    assert made.digest("reference", IMPORTER_VERSION) == pin != made.digest("reference", newer)
    with pytest.raises(InputError, match="importer_version"):
        made.digest("reference", newer + 1)
