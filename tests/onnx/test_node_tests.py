"""ONNX's own node tests."""

import copy
from collections import Counter
from functools import cache
from importlib import import_module

import numpy as np
import pytest
from onnx.backend.test.case import node

from tools.onnx_node_tests import PAGE, cases, is_core, outcome, page

# Making all the cases takes a while, and a module makes its own as it is imported.
SAMPLE = "conv", "gru", "image_decoder", "loop", "pad", "quantizelinear", "resize", "topk"


@cache
def sample():
    modules = [import_module(f"{node.__name__}.{name}") for name in SAMPLE]
    kinds = {name for module in modules for name in vars(module)}
    return [c for c in node._NodeTestCases if c.model.graph.node[0].op_type in kinds]


@cache
def on_the_cpu():
    return {name: outcome(case, "cpu") for name, case in cases().items()}


def test_a_sample_passes_or_is_refused_by_name():
    found = {case.name: outcome(case, "cpu") for case in sample()}
    assert {each.verdict for each in found.values()} == {"passed", "refused"}
    assert sum(each.verdict == "passed" for each in found.values()) > 60
    assert found["test_image_decoder_decode_bmp_rgb"].detail == ["the operator ImageDecoder"]
    assert found["test_quantizelinear_int4"].detail == ["the type int4"]
    for case in sample()[::12]:
        assert outcome(case, "lavapipe") == found[case.name]


@pytest.mark.parametrize("spoil", [lambda y: y * np.float32(1.01), lambda y: y[0], np.float16])
def test_a_wrong_answer_would_be_seen(spoil):
    case = copy.copy(next(c for c in sample() if c.name == "test_basic_conv_with_padding"))
    case.data_sets = [(inputs, list(map(spoil, outputs))) for inputs, outputs in case.data_sets]
    assert outcome(case, "reference").verdict == "wrong"


@pytest.mark.long
def test_none_is_wrong_and_the_manual_has_this_run():
    found = on_the_cpu()
    assert not {name: each.detail for name, each in found.items() if each.verdict == "wrong"}
    assert all(each.detail for each in found.values() if each.verdict == "refused")
    core = Counter(found[name].verdict for name, case in cases().items() if is_core(case))
    assert core["passed"] >= 1144
    assert page(found) == PAGE.read_text(encoding="utf-8"), "python -m tools.onnx_node_tests"


@pytest.mark.long
def test_the_core_has_the_same_bits_on_an_adapter():
    core = {name: case for name, case in cases().items() if is_core(case)}
    assert not [name for name in core if outcome(core[name], "lavapipe") != on_the_cpu()[name]]
