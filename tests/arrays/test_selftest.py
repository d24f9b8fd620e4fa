"""`auto` on adapters that get floats wrong. The software adapters do not, so their WGSL is bent."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

import samebits as sb
from samebits.arrays import selftest
from samebits.arrays.gpu import GpuDevice
from samebits.arrays.stream import Stream
from samebits.bench.rows import ROWS
from samebits.kernels import ops
from samebits.kernels.program import Program
from tests.arrays.calls import DRAWS, agree, run
from tests.values import floats


@pytest.fixture
def bent(lavapipe, monkeypatch):
    """Makes a device whose compiler changes the result of one function of two words."""

    def device(function, change, arithmetic="auto"):
        def pipeline(module, dispatch, compile=lavapipe.pipeline):
            source, found = re.subn(rf"fn {function}\(", "fn unbent(", module.source)
            # `soft` has a `tame_mul` too, which uses no hardware float.
            if not found or (function == "tame_mul" and "fma(" not in source):
                return compile(module, dispatch)
            source += f"fn {function}(a: u32, b: u32) -> u32 {{ return {change}; }}\n"
            return compile(replace(module, source=source), dispatch)

        monkeypatch.setattr(lavapipe, "pipeline", pipeline)
        return GpuDevice(Stream(lavapipe), arithmetic)

    return device


ONE_ULP_AT_TIMES = "unbent(a, b) + u32((a & 63u) == 5u)"


def test_an_adapter_that_rounds_wrongly_falls_back_to_soft(bent):
    device, x = bent("tame_mul", ONE_ULP_AT_TIMES), floats(1, (500,))
    with pytest.warns(RuntimeWarning, match=r"failed the self-test.*multiply gave other bits"):
        agree(device, "multiply", x, x)
    assert device.arithmetic == "soft"
    agree(device, "exp", x)


def test_the_same_fault_shows_without_the_self_test(bent):
    device, x = bent("tame_mul", ONE_ULP_AT_TIMES, "pinned"), floats(1, (500,))
    assert (run(device, "multiply", x, x) != x * x).any()


def test_a_whole_program_is_built_again_in_soft(bent):
    device = bent("tame_mul", ONE_ULP_AT_TIMES)
    with pytest.warns(RuntimeWarning, match="failed the self-test"):
        program, _ = device.build(lambda program: ops.rope(program, program.input((1, 1, 2))))
    assert program.arithmetic == "soft"
    assert not any(map(has_floats, program.modules.values()))


def test_an_adapter_that_is_wrong_in_integers_is_refused_every_time(bent):
    device = bent("soft_mul", "unbent(a, b) ^ 1u")
    warnings.filterwarnings("ignore", ".* failed the self-test")
    for _ in range(2):
        with pytest.raises(sb.SamebitsError, match="cannot give the right bits even in integers"):
            run(device, "multiply", np.float32([2]), np.float32([3]))


@pytest.mark.parametrize(
    ("right", "wrong"),
    [
        ("tame_mul4(vec4u(x), y);", "tame_mul4(vec4u(x), y) & vec4u(~1u);"),
        ("soft_mul(x, y[lane])", "soft_mul(x, y[lane]) & ~1u"),
        ("if again {", "if false {"),
    ],
    ids=["bounded in hardware", "in integers", "where the bounds part"],
)
def test_each_path_of_a_product_with_subnormals_is_tried(lavapipe, monkeypatch, right, wrong):
    def pipeline(module, dispatch, compile=lavapipe.pipeline):
        if module.name.startswith("matmul_wild"):
            assert right in module.source
            module = replace(module, source=module.source.replace(right, wrong))
        return compile(module, dispatch)

    monkeypatch.setattr(lavapipe, "pipeline", pipeline)
    device, x = GpuDevice(Stream(lavapipe), "auto"), floats(1, (9, 9))
    with pytest.warns(RuntimeWarning, match=r"failed the self-test.*matmul gave other bits"):
        agree(device, "matmul", x, x)


def test_no_two_trials_run_the_same_modules_in_the_same_way():
    ways = [
        (t.name, selftest.modules_of(t, "auto"), dict(t.options).get("order", "tree"))
        for t in selftest.TRIALS
    ]
    assert len(set(ways)) == len(ways)


def has_floats(module):
    return re.search(r"\b(f32|vec[234]f)\b", module.source)


@pytest.mark.parametrize("name", DRAWS)
def test_every_module_with_hardware_floats_is_run_by_a_trial(name):
    program, rng = Program("auto"), np.random.default_rng(0)
    calls = [DRAWS[name](rng) for _ in range(30)]
    for work in [row.work(1) for row in ROWS]:
        if work.operation == name:
            calls.append(([x.shape for x in work.inputs], work.options))
    for shapes, options in calls:
        getattr(ops, name)(program, *map(program.input, shapes), **options)
    for module in filter(has_floats, program.modules.values()):
        trials = selftest.trials_for([module.name], "auto")
        assert any(module.name in selftest.modules_of(t, "auto") for t in trials), module.name
