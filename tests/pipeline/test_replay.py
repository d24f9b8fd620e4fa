"""A replay runs the bundle's own plans, within limits."""

import struct
from dataclasses import replace

import pytest

from samebits.errors import InputError
from samebits.evidence.format.bundle import assemble_bundle
from samebits.pins import SuitePins
from samebits.pipeline.cpus import reference_records
from samebits.pipeline.replay import Limits, replay
from samebits.plan import Buffer, Output
from tests.pipeline.cases import SQUARES, case, pin


@pytest.fixture(autouse=True)
def _adapters(monkeypatch, llvmpipe, lavapipe):
    found = [llvmpipe.adapter, lavapipe.adapter]
    monkeypatch.setattr("samebits.pipeline.replay.list_adapters", lambda **_: found)


def bundle_of(*cases, **options):
    pins = SuitePins("tiny", {case.name: pin(case) for case in cases})
    records = reference_records(cases, pins.cases)
    plans = [case.plan for case in cases]
    return assemble_bundle(records, [pins], plans, outputs=[SQUARES.tobytes()], **options)


def test_each_case_but_the_controls_runs_on_the_best_adapter_that_can():
    cases = case(), case("wrong", "out[i] = i;"), case("wide", features=("subgroups",))
    right, wrong, wide = replay(bundle_of(*cases, case("control", contract="control")))
    assert (right.outcome, right.adapter.backend) == ("pass", "OpenGL")
    assert (wrong.outcome, wrong.first_difference.index) == ("fail", 2)
    assert (wide.outcome, wide.adapter.backend) == ("pass", "Vulkan")


@pytest.mark.parametrize(
    ("changes", "limits", "reason"),
    [
        ({"buffers": (Buffer("out", 2**40),)}, Limits(), f"it needs {2**40} bytes"),
        ({"outputs": (Output("o", "out", "u32", (64,)),) * 3}, Limits(buffer_bytes=512), "768"),
        ({"dispatches": case().plan.dispatches * 3}, Limits(dispatches=2), "it has 3 dispatches"),
        ({}, Limits(seconds=0.001), "gave no answer within 0.001 s"),
        ({}, Limits(total_seconds=-1), "it was not reached"),
    ],
)
def test_a_plan_past_a_limit_fails(changes, limits, reason):
    big = case(**changes)
    pins = SuitePins("tiny", {big.name: pin(big)})
    (record,) = replay(assemble_bundle([], [pins], [big.plan]), limits=limits)
    assert record.outcome == "fail" and reason in record.reason


def test_withheld_inputs_are_found_by_their_hash(tmp_path):
    data = struct.pack("<64I", *range(64))
    private = case(body="out[i] *= i;")
    private = replace(private, plan=replace(private.plan, buffers=(Buffer("out", 256, data),)))
    bundle = bundle_of(private, withhold={private.plan.buffers[0].sha256})
    (tmp_path / "other.bin").write_bytes(data[::-1])
    with pytest.raises(InputError, match="name a folder that holds it with --inputs"):
        replay(bundle, inputs=tmp_path)
    (tmp_path / "deep").mkdir()
    (tmp_path / "deep" / "any name").write_bytes(data)
    assert [record.outcome for record in replay(bundle, inputs=tmp_path)] == ["pass"]


def test_withheld_inputs_are_found_in_a_suites_file(tmp_path):
    data = struct.pack("<64I", *range(64))
    private = case(body="out[i] *= i;", buffers=(Buffer("out", 256, data),))
    bundle = bundle_of(private, withhold={private.plan.buffers[0].sha256})
    (tmp_path / "suite.yaml").write_text(f"cases: [{{buffers: [{{u32: {list(range(64))}}}]}}]")
    assert [record.outcome for record in replay(bundle, inputs=tmp_path)] == ["pass"]
