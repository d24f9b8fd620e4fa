"""What the specification says a program gives. Each answer here is worked out by hand."""

import itertools

import pytest

from tests.wgsl.kernels import interpret, kernel
from tests.wgsl.programs import EDGES

MIN, MAX, ONES = -(2**31), 2**31 - 1, 2**32 - 1


def words(*numbers):
    return [number % 2**32 for number in numbers]


def signed(x):
    return x - 2**32 if x > MAX else x


def truncated(a, b):
    return a if b == 0 else abs(a) // abs(b) * (1 if (a < 0) == (b < 0) else -1)


def bits(x):
    return f"{x:032b}"


def highest(x, bit):
    return 31 - bits(x).index(bit) if bit in bits(x) else -1


# Each is of the words a and b, whose values as i32 are x and y.
OPERATIONS = {
    "a + b": lambda a, b, x, y: a + b,
    "x - y": lambda a, b, x, y: x - y,
    "x * y": lambda a, b, x, y: x * y,
    "-x": lambda a, b, x, y: -x,
    "a / b": lambda a, b, x, y: a // b if b else a,
    "a % b": lambda a, b, x, y: a % b if b else 0,
    "x / y": lambda a, b, x, y: truncated(x, y),
    "x % y": lambda a, b, x, y: x - y * truncated(x, y) if y else 0,
    "a << b": lambda a, b, x, y: a << b % 32,
    "a >> b": lambda a, b, x, y: a >> b % 32,
    "x >> b": lambda a, b, x, y: x >> b % 32,
    "a < b": lambda a, b, x, y: a < b,
    "x <= y": lambda a, b, x, y: x <= y,
    "x + 1 > x": lambda a, b, x, y: x != MAX,
    "abs(a)": lambda a, b, x, y: a,
    "abs(x)": lambda a, b, x, y: abs(x),
    "sign(x)": lambda a, b, x, y: (x > 0) - (x < 0),
    "min(x, y)": lambda a, b, x, y: min(x, y),
    "max(a, b)": lambda a, b, x, y: max(a, b),
    "clamp(32u, a, b)": lambda a, b, x, y: min(max(32, a), b),
    "clamp(-2, x, y)": lambda a, b, x, y: min(max(-2, x), y),
    "countOneBits(x)": lambda a, b, x, y: bits(a).count("1"),
    "countLeadingZeros(a)": lambda a, b, x, y: 32 - len(bits(a).lstrip("0")),
    "countTrailingZeros(x)": lambda a, b, x, y: 32 - len(bits(a).rstrip("0")),
    "firstLeadingBit(a)": lambda a, b, x, y: highest(a, "1"),
    "firstLeadingBit(x)": lambda a, b, x, y: highest(a, "0" if x < 0 else "1"),
    "firstTrailingBit(a)": lambda a, b, x, y: bits(a)[::-1].find("1"),
    "reverseBits(a)": lambda a, b, x, y: int(bits(a)[::-1], 2),
    "extractBits(a, b, 5u)": lambda a, b, x, y: a >> min(b, 32) & 31,
    "extractBits(x, 28u, b)": lambda a, b, x, y: (
        b and signed(a << 4 - min(b, 4) & ONES) >> 32 - min(b, 4)
    ),
    "insertBits(0u, a, b, 3u)": lambda a, b, x, y: (a & 7) << min(b, 32),
    "insertBits(~0u, 0u, a, b)": lambda a, b, x, y: ~(2 ** min(b, 32) - 1 << min(a, 32)),
    "dot(vec2(x, y), vec2(y, 3))": lambda a, b, x, y: x * y + 3 * y,
    "pack4xU8(vec4(a, 0, b, 0))": lambda a, b, x, y: a % 256 + (b % 256 << 16),
    "pack4xU8Clamp(vec4(0, a, 0, 0))": lambda a, b, x, y: min(a, 255) << 8,
    "pack4xI8Clamp(vec4(0, 0, 0, x))": lambda a, b, x, y: max(min(x, 127), -128) << 24,
    "unpack4xI8(a).w": lambda a, b, x, y: x >> 24,
    "unpack4xU8(a).w": lambda a, b, x, y: a >> 24,
    "dot4I8Packed(a, 0xFF000000u)": lambda a, b, x, y: -(x >> 24),
    "dot4U8Packed(a, 0xFF000002u)": lambda a, b, x, y: 255 * (a >> 24) + 2 * (a % 256),
}
PAIRS = list(itertools.product(EDGES, EDGES))
NAMES = "let a = src[2 * k]; let b = src[2 * k + 1]; let x = i32(a); let y = bitcast<i32>(b);"


