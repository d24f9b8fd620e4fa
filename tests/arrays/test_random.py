"""The draws, by their definitions and by their distributions."""

import math
from statistics import NormalDist

import numpy as np
import pytest

import samebits as sb
from samebits.arrays.array import apply
from samebits.errors import InputError
from samebits.kernels.philox import philox_from
from samebits.kernels.program import Program
from samebits.ops.scalar.draws import to_normal

KEY, COUNT = (2026, 7), 1 << 18
CPU = {"key": KEY, "device": "cpu"}
DRAWS = {
    "uniform": sb.uniform,
    "normal": sb.normal,
    "bernoulli": lambda shape, **where: sb.bernoulli(shape, 0.3, **where),
    "randint": lambda shape, **where: sb.randint(shape, -5, 1000, **where),
}


def as_words(counter):
    return np.frombuffer(counter.to_bytes(16, "little"), "<u4")


def is_even(counts):
    """Pearson's statistic is within four deviations of its mean, on either side."""
    statistic = ((counts - counts.mean()) ** 2).sum() / counts.mean()
    return abs(statistic - (len(counts) - 1)) < 4 * math.sqrt(2 * (len(counts) - 1))


@pytest.mark.parametrize("device", ["cpu", "reference", "lavapipe", "swiftshader", "llvmpipe"])
@pytest.mark.parametrize("name", DRAWS)
def test_one_compiled_graph_serves_every_key_and_counter(name, device):
    draw = sb.compile(lambda key, counter: DRAWS[name]((3, 7), key=key, counter=counter))
    for key, counter in [(KEY, 0), ((2**32 - 1, 1), 2**128 - 2), (KEY, 2**64 - 1)]:
        given = [sb.asarray(x, device=device) for x in (np.uint32(key), as_words(counter))]
        wanted = DRAWS[name]((3, 7), key=key, counter=counter, device="reference")
        assert sb.digest(draw(*given)) == sb.digest(wanted)


@pytest.mark.parametrize("name", DRAWS)
def test_a_value_depends_on_its_position_alone(name):
    whole, taken = np.asarray(DRAWS[name](50, **CPU)), 2 if name == "randint" else 4
    assert (DRAWS[name]((2, 3), **CPU) == whole[:6].reshape(2, 3)).all()
    assert (DRAWS[name](9, counter=3, **CPU) == whole[3 * taken :][:9]).all()
    key = sb.asarray(np.uint32(KEY), device="cpu")
    assert DRAWS[name]((), key=key) == whole[0]
    assert DRAWS[name]((0, 3), key=key).shape == DRAWS[name]((0, 3), **CPU).shape == (0, 3)


def test_a_stream_goes_on_across_bindings(runner):
    program, counter = Program(binding_words=1024), 2**32 - 300
    given = [
        program.input(x.shape, x.dtype, x.tobytes()) for x in (np.uint32(KEY), as_words(counter))
    ]
    plan = program.plan({"out": philox_from(program, *given, blocks=700)})
    (got,) = plan.result(runner.run(plan, plan.result_buffers())).outputs
    assert len(plan.dispatches) > 1
    assert got == np.asarray(sb.philox(700, counter=counter, **CPU)).tobytes()


def test_a_normal_value_is_the_quantile_of_its_word():
    ends = np.unique(np.geomspace(1, 2**31, 20_000).astype(np.int64))
    words = np.concatenate([ends - 1, 2**31 - ends, np.arange(0, 2**31, 99_991)])
    exact = [-NormalDist().inv_cdf((2**31 - n - 0.5) / 2**32) for n in words.tolist()]
    for sign, top in ((1, 0), (-1, 2**31)):
        got = np.asarray(apply(to_normal, [sb.asarray(np.uint32(words + top), device="cpu")]))
        assert abs(sign * got / exact - 1).max() < 5e-7


def test_normal_values_have_their_distribution():
    x = np.asarray(sb.normal(COUNT, **CPU), np.float64)
    edges = [NormalDist().inv_cdf(at / 200) for at in range(1, 200)]
    assert is_even(np.bincount(np.searchsorted(edges, x)))
    assert not is_even(np.bincount(np.searchsorted(edges, 1.03 * x)))
    assert abs((x[1:] * x[:-1]).mean()) < 4 / math.sqrt(COUNT)


def test_bernoulli_has_each_probability():
    p = np.float32([0, 0.01, 0.5, 0.9, 1])
    share = np.asarray(sb.bernoulli((COUNT, 5), p, **CPU)).mean(axis=0)
    assert (abs(share - p) <= 4 * np.sqrt(p * (1 - p) / COUNT)).all()


@pytest.mark.parametrize(
    ("low", "high", "dtype"),
    [
        (-128, 128, sb.int8),
        (3, 4, sb.int32),
        (0, 2**32, sb.uint32),
        (-(2**63), 2**63 - 1, sb.int64),
        (-7, 3 * 2**61, sb.int64),
    ],
)
def test_randint_scales_two_words(low, high, dtype):
    words = np.asarray(sb.philox(100, **CPU)).reshape(-1).view("<u8").tolist()
    got = sb.randint(200, low, high, dtype=dtype, **CPU)
    assert got.dtype == dtype
    assert np.asarray(got).tolist() == [low + (word * (high - low) >> 64) for word in words]


def test_integers_are_even():
    assert is_even(np.bincount(np.asarray(sb.randint(COUNT, 0, 300, **CPU)), minlength=300))


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: sb.randint(3, 5, 5, **CPU), "high"),
        (lambda: sb.randint(3, 0, 300, dtype=sb.uint8, **CPU), "high"),
        (lambda: sb.randint(3, 0, 3, dtype=sb.float32, **CPU), "gives integers"),
        (lambda: sb.bernoulli(3, [[0.5], [0.1]], **CPU), "broadcast"),
        (lambda: sb.normal(3, key=sb.asarray(np.uint32([1, 2, 3]), device="cpu")), "shape"),
        (lambda: sb.normal(3, key=sb.asarray([1.0, 2.0], device="cpu")), "uint32"),
    ],
)
def test_bad_arguments_are_named(call, message):
    with pytest.raises(InputError, match=message):
        call()
