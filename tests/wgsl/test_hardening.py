"""Hardened shaders give the interpreter's bytes, and keep their interface."""

import random
import re
from dataclasses import replace

import numpy as np
import pytest

from samebits.plan import Module
from samebits.runners.interpreter import InterpreterRunner
from samebits.wgsl import Rejected, check_subset
from samebits.wgsl.hardening import harden
from samebits.wgsl.interface import entry_points, interface, override_keys
from samebits.wgsl.pipeline import checked
from tests.wgsl.kernels import hardened, kernel, marked_lines, plan_of, words_from
from tests.wgsl.programs import SEED_PROGRAM, mutated, random_float_plan, random_plan
from tests.wgsl.test_drivers import HAZARDS
from tests.wgsl.test_floats import EXACT, NEAR, READ, WORDS, interpreted, mapped, pairs
from tests.wgsl.test_parser import NESTINGS
from tests.wgsl.test_reach import AROUND

ARITHMETICS = ["soft", "auto"]


def in_integers(plan):
    """The words that `soft` gives by the specification. It must earn no warning."""
    runner = InterpreterRunner()
    words = words_from(runner, hardened(plan, "soft"))
    assert not runner.warnings
    return words


def hard_pairs():
    """The edges, and values at which a guard changes its mind."""
    rng = np.random.default_rng(1)
    fields = rng.choice(
        [0, 1, 2, 25, 26, 27, 28, 63, 64, 76, 77, 126, 127, 190, 253, 254], (2, 1500)
    )
    words = rng.integers(0, 2**32, (2, 1500)) & 0x807FFFFF | fields << 23
    words[1, :300] = words[0, :300] ^ 1 << 31 ^ rng.integers(0, 4, 300)
    return np.concatenate([pairs().view("u4"), words.astype("u4")], axis=1).view("f4")


@pytest.mark.parametrize("expression", [*EXACT, *NEAR])
def test_soft_gives_each_definition_in_integers(expression):
    a, b = hard_pairs()
    plan = mapped(expression, a, b, np.roll(a, 7))
    assert in_integers(plan) == interpreted(plan).tolist()


def test_soft_gives_each_pack_conversion_and_constant():
    lines = [f"dst[{k}] = bitcast<u32>({expression});" for k, expression in enumerate(WORDS)]
    source = kernel("\n".join(["let one = at(0);", *lines]), READ)
    assert in_integers(plan_of(source, [0x3F800000], len(WORDS))) == list(WORDS.values())


GUARDED = [
    *("a + b", "a - b", "a * b", "a / b", "sqrt(a)", "(vec2(a, 1) * b).x", "(vec2(a, 1) + b).x"),
    *("fma(a, b, -a)", "(a + b) - a", "a - (a + b)", "a * b + a * 3", "(1 + a * b) - 1", "a * 0"),
    *("inverseSqrt(a)", "exp(a)"),
]


def many(expressions):
    a, b = hard_pairs()
    count = len(expressions)
    lines = [f"dst[{count} * g + {k}] = bitcast<u32>({x});" for k, x in enumerate(expressions)]
    body = "\n".join(["let a = at(2 * g); let b = at(2 * g + 1); let c = -b;", *lines])
    return plan_of(
        kernel(body, READ), np.stack([a, b], 1).view("u4").ravel(), count * len(a), len(a)
    )


def test_auto_gives_the_same_on_hard_values(runner):
    plan = many(GUARDED)
    assert words_from(runner, hardened(plan, "auto")) == interpreted(plan).tolist()


def test_without_its_guards_it_does_not(swiftshader):
    plan = many(GUARDED[:3])
    (module,) = hardened(plan, "auto").modules
    source = module.source.replace("SB_DOUBTFUL = 227u << 24u", "SB_DOUBTFUL = 0xFFFFFFFFu")
    careless = replace(plan, modules=(Module(module.name, source),))
    wrong = np.array(words_from(swiftshader, careless)) != interpreted(plan)
    assert wrong.reshape(-1, 3).any(axis=0).all()