@pytest.mark.parametrize("expression", OPERATIONS)
def test_an_operation_on_every_pair_of_edges_in_many_invocations_and_in_one(expression):
    expected = words(*(OPERATIONS[expression](a, b, signed(a), signed(b)) for a, b in PAIRS))
    src, count = [word for pair in PAIRS for word in pair], len(PAIRS)
    work = f"{NAMES} dst[k] = u32({expression});"
    assert interpret(kernel(f"let k = g; {work}"), src, count, count) == expected
    assert (
        interpret(kernel(f"for (var k = 0; k < {count}; k++) {{ {work} }}"), src, count) == expected
    )


@pytest.mark.parametrize(
    ("expression", "value"),
    [
        ("(1 << 40) >> 38", 4),
        ("0xFFFFFFFF * 3 / 6", 0x7FFFFFFF),
        ("i32(-7 / 2) * 10 + -7 % 2", -31),
        ("0xFFFFFFFFu + 2u", 1),
        ("i32(-2147483648)", MIN),
        ("1 + 2 * 3 - 8 / 4 % 3", 5),
        ("2 - -1", 3),
        ("~0u >> 28", 15),
        ("array(5, 6, 7)[src[0]]", 7),
        ("array<vec2u, 2>(vec2(1, 2), vec2u(3))[1].g", 3),
        ("vec4(vec2(1u, 2), 3, src[0]).wzyx[1]", 3),
        ("(vec3(1, 2, 3) * 2 - 1).z", 5),
        ("(10 / vec2(src[0], 3)).y", 3),
        ("vec3<bool>(vec3u(0, 5, 0)).y", 1),
        ("select(vec2(1, 2), vec2(3, 4), vec2(false, src[0] > 1)).y", 4),
        ("all(vec2(src[0]) == vec2(2, 3)) || any(vec2(true, false))", 1),
        ("false && 1 / 0 == 1", 0),
        ("vec2<i32>().x + array<i32, 3>()[2] + i32()", 0),
        ("array(src[0] < 3, src[0] > 1)[1]", 1),
    ],
)
def test_an_expression(expression, value):
    assert interpret(kernel(f"dst[0] = u32({expression});"), [2]) == words(value)


TRAIL = "var<private> trail: u32; fn see(n: u32) -> u32 { trail = 10 * trail + n; return n; }"


@pytest.mark.parametrize(
    ("statement", "trail"),
    [
        ("_ = see(1) - see(2) * see(3);", 123),
        ("_ = select(see(1), see(2), see(3) > 0);", 123),
        ("_ = vec2(see(1), see(2))[see(1)];", 121),
        ("_ = (see(1) > 1) & (see(2) > 0);", 12),
        ("_ = see(1) > 1 && see(2) > 0;", 1),
        ("_ = see(1) > 0 || see(2) > 0;", 1),
        ("var a = array(0u, 0u); a[see(1)] = see(2);", 12),
        ("var a = array(0u, 0u); a[see(1)] += see(2); a[see(1)]++;", 121),
        ("trail = 4; trail += see(1);", 5),
        ("trail = 4; trail = trail + see(1) + trail;", 46),
        ("for (see(1); see(2) > 0 && trail < 99; see(4)) { see(3); }", 12342),
    ],
)
def test_evaluation_is_from_left_to_right_and_happens_once(statement, trail):
    source = kernel(f"{statement} dst[i] = trail;", TRAIL, 2)
    assert interpret(source, words=2) == [trail, trail]


