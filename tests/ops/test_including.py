"""A scalar function inside a written kernel gives the bits of its definition."""

import numpy as np
import pytest

from samebits.dtypes import FLOAT32
from samebits.kernels.including import Included, kernel_with
from samebits.kernels.program import Program
from samebits.ops.scalar.one_digest import exp
from samebits.runners.interpreter import InterpreterRunner
from samebits.scalar.evaluation import evaluate
from samebits.scalar.trials import inputs_for
from samebits.scalar.values import select

SOURCE = """
struct Params { count: u32 }
@group(0) @binding(0) var<uniform> params: Params;
@group(0) @binding(1) var<storage, read> a: array<u32>;
@group(0) @binding(2) var<storage, read> b: array<u32>;
@group(0) @binding(3) var<storage, read_write> out: array<vec4u>;
@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < params.count {
    let powers = power4(vec4u(0u, a[id.x], 0u, F_ONE));
    out[id.x] = vec4u(powers.y, mixed(a[id.x], b[id.x]));
  }
}
"""


def mixed(a, b):
    whole = (a.bits.signed >> 9).to_float()
    return (a * b - whole) / b, select(a < b, a + b, -a).sqrt(), whole


def check(runner, arithmetic, looped, folder, count):
    (folder / "user.wgsl").write_text(SOURCE)
    functions = Included("power", exp, looped), Included("mixed", mixed, looped)
    kernel = kernel_with(arithmetic, str(folder / "user.wgsl"), functions=functions, LOOPED=looped)
    a, b = (x[-count:] for x in inputs_for(functions[1].function))
    program = Program(arithmetic)
    out = program.empty((count, 4), FLOAT32, "out")
    given = {name: program.input(x.shape, contents=x.tobytes()) for name, x in (("a", a), ("b", b))}
    program.launch(kernel, [-(-count // 64)], count=count, out=out, **given)
    data = runner.run(program.plan({"out": out}), [out.buffer])[out.buffer]
    wanted = evaluate(functions[0].function, a.shape, [a])
    wanted += evaluate(functions[1].function, a.shape, [a, b])
    assert bytes(data) == np.stack(wanted, 1).tobytes()


@pytest.mark.parametrize(("arithmetic", "looped"), [("soft", 0), ("auto", 0), ("auto", 1)])
def test_an_included_function_has_its_definitions_bits(runner, arithmetic, looped, tmp_path):
    check(runner, arithmetic, looped, tmp_path, 3505)


def test_in_soft_it_is_in_the_integer_subset(tmp_path):
    check(InterpreterRunner(), "soft", 0, tmp_path, 64)
