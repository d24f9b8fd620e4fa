"""The elementary functions where they must be exact, and the activations that are array code.

test_declarations.py holds each function to its bound, and benchmarks/sweep.py tries every input.
"""

import math
from fractions import Fraction

import numpy as np
import pytest

import samebits as sb
from samebits import ops
from samebits.cases import builtin
from samebits.cases.execution import run_plan
from samebits.dtypes import FLOAT32
from samebits.kernels import elementwise, generating
from samebits.ops.scalar import trigonometric
from samebits.ops.scalar.declaring import Elementwise
from samebits.ops.scalar.exponential import exp_nonpositive
from samebits.reference.samples import scalars
from samebits.scalar import simplifying
from samebits.scalar.evaluation import evaluate
from samebits.scalar.function import function_of, leaves
from tests.values import assert_same_bits, floats

ACCURATE = [
    p
    for p in ops.primitives().values()
    if isinstance(p, Elementwise) and p.accuracy and p.accuracy.least == -np.inf
]
SPECIAL = np.float32([0, 1e-45, 0.5, 1, 2, 2.5, 3, 2**24 - 1, 2**24, 3e38, np.inf, np.nan])
SPECIAL = np.concatenate([SPECIAL, -SPECIAL])
ORDINARY = np.concatenate([floats(1, (20_000,)) * np.float32(n) for n in (1e-3, 1, 4, 30)])
ANY = np.concatenate([ORDINARY, floats(2, (20_000,), "bits"), SPECIAL])


def run(function, *operands, dtype=np.float32, **options):
    given = [sb.asarray(np.asarray(x, dtype), device="cpu") for x in operands]
    return np.asarray(function(*given, **options))


def ulps(got, exact, scale=None):
    with np.errstate(all="ignore"):
        size = np.maximum(abs(exact if scale is None else scale), 2.0**-126)
        errors = abs(got - exact) / 2.0 ** (np.frexp(size)[1] - 24)
        same = (got == exact.astype(np.float32)) & np.isinf(got) | np.isnan(got) & np.isnan(exact)
    return np.nan_to_num(np.where(same, 0, errors), nan=np.inf).max()


@pytest.mark.parametrize("primitive", ACCURATE, ids=str)
def test_zeros_infinities_and_nans_are_those_of_c(primitive):
    function = sb.nn if primitive.public.startswith("nn.") else sb
    function = getattr(function, primitive.public.removeprefix("nn."))
    operands = [x.ravel() for x in np.meshgrid(*[SPECIAL] * len(primitive.types[0]))]
    for options in primitive.options:
        with np.errstate(all="ignore"):
            exact = primitive.accuracy.exact(*[x.astype(float) for x in operands], **options)
            special = (exact == 0) | ~(abs(exact) < 1e39)
            wanted = np.where(np.isnan(exact), np.float32(np.nan), exact.astype(np.float32))
        assert_same_bits(run(function, *operands, **options)[special], wanted[special])


WHOLE, TENS = np.arange(-149, 128), np.arange(11)


@pytest.mark.parametrize(
    ("function", "operands", "wanted"),
    [
        (sb.nn.exp, [[0, -0.0]], [1, 1]),
        (sb.nn.sigmoid, [[0, -0.0, 20, np.inf]], [0.5, 0.5, 1, 1]),
        (sb.exp2, [WHOLE], 2.0**WHOLE),
        (sb.log2, [2.0**WHOLE], WHOLE),
        (sb.log10, [10.0**TENS], TENS),
        (sb.pow, [2, WHOLE], 2.0**WHOLE),
        (sb.pow, [-10, TENS], (-10.0) ** TENS),
        (sb.pow, [np.arange(4096) ** 2, 0.5], np.arange(4096)),
        (sb.pow, [SPECIAL, 0], np.ones_like(SPECIAL)),
        (sb.pow, [[1, 1, -1, -1], [np.nan, np.inf, np.inf, -np.inf]], [1, 1, 1, 1]),
        (sb.pow, [ANY[~np.isnan(ANY)], 1], ANY[~np.isnan(ANY)]),
        (sb.rsqrt, [4.0 ** np.arange(-74, 64)], 0.5 ** np.arange(-74, 64)),
        (sb.hypot, [[3, 4e-45, 0], [4, 0, -7]], [5, 4e-45, 7]),
        (sb.cos, [[0]], [1]),
        (sb.cosh, [[0]], [1]),
        (sb.erfc, [[0, -np.inf]], [1, 2]),
        (sb.erf, [[np.inf, -np.inf]], [1, -1]),
        (sb.tanh, [[np.inf, -np.inf]], [1, -1]),
        (sb.expm1, [[-np.inf]], [-1]),
        (sb.atan2, [[0, -0.0, np.inf], [-0.0, -1, np.inf]], [np.pi, -np.pi, np.pi / 4]),
    ],
)
def test_exact_cases(function, operands, wanted):
    assert_same_bits(run(function, *operands), np.asarray(wanted, np.float32))


