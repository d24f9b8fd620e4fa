"""Chromium as one more adapter of a run."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from samebits.cases.execution import run_plan
from samebits.errors import CompileError, DeviceError, Unsupported
from samebits.pipeline.host import run_host
from samebits.plan import Binding, Buffer, Dispatch, Module, Plan
from samebits.runners.browser import BACKEND
from samebits.runners.isolated import IsolatedRunner, list_adapters
from tests.pipeline.cases import SQUARES, adapter_records, case, finish_run, start_run

_SOURCE = """
override STEP: u32;
override ON: bool;
struct Offset { by: u32 }
@group(0) @binding(0) var<storage, read_write> out: array<u32>;
@group(2) @binding(3) var<uniform> offset: Offset;
@compute @workgroup_size(1)
fn main() { if ON { out[0] += STEP + offset.by; } }
"""


@pytest.fixture(scope="module")
def adapter():
    found = [adapter for adapter in list_adapters(browser=True) if adapter.backend == BACKEND]
    return found[0] if found else pytest.fail("Chromium is missing: `make drivers` installs it")


@pytest.fixture(scope="module")
def browser(adapter):
    with closing(IsolatedRunner(adapter)) as runner:
        yield runner


def test_a_run_has_the_browser_beside_wgpu(tmp_path):
    cases = case(), case("drift", contract="control")
    settings, folder = start_run(tmp_path, cases, adapters=["lavapipe", "Chromium"], browser=True)
    run_host(settings, folder, settings.hosts[0].name)
    verification = finish_run(settings, folder)
    assert (verification.exit_code, len(verification.passing_sites)) == (0, 2)
    own = [r for r in adapter_records(verification) if r.adapter.backend == BACKEND]
    assert [record.outcome for record in own] == ["observed", "pass"]
    assert own[0].adapter.substrate == "software"
    assert "Chrome/" in own[0].user_agent
    assert verification.manifest.probe(own[0].site).ladder["registers"] == 0


def test_every_part_of_a_plan_reaches_the_browser(browser):
    """Data larger than one piece, offsets, sparse groups, constants, and more than one submit."""
    words = np.arange(2**20 + 128, dtype="<u4")
    bindings = Binding(0, 0, "out", 2**22, 4, "storage"), Binding(2, 3, "by", 0, 16, "uniform")
    step = Dispatch(
        "m", "main", (1, 1, 1), (1, 1, 1), bindings, (("ON", True), ("STEP", 2**31 + 1))
    )
    buffers = Buffer("out", words.nbytes, words.tobytes()), Buffer("by", 16, fill=2)
    given = browser.run(Plan((Module("m", _SOURCE),), buffers, (step,) * 100, ()), ["out"])
    words[2**20] += 300
    assert given["out"] == words.tobytes()


def test_each_kind_of_error_keeps_its_kind(browser):
    with pytest.raises(CompileError, match=r"broken\.wgsl:5:12"):
        run_plan(browser, case("broken", "out[i] = nothing;").plan)
    with pytest.raises(Unsupported, match="subgroups-32"):
        run_plan(browser, case(features=("subgroups-32",)).plan)
    with pytest.raises(Unsupported, match="maxBufferSize"):
        run_plan(browser, case(buffers=(Buffer("out", 2**40),)).plan)
    assert run_plan(browser, case().plan).data == SQUARES.tobytes()


def test_another_adapter_never_stands_in(adapter):
    with (
        closing(IsolatedRunner(replace(adapter, device="Another GPU"))) as runner,
        pytest.raises(DeviceError, match="not on this machine"),
    ):
        run_plan(runner, case().plan)


def test_a_browser_that_does_not_start_is_named_and_left_out(monkeypatch, tmp_path, capfd):
    monkeypatch.setenv("SAMEBITS_CHROMIUM", str(tmp_path / "absent"))
    backends = {adapter.backend for adapter in list_adapters(browser=True)}
    assert "Vulkan" in backends
    assert BACKEND not in backends
    assert "absent" in capfd.readouterr().err
