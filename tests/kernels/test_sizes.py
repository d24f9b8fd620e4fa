"""Kernels at sizes that the built-in cases leave out: ragged, split, and past Mesa's loop cap."""

import hashlib

import numpy as np
import pytest

from samebits.reference import ops as reference
from tests.values import FLAVOURS, assert_same_bits, floats


def random_call(rng, name):
    a, b, c = rng.integers(1, 150, 3).tolist()
    if name == "matmul":
        return [(a, b), (b, c)]
    if name == "attention":
        groups, width = int(rng.integers(1, 3)), c % 80 + 1
        return [(a, 2 * groups, width), *[(a + b % 40, groups, width)] * 2]
    width = int(rng.choice([b, 17 * b, 4096 + b]))
    return [(a % 7 + 1, width), *[(width,)] * ("softmax", "rmsnorm", "layernorm").index(name)]


@pytest.mark.parametrize(
    ("name", "how"),
    [
        *[("matmul", {"variant": v}) for v in ("small", "medium", "large")],
        *[("attention", {"variant": v}) for v in ("general", "wide")],
        *[(name, {}) for name in ("softmax", "rmsnorm", "layernorm")],
    ],
)
def test_auto_gives_the_references_bits_where_subnormals_are_flushed(
    swiftshader, compute, name, how
):
    rng = np.random.default_rng(2)
    for seed, flavour in enumerate(FLAVOURS):
        shapes = random_call(rng, name)
        hard = rng.random(len(shapes)) < 0.7
        arrays = [
            floats(9 * seed + i, shape, flavour if hard[i] else "ordinary")
            for i, shape in enumerate(shapes)
        ]
        if name == "attention":  # The general kernel redoes doubted queries, slowly on a CPU.
            arrays[0] = arrays[0][-12:]
        split = {"binding_words": 4096} if seed % 4 == 3 else {}
        got = compute(swiftshader, "auto", name, *arrays, **how, **split)
        assert_same_bits(got, getattr(reference, name)(*arrays), f"{flavour} {shapes}")


@pytest.mark.parametrize("arithmetic", ["soft", "auto"])
@pytest.mark.parametrize(
    ("name", "shapes", "options"),
    [
        ("matmul", [(2, 70000), (70000, 3)], {}),
        ("matmul", [(9, 70000), (70000, 9)], {}),
        ("softmax", [(1, 70000)], {"order": "chain"}),
        ("layernorm", [(1, 300000), (300000,), (300000,)], {}),
        ("attention", [(1, 1, 4), (70000, 1, 4), (70000, 1, 4)], {}),
    ],
)
def test_work_longer_than_the_loop_cap(lavapipe, compute, arithmetic, name, shapes, options):
    arrays = [floats(seed, shape) for seed, shape in enumerate(shapes)]
    if name == "attention":  # The reference takes a step for each key, so the keys repeat.
        arrays[1][:] = 0
        weights = np.ones((1, 70000), "f4")
        total = reference.matmul(weights, arrays[2][:, 0])
        wanted = reference.multiply(total, reference.softmax(0 * weights, order="chain")[0, 0])[
            None
        ]
    else:
        wanted = getattr(reference, name)(*arrays, **options)
    assert_same_bits(compute(lavapipe, arithmetic, name, *arrays, **options), wanted)


@pytest.mark.parametrize("flavour", FLAVOURS)
def test_sums_are_exact(lavapipe, compute, flavour):
    for shape, axis in [((70001,), None), ((3, 5000), 1), ((400, 5), 0)]:
        x = floats(3, shape, flavour)
        assert_same_bits(compute(lavapipe, "soft", "sum", x, axis=axis), reference.sum(x, axis))


@pytest.mark.parametrize("sign", [0, 1 << 31])
def test_the_largest_terms_do_not_overflow_a_digit(lavapipe, compute, sign):
    for field in range(1, 255, 5):
        words = np.full(50000, sign | field << 23 | 0x7FFFFF, np.uint32)
        words[::97] = 1  # which keeps some batches out of registers
        got = compute(lavapipe, "soft", "sum_record", words)
        assert_same_bits(got, reference.sum_record(words), f"exponent field {field}")


def test_a_q16_product_longer_than_the_loop_cap(lavapipe, compute):
    a, b = (floats(4, shape, "bits").view("i4") for shape in ((2, 70000), (70000, 3)))
    assert_same_bits(compute(lavapipe, "soft", "matmul_q16", a, b), reference.matmul_q16(a, b))


def test_sha256_of_every_length_over_two_blocks(lavapipe, compute):
    data = np.arange(33, dtype=np.uint32) * np.uint32(0x9E3779B9)
    for length in range(130):
        record = compute(lavapipe, "soft", "sha256_record", data, length=length)
        assert record[1:].tobytes() == hashlib.sha256(data.tobytes()[:length]).digest()
