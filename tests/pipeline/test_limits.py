"""A plan past any limit of an adapter is skipped, and a driver's message is one line."""

import re
from dataclasses import replace

import pytest

from samebits.cases.execution import run_case
from samebits.errors import CompileError, DeviceError, Unsupported
from samebits.evidence.format.records import Site
from samebits.plan import Binding, Buffer, Dispatch, Module, Output, Plan
from samebits.resources import ROOT
from samebits.runners.limits import needs, require_limits, wgpu_name
from samebits.wgsl.footprint import declared_bytes, workgroup_bytes
from tests.pipeline.cases import case, pin


def plan(size=(1, 1, 1), groups=1, shared=4, slots=(), space="storage", extra=16):
    """It writes 1, and reads a buffer of `extra` bytes at each of the `slots`."""
    kind = "uniform" if space == "uniform" else "read-only-storage"
    source = "".join(
        f"@group({g}) @binding({b}) var<{space}> in{g}_{b}: vec4u;\n" for g, b in slots
    )
    reads = "".join(f" + in{g}_{b}.x" for g, b in slots)
    source += f"""
@group(0) @binding(0) var<storage, read_write> out: u32;
var<workgroup> tile: array<f32, {shared // 4}>;
@compute @workgroup_size{size} fn main() {{ out = 1 + u32(tile[0]){reads}; }}"""
    bindings = [Binding(0, 0, "out", 0, 4, "storage")]
    bindings += [Binding(g, b, "in", 0, extra, kind) for g, b in slots]
    return Plan(
        (Module("m.wgsl", source),),
        (Buffer("out", 4), Buffer("in", extra, fill=0)),
        (Dispatch("m.wgsl", "main", (groups, 1, 1), size, tuple(bindings)),),
        (Output("out", "out", "u32", (1,)),),
    )


def row(count):
    return [(0, binding + 1) for binding in range(count)]