@pytest.mark.long
def test_auto_gives_each_definition(runner):
    expressions = [*EXACT, *NEAR]
    for first in range(0, len(expressions), 6):
        plan = many(expressions[first : first + 6])
        assert words_from(runner, hardened(plan, "auto")) == interpreted(plan).tolist(), first


FAULTS = {name: (before, body) for name, (_, _, before, body, _) in HAZARDS.items()} | {
    "zero vector": (
        "var<private> z: u32; struct Pair { a: array<u32, 99>, b: u32 }",
        """var p: Pair; var v = vec2(5u); v[z] = 9;
        dst[i] = (~vec2(z)).y + (vec2(p.a[7]) ^ vec2(6u)).x + u32((vec2(z) < v).y) + v.x;""",
    ),
    "lowest over -1": ("", "dst[i] = u32(i32(src[i] << 31) / (i32(src[0]) - 2) + 7 % i32(i));"),
    "pointers to memory": (
        """var<workgroup> w: array<vec2u, 4>; var<private> own: array<u32, 4>;
        fn put(p: ptr<storage, array<u32>, read_write>, i: u32, x: u32) { p[i] = x; }
        fn bump(p: ptr<workgroup, vec2u>) -> u32 { (*p).y += 3; return (*p).y; }
        fn onward(p: ptr<private, u32>) { let q = p; *q += 2; }""",
        "var k = i; let p = &own[k]; k = 0; onward(p); put(&dst, i, bump(&w[i]) + own[i]);",
    ),
    "a store beside padding": (
        """struct In { @size(8) a: u32 } struct Out { @align(8) x: array<In, 2> }
        @group(0) @binding(1) var<storage, read_write> dst: array<Out>;""",
        "if i == 0 { dst[0] = Out(array(In(src[1]), In(7))); }",
    ),
    "padding in a uniform": (
        """struct In { a: u32 } struct T { s: In, @align(16) b: f32, @align(32) m: mat2x3f }
        @group(0) @binding(0) var<uniform> src: T;""",
        "dst[i] = src.s.a + bitcast<u32>(src.b) * 100 + bitcast<u32>(src.m[i / 2].z) * 10000;",
    ),
    "matrices of two rows in a uniform": (
        """struct T { a: f32, m: mat3x2f, n: array<mat2x2f, 2> }
        @group(0) @binding(0) var<uniform> src: T; var<private> calls: u32;
        fn next() -> u32 { calls++; return calls % 2; }
        fn of_one(p: ptr<uniform, mat2x2f>, i: u32) -> f32 { return p[i / 2][i % 2]; }""",
        """let all = src; let p = &src.n[next()]; let parts = vec4(all.n[0][1].x, src.m[i % 3].y,
        of_one(p, i), select(src.n[next()][1].y, 0, i > 2));
        dst[i] = dot(bitcast<vec4u>(parts), vec4(1, 32, 1024, 32768u));""",
    ),
    "such a matrix alone": (
        "@group(0) @binding(0) var<uniform> src: mat4x2f;",
        "dst[i] = bitcast<u32>(src[i].y + (src * vec4f(1)).x);",
    ),
    "atomics that start at zero": (
        """struct Bins { n: atomic<u32>, rows: array<array<atomic<i32>, 2>, 5> }
        override N = 3; var<workgroup> w: Bins; var<workgroup> more: array<f32, N * 2>;""",
        """atomicAdd(&w.n, i); atomicMin(&w.rows[4][1], -i32(i)); workgroupBarrier();
        dst[i] = atomicLoad(&w.n) + u32(atomicLoad(&w.rows[i + 1][1])) + u32(more[i + 2]);""",
    ),
    "a let of a constant, beside an override": (
        "override N = 2u; const TABLE = array(vec2(5u, 6), vec2(7u, 8));",
        """let wall = vec3f(3); let k = 1; let both = vec2(N, 4); let row = TABLE[k];
        let x = vec2f(f32(src[i])); dst[i] = u32(x.x < wall.x);
        dst[i] += src[i] / both.x; dst[i] += src[i] % row.y;""",
    ),
    "a var that starts as an override": (
        "override Δ = 2.5;",
        """var x = Δ; var v = vec2(Δ, 2); let u = vec2(1, Δ); x += f32(src[i]);
        dst[i] = u32(x * v.x * u.yx.x);""",
    ),
    "a read after a loop with no bound": (
        "",
        "var k = i; while src[k] < 3 { k++; } dst[i] = src[k];",
    ),
    "a read in a call from a loop": (
        "fn fetch(k: u32) -> u32 { return src[k]; }",
        "var k = i; var x = 0u; loop { x = fetch(k); if x > 2 { break; } k++; } dst[i] = x;",
    ),
}
del FAULTS["long loop"]