def test_a_square_is_a_product():
    assert_same_bits(run(sb.pow, ANY, 2), run(sb.multiply, ANY, ANY))


def test_the_cheap_exponential_has_the_same_bits():
    x = -abs(ANY[~np.isnan(ANY)])
    function = function_of("cheap", [FLOAT32], [exp_nonpositive(*leaves("input", [FLOAT32]))])
    assert_same_bits(evaluate(function, x.shape, [x])[0], run(sb.nn.exp, x))


@pytest.mark.parametrize("dtype", [sb.int8, sb.uint8, sb.int32, sb.uint32, sb.int64])
def test_whole_powers_wrap(dtype):
    values, modulus = scalars(np.dtype(dtype)), 256 ** np.dtype(dtype).itemsize
    got = run(sb.pow, values[:, None], values, dtype=dtype).tolist()
    for x, row in zip(values.tolist(), got, strict=True):
        wanted = [pow(x, abs(n), modulus) * (n >= 0 or abs(x) == 1) for n in values.tolist()]
        assert [power % modulus for power in row] == wanted


def test_the_table_holds_two_over_pi():
    def arctangent(n):
        return sum(Fraction((-1) ** k, (2 * k + 1) * n ** (2 * k + 1)) for k in range(70))

    pi, words = 16 * arctangent(5) - 4 * arctangent(239), trigonometric._TWO_OVER_PI
    table = sum(word << 32 * at for at, word in enumerate(reversed(words)))
    assert table == math.floor(2 / pi * 2 ** (32 * len(words) - 32))


def test_logaddexp_is_accurate_beside_its_larger_operand():
    a = np.concatenate([ANY, ANY, np.repeat(SPECIAL, len(SPECIAL))])
    b = np.concatenate([ANY, np.roll(ANY, 5000), np.tile(SPECIAL, len(SPECIAL))])
    with np.errstate(all="ignore"):
        exact = np.logaddexp(a.astype(float), b.astype(float))
        scale = np.maximum(abs(exact), abs(np.maximum(a, b)))
    assert ulps(run(sb.logaddexp, a, b), exact, scale) <= 2


def below(x, factor, scale=1):
    return np.where(x > 0, x, factor * np.expm1(x / scale))


@pytest.mark.parametrize(
    ("name", "options", "exact", "bound"),
    [
        ("relu", {}, lambda x: np.maximum(x, 0), 0),
        ("relu6", {}, lambda x: np.clip(x, 0, 6), 0),
        ("leaky_relu", {"negative_slope": 0.375}, lambda x: np.where(x > 0, x, 0.375 * x), 0.5),
        ("elu", {}, lambda x: below(x, 1), 1.1),
        ("elu", {"alpha": 1.75}, lambda x: below(x, 1.75), 3),
        ("celu", {"alpha": 0.75}, lambda x: below(x, 0.75, 0.75), 4),
        ("selu", {}, lambda x: 1.0507009873554805 * below(x, 1.6732632423543772), 3),
        ("log_sigmoid", {}, lambda x: -np.logaddexp(0, -x), 1.2),
        ("hardsigmoid", {}, lambda x: np.clip(x + 3, 0, 6) / 6, 1.5),
        ("hardswish", {}, lambda x: np.maximum(x, -3) * np.clip(x + 3, 0, 6) / 6, 3),
        ("mish", {}, lambda x: x * np.tanh(np.logaddexp(0, x)), 5),
        ("softsign", {}, lambda x: np.where(np.isinf(x), np.sign(x), x / (1 + abs(x))), 1.5),
    ],
)
def test_an_activation_keeps_its_bound(name, options, exact, bound):
    x = ANY[~(ANY < -87)] if name == "mish" else ANY
    with np.errstate(all="ignore"):
        wanted = exact(x.astype(float))
    assert ulps(run(getattr(sb.nn, name), x, **options), wanted) <= bound


def test_mesa_regroups_sums_that_are_not_shielded(llvmpipe, monkeypatch):
    (row,) = [row for row in builtin._rows() if row.example.name == "hypot-edges"]
    case = row.case("auto")
    assert run_plan(llvmpipe, case.plan) == case.reference().result
    monkeypatch.setattr(simplifying, "_shielded", lambda term: term)
    monkeypatch.setattr(generating, "for_adapters", simplifying.for_adapters.__wrapped__)
    monkeypatch.setattr(elementwise, "generated", generating.generated.__wrapped__)
    assert run_plan(llvmpipe, row.case("auto").plan) != case.reference().result


def lost_in_a_sum(x):
    y = sb.nn.mish(x) + sb.nn.elu(x)
    return (x - (x + y)) + y


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("device", ["lavapipe", "swiftshader", "llvmpipe"])
def test_fused_functions_keep_their_bits_on_hardware_floats(device):
    got = sb.compile(lost_in_a_sum)(sb.asarray(ANY[::9], device=device))
    assert_same_bits(np.asarray(got), run(lost_in_a_sum, ANY[::9]))
