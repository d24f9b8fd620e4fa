"""The vectorised reference against the definitions written out one value at a time."""

import ctypes
import ctypes.util
import platform
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest

from samebits.errors import DeviceError
from samebits.reference import inputs, layers, ops, orders, scalar
from samebits.reference.words import canonical, from_bits, to_f32
from tests.values import EDGES, FLAVOURS, assert_same_bits, floats

f32 = np.float32
pytestmark = pytest.mark.filterwarnings("ignore::RuntimeWarning")


def chain(terms):
    return reduce(np.add, terms, f32(0))


def halve(p):
    half = len(p) // 2
    return halve([p[i] + p[i + half] for i in range(half)]) if half else p[0]


@pytest.mark.parametrize("length", [1, 2, 63, 64, 65, 200, 1000])
def test_orders_of_summation(length):
    x = floats(length, length, "cancelling")
    lanes = [chain(x[j] for j in range(length) if (j + 63) % 64 == lane) for lane in range(64)]
    wanted = {
        "chain": chain(x),
        "tree": halve(lanes),
        "butterfly": halve(lanes[:32]) + halve(lanes[32:]),
    }
    for order, total in wanted.items():
        assert_same_bits(orders.row_sums(x, order), np.array([total]), order)


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize(
    "shape", [(1, 40000, 1), (1, 30, 5000), (3, 200, 2), (190, 9, 210), (300, 5, 7), (2, 0, 3)]
)
def test_matmul_is_a_chain_whatever_the_tile(shape, flavour):
    m, k, n = shape
    a, b = floats(1, (m, k), flavour), floats(2, (k, n), flavour)
    wanted = chain([np.zeros((m, n), f32), *(a.T[:, :, None] * b[:, None])])
    assert_same_bits(ops.matmul(a, b), canonical(wanted))


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_attention_follows_its_recurrence(flavour, monkeypatch):
    monkeypatch.setattr(layers, "_SCORES", 1)
    q, k, v = floats(1, (18, 2, 3), flavour), *floats(2, (2, 20, 1, 3), flavour)
    wanted = np.empty_like(q)
    for i, h in np.ndindex(q.shape[:2]):
        top, mass, total = from_bits(0xFF7FFFFF), f32(0), np.zeros(3, f32)
        for j in range(i + 3):
            s = chain(q[i, h] * k[j, 0]) * (f32(1) / np.sqrt(f32(3)))
            fade, p = scalar.exp(np.array([top, s]) - np.maximum(top, s))
            top, mass, total = np.maximum(top, s), mass * fade + p, total * fade + p * v[j, 0]
        wanted[i, h] = total * scalar.recip(mass)
    assert_same_bits(ops.attention(q, k, v), canonical(wanted))


def exact_sum(x):
    if not np.isfinite(x).all():
        return chain(x[~np.isfinite(x)])
    total = sum(map(Fraction, x.tolist()), Fraction(0))
    unit = Fraction(2) ** (max(int(abs(total) * 2**149).bit_length() - 24, 0) - 149)
    return f32(float(round(total / unit) * unit))


@pytest.mark.parametrize("flavour", FLAVOURS)
@pytest.mark.parametrize("length", [0, 1, 2, 3, 50])
def test_sum_is_the_exact_total_rounded_once(length, flavour):
    x = floats(length, (60, length), flavour)
    wanted = canonical(np.array([exact_sum(row) for row in x], f32))
    assert_same_bits(ops.sum(x, axis=1), wanted)
    assert_same_bits(ops.sum(x.T, axis=0), wanted)
    assert_same_bits(ops.sum(x), canonical(exact_sum(x.ravel())))


@pytest.mark.parametrize(
    ("terms", "bits"),
    [
        ([1, 2**-24], 0x3F800000),
        ([1, 2**-24, 2**-149], 0x3F800001),
        ([-1, -(2**-23), -(2**-24)], 0xBF800002),
        ([-1, -(2**-23), -(2**-24), 2**-149], 0xBF800001),
        ([2**128 - 2**104, 2**103], 0x7F800000),
        ([2**128 - 2**104, 2**103, -(2**-149)], 0x7F7FFFFF),
        ([-0.0], 0),
        ([3e38, 3e38, -np.inf], 0xFF800000),
        ([np.inf, -np.inf], 0x7FC00000),
        ([2**127, *[1] * 200_000, -(2**127)], 0x48435000),
    ],
)
def test_sum_at_ties_and_overflow(terms, bits):
    assert ops.sum(np.array(terms, f32)).view(np.uint32) == bits