@pytest.mark.parametrize("fault", FAULTS)
def test_a_fault_of_drivers_is_written_around(fault, runner):
    before, body = FAULTS[fault]
    plan = replace(plan_of(kernel(body, before, 4), range(1, 17), 4), outputs=())
    assert words_from(runner, hardened(plan, "soft")) == interpreted(plan).tolist()


@pytest.mark.parametrize("size", ["12", "3, 1, 4", "N, 2"])
def test_spare_lanes_are_ended_at_any_width(size, runner):
    source = kernel(HAZARDS["spare lanes"][3], "override N = 6;", size)
    assert words_from(runner, hardened(plan_of(source, [1, 2, 3, 4], 12), "soft")) == [10] * 12


@pytest.mark.parametrize(
    ("read", "total"),
    [("src[n]", 3 + 4), ("2 * own[n].y", 2 * 9), ("w[i32(n) - 2 * i32(n / 4) * 9] + 1", 2)],
)
def test_a_stray_read_that_select_throws_away_is_not_made(read, total, lavapipe):
    def plan(bound):
        body = f"""let n = i + 2; var own: array<vec2u, 4>; own[3].y = 9;
        dst[i] = select(0, {read}, n < {bound});"""
        source = kernel(body, "override N = 4; var<workgroup> w: array<u32, N>;", 4)
        return plan_of(source, [1, 2, 3, 4], 4)

    words = interpreted(plan(4)).tolist()
    assert sum(words) == total
    assert in_integers(plan(4)) == words_from(lavapipe, hardened(plan(4), "soft")) == words
    with pytest.raises(Rejected, match=r"bounds: .* `harden: soft`"):
        words_from(InterpreterRunner(), plan(4))
    with pytest.raises(Rejected, match=r"bounds: .* Test the index"):
        interpreted(plan(5))


@pytest.mark.parametrize("seed", range(4))
def test_a_random_program_gives_the_same_once_hardened(seed):
    for plan in (random_float_plan(seed), random_plan(seed, hazards=True)):
        expected = interpreted(plan).tolist()
        assert len(set(expected)) > 30
        assert words_from(InterpreterRunner(), hardened(plan, "soft")) == expected


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
@pytest.mark.parametrize("seed", [1, pytest.param(3, marks=pytest.mark.long)])
def test_it_does_so_on_an_adapter(seed, arithmetic, runner):
    plan = random_float_plan(seed)
    assert words_from(runner, hardened(plan, arithmetic)) == interpreted(plan).tolist()