def test_only_the_undecided_invocations_evaluate_the_right_operand():
    source = kernel("_ = i < 2 && src[i] == see(7); dst[i] = trail;", TRAIL, 4)
    assert interpret(source, [0, 0], 4) == [7, 7, 0, 0]


@pytest.mark.parametrize("declaration", ["var t: u32;", "var a: array<u32, 4>; let t = &a[i];"])
def test_a_variable_is_zero_each_time_its_declaration_is_reached(declaration):
    t = "*t" if "&" in declaration else "t"
    body = f"for (var k = 0u; k < 2; k++) {{ {declaration} {t} += i + 1; dst[2 * i + k] = {t}; }}"
    assert interpret(kernel(body, size=2), words=4) == [1, 1, 2, 2]


def test_each_workgroup_starts_with_zeroed_memory_and_each_invocation_with_its_own():
    before = "var<workgroup> tile: array<u32, 2>; var<private> own = 100u;"
    body = "tile[i] += g + i; own += i; workgroupBarrier(); dst[2 * g + i] = tile[1 - i] + own;"
    assert interpret(kernel(body, before, 2), words=4, groups=2) == [101, 101, 102, 102]


def test_each_jump_leads_where_it_should_while_invocations_diverge():
    before = """
    fn walk(start: u32) -> u32 {
      var path = 0u;
      var k = start;
      loop {
        switch k {
          case 0, 5 { path = 10 * path + 1; }
          case 1: { continue; }
          case default, 9: { if start == 2 { break; } path = 10 * path + 2; }
          case 4: { if start == 3 { return path + 900; } }
        }
        if k == 2 && start == 1 { break; }
        path = 10 * path + 3;
        continuing { k++; break if k > 4; }
      }
      return path;
    }"""
    assert interpret(kernel("dst[i] = walk(i);", before, 6), words=6) == [
        *(1323233, 2, 333, 923, 3, 13)
    ]


def test_a_pointer_keeps_its_element_and_a_let_is_a_copy():
    before = """
    struct Pair { low: u32, high: array<u32, 2> }
    var<private> kept: Pair;
    fn bump(p: ptr<function, u32>, by: ptr<private, Pair>) { *p += by.high[1]; (*by).low++; }
    fn last(all: ptr<storage, array<u32>>) -> u32 { return all[arrayLength(all) - 1]; }"""
    body = """
    var cells = array(1u, 2u);
    var at = i;
    let chosen = &cells[at];
    let copy = cells;
    at = 1 - at;
    kept = Pair(0, array(0, last(&src)));
    bump(chosen, &kept);
    dst[i] = 1000 * kept.low + 100 * copy[i] + 10 * cells[0] + cells[1];"""
    assert interpret(kernel(body, before, 2), [9, 5], 2) == [1162, 1217]


@pytest.mark.parametrize(
    ("types", "reads", "offsets"),
    [
        ("alias T = array<vec3u>;", "src[1].x, src[2].z, arrayLength(&src)", [4, 10, 16]),
        ("struct T { a: u32, b: vec2u, c: vec3u, d: u32 }", "src.b.x, src.c.x, src.d", [2, 4, 7]),
        (
            "struct T { @size(20) a: u32, b: u32, @align(64) c: u32 }",
            "src.a, src.b, src.c",
            [0, 5, 16],
        ),
        (
            "struct S { @align(32) a: u32 } struct T { x: u32, s: array<S, 2>, y: u32 }",
            "src.s[0].a, src.s[1].a, src.y",
            [8, 16, 24],
        ),
        (
            "struct S { v: vec3u, @size(6) w: u32 } struct T { n: u32, rest: array<S> }",
            "src.rest[0].w, src.rest[1].v.y, arrayLength(&src.rest)",
            [7, 13, 7],
        ),
    ],
)
def test_memory_layout(types, reads, offsets):
    before = f"{types} @group(0) @binding(0) var<storage> src: T;"
    body = f"let got = array({reads}); dst[i] = got[i];"
    assert interpret(kernel(body, before, 3), range(64), 3) == offsets


