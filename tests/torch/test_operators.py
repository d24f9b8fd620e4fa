"""Values and gradients on torch's own samples."""

import re
from collections import Counter

import pytest
import torch

import samebits.torch as sbt
from samebits.resources import ROOT
from samebits.torch.operators import DEFINITIONS
from tests.torch import opinfo

USUAL = """add addmm cat clamp cumsum div.floor_rounding gather index_put max.reduction_with_dim
native_batch_norm nn.functional.conv2d nn.functional.conv_transpose1d nn.functional.cross_entropy
nn.functional.avg_pool2d nn.functional.max_pool2d nn.functional.gelu nn.functional.layer_norm
nn.functional.embedding_bag nn.functional.interpolate.bilinear pow scatter_reduce.amax softmax
sort var where linalg.qr"""


@pytest.fixture(autouse=True)
def _in_numpy():
    """It has the other devices' bits, and compiles nothing."""
    sbt.use("reference")


@pytest.mark.parametrize("name", USUAL.split())
def test_some_samples_of_a_usual_operator(name):
    outcome = opinfo.check(name, most=4)
    assert outcome.verdict == "equal" and outcome.gradients, outcome.detail


@pytest.mark.parametrize("name", ["sum", "remainder", "bitwise_xor", "lt", "matmul", "index_add"])
def test_some_samples_of_integers(name):
    outcome = opinfo.check(name, torch.int64, most=4)
    assert outcome.verdict == "equal" and outcome.values, outcome.detail


@pytest.mark.parametrize("wrong", [lambda x: x.sinh(), lambda x: x.sin().detach() + 0 * x])
def test_a_wrong_value_or_gradient_is_seen(monkeypatch, wrong):
    monkeypatch.setattr(opinfo.OPERATORS["sin"], "op", lambda x: x.sin() if x.is_cpu else wrong(x))
    assert opinfo.check("sin").verdict == "wrong"


def test_core_aten_is_covered_but_for_complex_numbers():
    """One that has only the kernel for structured operators needs its `out` form."""
    has, lacking = torch._C._dispatch_has_kernel_for_dispatch_key, set()
    keys = ("PrivateUse1", "CompositeExplicitAutograd", "CompositeImplicitAutograd")
    for name in torch._C._dispatch_get_all_op_names():
        packet, _, form = name.removeprefix("aten::").partition(".")
        if name.startswith("aten::") and not any(has(name, key) for key in keys):
            overload = getattr(getattr(torch.ops.aten, packet), form or "default")
            lacking |= {packet} if torch.Tag.core in overload.tags else set()
    assert lacking == {"_fft_c2r", "_fft_r2c", "copy"}
    x = torch.zeros(2, device="samebits")
    assert torch.ops.aten.copy(x, x + 1).tolist() == [1, 1]  # Through `copy_`.


def test_every_definition_names_an_operator():
    assert [name for name in DEFINITIONS if not hasattr(torch.ops.aten, name)] == []


@pytest.mark.long
def test_every_sample_and_the_counts_in_the_docs():
    outcomes = {name: opinfo.check(name) for name in opinfo.names(torch.float32)}
    assert {name: x.detail for name, x in outcomes.items() if x.verdict == "wrong"} == {}
    counts = Counter(x.verdict for x in outcomes.values())
    equal = [x for x in outcomes.values() if x.verdict == "equal"]
    samples = sum(x.values for x in equal), sum(x.gradients for x in equal)
    page = (ROOT / "docs" / "pytorch.md").read_text(encoding="utf-8")
    table = page.partition("| OpInfo")[2].partition("\n\n")[0]
    stated = [int(n.replace(",", "")) for n in re.findall(r"\| ([\d,]+) \|", table)]
    assert stated == [len(outcomes), counts["equal"], counts["missing"], *samples]