def test_a_mutated_program_is_refused_or_hardened_faithfully():
    rng, accepted = random.Random(5), 0
    floats = "u32(mix(vec2(f32(x)), vec2(2.5), vec2f(own.b.xy) / 9).y)"
    source = SEED_PROGRAM.replace("clamp(x, 1, 99)", floats)
    for _ in range(250):
        try:
            plan = plan_of(mutated(source, rng), range(16), 8, 2)
            expected = words_from(InterpreterRunner(100_000, floats=True), plan)
        except Rejected:
            continue
        assert words_from(InterpreterRunner(), hardened(plan, "soft")) == expected
        accepted += 1
    assert accepted > 10


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_entry_points_bindings_and_overrides_stay(arithmetic, lavapipe):
    around = re.sub(r".*(subgroupAdd|fn other).*\n", "", AROUND)
    around += """@id(7) override WIDE: u32; override FLAG = WIDE > 1;
    @group(2) @binding(0) var<uniform> idle: vec4f;
    @group(2) @binding(1) var<uniform> mentioned: vec4f;
    @compute @workgroup_size(WIDE, 2) fn second() { let p = &mentioned; _ = FLAG; }"""
    before = Module("k.wgsl", kernel("dst[0] = u32(src.opacity * gain * 100);", around))
    after = harden(before, arithmetic)
    assert entry_points(after) == entry_points(before)
    assert override_keys(after) == override_keys(before)
    for entry in entry_points(before):
        shapes = [interface(module, entry, {"7": 4}) for module in (before, after)]
        old, new = ({s: (r.type, r.used) for s, r in x.resources.items()} for x in shapes)
        assert (old, shapes[0].workgroup_size) == (new, shapes[1].workgroup_size)
    assert "return textureSample(picture, smoothly, at) * dpdx(at.x) * pow(" in after.source
    assert "not hardened: corner, paint." in after.source
    lavapipe.device.create_shader_module(code=after.source)


@pytest.mark.parametrize("arithmetic", ARITHMETICS)
def test_floats_of_overrides_are_worked_out_by_the_shader(arithmetic, lavapipe):
    before = "override dt = 0.1; override n = 3u; var<private> start = vec2(dt * 3, f32(n));"
    body = "dst[i] = bitcast<u32>(start[i] + exp(dt) * array(1.5, 2.5)[n % 2]) << u32(dt * 4);"
    for constants in ({}, {"dt": 0.3, "n": 6}):
        plan = plan_of(kernel(body, before, 2), words=2, constants=constants)
        assert words_from(lavapipe, hardened(plan, arithmetic)) == interpreted(plan).tolist()
        assert in_integers(plan) == interpreted(plan).tolist()


@pytest.mark.parametrize(("constants", "word"), [({}, 25), ({"H": 0.5}, 5), ({"G": 3}, 30)])
def test_an_override_may_start_as_another(constants, word, lavapipe):
    source = kernel("dst[0] = u32(G * 10);", "override H = 2.5; override G = H;")
    plan = plan_of(source, constants=constants)
    assert in_integers(plan) == words_from(lavapipe, hardened(plan, "soft")) == [word]


def test_a_barrier_that_floats_steer_stays_uniform_under_auto():
    before = f"{READ} fn half(x: f32) -> f32 {{ return x * 0.5; }}"
    body = "for (var t = half(at(0)); t < 3; t += 1.5) { workgroupBarrier(); dst[i] = u32(t / 7); }"
    module = harden(Module("k.wgsl", kernel(body, before, 2)), "auto")
    checked(module).entry("main", floats=True)
    assert "sb_guarded_quotient" in module.source


def test_the_shaders_own_names_meet_none_of_hardenings(lavapipe):
    before = """fn select(x: u32) -> u32 { return x + 1; } const sb_add = 2.0; const SB_F_SIGN = 5u;
    fn floor(x: f32) -> f32 { return x * sb_add; } var<private> a: array<u32, 2>;"""
    body = """const K = 3; let p = &a[1]; let min = f32(K);
    { let a = 4u; const K = 6u; *p = a + K; }
    let vec2u = vec2(min, 1.0) + 1;
    dst[0] = select(u32(floor(vec2u.x))) / a[1] + K + SB_F_SIGN;"""
    plan = plan_of(kernel(body, before))
    assert interpreted(plan).tolist() == in_integers(plan) == [8]
    assert words_from(lavapipe, hardened(hardened(plan, "soft"), "auto")) == [8]


