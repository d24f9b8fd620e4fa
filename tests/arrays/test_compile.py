"""`compile` gives the eager call's bits, in fewer kernels and less memory."""

import operator
from collections import OrderedDict, namedtuple
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import make_dataclass
from functools import partial

import numpy as np
import pytest

import samebits as sb
from samebits.arrays import compiling
from samebits.dtypes import NAMES
from samebits.errors import InputError
from tests.values import EDGES, FLAVOURS, assert_same_bits, floats

UNARY = [operator.neg, sb.exp, sb.sigmoid, sb.sqrt]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, sb.maximum, sb.minimum]
SIDE = 6


def random_function(seed, steps):
    """Of three square arrays. Results are read again, through views and by other kernels."""

    def function(*arrays):
        rng, values = np.random.default_rng(seed), list(arrays)

        def pick():
            x = values[-1 - min(int(rng.exponential(2)), len(values) - 1)]
            views = [x.T, x[::-1], x.T.reshape(3, -1).reshape(SIDE, SIDE), x.reshape(x.shape)]
            return views[rng.integers(4)] if rng.random() < 0.25 else x

        for kind in rng.random(steps):
            if kind < 0.2:
                values.append(UNARY[rng.integers(len(UNARY))](pick()))
            elif kind < 0.9:
                others = [pick(), pick(), pick()[2], rng.choice(EDGES), float(rng.normal())]
                pair = [pick(), others[rng.integers(5)]][:: rng.choice([1, -1])]
                values.append(BINARY[rng.integers(len(BINARY))](*pair))
            else:
                x, y = pick(), pick()
                values.append([x @ y, sb.softmax(x), sb.sum(x, 0) + y][rng.integers(3)])
        return [values[-1], *(values[at] for at in rng.integers(len(values), size=3))]

    return function


def agrees_with_eager(device, seed, steps, make=random_function, flavours=FLAVOURS):
    """The results are the eager reference's, and the arguments are as they were."""
    function = make(seed, steps)
    compiled = sb.compile(function)
    for flavour in flavours:
        values = [floats([seed, at], (SIDE, SIDE), flavour) for at in range(3)]
        wanted = function(*[sb.asarray(x, device="reference") for x in values])
        arguments = [sb.asarray(x, device=device) for x in values]
        got = compiled(*arguments)
        for ours, theirs in zip([*got, *arguments], [*wanted, *values], strict=True):
            assert_same_bits(ours, theirs, f"seed {seed}, {flavour}")


@pytest.mark.parametrize("device", ["cpu", "reference"])
def test_random_graphs_on_the_host(device):
    for seed in range(8):
        agrees_with_eager(device, seed, 5 + 6 * seed)


def test_random_graphs_on_each_adapter(gpu):
    for seed in range(3):
        agrees_with_eager(gpu, seed + len(gpu.name), 14)


def test_random_graphs_in_soft(soft):
    agrees_with_eager(soft, 1, 20)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 125))
def test_many_random_graphs(gpu, seed):
    agrees_with_eager(gpu, seed, 20)
    agrees_with_eager("cpu", seed, 60)


TYPES = list(NAMES)
# Each takes two square arrays, of any types unless it refuses them, and gives one.
STEPS = [
    *BINARY,
    *(operator.floordiv, operator.mod, operator.xor, operator.rshift, operator.lt, sb.equal),
    lambda x, y: sb.where(sb.signbit(x.astype(sb.float32)), x, y),
    lambda x, y: sb.copysign(x, y * 1),
    lambda x, y: sb.round(abs(x)),
    lambda x, y: sb.concat([x[:, 1:], y[:, :1]], axis=1),
    lambda x, y: sb.pad(x[1:-1, 2:], 1, "reflect"),
    lambda x, y: sb.tril(x),
    lambda x, y: sb.gather(x, y[0].astype(sb.int8)),
    lambda x, y: sb.scatter(x, np.s_[1::2], y[:3]),
    lambda x, y: sb.scatter(x, np.s_[::-1], x),
    lambda x, y: sb.scatter_add(x, sb.argmax(y, axis=0), y),
    lambda x, y: sb.broadcast_to(sb.max(x, axis=0), y.shape),
    lambda x, y: sb.cumulative_sum(x, axis=0),
    lambda x, y: sb.sort(x),
    lambda x, y: sb.nn.linear(x, y),
    lambda x, y: sb.nn.layer_norm(x, y[0]),
]


