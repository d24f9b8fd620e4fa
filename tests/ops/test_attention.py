"""`nn.attention` and the rotary embedding: against float64, and the promises of their page."""

import math
import re
from fractions import Fraction

import numpy as np
import pytest

import samebits as sb
from samebits import nn
from samebits.errors import InputError
from samebits.ops.attending import weights
from samebits.resources import ROOT
from tests.values import assert_same_bits, floats


@pytest.fixture(autouse=True)
def _on_the_cpu(monkeypatch):
    monkeypatch.setenv("SAMEBITS_DEVICE", "cpu")


def attention(*arrays, **options):
    out = nn.attention(*[sb.asarray(x, device="cpu") for x in arrays], **options)
    return tuple(map(np.asarray, out)) if options.get("return_lse") else np.asarray(out)


def in_float64(q, k, v, mask=None, causal=False, window=None, scale=None, positions=None):
    q, k, v = (x.astype("f8").repeat(q.shape[-3] // x.shape[-3], -3) for x in (q, k, v))
    scores = q @ k.mT * (scale or q.shape[-1] ** -0.5)
    queries, keys = scores.shape[-2:]
    at = np.arange(keys - queries, keys) if positions is None else positions[..., None, :]
    ahead = np.arange(keys) - at[..., None]
    hidden = (causal & (ahead > 0)) | (abs(ahead) >= (window or math.inf))
    if mask is not None:
        scores = scores + (np.where(mask, 0, -np.inf) if mask.dtype == bool else mask)
    scores = np.where(hidden, -np.inf, scores)
    with np.errstate(invalid="ignore"):
        lse = np.logaddexp.reduce(scores, -1)
        return np.nan_to_num(np.exp(scores - lse[..., None])) @ v, lse


def operands(queries=70, keys=200, batch=(2,)):
    shapes = (6, queries, 20), (2, keys, 20), (2, keys, 9)
    return [floats(seed, (*batch, *shape)) for seed, shape in enumerate(shapes)]


OPTIONS = {
    "plain": {},
    "causal": {"causal": True},
    "window": {"window": 40},
    "sliding": {"causal": True, "window": 70, "scale": -0.5},
    "padding": {"mask": np.arange(200) < np.array([130, 0]).reshape(2, 1, 1, 1)},
    "bool": {"mask": floats(4, (6, 70, 200)) > 0},
    "bias": {"mask": floats(5, (70, 200), "masked"), "causal": True},
    "positions": {"positions": np.arange(-40, 240, 2).reshape(2, 70), "causal": True, "window": 9},
}


@pytest.mark.parametrize("options", OPTIONS.values(), ids=OPTIONS)
def test_it_is_close_to_float64(options):
    got = attention(*operands(), **options, return_lse=True)
    for ours, exact in zip(got, in_float64(*operands(), **options), strict=True):
        np.testing.assert_allclose(ours, exact, rtol=2e-7, atol=3e-6)
    assert_same_bits(attention(*operands(), **options), got[0])


@pytest.mark.parametrize("size", [0.01, 1, 30])
def test_the_error_is_within_the_pages_bound(size):
    q, k, v = operands(keys=3000)
    q, v = q * np.float32(size), abs(v)
    dots = (abs(q) @ abs(k).repeat(3, 1).mT).max(-1, keepdims=True) * 20**-0.5
    bound = abs(v).max() * (2 * 23 * dots + 172 + 12 * 47) * 2.0**-24
    assert (abs(attention(q, k, v) - in_float64(q, k, v)[0]) < bound).all()


def test_the_weight_is_within_its_bound_and_never_tiny():
    x = -np.arange(0, 0x41DC0001, 997, dtype=np.uint32).view("f4")
    got, exact = weights(x), np.exp(x.astype("f8"))
    assert (abs(got - exact) <= (2.2e-7 - 8e-8 * x) * exact).all()
    assert got[0] == 1 == got.max() and weights(np.float32([-27.5])) > 2.0**-40
    assert not weights(np.float32([-27.500002, -3e38, -np.inf, np.nan])).view("u4").any()


def test_a_cache_a_batch_and_padding_change_no_bit():
    q, k, v = operands(200)
    whole = attention(q, k, v, causal=True, window=150)
    for at in (0, 63, 64, 199):
        one = q[1, 3:, at : at + 1], k[1, 1:, : at + 1], v[1, 1:, : at + 1]
        assert_same_bits(attention(*one, causal=True, window=150), whole[1, 3:, at : at + 1])
    step = sb.compile(
        lambda q, k, v, at: nn.attention(q, k, v, causal=True, window=150, positions=at)
    )
    for at in (5, 170):
        cache = [np.where(np.arange(200)[:, None] <= at, x, np.float32(np.nan)) for x in (k, v)]
        got = step(sb.asarray(q[:, :, at : at + 1], device="cpu"), *cache, np.int32([at]))
        assert_same_bits(got, whole[:, :, at : at + 1])


@pytest.mark.parametrize("poison", [np.nan, np.inf, -3e38])
def test_a_masked_key_has_no_effect(poison):
    q, k, v = operands()
    kept = floats(6, (200,)) > 0
    spoiled = [np.where(kept[:, None], x, np.float32(poison)) for x in (k, v)]
    for mask in (kept, np.where(kept, 0, -np.inf).astype("f4")):
        assert_same_bits(attention(q, *spoiled, mask=mask), attention(q, k, v, mask=kept))


def test_the_lowest_float_masks_as_false_does_unless_it_masks_all():
    q, k, v = operands(keys=128)
    kept, lowest = np.arange(128) > 70, np.finfo("f4").min
    got = attention(q, k, v, mask=np.where(kept, np.float32(0), lowest))
    assert_same_bits(got, attention(q, k, v, mask=kept))
    assert_same_bits(attention(q, k, v, mask=lowest), attention(0 * q, k, v))


def test_a_query_with_no_keys_gives_plus_zero():
    for keys, options in [(0, {}), (9, {"mask": False}), (9, {"positions": -1, "causal": True})]:
        out, lse = attention(*operands(3, keys), **options, return_lse=True)
        assert out.shape == (2, 6, 3, 9) and not out.view("u4").any() and (lse == -np.inf).all()


def test_one_key_gives_its_value_and_equal_keys_their_exact_mean():
    q, k, v = operands(1, 256)
    assert_same_bits(attention(q, k[:, :, :1], v[:, :, :1]), v[:, :, :1].repeat(3, 1))
    v = np.round(8 * v)
    assert (attention(q, 0 * k, v) == v.mean(2, keepdims=True).repeat(3, 1)).all()


def test_batch_axes_broadcast_and_views_are_read_as_they_lie():
    q, k, v = operands(5, 70, (2, 3))
    mask = floats(7, (2, 1, 1, 5, 70))
    got = attention(q, k[0], v[:, :1], mask=mask)
    assert_same_bits(got[1, 2], attention(q[1, 2], k[0, 2], v[1, 0], mask=mask[1, 0]))
    by_token = sb.moveaxis(sb.asarray(q.swapaxes(2, 3).copy(), device="cpu"), 2, 3)
    assert_same_bits(nn.attention(by_token, k[0], v[:, :1], mask=mask), got)


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"q": floats(0, (3, 20))}, "axes"),
        ({"q": floats(0, (2, 5, 3, 20))}, "G divides H"),
        ({"q": floats(0, (3, 6, 3, 20))}, "batch axes"),
        ({"k": floats(0, (2, 2, 4, 19))}, "G divides H"),
        ({"v": np.zeros((2, 2, 4, 9), "i4")}, "float32"),
        ({"v": floats(0, (2, 2, 4, 4097))}, "4096"),
        ({"mask": np.ones(4, "i4")}, "astype"),
        ({"mask": np.ones(5, bool)}, "mask must broadcast"),
        ({"positions": floats(0, (3,))}, "integers"),
        ({"window": 0}, "window"),
        ({"scale": math.inf}, "scale"),
    ],
)
def test_bad_input_is_refused_with_its_cause(change, words):
    with pytest.raises(InputError, match=words):
        nn.attention(**dict(zip("qkv", operands(3, 4), strict=True)) | change)


