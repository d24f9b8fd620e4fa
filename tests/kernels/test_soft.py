"""The integer binary32 against NumPy's, and the guarded hardware floats against the same."""

import numpy as np
import pytest

from samebits.kernels.assembly import assemble
from samebits.plan import Binding, Buffer, Dispatch, Output, Plan
from samebits.reference.words import canonical
from tests.values import EDGES, assert_same_bits

PART = 1 << 18

PRIMITIVES = """
// @include "arithmetic/soft.wgsl"

@group(0) @binding(0) var<storage, read> pairs: array<vec2u>;
@group(0) @binding(1) var<storage, read_write> out: array<array<u32, 11>>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < arrayLength(&pairs) {
    let a = pairs[id.x].x;
    let b = pairs[id.x].y;
    out[id.x] = array(
      soft_add(a, b), soft_mul(a, b), usual_mul(a, b), soft_div(a, b), soft_sqrt(a), soft_floor(a),
      soft_scale(a, i32(b % 601u) - 300), u32(f_less(a, b)), u32(f_equal(a, b)),
      bitcast<u32>(soft_to_i32(a & 0xCEFFFFFFu)), soft_from_u32(a),
    );
  }
}
"""


@pytest.fixture(scope="module")
def pairs():
    rng = np.random.default_rng(1)

    def words(most=2**32):
        return rng.integers(0, most, PART, np.uint32)

    def signed(x):
        return x | words(2) << 31

    a, field = words(), words(230) + 25
    # A sum ties where one addend is an odd number of half places, and a product at 25 bits.
    half_places = ((2 * words(64) + 1) * 2.0 ** (field.astype(int) - 151)).astype("f4").view("u4")
    short = [(words(2**12) << 1 | 1) << 10 & 0x7FFFFF | words(255) << 23 for _ in "ab"]
    parts = [
        (words(), words()),
        (a, (a ^ 0x80000000) + words(9) - 4 + (words(3) - 1 << 23)),
        (signed(field << 23 | words(2**23)), signed(half_places)),
        (signed(short[0]), signed(short[1] & ~np.uint32(0x7FF) | 0x800)),
        (signed(words(3 << 23)), signed(np.where(words(2), words(3 << 23), words(140 << 23)))),
        [x.ravel() for x in np.meshgrid(EDGES.view("u4"), EDGES.view("u4"))],
    ]
    return np.concatenate(parts, axis=1).astype(np.uint32).view(np.float32)


def test_each_primitive_is_ieee_754s(lavapipe, pairs, tmp_path):
    a, b = pairs
    assert len(a) > 10**6
    with np.errstate(all="ignore"):
        power = (b.view("u4") % 601).astype(int) - 300
        floats = [a + b, a * b, a * b, a / b, np.sqrt(a), np.floor(a), a.astype("f8") * 2.0**power]
        wanted = [canonical(x.astype("f4")).view("u4") for x in floats]
        wanted += [a < b, a == b, (a.view("u4") & 0xCEFFFFFF).view("f4").astype("i4").view("u4")]
        wanted += [a.view("u4").astype("f4").view("u4")]
    (tmp_path / "primitives.wgsl").write_text(PRIMITIVES)
    module = assemble(tmp_path / "primitives.wgsl")
    given, out = Buffer("pairs", pairs.nbytes, pairs.T.tobytes()), Buffer("out", 44 * len(a))
    bindings = (
        Binding(0, 0, "pairs", 0, given.size, "read-only-storage"),
        Binding(0, 1, "out", 0, out.size, "storage"),
    )
    dispatch = Dispatch(module.name, "main", (len(a) // 64 + 1, 1, 1), (64, 1, 1), bindings)
    plan = Plan((module,), (given, out), (dispatch,), (Output("out", "out", "u32", (len(a), 11)),))
    got = np.frombuffer(lavapipe.run(plan, ["out"])["out"], "u4").reshape(-1, 11)
    assert_same_bits(got, np.stack(wanted, axis=1).astype("u4"))


@pytest.mark.parametrize("name", ["add", "multiply"])
def test_guards_hide_an_adapter_that_flushes_subnormals(swiftshader, compute, pairs, name):
    with np.errstate(all="ignore"):
        wanted = canonical(getattr(np, name)(*pairs))
    assert_same_bits(compute(swiftshader, "auto", name, *pairs), wanted)
    unguarded = compute(swiftshader, "pinned", name, *pairs)
    assert (unguarded.view("u4") != wanted.view("u4"))[~np.isnan(wanted)].any()
