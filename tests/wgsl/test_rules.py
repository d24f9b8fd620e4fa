"""The subset check: each rule, from both sides."""

import pytest

from samebits.plan import Module
from samebits.wgsl import check_subset


def found(source):
    return [(f.at.line, f.kind) for f in check_subset(Module("k.wgsl", source))]


def in_function(body):
    return found(f"fn f(x: u32, n: u32, s: i32) {{\n{body}\n}}")


@pytest.mark.parametrize(
    "expression",
    [
        *["1.", ".5", "1e3", "2f", "0h", "0x1p4", "0x.8", "0xA.", "1.5e-2f"],
        *["f32(x)", "vec2f()", "vec3<f16>()", "mat2x2f()", "bitcast<f32>(x)", "array<vec4h, 2>()"],
        *["sqrt(4)", "floor(3)", "unpack4x8unorm(x)", "pack2x16float(vec2(1))", "ldexp(1, 2)"],
    ],
)
def test_every_way_to_a_float_is_found(expression):
    assert in_function(f"_ = {expression};") == [(2, "float")]


@pytest.mark.parametrize(
    "source",
    [
        "alias Word = f32;",
        "struct Unused { a: u32, b: array<vec2<f32>, 2> }",
        "const half = 1 / 2.0;",
        "override gain = 1.0;",
        "enable f16;",
        "fn never_called(x: ptr<function, f32>) {}",
        "fn f() { { let f32 = 1; } _ = f32(1); }",
        "fn f() { let sqrt = sqrt(4); }",
        "// a comment that a form feed ends\fconst x = 1.0;",
        "// a comment that a line separator ends\u2028const x = 1.0;",
    ],
)
def test_a_float_is_found_wherever_it_hides(source):
    assert found(source) == [(1, "float")]


@pytest.mark.parametrize(
    "source",
    [
        "/* f32 /* atomic<u32> */ discard; 1.5 */ const a = 0x1f + 0x1e+2;",
        "// /* 1.5\nconst f32_bits = 1; const discarded = f32_bits;",
        "alias f32 = u32; var<private> v: f32;",
        "fn floor(x: u32) -> u32 { return x; } fn g() { _ = floor(1u); }",
        "struct S { exp: u32, f32: u32 } fn g(step: S) { let length = step.exp; _ = length; }",
        "fn atomicMax() {} fn g() { atomicMax(); }",
        "var<workgroup> n: atomic<u32>; fn g() { atomicAdd(&n, atomicLoad(&n)); }",
    ],
)
def test_comments_and_the_programs_own_names_are_not_findings(source):
    assert found(source) == []


def test_atomics_discard_and_subgroups_are_each_found():
    source = """var<workgroup> n: atomic<u32>; fn g() { atomicMax(&n, 1u); }
    fn f(@builtin(subgroup_size) width: u32) {
      atomicAdd(&n, atomicAdd(&n, 1u));
      discard;
      _ = subgroupAdd(1u);
    }"""
    kinds = ["atomic", "subgroup", "atomic", "discard", "subgroup"]
    assert found(source) == list(enumerate(kinds, 1))


@pytest.mark.parametrize(
    "statement",
    [
        "_ = x << 31u;",
        "const k = 3u; _ = x >> (32u - k);",
        "_ = x << (n & 31u);",
        "_ = x << (0x1f & n);",
        "_ = x << (n % 32u);",
        "_ = x << min(n, 31u);",
        "_ = x << (n >> 27u);",
        "_ = x << (31u - (n & 31u));",
        "_ = x << (8u * (n & 3u));",
        "_ = x << u32(clamp(s, 0, 31));",
        "_ = x << select(1u, n & 7u, s > 0);",
        "_ = vec2(x) << (vec2(n) & vec2(31u));",
        "_ = vec2(x) << vec2(n % 32u);",
        "const bits = 32u; let k = n & (bits - 1u); var y = x; y <<= k;",
        "for (var k = 0u; k < 8u; k++) { _ = 1u << k; _ = x >> (4u * k); }",
        "for (var k = 0u; k <= 24u; k += 8u) { _ = x >> (24u - k); }",
        "const size = 256u; for (var k = 0u; k < firstTrailingBit(size); k++) { _ = 1u << k; }",
        "for (var k = 31; k >= 0; k--) { _ = x << u32(k); }",
        "for (var k = 32u; k > 0u; k--) { _ = x << (k - 1u); }",
    ],
)
def test_a_shift_that_is_fixed_or_bounded_passes(statement):
    assert in_function(statement) == []


@pytest.mark.parametrize(
    "statement",
    [
        "_ = x << n;",
        "var y = x; y >>= n;",
        "_ = x << (n & 32u);",
        "_ = x << (n % 33u);",
        "_ = x << (n | 31u);",
        "_ = (x << n) & 31u;",
        "_ = x << (32u - (n & 31u));",
        "_ = x << ((n & 31u) - 1u);",
        "_ = x << u32(s % 32);",
        "_ = x << u32(min(s, 31));",
        "_ = x << max(n, 31u);",
        "var k = n & 31u; k += 9u; _ = x << k;",
        "let k = n & 31u; { let k = n; _ = x << k; }",
        "for (var k = 0u; k <= 32u; k++) { _ = 1u << k; }",
        "for (var k = 0u; k < n; k++) { _ = 1u << k; }",
        "for (var k = 0u; k < 8u; k++) { k += n; _ = 1u << k; }",
        "for (var k = 0u; k < 8u; k++) { let p = &k; *p = n; _ = 1u << k; }",
        "for (var k = 0u; k < firstTrailingBit(n & 8u); k++) { _ = 1u << k; }",
        "for (var k = s; k < 8; k++) { _ = 1u << u32(k); }",
        "for (var k = 7u; k >= 0u; k--) { _ = 1u << k; }",
        "for (var k = 99u; k < (x << k) % 8u; k++) {}",
    ],
)
def test_a_shift_that_may_pass_31_is_found(statement):
    assert in_function(statement) == [(2, "shift")]


def test_a_function_that_shadows_min_is_no_mask():
    source = "fn min(a: u32, b: u32) -> u32 { return a; }\nfn f(n: u32) { _ = n << min(n, 31u); }"
    assert found(source) == [(2, "shift")]


def test_a_finding_names_the_file_that_the_line_came_from():
    source = "const a = 1;\n/* two\nlines */ const b = 2.0;\n"
    for file in ("one.wgsl", "other.wgsl"):
        module = Module("k.wgsl", source, (("k.wgsl", 1), (file, 7), (file, 8)))
        assert [str(f.at) for f in check_subset(module)] == [f"{file}:8"]


def test_a_module_that_does_not_parse_is_a_finding():
    assert found("const a = 1;\nfn f() { let b = 2 }") == [(2, "syntax")]