# For each limit, the plan that needs `n` of it, and the least step from one such plan to the next.
NEEDING = {
    "maxBindGroups": (lambda n: plan(slots=[(n - 1, 1)]), 1),
    "maxBindingsPerBindGroup": (lambda n: plan(slots=[(0, n - 1)]), 1),
    "maxComputeInvocationsPerWorkgroup": (lambda n: plan(size=(n // 2, 2, 1)), 2),
    "maxComputeWorkgroupStorageSize": (lambda n: plan(shared=n), 16),
    "maxComputeWorkgroupsPerDimension": (lambda n: plan(groups=n), 1),
    "maxStorageBuffersPerShaderStage": (lambda n: plan(slots=row(n - 1)), 1),
    "maxUniformBufferBindingSize": (lambda n: plan(slots=row(1), space="uniform", extra=n), 16),
    "maxUniformBuffersPerShaderStage": (lambda n: plan(slots=row(n), space="uniform"), 1),
}


def record_of(runner, plan):
    control = replace(case(contract="control"), plan=plan, reference=None)
    return run_case(runner, Site(runner.adapter, "here"), control, pin(control), {})[0]


def assert_skipped(runner, plan, limit, need):
    record, most = record_of(runner, plan), runner.device.limits[wgpu_name(limit)]
    assert (record.outcome, record.compile_errors) == ("skip", ())
    assert record.reason == f"the plan needs a {limit} of {need}; the adapter's is {most}"


@pytest.mark.parametrize("limit", NEEDING)
def test_a_plan_runs_at_a_limit_and_is_skipped_past_it(runner, limit):
    (needing, step), most = NEEDING[limit], runner.device.limits[wgpu_name(limit)]
    assert_skipped(runner, needing(most + step), limit, most + step)
    assert record_of(runner, needing(most)).outcome == "observed"


def test_the_browser_looks_at_the_same_limits():
    script = (ROOT / "src/samebits/runners/browser/limits.js").read_text(encoding="utf-8")
    ours = {*needs(plan(slots=row(1), space="uniform")), "maxComputeWorkgroupStorageSize"}
    assert set(re.findall(r"\bmax[A-Z]\w+", script)) == ours


def test_one_axis_can_be_past_its_limit_alone(swiftshader):
    assert_skipped(swiftshader, plan(size=(1, 1, 65)), "maxComputeWorkgroupSizeZ", 65)


# Structures A and B are the specification's own examples of layout, of 24 and 160 bytes.
TYPES = """
struct A { u: f32, v: f32, w: vec2<f32>, x: f32 }
struct B { a: vec2f, b: vec3f, c: f32, d: f32, e: A, f: vec3f, g: array<A, 3>, h: i32 }
struct Padded { @size(20) a: u32, @align(32) b: u32 }
alias Row = array<atomic<u32>, 2 * WIDTH>;
const WIDTH = 5;
@id(7) override COUNT = 1u;
var<workgroup> unused: array<u32, 1000>;
var<workgroup> flag: bool;
fn helper() { _ = &flag; }
"""


@pytest.mark.parametrize(
    ("kind", "size"),
    [
        ("A", 32),
        ("array<A, 4>", 96),
        ("B", 160),
        ("Padded", 64),
        ("array<Row, 4>", 160),
        ("array<vec3u, COUNT>", 48),
        ("array<vec3<f16>, 4>", 32),
        ("mat3x3f", 48),
        ("mat4x2<f32>", 32),
        ("array<mat2x3h, 3>", 48),
    ],
)
def test_workgroup_memory_is_counted_as_webgpu_counts_it(kind, size):
    entry = "@compute @workgroup_size(1) fn main() { _ = &tile; helper(); }"
    module = Module("m.wgsl", f"{TYPES}var<workgroup> tile: {kind};\n{entry}")
    assert workgroup_bytes(module, "main", {"7": 3}) == size + 16
    assert declared_bytes(module, {"7": 3}) == size + 16 + 4000


@pytest.mark.parametrize(
    "others",
    [
        "var<workgroup> unused: array<u32, 1000000>;",
        "var<workgroup> unused: array<u32, u32(exp2(3.0))>;",
        "/* fn hidden() { */ const fn_count = 1; // } fn",
    ],
)
@pytest.mark.parametrize("name", ["tile", "fn\u0301"])
def test_only_what_the_entry_point_uses_counts_against_the_limit(lavapipe, others, name):
    def require(size):
        (module,) = (sized := plan(shared=size)).modules
        module = replace(module, source=others + "\n" + module.source.replace("tile", name))
        require_limits(replace(sized, modules=(module,)), lavapipe.device.limits)

    most = lavapipe.device.limits[wgpu_name("maxComputeWorkgroupStorageSize")]
    require(most)
    with pytest.raises(Unsupported, match=f"WorkgroupStorageSize of {most + 16};"):
        require(most + 16)


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("out[i] = 1", "expected `;`"),
        ("out[i] = 1.5f;", "this expression has type f32"),
        ("var<workgroup> a: Nonesuch;", "workgroup"),
        ("out[i] = select(1u, 2u, 3u);", "select"),
        ("if i { return; }", "bool"),
    ],
)
def test_a_compile_error_is_one_line_that_starts_with_its_place(lavapipe, body, said):
    broken = case(body=body).plan
    origins = tuple(("included.wgsl", 100 + line) for line in range(1, 8))
    broken = replace(broken, modules=(replace(broken.modules[0], origins=origins),))
    (message,) = record_of(lavapipe, broken).compile_errors
    assert message.startswith("included.wgsl:10") and said in message
    assert message.isascii() and message.isprintable() and "Caused by" not in message


@pytest.mark.parametrize("error", [CompileError, DeviceError])
def test_any_drivers_message_is_recorded_as_one_line(lavapipe, monkeypatch, error):
    def run(plan, read):
        raise error("first\n\n  second\r\n")

    monkeypatch.setattr(lavapipe, "run", run)
    record = record_of(lavapipe, plan())
    assert (record.compile_errors or [record.reason])[0] == "first second"