def mixed_function(seed, steps):
    """Casts, moves and writes in place, on every type. It draws again where types do not mix."""

    def function(*arrays):
        rng, values = np.random.default_rng(seed), list(arrays)

        def pick():
            x = values[-1 - min(int(rng.exponential(3)), len(values) - 1)]
            x = [x, x, x, x.T, x[::-1]][rng.integers(5)]
            return x.astype(TYPES[rng.integers(len(TYPES))]) if rng.random() < 0.3 else x

        while len(values) < len(arrays) + steps:
            step, x, y = STEPS[rng.integers(len(STEPS))], pick(), pick()
            with suppress(InputError):
                values.append(step(x, y.astype(x.dtype) if rng.random() < 0.7 else y))
        return [*values[-2:], *(values[at] for at in rng.integers(len(values), size=4))]

    return function


mixed_agrees_with_eager = partial(
    agrees_with_eager, make=mixed_function, flavours=("peaked", "bits", "edges")
)


def test_random_graphs_of_every_type(one_gpu):
    for seed in range(10):
        mixed_agrees_with_eager("reference", seed, 25)
    mixed_agrees_with_eager("cpu", 0, 15)
    mixed_agrees_with_eager(one_gpu, 1, 8)


@pytest.mark.long
@pytest.mark.parametrize("seed", range(100, 110))
def test_many_random_graphs_of_every_type(gpu, seed):
    mixed_agrees_with_eager(gpu, seed, 15)
    mixed_agrees_with_eager("cpu", seed, 40)


def modules(device, function, *arguments):
    timed = device.stopwatch(lambda: function(*arguments))
    return [dispatch.module.partition(",")[0].rpartition("-")[0] for dispatch in timed.dispatches]


def test_elementwise_steps_are_one_kernel_and_views_are_none(one_gpu):
    def function(x, bias):
        y = (x.T + bias).reshape(-1)
        return y, sb.exp(y * 0.5 - 1)

    x, bias = (sb.asarray(floats(1, shape), device=one_gpu) for shape in ((4, 6), (4,)))
    assert modules(one_gpu, function, x, bias) == ["add", "multiply", "subtract", "exp"]
    assert modules(one_gpu, sb.compile(function), x, bias) == ["add-multiply-subtract-exp"]


def test_a_kernel_keeps_to_eight_buffers(one_gpu):
    arrays = [sb.asarray(floats(seed, (5,)), device=one_gpu) for seed in range(12)]
    total = sb.compile(lambda arrays: sum(arrays[1:], arrays[0]))
    assert len(modules(one_gpu, total, arrays)) == 2
    assert_same_bits(total(arrays), total.__wrapped__(arrays))


def test_temporaries_share_memory(fresh):
    def deep(x):
        for _ in range(30):
            x = sb.softmax(x)
        return x

    x, compiled = sb.asarray(floats(1, (64, 256)), device=fresh), sb.compile(deep)
    compiled(x)
    fresh.trim()
    compiled(x)
    assert fresh.memory().peak < 4.5 * 4 * x.size


def test_a_long_graph_is_resubmitted_on_new_values(fresh):
    def deep(x):
        for _ in range(40):
            x = sb.softmax(x) * 30
        return x

    compiled = sb.compile(deep)
    for seed in range(5):
        values = floats(seed, (2, 8))
        wanted = deep(sb.asarray(values, device="cpu"))
        assert_same_bits(compiled(sb.asarray(values, device=fresh)), wanted)


Pair = namedtuple("Pair", "left right")


def test_nested_arguments_and_results_keep_their_form():
    @sb.compile
    def function(layers, *, pair, label):
        """Its own words."""
        return {"sum": layers[0]["w"] + pair.right, "rest": (Pair(pair.left, None), [label])}

    x = sb.asarray([1.0, 2.0], device="cpu")
    got = function([OrderedDict(w=x)], pair=Pair(x[::-1], np.float32([10, 20])), label="a")
    assert np.asarray(got["sum"]).tolist() == [11, 22] and got["sum"].device is x.device
    pair, labels = got["rest"]
    assert (np.asarray(pair.left).tolist(), pair.right, labels) == ([2, 1], None, ["a"])
    assert function.__doc__ == "Its own words."


def test_it_is_traced_once_for_each_shape_and_each_other_argument():
    seen, x = [], sb.asarray([1.0, 2.0], device="cpu")
    scaled = sb.compile(lambda x, by: seen.append(by) or x * by)
    for values, by in [(x, 2), (x + x, 2), (x[:1], 2), (x, 0.0), (x, -0.0), (x, 2), (x, np.nan)]:
        assert_same_bits(scaled(values, by), values * by)
    assert scaled(x, float("nan")).shape == (2,) and len(seen) == 5