@pytest.mark.parametrize("interleaved", [False, True])
@pytest.mark.parametrize("pairs", [0, 3, 5])
def test_rotary_is_two_products_and_a_sum(interleaved, pairs):
    x, cos, sin = floats(1, (2, 7, 3, 10)), floats(2, (7, 1, pairs)), floats(3, (7, 1, pairs))
    columns = np.arange(2 * pairs)
    a, b = columns.reshape(-1, 2).T if interleaved else columns.reshape(2, -1)
    wanted = x.copy()
    wanted[..., a], wanted[..., b] = (
        x[..., a] * cos - x[..., b] * sin,
        x[..., b] * cos + x[..., a] * sin,
    )
    assert_same_bits(nn.rotary(x, cos, sin, interleaved=interleaved), wanted)
    with pytest.raises(InputError, match="a column for each pair"):
        nn.rotary(x, x, x)


def test_the_tables_are_accurate_at_any_position():
    frequencies = nn.rotary_frequencies(128, 5e5)
    np.testing.assert_allclose(frequencies, 5e5 ** (-np.arange(64) / 64), rtol=1e-15)
    positions = [
        0,
        1,
        -7,
        131071,
        2**31 - 1,
        *np.random.default_rng(0).integers(0, 2**31, 60).tolist(),
    ]
    cos, sin = map(np.asarray, nn.rotary_tables(np.int32(positions), frequencies))
    assert (cos[0] == 1).all() and not sin[0].any()
    for row, position in enumerate(positions):
        for column, frequency in enumerate(frequencies):
            near = position * frequency
            rest = float(position * Fraction(frequency) - Fraction(near))
            exact = np.exp(1j * near) * np.exp(1j * rest)
            assert abs(complex(cos[row, column], sin[row, column]) - exact) < 4e-7


def test_the_pages_python_runs():
    text = (ROOT / "docs/attention.md").read_text(encoding="utf-8")
    blocks = re.findall(r"^```python\n(.*?)^```", text, re.DOTALL | re.MULTILINE)
    assert blocks
    exec("".join(blocks), {})
