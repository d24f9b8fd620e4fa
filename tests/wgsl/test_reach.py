"""A kernel is judged by what its entry point reaches."""

import pytest

from samebits.wgsl import Rejected
from tests.wgsl.kernels import interpret, kernel, refusal

AROUND = """
struct Settings { count: u32, opacity: f32, turn: mat2x2f }
@group(0) @binding(0) var<storage> src: Settings;
@group(1) @binding(0) var picture: texture_2d<f32>;
@group(1) @binding(1) var smoothly: sampler;
alias Real = f32;
const GAMMA = 2.2;
const ROUNDED = u32(Real(16777217));
override gain = 0.1;
override half = 0.5;
var<private> kept: Settings;
fn shade(at: vec2f) -> vec4f {
  if at.x < 0 { discard; }
  return textureSample(picture, smoothly, at) * dpdx(at.x) * pow(src.opacity, GAMMA) * gain;
}
fn lanes() -> u32 { return subgroupAdd(1u); }
fn size() -> u32 { return textureDimensions(picture).x; }
@vertex fn corner(@location(0) at: vec4f) -> @builtin(position) vec4f { return at; }
@fragment fn paint(@builtin(position) at: vec4f) -> @location(0) vec4f { return shade(at.xy); }
@compute @workgroup_size(1) fn other() { _ = size() + lanes(); }
"""
SRC = [7, 0x3F000000, 0, 0, 0, 0]


@pytest.mark.parametrize(
    "body",
    [
        "dst[0] = src.count;",
        "let all = src; kept = all; dst[0] = kept.count;",
        "const UNUSED = 1.5; var idle: f32; dst[0] = 7;",
        "dst[0] = bitcast<u32>(half) - 0x3F000000 + 7;",
    ],
)
def test_what_it_does_not_reach_is_no_reason_to_refuse(body):
    assert interpret(kernel(body, AROUND), SRC) == [7]


@pytest.mark.parametrize(
    ("kind", "word"),
    [
        ("float", "u32(src.opacity)"),
        ("float", "bitcast<u32>(src.turn[0].x)"),
        ("float", "u32(GAMMA)"),
        ("float", "ROUNDED"),
        ("float", "bitcast<u32>(gain)"),
        ("float", "u32(half)"),
        ("float", "u32(sqrt(4))"),
        ("float", "pack4x8unorm(vec4(1))"),
        ("float", "u32(frexp(3).exp)"),
        ("float", "u32(1h)"),
        ("subgroup", "lanes()"),
        ("unsupported", "size()"),
    ],
)
def test_what_it_reaches_is(kind, word):
    assert refusal(kernel(f"dst[0] = {word};", AROUND), SRC).kind == kind


@pytest.mark.parametrize("body", ["dst.opacity = 1;", "dst = Both(1, 1);", "dst = Both();"])
def test_a_float_that_is_only_stored_is_reached(body):
    before = "struct Both { n: u32, opacity: f32 }"
    before += "@group(0) @binding(1) var<storage, read_write> dst: Both;"
    assert refusal(kernel(f"{body} // here", before), words=2).kind == "float"


def test_one_piece_of_advice_is_given_once_with_its_other_lines():
    with pytest.raises(Rejected) as raised:
        interpret(kernel("\n".join(f"dst[0] = u32({k}.5);" for k in range(20))))
    assert len(raised.value.findings) == 20
    assert str(raised.value).count("harden: soft") == 1
    assert str(raised.value).startswith("k.wgsl:7: float: ")
    assert str(raised.value).endswith("line 19, and 7 more.")


@pytest.mark.parametrize(
    ("line", "cure"), [("#import bevy::noise", "// @include"), ("#ifdef FAST", "preprocessor")]
)
def test_a_directive_of_a_preprocessor_is_answered_with_what_to_write(line, cure):
    assert cure in refusal(kernel("dst[0] = 1;", f"{line} // here")).message
