"""Times hardened shaders beside the same shaders as they are written, and `harden` itself.

    python -m benchmarks.hardening [--adapter TEXT] [--small]

A shader's time is the least of several batches of dispatches. Each hardened shader is first held to
the interpreter on a small input, and `auto` to `soft` on the large one. It exits 1 if any differs.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from samebits.cases.execution import run_plan
from samebits.plan import Binding, Buffer, Dispatch, Module, Output, Plan
from samebits.runners.discovery import discover
from samebits.runners.interpreter import InterpreterRunner
from samebits.runners.isolated import matching
from samebits.runners.native import NativeRunner
from samebits.wgsl.hardening import harden

STENCIL = """
const SIDE = SIZE;
@group(0) @binding(0) var<storage, read> before: array<f32>;
@group(0) @binding(1) var<storage, read_write> after: array<f32>;

fn at(x: u32, y: u32) -> f32 { return before[y % SIDE * SIDE + x % SIDE]; }

@compute @workgroup_size(64, 4)
fn main(@builtin(global_invocation_id) id: vec3u) {
  let middle = at(id.x, id.y);
  let around = at(id.x - 1, id.y) + at(id.x + 1, id.y) + at(id.x, id.y - 1) + at(id.x, id.y + 1);
  after[id.y * SIDE + id.x] = middle + 0.2 * (around - 4.0 * middle);
}
"""

BODIES = """
const COUNT = SIZE;
@group(0) @binding(0) var<storage, read> before: array<vec4f>;
@group(0) @binding(1) var<storage, read_write> after: array<vec4f>;
var<workgroup> tile: array<vec4f, 256>;

fn pull(own: vec3f, other: vec4f) -> vec3f {
  let offset = other.xyz - own;
  let inverse = inverseSqrt(dot(offset, offset) + 0.01);
  return offset * (other.w * inverse * inverse * inverse);
}

@compute @workgroup_size(256)
fn main(@builtin(global_invocation_id) id: vec3u, @builtin(local_invocation_index) lane: u32) {
  let own = before[id.x];
  var force = vec3f();
  LOOP
  after[id.x] = vec4f(own.xyz + 0.001 * force, own.w);
}
"""
PLAIN = "for (var k = 0u; k < COUNT; k++) { force += pull(own.xyz, before[k]); }"
TILED = """for (var first = 0u; first < COUNT; first += 256) {
    tile[lane] = before[first + lane];
    workgroupBarrier();
    for (var k = 0u; k < 256; k++) { force += pull(own.xyz, tile[k]); }
    workgroupBarrier();
  }"""

# Each row's source, its small and its large size, and the target for `auto`.
ROWS = {
    "stencil": (STENCIL, 64, 4096, 1.5),
    "stencil, all zeros": (STENCIL, 64, 4096, None),
    "n-body": (BODIES.replace("LOOP", PLAIN), 256, 131072, 8),
    "n-body, tiled": (BODIES.replace("LOOP", TILED), 256, 131072, 8),
}

FUNCTION = """
fn stage{0}(p: vec3f, v: vec3f, t: f32) -> vec3f {{
  var force = -p * (0.{0}5 + t);
  for (var k = 0u; k < 3u; k++) {{
    let away = p - before[k + {0}u].xyz;
    force += normalize(away) * exp(-dot(away, away)) / (1.0 + f32(k));
  }}
  if length(force) > 2.5 {{ force = mix(force, cross(v, p), sin(t * {0}.0)); }}
  return stage{1}(p + v * t, v + force * t, clamp(t * 0.9, 0.0, 1.0));
}}"""


def plan_of(name: str, size: int) -> Plan:
    square = ROWS[name][0] is STENCIL
    words = size * size if square else 4 * size
    values = np.random.default_rng(0).uniform(0.1, 1, words).astype("<f4") * ("zeros" not in name)
    bindings = (
        Binding(0, 0, "before", 0, 4 * words, "read-only-storage"),
        Binding(0, 1, "after", 0, 4 * words, "storage"),
    )
    shape = (
        ((size // 64, size // 4, 1), (64, 4, 1)) if square else ((size // 256, 1, 1), (256, 1, 1))
    )
    return Plan(
        (Module(name, ROWS[name][0].replace("SIZE", f"{size}u")),),
        (Buffer("before", 4 * words, values.tobytes()), Buffer("after", 4 * words)),
        (Dispatch(name, "main", *shape, bindings),),
        (Output("after", "after", "f32", (words,)),),
    )


def hardened(plan: Plan, arithmetic) -> Plan:
    return replace(plan, modules=(harden(plan.modules[0], arithmetic),))


def milliseconds(runner: NativeRunner, plan: Plan) -> float:
    buffers = {buffer.name: runner.upload(buffer) for buffer in plan.buffers}
    (module,), (dispatch,) = plan.modules, plan.dispatches
    command = runner.bind(runner.pipeline(module, dispatch), dispatch, buffers)

    def batch(count: int) -> float:
        start = time.perf_counter()
        runner.submit([command] * count)
        runner.device.queue.read_buffer(buffers["after"], 0, 4)
        return (time.perf_counter() - start) / max(count, 1)

    batch(0)  # The uploads end here.
    if (first := batch(1)) > 0.5:
        return 1000 * first
    count = max(1, min(500, int(0.05 / min(first, batch(1)))))
    return 1000 * min(batch(count) for _ in range(3))


def long_shader() -> str:
    stages = "".join(FUNCTION.format(k, k + 1) for k in range(222))
    last = "fn stage222(p: vec3f, v: vec3f, t: f32) -> vec3f { return p; }\n"
    return (
        stages
        + last
        + BODIES.replace("SIZE", "1").replace("LOOP", "force = stage0(own.xyz, own.zyx, own.w);")
    )


def time_harden() -> None:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "long.wgsl"
        path.write_text(source := long_shader(), encoding="utf-8")
        for arithmetic in ("soft", "auto"):
            command = [sys.executable, "-m", "samebits", "harden", path, "--arithmetic", arithmetic]
            start = time.perf_counter()
            subprocess.run([*command, "-o", path.with_name("out.wgsl")], check=True)
            seconds, lines = time.perf_counter() - start, source.count("\n")
            print(f"harden, {arithmetic}, {lines} lines, the whole command: {seconds:.2f} s (< 2)")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--adapter", action="append", default=[])
    parser.add_argument("--small", action="store_true", help="for a software adapter")
    options = parser.parse_args()
    runner = NativeRunner(matching(list(discover()), options.adapter)[0])
    print(runner.adapter.name, runner.adapter.description)
    for name, (_, small, large, target) in ROWS.items():
        trial, plan = plan_of(name, small), plan_of(name, small if options.small else large)
        answer = run_plan(InterpreterRunner(floats=True), trial)
        plans = {arithmetic: hardened(plan, arithmetic) for arithmetic in ("auto", "soft")}
        wrong = any(run_plan(runner, hardened(trial, each)) != answer for each in plans)
        if wrong or run_plan(runner, plans["auto"]) != run_plan(runner, plans["soft"]):
            sys.exit(f"{name}: a hardened shader gives other bits")
        plain, auto, soft = (milliseconds(runner, each) for each in (plan, *plans.values()))
        goal = f" (≤ {target})" if target else ""
        print(
            f"{name}: {plain:.3f} ms as written; auto {auto:.3f} ms, {auto / plain:.2f}×{goal}; "
            f"soft {soft:.3f} ms, {soft / plain:.1f}×",
            flush=True,
        )
    time_harden()


if __name__ == "__main__":
    main()