def test_hardening_again_replaces_the_header_and_keeps_a_licence():
    once = harden(Module("k.wgsl", "// A licence.\n\n" + kernel("dst[0] = 1;")), "auto")
    twice = harden(once, "soft").source
    assert (twice.count("Written by"), twice.count("A licence."), "self-test" in twice) == (1, 1, 0)


def test_the_output_keeps_names_comments_and_loops():
    source = """// A licence.

    const DAMPING = 0.5; // For each step.
    @group(0) @binding(0) var<storage, read_write> speeds: array<vec2f>;

    /* Slows it.
    // @include "gone.wgsl"
    */
    @compute @workgroup_size(1)
    fn main() {
      for (var step = 0u; step < 4u; step++) {
        // Twice as slow.
        speeds[step] *= DAMPING;
      }
    }"""
    module = harden(Module("k.wgsl", source))
    assert not check_subset(module)
    wanted = """// A licence.

const DAMPING = SB_0_5;  // For each step.
@group(0) @binding(0) var<storage, read_write> speeds: array<vec2u>;

// Slows it.
@compute @workgroup_size(1)
fn main() {
  for (var step = 0u; step < 4u; step++) {
    // Twice as slow.
    speeds[step] = sb_mul_2_1(speeds[step], DAMPING);
  }
}
"""
    assert wanted in module.source


@pytest.mark.parametrize(
    ("kind", "before", "body"),
    [
        ("unsupported", "@group(1) @binding(0) var t: texture_2d<f32>; // here", "_ = t;"),
        ("subgroup", "", "_ = subgroupAdd(1.5); // here"),
        ("float", "enable f16;", "let x = 1.5h; // here"),
        ("float", "enable f16;\nstruct S { x: vec2<f16> } // here", "var s: S;"),
        (
            "atomic",
            "var<workgroup> n: atomic<u32>;",
            "atomicCompareExchangeWeak(&n, 0, 1); // here",
        ),
        ("unsupported", "override a = 1.5;\noverride b = a * 2; // here", "_ = b;"),
        ("unsupported", "override max = 1.5; // here", "_ = max + f32(i);"),
    ],
)
def test_what_cannot_be_hardened_is_refused_with_its_line(kind, before, body):
    with pytest.raises(Rejected) as raised:
        harden(Module("k.wgsl", source := kernel(body, before)))
    finding = raised.value.findings[0]
    assert (finding.kind, [finding.at.line]) == (kind, marked_lines(source))


@pytest.mark.parametrize("shape", NESTINGS)
def test_deep_nesting_is_hardened(shape):
    plan = plan_of(NESTINGS[shape](300))
    assert words_from(InterpreterRunner(), hardened(plan, "soft")) == interpreted(plan).tolist()


def test_copies_of_functions_stop_at_the_limit_of_a_module():
    long = "x" * 9999
    kinds = "".join(f"struct S{k + 1} {{ a: S{k}, b: S{k} }}" for k in range(30))
    calls = "".join(
        f"fn f{k + 1}(p: ptr<storage, S{k + 1}>) {{ f{k}(&p.a); f{k}(&p.b); let {long} = 1; }}"
        for k in range(30)
    )
    before = f"alias S0 = u32; {kinds} @group(1) @binding(0) var<storage> s: S30;"
    with pytest.raises(Rejected, match="limit: hardened, the module is over"):
        harden(
            Module(
                "k.wgsl", kernel("f30(&s);", f"{before} fn f0(p: ptr<storage, S0>) {{}} {calls}")
            )
        )


def test_an_entry_point_that_is_not_asked_for_may_stay_as_written():
    module = Module("k.wgsl", kernel("dst[0] = 1;", AROUND))
    with pytest.raises(Rejected):
        harden(module)
    assert "not hardened: other, corner, paint." in harden(module, "soft", ["main"]).source
