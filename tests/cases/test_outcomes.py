"""The paper's rules, on a real adapter."""

import struct
from dataclasses import replace

import numpy as np
import pytest

from samebits.cases.case import Answer, Case, Checkpoint
from samebits.cases.difference import ulps
from samebits.cases.execution import run_case
from samebits.evidence.format.deviations import Excuse
from samebits.evidence.format.outcomes import classify
from samebits.evidence.format.records import Site
from samebits.pipeline.progress import Progress
from samebits.plan import Binding, Buffer, Dispatch, Module, Output, Plan, Result, sha256_hex
from tests.pipeline.cases import case, pin


def record_of(runner, case, exceptions=None, pinned=None):
    site = Site(runner.adapter, "host")
    return run_case(runner, site, case, pinned or pin(case), exceptions or {})[0]


def test_the_right_bytes_pass(runner):
    record = record_of(runner, case())
    assert (record.outcome, record.count, record.first_difference) == ("pass", 64, None)


def test_a_kernel_that_writes_nothing_fails(runner):
    record = record_of(runner, case(body="_ = out[i];"))
    assert (record.outcome, record.reason) == ("fail", "it wrote nothing")
    assert record.output_sha256 == sha256_hex(struct.pack("<I", 0xDEADBEEF) * 64)


def test_a_control_that_writes_nothing_fails(lavapipe):
    assert record_of(lavapipe, case(body="_ = out[i];", contract="control")).outcome == "fail"


def test_the_right_bytes_with_the_wrong_count_fail(lavapipe):
    right = pin(case())
    record = record_of(
        lavapipe, case(), pinned=replace(right, output=replace(right.output, count=9))
    )
    assert (record.outcome, record.reason) == ("fail", "its count is 64, and the pin's is 9")


def test_a_compile_error_is_a_skip_that_carries_it(lavapipe):
    record = record_of(lavapipe, case(body="out[i] = nonesuch;"))
    assert record.outcome == "skip"
    assert "nonesuch" in record.compile_errors[0]


def test_a_missing_feature_is_a_skip_with_its_reason(llvmpipe):
    record = record_of(llvmpipe, case(features=("subgroups",)))
    assert (record.outcome, record.reason) == ("skip", "the adapter lacks the feature subgroups")


@pytest.mark.parametrize("changed", [None, 0, 1, 2, 3])
def test_only_an_exact_entry_makes_an_exception(lavapipe, changed):
    wrong = case(body="out[i] = i;")
    observed = sha256_hex(np.arange(64, dtype="<u4").tobytes())
    entry = [lavapipe.adapter.key, wrong.name, observed, pin(wrong).output.sha256]
    if changed is not None:
        entry[changed] = entry[changed][:-1] + "x"
    record = record_of(lavapipe, wrong, {tuple(entry): Excuse("a bug", "https://example.org/1")})
    assert record.outcome == ("exception" if changed is None else "fail")


def test_a_control_runs_twice_and_is_classified(lavapipe, swiftshader):
    class Drifting:
        adapter, runs = lavapipe.adapter, 0

        def run(self, plan, read):
            self.runs += 1
            return lavapipe.run(case(body=f"out[i] = {self.runs}u;").plan, read)

    control = case(contract="control")
    steady, other = record_of(lavapipe, control), record_of(swiftshader, control)
    drifting = record_of(Drifting(), control)
    assert (steady.outcome, steady.rerun_sha256) == ("observed", steady.output_sha256)
    assert classify([steady, other]) == "agreeing"
    assert classify([drifting]) == "run-to-run only"
    assert classify([drifting, other]) == "divergent"


STEPS = """
@group(0) @binding(0) var<storage, read_write> a: array<f32>;
@group(0) @binding(1) var<storage, read_write> b: array<f32>;
@compute @workgroup_size(8) fn fill(@builtin(local_invocation_index) i: u32) { a[i] = f32(i); }
@compute @workgroup_size(8) fn twice(@builtin(local_invocation_index) i: u32) { a[i] *= 2.0; }
@compute @workgroup_size(8) fn copy(@builtin(local_invocation_index) i: u32) { b[i] = a[i]; }
"""


@pytest.mark.parametrize("step", [0, 1, 2])
def test_the_first_difference_is_found_even_in_a_buffer_that_is_overwritten(lavapipe, step):
    bindings = (Binding(0, 0, "a", 0, 32, "storage"), Binding(0, 1, "b", 0, 32, "storage"))
    entries = ("fill", "twice", "copy")
    plan = Plan(
        (Module("m", STEPS),),
        (Buffer("a", 32), Buffer("b", 32)),
        tuple(Dispatch("m", entry, (1, 1, 1), (8, 1, 1), bindings) for entry in entries),
        (Output("b", "b", "f32", (8,)),),
    )
    values = (np.arange(8) * [[1], [2], [2]]).astype("<f4").view("<u4")
    observed = int(values[step, 5])
    values[step:, 5:7] += 3  # From this step on, the reference is three ulps away.
    answer = Answer(Result((values[2].tobytes(),), 8), tuple(v.tobytes() for v in values))
    checkpoints = tuple(map(Checkpoint, entries, range(3), "aab"))
    found = record_of(lavapipe, Case("s", "s", "pinned", plan, lambda: answer, checkpoints))
    assert vars(found.first_difference) == {
        "operation": entries[step],
        "dispatch": step,
        "entry": entries[step],
        "buffer": "aab"[step],
        "index": 5,
        "expected": f"0x{observed + 3:08x}",
        "observed": f"0x{observed:08x}",
        "ulps": 3,
        "differing": 2,
        "of": 8,
    }


def test_an_integer_difference_has_no_ulps(lavapipe):
    found = record_of(lavapipe, case(body="out[i] = i;")).first_difference
    assert (found.index, found.expected, found.observed) == (2, "0x00000004", "0x00000002")
    assert (found.ulps, found.differing) == (None, 62)


@pytest.mark.parametrize(
    ("one", "other", "distance"),
    [
        (0x3F7FFFFF, 0x3F800001, 2),
        (0x80000001, 0x00000001, 2),
        (0x80000000, 0x00000000, 0),
        (0x7F7FFFFF, 0x7F800000, 1),
        (0xFFC00000, 0x3F800000, None),
    ],
)
def test_ulps(one, other, distance):
    assert ulps(one, other) == ulps(other, one) == distance


def test_progress_counts_a_compile_error_as_its_row_does(runner, capsys):
    progress = Progress("here", 2)
    for each in (case(), case(body="not WGSL")):
        progress.add(record_of(runner, each, pinned=pin(case())))
    progress.finish()
    assert "here: 1 pass, 1 compile error in" in capsys.readouterr().err