def test_another_librarys_array_is_an_input_and_no_constant():
    class Tensor:
        """As torch's, it is hashed by its identity, and can change."""

        values = np.float32([1, 2])

        def __array__(self, dtype=None, copy=None):
            return self.values

    x, other = sb.asarray([10.0, 20.0], device="cpu"), Tensor()
    add = sb.compile(operator.add)
    assert add(x, other).tolist() == [11, 22]
    other.values = np.float32([3, 4])
    assert add(x, other).tolist() == [13, 24]


def test_only_the_latest_traces_are_kept():
    seen, x = [], sb.asarray([1.0], device="cpu")
    scaled = sb.compile(lambda by: seen.append(by) or x * by)
    for by in [*range(compiling.TRACES_KEPT + 1), 1, 0]:
        assert float(scaled(by)) == by
    assert seen == [*range(compiling.TRACES_KEPT + 1), 0]


def test_a_result_outlives_the_next_call(one_gpu):
    doubled = sb.compile(lambda x: x + x)
    results = [doubled(sb.asarray([float(n)] * 100, device=one_gpu)) for n in range(4)]
    assert [float(x[0]) for x in results] == [0, 2, 4, 6]


def test_arrays_from_outside_and_empty_ones_and_named_devices(one_gpu):
    w = sb.asarray(floats(1, (3, 3)), device=one_gpu)

    def function(x, none):
        return x @ w[1:].T + floats(2, (2,)), none + 1, sb.sum(none), w

    arguments = floats(3, (4, 3)), np.empty((0, 2), "f4")
    eager = function(*[sb.asarray(x, device=one_gpu) for x in arguments])
    for got, wanted in zip(sb.compile(function)(*arguments), eager, strict=True):
        assert got.device is one_gpu
        assert_same_bits(got, wanted)
    drawn = sb.compile(lambda: sb.uniform(3, key=(1, 2), device="reference") * 2)()
    assert drawn.device.name == "reference"


def test_compiled_functions_nest_and_can_be_recorded(tmp_path):
    inner = sb.compile(lambda x: x * x)
    x = sb.asarray([3.0], device="cpu")
    assert float(sb.compile(lambda x: inner(inner(x)) + 1)(x)) == 82
    assert sb.record(tmp_path, lambda x: inner(x), inputs={"x": x}).exists()


def test_threads_share_a_compiled_function(one_gpu):
    function = sb.compile(lambda x: sb.softmax(x @ x) * 9)

    def work(seed, device=one_gpu):
        return sb.digest(function(sb.asarray(floats(seed, (9, 9)), device=device)))

    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(work, range(12))) == [work(seed, "cpu") for seed in range(12)]


@pytest.mark.parametrize("read", [np.asarray, float, bool, sb.digest, sb.sha256, lambda x: x == x])
def test_reading_a_value_while_tracing_is_refused(read):
    x = sb.asarray([1.0], device="cpu")
    with pytest.raises(sb.SamebitsError, match=r"no values while sb\.compile traces"):
        sb.compile(lambda x: read(x + 1))(x)
    assert float(x + 1) == 2


def test_other_misuse_is_named(one_gpu):
    kept, x, loop = [], sb.asarray([1.0], device="cpu"), []
    loop.append(loop)
    Box = make_dataclass("Box", ["x"], frozen=True)
    sb.compile(lambda x: kept.append(x + x))(x)
    for message, call in [
        ("return it from the function", lambda: kept[0] * 2),
        ("return it from the function", lambda: np.asarray(kept[0])),
        ("return it from the function", lambda: sb.compile(lambda: kept[0] + 1)()),
        ("return it from the function", lambda: sb.compile(lambda y: y + 1)(kept[0])),
        ("different devices", lambda: sb.compile(lambda y: x + y)(sb.asarray(x, device=one_gpu))),
        ("this set is none of those", lambda: sb.compile(lambda y: x)({1})),
        ("this Box is none of those", lambda: sb.compile(lambda box: box.x)(Box(x))),
        ("in a list, tuple or dict", lambda: sb.compile(lambda y: Box(y + 1))(x).x + 1),
        ("float64 is never converted", lambda: sb.compile(lambda y: y)(np.ones(2))),
        ("hold themselves", lambda: sb.compile(lambda y: x)(loop)),
        ("takes a function, not this int", lambda: sb.compile(3)),
    ]:
        with pytest.raises(sb.SamebitsError, match=message):
            call()


def test_the_environment_says_what_auto_means(monkeypatch):
    monkeypatch.setenv("SAMEBITS_DEVICE", "reference")
    assert sb.asarray([1.0]).device is sb.device() is sb.device("reference")
    assert sb.device("cpu").name == "cpu"
    monkeypatch.setenv("SAMEBITS_DEVICE", "tpu")
    with pytest.raises(sb.SamebitsError, match="SAMEBITS_DEVICE: no device matches 'tpu'"):
        sb.device()
