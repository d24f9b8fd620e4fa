"""What the interpreter refuses, each beside the nearest program that it accepts."""

import itertools
import random

import pytest

from samebits.runners.interpreter import InterpreterRunner
from samebits.wgsl import Rejected
from tests.wgsl.kernels import interpret, kernel, marked_lines, plan_of, refusal

SHARED = """
var<workgroup> tile: array<u32, 4>; var<workgroup> flag: u32; var<workgroup> pair: vec2u;
var<private> own: u32;
fn wait() { workgroupBarrier(); }
fn wait_if(c: bool) { if c { wait(); } }
fn copy(p: ptr<function, u32>, x: u32) { *p = x; }
fn same(x: u32) -> u32 { return x; }
"""


def shared(body):
    """Two workgroups of four, which first write their outputs."""
    return kernel(f"dst[4 * g + i] = 0;\n{body}", SHARED, 4), [1, 2, 3, 4], 8, 2


@pytest.mark.parametrize(
    "body",
    [
        "if i < 9 { workgroupBarrier(); }",
        "if i == 9 { return; } storageBarrier();",
        "for (var k = i; k < 4; k++) { workgroupBarrier(); }",
        "loop { workgroupBarrier(); if i < 9 { break; } }",
        "for (var k = 0; k < 2; k++) { if i > 9 { continue; } workgroupBarrier(); }",
        "switch i { default { workgroupBarrier(); } }",
        "if flag == 0 { workgroupBarrier(); }",
        "if dst[4 * g] == 0 { workgroupBarrier(); }",
        "if own == 0 { workgroupBarrier(); }",
        "if src[i] > 0 { workgroupBarrier(); }",
        "var x = 0u; if i > 9 { x = 1; } if x == 0 { workgroupBarrier(); }",
        "var x = 0u; for (var k = 0; k < 2; k++) { if x == 0 { wait(); } x = i; }",
        "var x = array(0u, 0u); x[1] = i; x[0] = 0; if x[0] == 0 { wait(); }",
        "var x = 0u; copy(&x, i); wait_if(x == 0);",
        "if same(i) < 9 { wait(); }",
        "_ = i < 9 && workgroupUniformLoad(&flag) == 0;",
        "_ = workgroupUniformLoad(&tile[i]);",
    ],
)
def test_a_barrier_in_non_uniform_control_flow_is_refused_though_all_reach_it(body):
    assert refusal(*shared(body)).kind == "uniformity"


@pytest.mark.parametrize(
    "body",
    [
        "if g == 1 { workgroupBarrier(); }",
        "if g == 1 { return; } storageBarrier();",
        "if i < 2 { own = 1; } workgroupBarrier();",
        "for (var k = 0u; k < i; k++) { if k == 1 { break; } } workgroupBarrier();",
        "for (var k = 0u; k < src[g] + arrayLength(&dst); k++) { wait(); }",
        "switch i { case 1 { break; } default {} } wait();",
        "if workgroupUniformLoad(&flag) == 0 { wait(); }",
        "var x = i; x = 0; wait_if(x == 0);",
        "var x = i; copy(&x, g); wait_if(same(x) == 0);",
    ],
)
def test_a_barrier_in_uniform_control_flow_is_accepted(body):
    assert interpret(*shared(body)) == [0] * 8


def test_a_barrier_inside_a_function_names_the_call_and_the_cause():
    source, *inputs = shared("wait_if(i == 0);")
    finding, lines = refusal(source, *inputs), source.split("\n")
    assert "fn wait()" in lines[finding.at.line - 1]
    assert f"called through k.wgsl:{lines.index('wait_if(i == 0);') + 1}," in finding.message
    assert "`local_invocation_index`" in finding.message


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("tile[i] = i;", "_ = tile[3 - i];"),
        ("_ = tile[3 - i];", "tile[i] = i;"),
        ("_ = flag;", "if i == 0 { flag = 1; }"),
        ("_ = flag;", "if i == 3 { flag = 1; }"),
        ("if i == 1 { flag = 1; }", "if i == 2 { flag = 1; }"),
        ("if i == 0 { pair.x = 1; }", "if i == 1 { pair.y = 1; }"),
        ("if i == 0 { tile[2] = 1; }", "let whole = tile;"),
        ("tile[i] = i; storageBarrier();", "_ = tile[3 - i];"),
        ("dst[4 * g + i] = 1; workgroupBarrier();", "_ = dst[4 * g + 3 - i];"),
        ("dst[4 * g + i] = 1; storageBarrier();", "_ = dst[4 * (1 - g) + i];"),
        ("tile[i] = i; if g == 0 { wait(); }", "_ = tile[3 - i];"),
        ("let p = &tile[i]; *p = 1;", "let q = &tile[i / 2]; _ = *q;"),
    ],
)
def test_a_race_is_refused_with_both_accesses(first, second):
    source, *inputs = shared(f"{first} // here\n{second} // here")
    finding = refusal(source, *inputs)
    assert finding.kind == "race"
    assert all(f"it at k.wgsl:{line}," in finding.message for line in marked_lines(source))


