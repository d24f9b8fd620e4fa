"""Makes a plan of a few lines of WGSL, and interprets it."""

from dataclasses import replace

import numpy as np

from samebits.plan import Binding, Buffer, Dispatch, Module, Output, Plan
from samebits.runners.interpreter import InterpreterRunner
from samebits.wgsl import Rejected
from samebits.wgsl.hardening import harden
from samebits.wgsl.interface import interface

SRC = "@group(0) @binding(0) var<storage, read> src: array<u32>;"
DST = "@group(0) @binding(1) var<storage, read_write> dst: array<u32>;"
MARK = "// here"


def kernel(body, before="", size=1):
    """`body` sees `src`, `dst`, and its indices: `i` in its workgroup, and `g` of the workgroup."""
    return f"""{before}
{"" if "> src:" in before else SRC}
{"" if "> dst:" in before else DST}
@compute @workgroup_size({size})
fn main(@builtin(local_invocation_index) i: u32, @builtin(workgroup_id) grid: vec3u) {{
  let g = grid.x;
  {body}
}}
"""


def plan_of(source, src=(0,), words=1, groups=(1, 1, 1), constants=None):
    module, constants = Module("k.wgsl", source), constants or {}
    data = (np.array(src, np.int64) % 2**32).astype("<u4").tobytes()
    buffers = (Buffer("src", len(data), data), Buffer("dst", 4 * words))
    shape = interface(module, "main", constants)
    bindings = tuple(
        Binding(*slot, buffers[slot[1]].name, 0, buffers[slot[1]].size, resource.type)
        for slot, resource in sorted(shape.resources.items())
        if slot[1] < len(buffers)
    )
    grid = (groups, 1, 1) if isinstance(groups, int) else groups
    dispatch = Dispatch(
        "k.wgsl", "main", grid, shape.workgroup_size, bindings, tuple(constants.items())
    )
    return Plan((module,), buffers, (dispatch,), (Output("dst", "dst", "u32", (words,)),))


def hardened(plan, arithmetic):
    return replace(plan, modules=tuple(harden(module, arithmetic) for module in plan.modules))


def words_from(runner, plan):
    return np.frombuffer(runner.run(plan, ["dst"])["dst"], "<u4").tolist()


def interpret(source, *arguments, **options):
    return words_from(InterpreterRunner(), plan_of(source, *arguments, **options))


def marked_lines(source):
    return [number for number, line in enumerate(source.split("\n"), 1) if MARK in line]


def refusal(source, *arguments, **options):
    """The first finding, which must be on a line that is marked, if any is."""
    try:
        interpret(source, *arguments, **options)
    except Rejected as error:
        finding = error.findings[0]
        assert finding.at.line in marked_lines(source) or MARK not in source, finding
        return finding
    raise AssertionError("it was accepted")
