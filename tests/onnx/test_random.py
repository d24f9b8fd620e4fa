"""Random operators, by their distributions. Each bound is about five standard errors."""

import math

import numpy as np
import pytest

from tests.onnx.definitions import Expression
from tests.onnx.models import session

COUNT = 40_000
CLOSE = 2.5 / math.sqrt(COUNT)


def drawn(text, seed=0):
    made = Expression(text)
    return made.session("reference", seed=seed).run(None, made.feed)


def distance(values, cumulative):
    """Kolmogorov and Smirnov's."""
    return abs(cumulative(np.sort(values.astype("f8"))) - np.arange(COUNT) / COUNT).max()


@pytest.mark.parametrize("start", [f"(shape=[{COUNT}]", f"Like(f({COUNT})"])
def test_uniform_and_normal(start):
    (uniform,) = drawn(f"RandomUniform{start}, low=-1.0, high=3.0)")
    assert distance(uniform, lambda x: (x + 1) / 4) < CLOSE < distance(uniform, lambda x: x / 3)
    (normal,) = drawn(f"RandomNormal{start}, mean=1.0, scale=3.0)")
    assert distance(normal, np.vectorize(lambda x: math.erfc((1 - x) / 3 / 2**0.5) / 2)) < CLOSE


def test_bernoulli_and_multinomial():
    (coins,) = drawn(f"Bernoulli(Expand([0.0, 0.2, 0.9, 1.0], [{COUNT}, 4]))")
    assert set(coins.flat) == {0, 1} and not coins[:, 0].any() and coins[:, 3].all()
    np.testing.assert_allclose(coins.mean(0), [0, 0.2, 0.9, 1], atol=CLOSE)
    chances = [[0.1, 0.0, 0.6, 0.3], [0.0, 0.5, 0.5, 0.0]]
    (classes,) = drawn(f"Multinomial(Log({chances}), sample_size={COUNT})")
    shares = np.array([np.bincount(row, minlength=4) / COUNT for row in classes])
    np.testing.assert_allclose(shares, chances, atol=CLOSE)
    assert np.array_equal(shares == 0, np.equal(chances, 0))


@pytest.mark.parametrize(("ratio", "kept"), [(None, 0.5), (0.75, 0.25)])
def test_dropout_keeps_its_share_and_the_mean(ratio, kept):
    y, mask = drawn(f"Dropout(Expand(3.0, [{COUNT}]), {ratio}, True, outputs=2)")
    assert abs(mask.mean() - kept) < CLOSE
    assert np.array_equal(y, mask * 3 / kept)


def test_the_seed_decides_and_each_draw_is_apart():
    text = f"[RandomNormal(shape=[{COUNT}]), RandomNormal(shape=[{COUNT}])]"
    draws = [*drawn(text, 1), *drawn(text, 1 + 2**32)]
    assert np.array_equal(draws[:2], drawn(text, 1))
    assert abs(np.corrcoef(draws) - np.eye(4)).max() < 2 * CLOSE


def test_each_pass_of_a_loop_draws_afresh_and_each_run_alike():
    ours = session("""m (int64 n) => (float[N, 2] y) { y = Loop(n, "") <
        body = g (int64 i, bool c) => (bool d, float[2] r) {
            d = Identity(c)  r = RandomUniform<shape = [2]>()
        }> }""")
    (y,), (again,) = (ours.run(None, {"n": 3}) for _ in range(2))
    assert len(set(y.flat)) == 6 and np.array_equal(y, again) and ours.is_random


def test_a_compiled_model_follows_a_new_seed():
    ours = Expression("RandomNormal(shape=[999])").session("cpu")
    ours.run(None, {})
    ours.seed = 5
    assert np.array_equal(ours.run(None, {}), drawn("RandomNormal(shape=[999])", 5))
