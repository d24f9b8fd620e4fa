"""The error bounds that docs/operations.md gives, against float64."""

import numpy as np
import pytest

from samebits.reference import ops, scalar
from tests.values import floats

f32, f64 = np.float32, np.float64
U = 2.0**-24


def sweep(low, high, count=300_000):
    """Floats of one sign from `low` to `high`, evenly spaced by their bits and by their values."""
    by_bits = np.linspace(*f32([low, high]).view(np.uint32), count).astype(np.uint32).view(f32)
    return np.concatenate([by_bits, np.linspace(low, high, count).astype(f32)])


def ulps(got, exact):
    return np.abs(got - exact) / np.ldexp(1.0, np.maximum(np.frexp(exact)[1] - 24, -149))


@pytest.mark.parametrize(
    ("function", "exact", "ranges", "bound"),
    [
        (ops.exp, np.exp, [(-0.0, -87), (0, 88.72283)], 3.1),
        (ops.sigmoid, lambda x: 1 / (1 + np.exp(-x)), [(-0.0, -86), (0, 100)], 4.5),
        (ops.sqrt, np.sqrt, [(1e-45, 3.4e38)], 0.5),
        (ops.root, np.sqrt, [(1e-45, 3.4e38)], 3.1),
        (scalar.recip, np.reciprocal, [(1, 2.0**124)], 2),
        (scalar.rsqrt, lambda y: y**-0.5, [(1e-45, 3.4e38)], 2),
        (scalar.ln, np.log, [(1, 4), (4, 3.4e38)], 22),
    ],
    ids=["exp", "sigmoid", "sqrt", "root", "recip", "rsqrt", "ln"],
)
def test_scalar_function(function, exact, ranges, bound):
    x = np.concatenate([sweep(*ends) for ends in ranges])
    assert bound / 2 < ulps(function(x), exact(x.astype(f64))).max() <= bound


def test_sincos():
    a = sweep(0, 2.0**17)
    sin, cos = scalar.sincos(a)
    assert np.abs(sin - np.sin(a, dtype=f64)).max() < 2e-6
    assert np.abs(cos - np.cos(a, dtype=f64)).max() < 2e-6


@pytest.mark.parametrize("inner", [1, 64, 4096])
def test_matmul(inner):
    a, b = floats(1, (16, inner)), floats(2, (inner, 16))
    error = np.abs(ops.matmul(a, b) - a.astype(f64) @ b)
    assert (error <= inner * U * (np.abs(a).astype(f64) @ np.abs(b))).all()


@pytest.mark.parametrize(("order", "bound"), [("tree", 1e-6), ("butterfly", 1e-6), ("chain", 1e-5)])
@pytest.mark.parametrize("length", [7, 200, 4096])
def test_row_operations(length, order, bound):
    x, weight, bias = floats(1, (64, length)), floats(2, length), floats(3, length)
    wide = x.astype(f64)

    def normed(y):
        return y / np.sqrt((y * y).mean(axis=1, keepdims=True) + 1e-5) * weight

    e = np.exp(wide)
    for got, exact in [
        (ops.softmax(x, order=order), e / e.sum(axis=1, keepdims=True)),
        (ops.rmsnorm(x, weight, order=order), normed(wide)),
        (
            ops.layernorm(x, weight, bias, order=order),
            normed(wide - wide.mean(axis=1, keepdims=True)) + bias,
        ),
    ]:
        assert (np.abs(got - exact).max(axis=1) < bound * np.abs(exact).max(axis=1)).all()


@pytest.mark.parametrize("base", [1e4, 1e6])
@pytest.mark.parametrize("offset", [0, 1000, 131000])
def test_rope(offset, base):
    x = floats(1, (64, 2, 64))
    positions = offset + np.arange(64)[:, None, None]
    exact = (x[..., :32] + 1j * x[..., 32:].astype(f64)) * np.exp(
        1j * positions * base ** (-np.arange(32) / 32)
    )
    got = ops.rope(x, base=base, offset=offset)
    error = np.abs(got[..., :32] + 1j * got[..., 32:] - exact)
    assert (error <= 2e-7 * (positions + 2) * np.abs(exact)).all()


def test_attention():
    q, k, v = floats(1, (3, 1024, 1, 64))
    scores = np.where(np.tri(1024, dtype=bool), q[:, 0].astype(f64) @ k[:, 0].T / 8, -np.inf)
    p = np.exp(scores)
    exact = p / p.sum(axis=1, keepdims=True) @ v[:, 0]
    assert np.abs(ops.attention(q, k, v)[:, 0] - exact).max() < 1e-6 * np.abs(v).max()


def test_layernorm_of_a_large_constant_row_is_not_zero():
    x = np.full(4096, 1e4, f32)
    assert 0.25 < np.abs(ops.layernorm(x, np.ones_like(x), np.zeros_like(x))).max() < 0.35


def test_a_long_softmax_sums_closer_to_one_as_a_tree():
    x = floats(1, (8, 128_000)) * 4
    miss = {
        order: np.abs(ops.softmax(x, order=order).sum(axis=1, dtype=f64) - 1).max()
        for order in ("tree", "chain")
    }
    assert miss["tree"] < 1e-5 < miss["chain"] < 1e-3