@pytest.mark.parametrize(
    ("function", "arguments", "bits"),
    [
        (scalar.recip, [1], 0x3F7FFFFF),
        (scalar.rsqrt, [-0.0], 0x7F800000),
        (scalar.rsqrt, [np.inf], 0),
        (scalar.rsqrt, [-1e-45], 0x7FC00000),
        (ops.sigmoid, [0], 0x3EFFFFFF),
        (ops.sigmoid, [17], 0x3F800000),
        (ops.sigmoid, [-86.00001], 0),
        (ops.exp, [-87.00001], 0),
        (ops.exp, [from_bits(0x42B17218)], 0x7F800000),
        (ops.exp, [from_bits(0xFFC00001)], 0x7FC00000),
        (ops.sqrt, [-0.0], 0x80000000),
        (ops.negative, [np.nan], 0x7FC00000),
        (ops.maximum, [-0.0, 0.0], 0),
        (ops.maximum, [0.0, -0.0], 0),
        (ops.minimum, [0.0, -0.0], 0x80000000),
        (ops.minimum, [np.nan, -np.inf], 0x7FC00000),
    ],
)
def test_scalar_edges(function, arguments, bits):
    assert function(*map(f32, arguments)).view(np.uint32) == bits


def test_softmax_edges():
    x = np.array([[0, -np.inf], [np.nan, 0], [np.inf, 0], [-np.inf, -np.inf]], f32)
    assert ops.softmax(x).view(np.uint32).tolist() == [[0x3F800000, 0]] + [[0x7FC00000] * 2] * 3


def test_a_python_integer_is_rounded_once():
    assert to_f32(2**60 + 2**36 + 1) == f32(2**60 + 2**37)
    assert to_f32(-(10**400)) == -np.inf


def test_inputs_are_left_alone():
    x = EDGES.copy()
    for operation in (ops.negative, ops.exp, ops.softmax, ops.sum, ops.transpose):
        assert not np.shares_memory(operation(x), x)
    assert_same_bits(x, EDGES)


def test_philox_counter_wraps_at_128_bits():
    blocks = ops.philox(3, key=(1, 2), counter=2**128 - 1)
    assert_same_bits(blocks[1:], ops.philox(2, key=(1, 2)))


def test_q16_product_floors_the_exact_signed_sum():
    a, b = inputs.lcg(1, 2 * 9 * 9).view(np.int32).reshape(2, 9, 9)
    wanted = (a.astype(object) @ b.astype(object) >> 16) % 2**32
    assert ops.matmul_q16(a, b).view(np.uint32).tolist() == wanted.tolist()


@pytest.mark.parametrize(("length", "blocks"), [(0, 1), (55, 1), (56, 2), (119, 2), (120, 3)])
def test_sha256_counts_its_padding(length, blocks):
    assert ops.sha256_record(bytes(length))[0] == blocks


@pytest.mark.skipif(
    (platform.system(), platform.machine()) != ("Linux", "x86_64"), reason="sets MXCSR through libm"
)
def test_a_thread_that_flushes_subnormals_is_refused():
    libm = ctypes.CDLL(ctypes.util.find_library("m"))
    saved = (ctypes.c_uint32 * 8)()
    libm.fegetenv(saved)
    libm.fesetenv((ctypes.c_uint32 * 8)(*saved[:7], saved[7] | 0x8000))
    try:
        with pytest.raises(DeviceError, match="flushes subnormals"):
            ops.add(1.0, 1.0)
        rounded = [int(to_f32(x).view("u4")) for x in (2.0**-149, -2.5 * 2.0**-149, -(2.0**-150))]
    finally:
        libm.fesetenv(saved)
    assert rounded == [1, 0x80000002, 0x80000000]
