"""`auto` on adapters that get floats wrong. The software adapters do not, so their WGSL is bent."""

import re
import warnings
from dataclasses import replace

import numpy as np
import pytest

import samebits as sb
from samebits.arrays.array import apply
from samebits.bench.rows import ROWS
from samebits.kernels.program import Program
from samebits.ops import primitives
from samebits.ops.rows import SOFTMAX
from samebits.runtime import selftest
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import DRAWS, agree, run
from tests.graphs import append
from tests.values import floats


@pytest.fixture
def bent(lavapipe, monkeypatch):
    """Makes a device whose compiler changes the result of one function of two words."""

    def device(function, change, arithmetic="auto"):
        def pipeline(module, dispatch, compile=lavapipe.pipeline):
            source, found = re.subn(rf"fn {function}\(", "fn unbent(", module.source)
            # `soft` has a `tame_mul` too, which uses no hardware float.
            if not found or (function.startswith("tame_mul") and "fma(" not in source):
                return compile(module, dispatch)
            word = "vec4u" if function.endswith("4") else "u32"
            source += f"fn {function}(a: {word}, b: {word}) -> {word} {{ return {change}; }}\n"
            return compile(replace(module, source=source), dispatch)

        monkeypatch.setattr(lavapipe, "pipeline", pipeline)
        return GpuDevice(Stream(lavapipe), arithmetic)

    return device


ONE_ULP_AT_TIMES = "unbent(a, b) + vec4u((a & vec4u(63u)) == vec4u(5u))"


def test_an_adapter_that_rounds_wrongly_falls_back_to_soft(bent):
    device, x = bent("tame_mul4", ONE_ULP_AT_TIMES), floats(1, (500,))
    with pytest.warns(RuntimeWarning, match=r"failed the self-test.*multiply gave other bits"):
        agree(device, "multiply", x, x)
    assert device.arithmetic == "soft"
    agree(device, "exp", x)


def test_the_same_fault_shows_without_the_self_test(bent):
    device, x = bent("tame_mul4", ONE_ULP_AT_TIMES, "pinned"), floats(1, (500,))
    assert (run(device, "multiply", x, x) != x * x).any()


def test_a_compiled_function_is_lowered_again_in_soft(bent):
    device = bent("tame_mul", "unbent(a, b) + u32((a & 63u) == 5u)")
    function, x = sb.compile(lambda x: sb.rope(x + x)), floats(1, (9, 2, 32))
    with pytest.warns(RuntimeWarning, match=r"failed the self-test.*rope gave other bits"):
        timed = device.stopwatch(lambda: function(sb.asarray(x, device=device)))
    assert not any("auto" in dispatch.module for dispatch in timed.dispatches)
    wanted = function(sb.asarray(x, device="reference"))
    assert sb.digest(function(sb.asarray(x, device=device))) == sb.digest(wanted)


def test_a_fused_kernel_is_tried_even_if_its_parts_have_passed(lavapipe, monkeypatch):
    def pipeline(module, dispatch, compile=lavapipe.pipeline):
        if module.name.startswith("multiply-add"):
            module = replace(module, source=module.source.replace("= f_add4(v", "= f_mul4(v"))
        return compile(module, dispatch)

    monkeypatch.setattr(lavapipe, "pipeline", pipeline)
    x = sb.asarray(floats(1, (9,)), device=GpuDevice(Stream(lavapipe), "auto"))
    eager = x * x + x
    with pytest.warns(RuntimeWarning, match=r"failed the self-test.*multiply-add gave other bits"):
        assert sb.digest(sb.compile(lambda x: x * x + x)(x)) == sb.digest(eager)


def test_a_module_that_no_trial_runs_is_refused(fresh):
    untried, x = replace(SOFTMAX, examples=()), sb.asarray([1.0, 2.0], device=fresh)
    with (
        pytest.warns(RuntimeWarning, match="nothing tests its module softmax"),
        pytest.raises(sb.SamebitsError, match=r"nothing tests its module softmax.*soft"),
    ):
        apply(untried, [x])


@pytest.mark.parametrize("arithmetic", ["auto", "soft"])
def test_an_integer_kernel_is_tried_too(lavapipe, monkeypatch, arithmetic):
    def pipeline(module, dispatch, compile=lavapipe.pipeline):
        assert "0x1F53u" in module.source
        return compile(replace(module, source=module.source.replace("1F53", "1F55")), dispatch)

    monkeypatch.setattr(lavapipe, "pipeline", pipeline)
    warnings.filterwarnings("ignore", ".* failed the self-test")
    with pytest.raises(sb.SamebitsError, match="even in integers: philox gave other bits"):
        sb.philox(1, key=(0, 0), device=GpuDevice(Stream(lavapipe), arithmetic))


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


@pytest.mark.parametrize("arithmetic", ["auto", "soft"])
@pytest.mark.parametrize("name", [name for name in DRAWS if name != "transpose"])
def test_every_written_module_is_run_by_a_trial(name, arithmetic):
    program, rng = Program(arithmetic), np.random.default_rng(0)
    calls = [DRAWS[name](rng) for _ in range(30)]
    for work in [row.work(1) for row in ROWS]:
        if work.operation == name and not work.ours:
            calls.append(([x.shape for x in work.inputs], work.options))
    for shapes, options in calls:
        if all(map(all, shapes)):
            append(program, name, *shapes, **options)
    assert program.modules
    for module in program.modules.keys() - {module for module, _ in program.functions.values()}:
        assert selftest.trials_for(module, program, [primitives()[name]]), module
