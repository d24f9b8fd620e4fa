"""The blocked product and the product of bytes, against exact arithmetic and on every device."""

from fractions import Fraction
from functools import cache
from itertools import cycle

import numpy as np
import pytest

import samebits as sb
from samebits.arrays import array
from samebits.cases.builtin import builtin_cases
from samebits.cpu import machine
from samebits.errors import InputError
from samebits.kernels import blocked as kernels
from samebits.kernels.program import Headroom, Program
from samebits.ops.products import BLOCKED, MATMUL_INT8
from samebits.reference.words import to_f32
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import soiling
from tests.edits import assert_fails_if_edited
from tests.graphs import append
from tests.values import FLAVOURS, assert_same_bits, floats

pytestmark = pytest.mark.filterwarnings("error:.* failed the self-test")


@cache
def device_on(runner, arithmetic="auto", **limits):
    device = GpuDevice(Stream(runner), arithmetic, **limits)
    device._stream.pool.take = soiling(device, 0x7FA00001)
    return device


def blocked(a, b, device="reference"):
    return np.asarray(sb.matmul(sb.asarray(a, device=device), b, order="blocked"))


def by_fractions(row, column):
    total = Fraction()
    for start in range(0, len(row), 256):
        block = Fraction()
        for x, y in zip(row[start : start + 256], column[start : start + 256], strict=True):
            block = Fraction(float(to_f32(Fraction(x) * Fraction(y) + block)))
        total = Fraction(float(to_f32(total + block)))
    return float(total)


@pytest.mark.parametrize("flavour", ["ordinary", "tiny-products", "cancelling", "zeros"])
def test_the_reference_is_the_definition_in_exact_arithmetic(flavour):
    a, b = floats(1, (2, 700), flavour), floats(2, (700, 3), flavour)
    wanted = [[by_fractions(row, column) for column in b.T.tolist()] for row in a.tolist()]
    assert_same_bits(blocked(a, b), np.array(wanted, np.float32))


def test_the_total_is_never_minus_zero_and_trailing_zeros_change_nothing():
    assert_same_bits(blocked(np.float32([-1e-30]), np.float32([1e-30])), np.float32(0))
    a, b = floats(1, (3, 300)), floats(2, (300, 2))
    padded = blocked(np.pad(a, [(0, 0), (0, 400)]), np.pad(b, [(0, 400), (0, 0)]))
    assert_same_bits(padded, blocked(a, b))


def test_the_error_is_within_its_bound():
    a, b = floats(1, (64, 4096)), floats(2, (4096, 64))
    error = abs(blocked(a, b, "cpu") - a.astype("f8") @ b)
    assert (error <= (256 + 16) * 2.0**-24 * (abs(a) @ abs(b))).all() and error.max() < 1e-4


@pytest.mark.parametrize(
    ("left", "right"),
    [
        *[((5,), (5,)), ((3, 5), (5,)), ((5,), (2, 5, 4)), ((2, 1, 3, 5), (6, 5, 4))],
        *[((3, 0), (0, 2)), ((0, 3, 5), (5, 4)), ((2, 1, 2, 1, 2, 1, 5), (2, 1, 2, 1, 5, 3))],
    ],
)
def test_shapes_are_numpys(lavapipe, left, right):
    a, b = (np.round(9 * floats(seed, shape)) for seed, shape in enumerate((left, right)))
    for device in ("reference", "cpu", device_on(lavapipe)):
        assert_same_bits(blocked(a, b, device), a @ b + np.float32(0))
        got = sb.matmul_int8(sb.asarray(a.astype("i1"), device=device), b.astype("i1"))
        assert_same_bits(got, (a @ b).astype("i4"))


def laid_out(x, how, dtype, device):
    """The values as a view: as they are, by columns, or backwards and beside others."""
    if how == 0:
        return sb.astype(x, dtype, device=device)
    if how == 1:
        return sb.astype(x.mT.copy(), dtype, device=device).mT
    spaced = np.repeat(x[..., ::-1, :], 3, axis=-1)
    return sb.astype(spaced, dtype, device=device)[..., ::-1, 1::3]