def test_a_uniform_buffer_and_a_whole_structure_stored():
    before = """
    struct Item { v: vec3i, w: i32 }
    @group(0) @binding(0) var<uniform> src: array<Item, 2>;
    @group(0) @binding(1) var<storage, read_write> dst: array<Item>;"""
    source = kernel("var item = src[1 - i]; item.v[i] = -item.w; dst[i] = item;", before, 2)
    assert interpret(source, range(8), 8) == words(-7, 5, 6, 7, 0, -3, 2, 3)


def test_overrides_size_the_workgroup_and_its_memory():
    before = """
    @id(7) override SIZE: u32; override TWICE = 2 * SIZE; override FLIP = false; override BY = -1;
    var<workgroup> tile: array<u32, TWICE>;"""
    body = (
        "tile[2 * i + 1] = i; workgroupBarrier(); dst[i] = tile[TWICE - 1] + u32(FLIP) + u32(BY);"
    )
    constants = {"7": 3, "FLIP": 1, "BY": -10}
    assert interpret(kernel(body, before, "SIZE"), words=3, constants=constants) == words(-7) * 3


def test_the_built_in_inputs_in_three_dimensions():
    source = """
    @group(0) @binding(1) var<storage, read_write> dst: array<u32>;
    struct In { @builtin(local_invocation_id) l: vec3u, @builtin(num_workgroups) n: vec3u }
    @compute @workgroup_size(2, 3, 2)
    fn main(at: In, @builtin(global_invocation_id) g: vec3u,
            @builtin(local_invocation_index) i: u32) {
      dst[g.x + 4 * (g.y + 3 * g.z)] = dot(at.l, vec3(1, 10, 100)) + 1000 * i + 100000 * at.n.z;
    }"""
    local = [(x % 2, y, z % 2) for z in range(6) for y in range(3) for x in range(4)]
    expected = [x + 10 * y + 100 * z + 1000 * (x + 2 * y + 6 * z) + 300000 for x, y, z in local]
    assert interpret(source, words=72, groups=(2, 1, 3)) == expected


def test_workgroups_that_pass_different_numbers_of_barriers():
    before = "var<workgroup> rounds: u32; var<workgroup> ring: array<u32, 4>;"
    body = """
    if i == 0 { rounds = src[g]; }
    var held = i;
    for (var k = workgroupUniformLoad(&rounds); k > 0; k--) {
      ring[i] = held;
      workgroupBarrier();
      held = ring[(i + 1) % 4];
      workgroupBarrier();
    }
    dst[4 * g + i] = held;"""
    assert interpret(kernel(body, before, 4), [3, 0, 1], 12, 3) == [
        3,
        0,
        1,
        2,
        0,
        1,
        2,
        3,
        1,
        2,
        3,
        0,
    ]


def test_more_workgroups_than_run_together_and_a_last_one_alone():
    source = kernel("dst[256 * g + i] = 256 * g + i;", size=256)
    assert interpret(source, words=65 * 256, groups=65) == list(range(65 * 256))


def test_a_loop_has_no_cap():
    body = "var n = 0u; while n < src[0] { n++; } dst[0] = n;"
    assert interpret(kernel(body), [100_000]) == [100_000]


def test_names_shadow_and_are_used_before_their_declarations():
    before = """
    const größe = Later(2).f32_bits; /* /* f32 */ discard; */
    struct Later { f32_bits: u32 } // atomic<u32> /*
    fn max(a: u32) -> u32 { let a2 = a; { let a = a + 1; return a * a2; } }"""
    assert interpret(kernel("let u32 = max(größe); dst[0] = u32;", before)) == [6]


def test_the_sentinel_is_a_value_like_any_other():
    assert interpret(kernel("dst[0] = 0xDEADBEEF;")) == [0xDEADBEEF]
