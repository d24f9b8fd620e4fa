"""The interpreter beside real drivers: they agree, or it has warned that they may not."""

import pytest

from samebits.runners.interpreter import InterpreterRunner
from samebits.wgsl.drivers import outlasts_hardening
from tests.wgsl.kernels import kernel, marked_lines, plan_of, words_from
from tests.wgsl.programs import random_plan

PADDED = "@group(0) @binding(0) var<storage> src: T;"
SEARCH = "var k = 0u; while src[k] < 3 { k++; }"

# The report that the warning names, an adapter that was seen to be wrong, the faulty kernel's
# declarations and body, and the cure: what to replace in them, and with what.
HAZARDS = {
    "abs": ("naga#1978", "llvmpipe", "", "dst[i] = abs(0u - src[i]);", ("abs", "")),
    "division": ("#6961", "llvmpipe", "", "dst[i] = 7 / (src[i] - 1);", ("- 1", "+ 1")),
    "remainder": (
        *("#9687", "llvmpipe", ""),
        "dst[i] = u32(-i32(src[i]) % 3);",
        ("-i32(src[i]) % 3", "-i32(src[i] % 3)"),
    ),
    "clamp": ("#5300", None, "", "dst[i] = clamp(i, src[3], src[i]);", ("src[3]", "src[0]")),
    "long loop": (
        *("#13813", "lavapipe", ""),
        "var n = 0u; while n < src[0] * 66000 { n += 1 + (n >> 30); } dst[i] = n;",
        ("66000", "600"),
    ),
    "loop variable": (
        *("#9489", "swiftshader", ""),
        "for (var k = 0; k < 2; k++) { var t: u32; t += src[i]; dst[i] = t; }",
        ("t: u32", "t = 0u"),
    ),
    "workgroup zero": (
        *("#2430", None, "var<workgroup> w: array<u32, 4>;"),
        "w[i] += 1; dst[i] = w[i];",
        ("+=", "="),
    ),
    "break if": (
        *("#4558", "llvmpipe", ""),
        "var n = 0u; loop { let last = n >= i; n++; continuing { break if last; } } dst[i] = n;",
        ("let last", "var last"),
    ),
    "padding": (
        *("#4374", "llvmpipe", "struct T { @size(8) a: u32, b: u32 } " + PADDED),
        "dst[i] = src.b;",
        ("@size(8) a: u32", "a: vec2u"),
    ),
    "align": (
        "#4377",
        "lavapipe",
        "struct S { @align(8) a: u32 } struct T { x: u32, s: S } " + PADDED,
        "dst[i] = src.s.a;",
        ("@align(8) a: u32", "a: u32"),
    ),
    "pointer": (
        *("#5158", None, "fn bump(p: ptr<function, u32>) { *p += 1; }"),
        "var a = array(i); var b = i; let p = &a[0]; bump(&*p); dst[i] = *p;",
        ("&a[0]", "&b"),
    ),
    "component": (
        *("#4460", None, ""),
        "var v = vec4(9u); v[i] = src[i]; dst[i] = v[3 - i] + v[i];",
        ("vec4(9u)", "array(9u, 9u, 9u, 9u)"),
    ),
    "pack": (
        *("drivers.md", "llvmpipe", ""),
        "dst[i] = 2 * pack4xU8(vec4(src[i]));",
        ("dst[i] = 2 * pack4xU8(vec4(src[i]));", "let p = pack4xU8(vec4(src[i])); dst[i] = 2 * p;"),
    ),
    "spare lanes": (
        *("drivers.md", "lavapipe", ""),
        f"{SEARCH} var s = 0u; for (var j = 0u; j < k; j++) {{ s += 5; }} dst[i] = s;",
        ("while", "while k < 4 &&"),
    ),
    "loop exit": (
        *("drivers.md", None, ""),
        "var k = i; while k < 4 && src[k] < 3 { k++; } dst[i] = src[k];",
        (
            "while k < 4 && src[k] < 3 { k++; } dst[i] = src[k];",
            "var x = src[k]; while k < 4 && x < 3 { k++; x = src[k]; } dst[i] = x;",
        ),
    ),
}