@pytest.mark.parametrize("body", ["flag = 1;", "tile[i / 2] += 1;", "pair[i % 2] = i;"])
def test_one_line_can_race_with_itself(body):
    assert refusal(*shared(f"{body} // here")).kind == "race"


@pytest.mark.parametrize(
    "body",
    [
        "tile[i] = i; tile[i] += tile[i];",
        "tile[i] = i; wait(); _ = tile[3 - i]; _ = tile[0]; wait(); tile[3 - i] = 0;",
        "storageBarrier(); dst[4 * g + 3 - i] = 0;",
        "if i == 2 { flag = 1; } _ = workgroupUniformLoad(&flag); if i == 1 { flag = 2; }",
        "if i == 0 { pair.x = 1; pair.y = 2; }",
        "let unused = &tile[0]; tile[i] = 1;",
    ],
)
def test_ordered_accesses_are_no_race(body):
    assert interpret(*shared(body)) == [0] * 8


@pytest.mark.parametrize("access", ["_ = dst[0];", "dst[0] = 1;"])
def test_a_race_between_workgroups_that_do_not_run_together(access):
    body = f"if i == 0 && g == 0 {{ {access} }}\nif i == 0 && g == 99 {{ dst[0] = 2; }} // here"
    assert "two workgroups" in refusal(kernel(body, size=256), groups=100).message


def test_races_are_found_exactly_where_a_comparison_of_all_pairs_finds_them():
    rng, verdicts = random.Random(1), set()
    for _ in range(150):
        lines, accesses, barriers = [], [], 0
        for _ in range(5):
            g, i, word, writes = (
                rng.random() < 0.1,
                rng.randrange(3),
                rng.randrange(2),
                rng.random(),
            )
            line = f"dst[{word}] = 1;" if writes < 0.3 else f"_ = dst[{word}];"
            lines.append(f"if g == {g:d} && i == {i} {{ {line} }}")
            accesses.append((g, i, barriers, word, writes < 0.3))
            if rng.random() < 0.3:
                lines.append("storageBarrier();")
                barriers += 1
        races = any(
            a[3] == b[3] and (a[4] or b[4]) and (a[0] != b[0] or (a[1] != b[1] and a[2] == b[2]))
            for a, b in itertools.combinations(accesses, 2)
        )
        assert (refusal(kernel("\n".join(lines), size=3), [0], 3, 2).kind == "race") == races, lines
        verdicts.add(races)
    assert verdicts == {True, False}


@pytest.mark.parametrize(
    "access",
    [
        "_ = src[n];",
        "_ = src[i32(3 - n)];",
        "if i == 0 { tile[n] = 1; }",
        "var a: array<u32, 4>; a[n]++;",
        "var a: array<array<u32, 4>, 2>; _ = a[0][n];",
        "_ = array(1, 2, 3, 4)[n];",
        "let v = vec4(i); _ = v[n];",
        "var v = vec4(i); v[n] = 1;",
        "var a: array<u32, 4>; copy(&a[n], 1);",
        "_ = select(0u, src[n], n < 4);",
    ],
)
def test_the_last_index_is_accepted_and_the_next_is_refused(access):
    assert interpret(*shared(f"let n = 3 - i; {access}")) == [0] * 8
    finding = refusal(*shared(f"let n = 4 - i;\n{access} // here"))
    assert finding.kind == "bounds"
    assert f"index {-1 if 'i32' in access else 4} is" in finding.message


def test_a_stray_index_that_no_invocation_uses_is_accepted():
    body = "let n = i + 2; if n < 4 { _ = src[n]; } _ = n < 4 && src[n] > 0; let p = &tile[n];"
    assert interpret(*shared(body)) == [0] * 8


def test_a_buffer_shorter_than_its_type_is_refused():
    source = kernel("dst[0] = src.x;", "@group(0) @binding(0) var<uniform> src: vec4u; // here")
    assert refusal(source, [1, 2, 3]).kind == "bounds"
    assert interpret(source, [1, 2, 3, 4]) == [1]


