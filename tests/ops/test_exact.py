"""The exact elementwise functions and the casts, against Python's integers and fractions."""

import math
import operator
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import samebits as sb
from samebits.dtypes import BFLOAT16, HALVES, INTEGERS, NAMES, RANGES
from samebits.reference.samples import scalars
from tests.values import floats

pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")

F4, NAN = np.dtype("f4"), np.uint32(0x7FC00000).view("f4")


def run(name, *operands, **options):
    first = sb.asarray(operands[0], device="reference")
    return np.asarray(getattr(sb, name)(first, *operands[1:], **options))


def check(got, wanted, *operands):
    assert got.dtype == wanted.dtype
    wrong = np.flatnonzero(got.view(f"u{got.itemsize}") != wanted.view(f"u{got.itemsize}"))[:5]
    assert not len(wrong), [x[wrong] for x in (*operands, got, wanted)]


def one_nan(x):
    return np.where(np.isnan(x), NAN, x) if x.dtype == F4 else x


def any_width(rng, dtype, count):
    """Integers of every length, many with long runs of ones or zeros, as a division hates them."""
    bits = 8 * dtype.itemsize
    a, b, c = np.frombuffer(rng.bytes(3 * count * dtype.itemsize), dtype).reshape(3, count)
    few = (1 << rng.integers(0, bits, count)).astype(dtype) - (c & 3)
    return np.choose(rng.integers(0, 4, count), [a, a & b & c, a | b | c, few]) >> (
        rng.integers(0, bits, count) * rng.integers(0, 2, count)
    ).astype(dtype)


@cache
def pairs(dtype, count=20_000):
    edges, rng = scalars(dtype), np.random.default_rng(dtype.itemsize)
    a, b = (x.reshape(-1) for x in np.meshgrid(edges, edges))
    if dtype == F4:
        y = floats(1, (count,)) * np.float32(2) ** rng.integers(-140, 60, count).astype("f4")
        # Quotients at and beside whole numbers, and of each size at which their rounding changes.
        near = (y * np.round(2.0 ** rng.uniform(0, 52, count))).astype("f4")
        near = (near.view("u4") + rng.integers(-1, 2, count).astype("u4")).view("f4")
        near[::2] *= -1
        more = [(floats(2, (count,), "bits"), floats(3, (count,), "bits")), (near, y)]
    elif dtype == np.bool_:
        more = []
    else:
        x, y, z = (any_width(rng, dtype, count) for _ in range(3))
        more = [(x, y), (y * z, y), (y * z - 1, y), (x, z % 80 - 8)]
    return tuple(np.concatenate(side) for side in zip((a, b), *more, strict=True))


def nearest(number, fraction, least, top):
    """To nearest even in a format, given its fraction's bits and its range of exponents."""
    size = abs(Fraction(number))
    power = size.numerator.bit_length() - size.denominator.bit_length()
    unit = Fraction(2) ** (max(power - (size < Fraction(2) ** power), least) - fraction)
    size = round(size / unit) * unit
    return math.copysign(size if size < 2 ** (top + 1) else math.inf, number)


FORMATS = {F4: (23, -126, 127), np.dtype("f2"): (10, -14, 15), BFLOAT16: (7, -126, 127)}

SAME_AS_NUMPY = {
    "equal not_equal": [np.bool_, *INTEGERS, F4],
    "less less_equal greater greater_equal add subtract multiply": [*INTEGERS, F4],
    "negative abs square sign floor ceil trunc round isnan isinf isfinite": [*INTEGERS, F4],
    "fmod remainder": [*INTEGERS, F4],
    "maximum minimum floor_divide bitwise_left_shift bitwise_right_shift": INTEGERS,
    "bitwise_and bitwise_or bitwise_xor bitwise_invert": [np.bool_, *INTEGERS],
    "logical_and logical_or logical_xor logical_not": [np.bool_],
    "signbit copysign nextafter reciprocal": [F4],
}


@pytest.mark.parametrize(
    ("name", "dtype"),
    [
        (name, np.dtype(dtype))
        for names, dtypes in SAME_AS_NUMPY.items()
        for name in names.split()
        for dtype in dtypes
    ],
    ids=str,
)
def test_a_function_gives_what_numpy_does(name, dtype):
    oracle = getattr(np, name)
    operands = pairs(dtype)[: getattr(oracle, "nin", 1)]
    if dtype == F4 and len(operands) == 1:
        operands = [np.append(operands[0], np.arange(-5000, 5000, dtype="f4") / 4)]
    wanted = oracle(*operands)
    if name == "nextafter":
        wanted = np.where(np.equal(*operands), operands[1], wanted)
    check(
        run(name, *operands), wanted if name in ("abs", "copysign") else one_nan(wanted), *operands
    )


@pytest.mark.parametrize("dtype", INTEGERS, ids=str)
def test_integer_division_toward_zero(dtype):
    a, b = pairs(dtype)
    exact = [
        y and abs(x) // abs(y) * (-1) ** (x * y < 0)
        for x, y in zip(a.tolist(), b.tolist(), strict=True)
    ]
    wanted = np.array([n % 2**64 for n in exact], np.uint64).astype(dtype)
    check(run("trunc_divide", a, b), wanted, a, b)