def run(source):
    plan, runner = plan_of(source, [1, 2, 3, 4], 4), InterpreterRunner()
    return plan, words_from(runner, plan), runner.warnings


@pytest.mark.parametrize("hazard", HAZARDS)
def test_a_known_fault_earns_a_warning_that_names_its_report(hazard, request):
    report, adapter, before, body, _ = HAZARDS[hazard]
    source = kernel(f"{body} // here", f"{before} // here", 4)
    plan, right, warnings = run(source)
    (warning,) = [warning for warning in warnings if report in warning.message]
    assert warning.at.line in marked_lines(source)
    if adapter and words_from(request.getfixturevalue(adapter), plan) == right:
        pytest.xfail(f"{adapter} no longer has this fault")


@pytest.mark.parametrize("hazard", HAZARDS)
def test_the_cure_has_no_warning_and_runs_as_interpreted(hazard, runner):
    _, _, before, body, cure = HAZARDS[hazard]
    plan, right, warnings = run(kernel(body, before, 4).replace(*cure))
    assert not warnings
    assert words_from(runner, plan) == right


@pytest.mark.parametrize(
    ("body", "size", "lasts"),
    [
        (SEARCH, 8, None),
        ("for (var k = 0u; k < src[i]; k++) {}", 4, None),
        ("for (var k = 0u; k < 4; k++) { if src[k] > 2 { break; } }", 4, None),
        ("var k = 0u; loop { k++; continuing { break if src[k] > 2; } }", 4, False),
        ("var k = 0u; loop { let x = src[k]; if x > 2 { break; } k++; }", 4, False),
        ("var k = 0u; while src[k] > 0 && k < 3 { k++; }", 4, None),
        ("for (var t = 0u; t < 9; t += src[i]) {}", 4, False),
        ("for (var k = 0u; k < 3 - i; k++) {}", 4, False),
        (SEARCH.replace("while", "while k < 99 &&"), 4, None),
        (SEARCH.replace("while", "while k < 99999 &&"), 4, False),
        (SEARCH, 12, False),
        (SEARCH, "1, 8", True),
        (f"{SEARCH} workgroupBarrier();", 4, True),
    ],
)
def test_spare_lanes_are_warned_of_for_as_long_as_they_can_run_on(body, size, lasts):
    warnings = run(kernel(f"{body} if i < 4 {{ dst[i] = 1; }}", size=size))[2]
    found = [outlasts_hardening(each) for each in warnings if "spare lanes" in each.message]
    assert found == ([] if lasts is None else [lasts])


@pytest.mark.parametrize(("count", "warned"), [(32000, False), (33000, True)])
def test_a_loop_that_no_invocation_enters_still_takes_one_of_mesas_passes(count, warned, lavapipe):
    before = "fn shrunk(x: u32) -> u32 { var y = x; while y > 5 { y /= 3; } return y; }"
    body = f"""var a = 0u; for (var k = 0u; k < {count} * src[0]; k++) {{
      a++; if k == src[1] << 20 {{ a = shrunk(a); }}
    }} if i < 4 {{ dst[i] = a; }}"""
    plan, right, warnings = run(kernel(body, before, 8))
    assert ["65535 passes" in each.message for each in warnings] == [True] * warned
    if (words_from(lavapipe, plan) == right) == warned:
        assert warned
        pytest.xfail("lavapipe no longer has this fault")


def test_workgroup_memory_past_the_default_limit_earns_a_warning():
    source = kernel("w[i] = 1; dst[i] = w[i];", "var<workgroup> w: array<u32, 4096>;", 4)
    assert not run(source)[2]
    assert [warning.kind for warning in run(source.replace("4096", "4097"))[2]] == ["limit"]


@pytest.mark.parametrize("seed", range(6))
def test_a_random_program_gives_the_same_bytes_as_on_an_adapter(seed, runner):
    plan = random_plan(seed, hazards=seed % 2 == 1 and runner.adapter.backend != "OpenGL")
    expected = words_from(InterpreterRunner(), plan)
    assert len(set(expected)) > 30
    assert words_from(runner, plan) == expected