@pytest.mark.parametrize(
    ("element", "body", "word"),
    [("u32", "if i != 2 { dst[i] = 1; }", 2), ("vec3u", "if i == 0 { dst[0] = vec3(1); }", 3)],
)
def test_an_output_word_that_is_never_written_is_refused(element, body, word):
    before = f"@group(0) @binding(1) var<storage, read_write> dst: array<{element}>; // here"
    finding = refusal(kernel(body, before, 4), words=4)
    assert (finding.kind, finding.message.split()[:2]) == ("unwritten", ["word", str(word)])


DOUBLING = "fn f0() {}" + "".join(f"fn f{k + 1}() {{ f{k}(); f{k}(); }}" for k in range(60))


@pytest.mark.parametrize("size", [1, 64])
@pytest.mark.parametrize(
    "body",
    [
        "while src[0] == 0 {}",
        "loop { if i > 99 { break; } }",
        "loop { continuing { break if false; } }",
        "f60();",
    ],
)
def test_a_kernel_that_never_ends_meets_the_step_limit(body, size):
    with pytest.raises(Rejected, match=r"k.wgsl:\d+: limit: .* step limit of 20000"):
        InterpreterRunner(20_000).run(plan_of(kernel(body, DOUBLING, size)), [])


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("enable dual_source_blending;", ""),
        ("requires texel_buffers;", ""),
        ("@group(1) @binding(0) var t: texture_2d<u32>;", "_ = textureLoad(t, vec2(0), 0);"),
        ("", "var v = vec4u(); v.xy = vec2(1u);"),
    ],
)
def test_what_it_cannot_run_is_reported_as_that(before, body):
    assert refusal(kernel(f"dst[0] = 1; {body}", before)).kind == "unsupported"


@pytest.mark.parametrize(
    ("before", "body"),
    [
        ("", "dst[0] = 1i;"),
        ("", "dst[0] = -1;"),
        ("", "let x = 2147483648;"),
        ("", "_ = i + i32(i);"),
        ("", "_ = -i;"),
        ("", "_ = i / 0;"),
        ("", "_ = i << 32;"),
        ("", "_ = 3u << 31;"),
        ("", "_ = clamp(i, 2, 1);"),
        ("", "_ = extractBits(i, 30, 3);"),
        ("", "_ = 0x7FFFFFFFFFFFFFFF + 1;"),
        ("", "_ = vec2u(1, 2, 3);"),
        ("", "_ = vec2(i).z;"),
        ("", "src[0] = 1;"),
        ("", "i = 1;"),
        ("", "if i {}"),
        ("", "const c = i;"),
        ("", "break;"),
        ("", "loop {}"),
        ("", "switch i { case 1 {} }"),
        ("", "switch i { case 1, 1, default {} }"),
        ("", "loop { if i > 0 { continue; } let k = 1; continuing { break if k > 0; } }"),
        ("", "max(i, 1);"),
        ("", "_ = missing;"),
        ("", "let self = 1;"),
        ("", "const_assert 1 > 2;"),
        ("", "var v = vec2(i); let p = &v.x;"),
        (
            "fn f(a: ptr<function, u32>, b: ptr<function, u32>) { *a = *b; }",
            "var x = i; f(&x, &x);",
        ),
        ("fn f() { f(); }", ""),
        ("fn f() -> u32 { if true { return 1; } }", ""),
        ("struct S { a: array<u32>, b: u32 }", ""),
        ("struct S { @align(12) a: u32 }", ""),
        ("struct S { @size(2) a: u32 }", ""),
        ("@group(0) @binding(0) var<uniform> src: array<u32, 4>;", ""),
        ("@group(0) @binding(0) var<storage> src: array<bool>;", ""),
        ("var<workgroup> w: u32 = 1;", ""),
        ("override N: u32;", "dst[0] = N;"),
        ("@id(1) override M = 1; @id(1) override N = 1;", ""),
        ("@group(1) @binding(0) override N = 1;", ""),
        ("@must_use fn f() {}", ""),
        ("fn f(@builtin(workgroup_id) a: vec3u) {}", ""),
        ("fn f() -> @location(0) u32 { return 1; }", ""),
        ("fn f(a: ptr<function, array<u32>>) {}", ""),
        ("@compute @workgroup_size(0) fn other() {}", ""),
        ("diagnostic(loud, derivative_uniformity);", ""),
        ("const private = 1; var<private> x: u32;", ""),
        ("", "loop { if i > 0 { continue; } const k = 1; continuing { break if k > 0; } }"),
    ],
)
def test_invalid_wgsl_is_refused_at_its_line(before, body):
    source = kernel(f"{body} // here", f"{before} // here")
    assert refusal(source).kind == "invalid"