def agree(primitive, device, calls):
    for a, b, types, hows, variant in calls:
        results = [
            array.apply(
                primitive, list(map(laid_out, (a, b), hows, types, (on, on))), variant=variant
            )
            for on in (device, sb.device("reference"))
        ]
        assert_same_bits(*results, f"{a.shape} {b.shape} {types} {hows} {variant}")


def float_calls(variants, count, shapes):
    rng, flavours = np.random.default_rng(0), cycle([*FLAVOURS, "exact", "exact", "probabilities"])
    kinds = [sb.float32] * 4 + [sb.bfloat16, sb.float16]

    def make(seed, shape, flavour):
        if flavour == "exact":
            return (floats(seed, shape).view("u4") & 0xFFFFF000).view("f4")
        if flavour == "probabilities":
            return floats(seed, shape) if seed % 2 else np.exp(16 * floats(seed, shape) - 70)
        return floats(seed, shape, flavour)

    for seed, flavour, variant in zip(range(count), flavours, cycle(variants), strict=False):
        *batch, m, k, n = shapes[rng.integers(len(shapes))]
        a, b = make(2 * seed, (*batch, m, k), flavour), make(2 * seed + 1, (*batch, k, n), flavour)
        yield a, b, [kinds[at] for at in rng.integers(6, size=2)], rng.integers(3, size=2), variant


SHAPES = [
    (1, 520, 37),
    (7, 296, 9),
    (40, 292, 3),
    (2, 3, 33, 19, 5),
    (34, 257, 35),
    (2, 1, 1100, 2),
]
VARIANTS = [None, "small", "thin", "small-split", "thin"]


def test_each_adapter_gives_the_references_bits(runner):
    agree(BLOCKED, device_on(runner), float_calls(VARIANTS, 48, SHAPES))


def test_larger_tiles_and_integers_give_them(lavapipe):
    variants = ["large", "wide", "large-split", "wide-split", "huge"]
    agree(BLOCKED, device_on(lavapipe), float_calls(variants, 16, [(2, 130, 260, 70)]))
    agree(BLOCKED, device_on(lavapipe, "soft"), float_calls(VARIANTS, 16, SHAPES))


def weight_calls(shapes):
    """Rows of float32 by columns that lie along k."""
    for at, (a, b, *_) in enumerate(float_calls([None], 32, shapes)):
        yield a, b, [sb.float32, (sb.bfloat16, sb.float32)[at % 3 == 0]], (at % 2, 1), "streamed"


@pytest.mark.parametrize("limits", [{}, {"binding_words": 4096}], ids=["whole", "cut"])
def test_streamed_weights_give_them(lavapipe, limits):
    shapes = [(1, 2320, 19), (2, 3, 520, 17), (7, 1032, 33), (1, 8, 2)]
    agree(BLOCKED, device_on(lavapipe, **limits), weight_calls(shapes))


def test_narrow_bindings_change_no_bit(lavapipe):
    narrow, shapes = device_on(lavapipe, binding_words=4096), [*SHAPES, (70, 300, 70), (3, 9000, 5)]
    agree(BLOCKED, narrow, float_calls(VARIANTS, 32, shapes))
    agree(MATMUL_INT8, narrow, byte_calls([(70, 300, 70), (2, 20000, 3)]))


def test_wider_bindings_for_the_factors_take_fewer_dispatches_and_change_no_bit(lavapipe):
    def dispatches(headroom):
        program = Program("auto", binding_words=4096, headroom=headroom)
        a, b = (program.input(shape).whole for shape in ((40, 3000), (3000, 50)))
        kernels.matmul(program, a, b, variant="wide")
        return len(program.dispatches)

    assert dispatches(Headroom(1 << 20)) == 2 < dispatches(Headroom())
    device = GpuDevice(Stream(lavapipe), "auto", binding_words=4096)
    device._headroom = Headroom(1 << 16)
    agree(BLOCKED, device, float_calls(VARIANTS, 16, [(70, 300, 70), (3, 9000, 5), (40, 3000, 50)]))
    agree(MATMUL_INT8, device, byte_calls([(70, 300, 70), (2, 20000, 3)]))