@pytest.mark.parametrize(("name", "whole"), [("floor_divide", math.floor), ("trunc_divide", int)])
def test_a_float_quotient_is_made_whole_exactly_and_then_rounded(name, whole):
    a, b = pairs(F4)
    wanted = np.floor_divide(a, b) if whole is math.floor else np.trunc(a / b)
    wanted[np.isinf(a) & (b != 0)] = NAN
    for at in np.flatnonzero(np.isfinite(a) & np.isfinite(b) & (b != 0)):
        x, y = float(a[at]), float(b[at])
        wanted[at] = math.copysign(nearest(whole(Fraction(x) / Fraction(y)), *FORMATS[F4]), x / y)
    check(run(name, a, b), one_nan(wanted), a, b)


@pytest.mark.parametrize("dtype", [*INTEGERS, F4], ids=str)
def test_where_and_clip(dtype):
    a, b = pairs(dtype)
    c, chosen = np.roll(a, 77), np.arange(len(a)) % 3 == 0
    check(run("where", chosen, a, b), np.where(chosen, a, b))
    for bounds in ((b, c), (b, None), (None, c)):
        np.testing.assert_array_equal(run("clip", a, *bounds), np.clip(a, *bounds), strict=True)
    check(run("clip", a), a)


def numbers(x):
    return (x.view("u2").astype("u4") << 16).view("f4") if x.dtype == BFLOAT16 else x


def cast(number, dtype):
    if dtype == np.bool_:
        return number != 0
    if dtype in FORMATS:
        return nearest(number, *FORMATS[dtype]) if math.isfinite(number) else number
    least, most = RANGES[dtype]
    if isinstance(number, float):
        return 0 if math.isnan(number) else int(min(max(number, least), most))
    return (number - least) % (most - least + 1) + least


def ties(rng, count, lowest, highest):
    """A tie of each format as an integer, a nudge, and a power of two to scale the tie by."""
    for fraction in (7, 10, 23):
        for _ in range(count):
            tie = int(rng.integers(2**fraction, 2 ** (fraction + 1))) * 2 + 1
            yield tie, int(rng.integers(-1, 2)), int(rng.integers(lowest, highest))


def sources(dtype):
    rng = np.random.default_rng(5)
    if dtype in HALVES:
        return np.append(np.arange(0, 2**16, 61, "u2"), np.uint16([0x7C00, 0x7F80])).view(dtype)
    if dtype in RANGES:
        hard = [(t << p) + n for t, n, p in ties(rng, 200, 0, max(8 * dtype.itemsize - 9, 1))]
        hard = np.array([n % 2**64 for n in hard], "u8").astype(dtype)
        return np.concatenate([scalars(dtype), hard, -hard])
    if dtype == np.bool_:
        return scalars(dtype)
    ends = [2.0**n + d for n in (7, 8, 31, 32, 63) for d in (-1, -0.5, 0, 1)] + [65519, 65520]
    ranges = [(-160, -130), (-45, 45)]
    hard = np.array([t * 2.0**p for r in ranges for t, _, p in ties(rng, 150, *r)] + ends, dtype)
    beside = [np.nextafter(hard, dtype.type(to)) for to in (0, np.inf)]
    return np.concatenate([scalars(F4).astype(dtype), hard, -hard, *beside])


@pytest.mark.parametrize("source", [*NAMES, np.dtype("f8")], ids=lambda t: NAMES.get(t, "float64"))
def test_every_cast(source):
    x = sources(source)
    for dtype in NAMES:
        got = numbers(np.asarray(sb.astype(x, dtype, device="reference")))
        wanted = np.array([cast(n, dtype) for n in numbers(x).tolist()], got.dtype)
        number = wanted == wanted
        check(got[number], wanted[number], x[number])
        assert np.isnan(got[~number]).all()


@pytest.mark.parametrize("dtype", HALVES, ids=NAMES.get)
def test_every_half_is_widened_exactly_and_comes_back(dtype):
    x = np.arange(2**16, dtype="u2").view(dtype)
    wide, nan = run("astype", x, F4), np.isnan(numbers(x))
    check(wide[~nan], numbers(x).astype(F4)[~nan])
    assert np.isnan(wide[nan]).all() and len(set(wide[nan].view("u4"))) == nan.sum()
    quiet = np.uint16(0x7FC0 if dtype == BFLOAT16 else 0x7E00)
    check(run("astype", wide, dtype).view("u2"), np.where(nan, quiet, x.view("u2")))


OPERATORS = "add sub mul floordiv mod and_ or_ xor lshift rshift lt le gt ge"


@pytest.mark.parametrize("name", OPERATORS.split())
def test_an_operator_on_either_side(name):
    apply, values = getattr(operator, name), np.array([-7, 0, 2, 5], "i4")
    x = sb.asarray(values, device="reference")
    for other in (3, values[::-1], np.int64([4, 3, 2, 1])):
        check(np.asarray(apply(x, other)), apply(values, other))
        check(np.asarray(apply(other, x)), apply(other, values))


def test_the_power_operator_on_either_side():
    x = sb.asarray([0, 3], device="reference")
    check(np.asarray(x**2), np.int32([0, 9]))
    check(np.asarray(2**x), np.int32([1, 8]))
    check(np.asarray(x.astype(F4) ** 2), np.float32([0, 9]))


@pytest.mark.parametrize("apply", [operator.neg, operator.pos, operator.invert, abs])
def test_a_unary_operator(apply):
    values = np.array([-128, -7, 0, 5], "i1")
    check(np.asarray(apply(sb.asarray(values, device="reference"))), apply(values))
