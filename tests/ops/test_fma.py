"""Each emulation of the fused multiply-add, against the C library's `fmaf`."""

import ctypes
import ctypes.util
import struct

import numpy as np
import pytest

from samebits.kernels.assembly import assemble
from samebits.plan import Binding, Buffer, Dispatch, Output, Plan
from samebits.reference.fused import fma
from samebits.reference.words import canonical
from tests.values import EDGES, assert_same_bits

PART = 1 << 17

SHADER = """
// @include "float/fma.wgsl"

@group(0) @binding(0) var<storage, read> terms: array<array<u32, 3>>;
@group(0) @binding(1) var<storage, read_write> out: array<vec4u>;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
  if id.x < arrayLength(&terms) {
    let a = vec4u(terms[id.x][0]);
    let b = vec4u(terms[id.x][1]);
    let c = vec4u(terms[id.x][2]);
    let plain = hardware_fma4(a, b, c).x;
    out[id.x] = vec4u(soft_fma(a.x, b.x, c.x), split_fma4(a, b, c).x, plain, u32(fma_is_fused()));
  }
}
"""


def hard_terms():
    rng = np.random.default_rng(1)

    def words(most=2**32):
        return rng.integers(0, most, PART, np.uint32)

    def floats(low, high, bits=24):
        fraction = words(2 ** (bits - 1)) << 24 - bits
        return (words(2) << 31 | low + words(high - low + 1) << 23 | fraction).view("f4")

    def nudged(x, most):
        return (x.astype("f4").view("u4") + words(2 * most + 1) - most).view("f4")

    def near_a_tie(c):
        """A product within a few of its own last places of an odd number of half places of c."""
        a = floats(110, 140)
        return a, nudged(np.spacing(c).astype("f8") * (words(4) + 0.5) / a, 1), c

    def on_a_tie(low, high):
        """A product of 25 bits, which any addend tips, however small."""
        a, b = ((floats(low, high, 13).view("u4") | 1 << 11).view("f4") for _ in "ab")
        return a, b, floats(0, 120) * (words(8) > 0)

    def cancelling(low, high):
        a, b = floats(low, high), floats(low, high)
        return a, b, nudged(-a * b, 2)

    steps = words(2**9).astype("f8") * 2.0**-23
    c = floats(0, 254)
    parts = [
        [words().view("f4") for _ in "abc"],
        (floats(115, 135), floats(115, 135), floats(100, 160)),
        (floats(40, 70), floats(40, 70), floats(0, 2)),
        (floats(0, 1), floats(100, 254), floats(0, 130)),
        (floats(189, 192), floats(189, 192), floats(252, 254)),
        # Just short of half a place, by less than float64 can tell.
        ((1 + steps) * 2.0**-20, (1 - steps) * np.spacing(c).astype("f8") * 2.0**19, c),
        near_a_tie(floats(100, 200)),
        near_a_tie(floats(0, 30)),
        on_a_tie(120, 135),
        cancelling(100, 150),
        cancelling(55, 80),
        [x.ravel() for x in np.meshgrid(EDGES, EDGES, EDGES)],
    ]
    return np.concatenate([np.array([x.astype("f4") for x in part]) for part in parts], axis=1)


@pytest.fixture(scope="module")
def cases():
    fmaf = ctypes.CDLL(ctypes.util.find_library("m")).fmaf
    fmaf.argtypes, fmaf.restype = [ctypes.c_float] * 3, ctypes.c_float
    with np.errstate(all="ignore"):
        terms = hard_terms()
        return terms, canonical(np.array(list(map(fmaf, *terms.tolist())), np.float32))


def test_numpys_emulation_is_libms(cases):
    (a, b, c), wanted = cases
    assert len(a) > 10**6
    with np.errstate(all="ignore"):
        assert_same_bits(canonical(fma(a, b, c)), wanted)
        rounded_twice = canonical((a.astype("f8") * b + c).astype("f4"))
    assert np.count_nonzero(rounded_twice.view("u4") != wanted.view("u4")) > 10**4


def emulated(runner, terms, folder):
    (folder / "fma.wgsl").write_text(SHADER)
    module, count = assemble(folder / "fma.wgsl"), terms.shape[1]
    buffers = (
        Buffer("terms", terms.nbytes, terms.T.tobytes()),
        Buffer("out", 16 * count),
        Buffer("opaque", 16, struct.pack("<4f", 1, -0.0, 0, 0)),
    )
    kinds = zip((0, 1, 15), buffers, ("read-only-storage", "storage", "uniform"), strict=True)
    bindings = tuple(Binding(0, at, x.name, 0, x.size, kind) for at, x, kind in kinds)
    dispatch = Dispatch(module.name, "main", (-(-count // 64), 1, 1), (64, 1, 1), bindings)
    plan = Plan((module,), buffers, (dispatch,), (Output("out", "out", "u32", (count, 4)),))
    return np.frombuffer(runner.run(plan, ["out"])["out"], np.float32).reshape(-1, 4).T


def test_the_shaders_emulations_are_libms(runner, cases, tmp_path):
    terms, wanted = cases
    soft, split, plain, fused = emulated(runner, terms, tmp_path)
    assert_same_bits(soft.copy(), wanted)

    fields = terms.view("u4") >> 23 & 0xFF
    both = fields[0] + fields[1]
    tame = (fields.min(0) >= 24) & (fields.max(0) < 253) & (both >= 174) & (both < 379)
    assert np.count_nonzero(tame) > 5 * 10**5
    assert np.array_equal(split[tame], wanted[tame])
    assert set(fused.view("u4").tolist()) == {np.array_equal(plain[tame], wanted[tame])}