@pytest.mark.parametrize("registers", [False, True])
def test_the_huge_tile_is_only_for_an_adapter_with_the_registers(registers):
    program = Program("auto", headroom=Headroom(registers=registers))
    kernels.matmul(program, *(program.input((4096, 4096)).whole for _ in "ab"))
    assert program.dispatches[0].workgroups == (32, 32 if registers else 64, 1)


def test_the_deepest_dispatches_keep_to_the_loop_budget(lavapipe):
    """Mesa would silently end the loops. Every step here is done again in integers."""
    for depth, how, variant in ((4400, 0, "small"), (70000, 0, "thin"), (140000, 1, "streamed")):
        a, b = floats(1, (1, depth), "subnormal"), floats(2, (depth, 32)) / 64
        a[0, 4000], b[4000] = 2.0**40, 0
        agree(BLOCKED, device_on(lavapipe), [(a, b, [sb.float32] * 2, (0, how), variant)])


@pytest.mark.parametrize("fused", [True, False])
def test_the_cpu_gives_them_with_and_without_fma(fused, monkeypatch):
    if not fused and machine.target().family == "x86":
        target = machine.target()._replace(cpu="x86-64", features=frozenset())
        monkeypatch.setattr(machine, "target", lambda: target)
    agree(BLOCKED, sb.device("cpu"), float_calls([None], 16, SHAPES))
    agree(MATMUL_INT8, sb.device("cpu"), byte_calls([(2, 13, 601, 40), (1, 300, 40)]))


def byte_calls(shapes):
    rng = np.random.default_rng(0)
    for *batch, m, k, n in shapes:
        for at, types in enumerate([("i1", "i1"), ("u1", "i1"), ("i1", "u1"), ("u1", "u1")]):
            a, b = (rng.integers(0, 256, (*batch, *s), "u1") for s in ((m, k), (k, n)))
            hows, variant = rng.integers(3, size=2), ("small", "large")[(at + m) % 2]
            yield a.view(types[0]), b.view(types[1]), types, hows, variant


def test_each_adapter_multiplies_bytes_exactly(runner):
    agree(MATMUL_INT8, device_on(runner), byte_calls([(2, 33, 71, 5), (130, 72, 131), (1, 72, 3)]))


@pytest.mark.parametrize("variant", ["small", "large"])
def test_bytes_multiply_exactly_wherever_a_slab_ends(lavapipe, variant):
    calls = byte_calls([(3, depth, 2) for depth in [*range(4, 133, 4), 1, 33, 63, 65]])
    agree(MATMUL_INT8, device_on(lavapipe), [(*call[:-1], variant) for call in calls])


@pytest.mark.parametrize("variant", ["small", "wide", "large", "huge", "wide-split", "thin"])
def test_floats_give_the_references_bits_wherever_a_slab_or_a_block_ends(lavapipe, variant):
    depths = [*range(1, 35), *range(252, 262), 511, 512, 513]
    pairs = [(floats(1, (3, depth)), floats(2, (depth, 5))) for depth in depths]
    calls = [(a, b, [sb.float32] * 2, (0, a.shape[1] % 2), variant) for a, b in pairs]
    agree(BLOCKED, device_on(lavapipe), calls)


def test_sums_of_bytes_wrap(lavapipe):
    x = np.full(70000, 255, np.uint8)
    for device in ("reference", "cpu", device_on(lavapipe)):
        assert int(sb.matmul_int8(sb.asarray(x, device=device), x)) == 70000 * 255**2 - 2**32


