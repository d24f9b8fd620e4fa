"""Every operation gives the cpu's bits on every adapter, whatever the values."""

import hashlib

import numpy as np
import pytest

import samebits as sb
from tests.arrays.calls import (
    DRAWS,
    ORDERS,
    VARIANTS,
    agree,
    agree_in_each_variant,
    agree_on_every_flavour,
    draws,
    run,
)
from tests.values import EDGES, assert_same_bits, floats


@pytest.mark.parametrize("name", DRAWS)
def test_auto_gives_the_cpus_bits(gpu, name):
    agree_on_every_flavour(gpu, name, seed=len(gpu.name))


@pytest.mark.parametrize("name", DRAWS)
def test_soft_gives_the_cpus_bits(soft, name):
    agree_on_every_flavour(soft, name, seed=1, rounds=1)


@pytest.mark.parametrize("name", VARIANTS)
def test_the_tile_size_changes_no_bit(one_gpu, name):
    for values, _, note in draws(name, seed=2, rounds=1):
        agree_in_each_variant(one_gpu, name, *values, note=note)


@pytest.mark.parametrize("name", ["add", "subtract", "multiply", "divide", "maximum", "minimum"])
def test_every_pair_of_edge_values(gpu, name):
    agree(gpu, name, EDGES[:, None], EDGES)


def test_ordinary_inputs_whose_results_are_not(gpu):
    for order in ORDERS:
        agree(gpu, "softmax", np.float32([[0, 0, 0, -87], [1, 2, 3, 4]]), order=order)
    assert 0 < run(gpu, "softmax", np.float32([0, 0, 0, -87]))[3] < np.finfo("f4").tiny
    # Two normal products cancel to a subnormal; a sum overflows though no product does.
    agree(gpu, "matmul", np.float32([[2**-60, -(2**-60)]]), np.float32([[1.25], [1]]) * 2**-66)
    agree(gpu, "matmul", np.full((1, 64), 2.0**61, "f4"), np.full((64, 1), 2.0**61, "f4"))
    q, k, v = (floats(seed, (40, 2, 24)) for seed in range(3))
    for scale in (3, 6):
        agree(gpu, "attention", q * scale, k * scale, v)
        agree(gpu, "attention", q * scale, k * scale, np.maximum(v, 0))


def test_an_unseen_nan_changes_nothing(gpu):
    q, k, v = (floats(seed, (9, 2, 24)) for seed in range(3))
    clean = run(gpu, "attention", q, k, v)
    k[5:], v[5:] = np.nan, np.inf
    poisoned = run(gpu, "attention", q, k, v)
    assert_same_bits(poisoned[:5], clean[:5])
    assert np.isnan(poisoned[5:]).all()


@pytest.mark.parametrize("name", ["matmul", "softmax", "rmsnorm", "layernorm"])
def test_a_row_is_the_same_in_any_batch(gpu, name):
    x, w = floats(1, (150, 200), "sprinkled"), floats(2, (200, 130))
    rest = {"matmul": [w], "softmax": [], "rmsnorm": [w[:, 0]], "layernorm": [w[:, 0], w[:, 1]]}
    whole = run(gpu, name, x, *rest[name])
    for rows in (slice(0, 1), slice(149, 150), slice(3, 10), slice(60, 100)):
        assert_same_bits(run(gpu, name, x[rows], *rest[name]), whole[rows], f"{name} {rows}")


def test_attention_and_rope_are_the_same_with_a_cache(gpu):
    q, k, v = (floats(seed, (70, heads, 64)) for seed, heads in enumerate((4, 2, 2)))
    whole, turned = run(gpu, "attention", q, k, v), run(gpu, "rope", q)
    for start, stop in ((0, 1), (69, 70), (20, 50)):
        part = run(gpu, "attention", q[start:stop], k[:stop], v[:stop])
        assert_same_bits(part, whole[start:stop])
        assert_same_bits(run(gpu, "rope", q[start:stop], offset=start), turned[start:stop])


def test_q16_products_wrap_and_round_down(gpu):
    rng = np.random.default_rng(4)
    extremes = np.int32([-(2**31), 2**31 - 1, -1, 0, 1, 2**16, -(2**16), 0xFFFF])
    for m, k, n in ((1, 1, 1), (3, 0, 2), (0, 3, 2), (5, 67, 9), (65, 33, 130)):
        a, b = (rng.integers(-(2**31), 2**31, s, np.int32) for s in ((m, k), (k, n)))
        agree(gpu, "matmul_q16", a, b)
        agree(gpu, "matmul_q16", rng.choice(extremes, a.shape), rng.choice(extremes, b.shape))


@pytest.mark.parametrize("counter", [0, 2**32 - 3, 2**64 - 100, 2**96 - 1, 2**128 - 2])
def test_random_streams_carry_their_counter(gpu, counter):
    options = {"key": (2**32 - 1, 7), "counter": counter}
    for function, size in (
        (sb.philox, 0),
        (sb.philox, 301),
        (sb.uniform, ()),
        (sb.uniform, (7, 93)),
    ):
        wanted = function(size, **options, device="cpu")
        assert_same_bits(function(size, **options, device=gpu), wanted)


def test_sha256_is_hashlibs(gpu):
    data = np.random.default_rng(5).bytes(1000)
    for length in (0, 1, 3, 4, 55, 56, 63, 64, 65, 119, 120, 1000):
        for device in (gpu, "cpu"):
            assert (
                sb.sha256(data[:length], device=device) == hashlib.sha256(data[:length]).hexdigest()
            )
    x = sb.exp(sb.asarray(floats(6, (5, 7)), device=gpu))
    assert sb.sha256(x) == sb.digest(x) == hashlib.sha256(np.asarray(x).tobytes()).hexdigest()


def test_moving_words_keeps_every_bit(gpu):
    x = floats(7, (33, 5, 7), "bits")
    x.view(np.uint32)[0, 0, :2] = 0x7F800001, 0xFFC12345
    for dtype in ("f4", "i4", "u4"):
        values = x.view(dtype)
        on_device = sb.asarray(values, device=gpu)
        assert_same_bits(on_device.T, values.T.copy())
        assert_same_bits(on_device.reshape(-1, 7), values.reshape(-1, 7))
        for index in (0, -1, slice(None, None, -3), slice(4, 4), [[3, 3], [-2, 0]]):
            assert_same_bits(on_device[index], values[index])