def test_linear_adds_its_bias_last_and_traces():
    x, w, bias = sb.asarray(floats(1, (2, 3, 300)), device="cpu"), floats(2, (4, 300)), floats(3, 4)
    weight = sb.astype(w, sb.bfloat16, device="cpu")
    wanted = blocked(np.asarray(x), np.asarray(sb.astype(weight, sb.float32)).T) + bias
    assert_same_bits(sb.nn.linear(x, weight, bias), wanted)
    assert_same_bits(sb.compile(sb.nn.linear)(x, weight, sb.asarray(bias, device="cpu")), wanted)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: sb.matmul(x, x.T, order="tree"), '"chain" or "blocked"'),
        (lambda x: sb.matmul(x, x, order="blocked"), r"not \(2, 3\) and \(2, 3\)"),
        (lambda x: sb.matmul(x, 2.0, order="blocked"), "needs shapes"),
        (lambda x: sb.matmul(x[:, None], np.ones((3, 3, 1), "f4"), order="blocked"), "broadcast"),
        (lambda x: sb.matmul(x, np.ones(3, "i4"), order="blocked"), "not int32"),
        (lambda x: sb.matmul_int8(x, x.T), "int8 or uint8, not float32"),
        (lambda x: sb.nn.linear(x, x.T), "outputs, inputs"),
        (lambda x: sb.nn.linear(x, x, x[0]), "any bias"),
    ],
)
def test_bad_input_is_refused(call, words):
    with pytest.raises(InputError, match=words):
        call(sb.asarray(floats(1, (2, 3)), device="reference"))


@pytest.mark.parametrize(
    "sizes", [(4096,) * 3, (1, 4096, 8192), (64, 200000, 576), (32, 8192, 2048)]
)
def test_memory_is_within_twice_the_arrays_and_each_module_has_a_case(sizes):
    (m, k, n), program = sizes, Program("auto")
    append(program, "matmul_blocked", (m, k), (k, n))
    assert sum(b.size for b in program.buffers.values()) <= 8 * (m * k + k * n + m * n)
    assert set(program.modules) <= {
        module.name for case in cases_of("blocked") for module in case.plan.modules
    }


def cases_of(prefix):
    return [c for c in builtin_cases() if c.name.startswith(prefix) and c.name.endswith("/auto")]


# The guard's text, what stands in for it, and the case that notices on SwiftShader.
GUARDS = [
    ("return normal &", "return", "blocked-edges"),
    ("& (least.x + least.y >= 174u)", "", "blocked-edges"),
    ("& (range.z < (182u << 24u))", "", "blocked-edges"),
    ("(range.w & 0xFFFu)", "(range.w & 0x7FFu)", "blocked-edges"),
    ("(range.x > 0u - (24u << 24u)) |", "", "blocked-resumed"),
    ("select(77u, 49u,", "select(1u, 1u,", "blocked-edges"),
    ("greatest >= (162u << 24u)", "false", "blocked-edges"),
    ("& (fields.x + fields.y >= 174u)", "", "blocked-edges-thin"),
    ("(least >= 24u) &", "", "blocked-edges-thin"),
    ("| (max(fields.x, fields.y) >= 182u) | (fields.z >= 253u)", "", "blocked-edges-thin"),
    ("(strays != 0u) |", "", "blocked-weights-streamed"),
    ("| !is_tame(joined(watched(), usual_b))", "", "blocked-weights-streamed"),
    ("(least >= (24u << 24u) - 1u) &", "", "blocked-edges-small-split"),
    ("& (greatest < (247u << 24u))", "", "blocked-edges-small-split"),
]


@pytest.mark.parametrize(("text", "stand_in", "name"), GUARDS)
def test_a_case_fails_without_the_guard(swiftshader, text, stand_in, name):
    (case,) = cases_of(f"{name}/")
    assert_fails_if_edited(swiftshader, case, text, stand_in)
