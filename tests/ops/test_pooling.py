"""Pooling: against a loop over each window, and then on every device."""

import itertools

import numpy as np
import pytest

import samebits as sb
from samebits.errors import InputError
from samebits.ops.pooling import POOL
from samebits.reference.samples import EDGES
from tests.ops.rowwise import normal, on, same, soiled

# The axes' lengths, then the kernel, stride, padding and dilation of each, and `ceil_mode`.
CALLS = [
    ((9,), (3,), (2,), ((1, 1),), (1,), False),
    ((4,), (2,), (3,), ((0, 1),), (1,), True),
    ((12, 11), (3, 3), (2, 2), ((1, 1), (1, 1)), (1, 1), True),
    ((10, 13), (4, 5), (1, 3), ((0, 2), (3, 1)), (2, 1), True),
    ((5, 4), (2, 2), (1, 2), ((4, 0), (0, 0)), (3, 1), False),
    ((5, 6, 7), (2, 3, 2), (1, 2, 2), ((1, 0), (1, 1), (0, 1)), (2, 1, 1), True),
]


def places(length, size, stride, pair, dilation, ceil):
    """Each window's places within the padded axis."""
    end, found = length + pair[1], []
    for start in itertools.count(-pair[0], stride):
        over = start + (size - 1) * dilation + 1 - end
        if over > 0 and (not ceil or over >= stride or start >= length):
            return found
        found.append(list(range(start, end, dilation))[:size])


def nested_sum(x):
    """By rising index, the last axis first."""
    return sum(map(nested_sum, x), np.float32(0)) if x.ndim else x


def by_hand(plane, axes):
    """Of each window: the maximum, its index, the sum, and the counts without and with padding."""
    numbers = np.arange(plane.size).reshape(plane.shape)
    for window in itertools.product(*axes):
        inside = [[at for at in w if 0 <= at < n] for w, n in zip(window, plane.shape, strict=True)]
        values, index = (x[np.ix_(*inside)] for x in (plane, numbers))
        best = index.flat[values.argmax()] if values.size else -1
        padded = np.prod(list(map(len, window)))
        yield values.max(initial=-np.inf), best, nested_sum(values), values.size, padded


def wanted(x, axes):
    rows = [row for plane in x.reshape(-1, *x.shape[2:]) for row in by_hand(plane, axes)]
    shape, types = (*x.shape[:2], *map(len, axes)), ("f4", "i8", "f4", "f4", "f4")
    columns = zip(zip(*rows, strict=True), types, strict=True)
    return [np.array(column, dtype).reshape(shape) for column, dtype in columns]


@pytest.mark.parametrize("device", ["reference", "cpu"])
@pytest.mark.parametrize("call", CALLS)
@np.errstate(invalid="ignore")
def test_each_window_is_pooled_as_defined(device, call):
    lengths, *sizes, ceil = call
    x = np.round(normal(2, 2, *lengths), 1) + np.float32(0.05)
    top, index, total, *counts = wanted(
        x, [places(*n, ceil) for n in zip(lengths, *sizes, strict=True)]
    )
    same(on(device, sb.nn.max_pool, x, *sizes, ceil_mode=ceil), top)
    same(on(device, sb.nn.max_pool, x, *sizes, ceil_mode=ceil, return_indices=True)[1], index)
    for padded, count in enumerate(counts):
        got = on(device, sb.nn.avg_pool, x, *sizes, ceil_mode=ceil, count_include_pad=bool(padded))
        np.testing.assert_array_equal(got, total / count)
    same(on(device, sb.nn.avg_pool, x, *sizes, ceil_mode=ceil, divisor=3), total / np.float32(3))


def test_adaptive_windows_share_the_axis_out():
    x = normal(1, 2, 5, 2)
    top, index, total, count, _ = wanted(x, [[[0, 1], [1, 2, 3], [3, 4]], [[0], [0, 1], [1]]])
    same(on("cpu", sb.nn.adaptive_max_pool, x, 3, return_indices=True), (top, index))
    same(on("cpu", sb.nn.adaptive_avg_pool, x, 3), total / count)
    top, index, *_ = wanted(x, [[range(5)], [range(2)]])
    same(on("cpu", sb.nn.adaptive_max_pool, x, 1, return_indices=True), (top, index))
    same(on("cpu", sb.nn.adaptive_avg_pool, x, 1), on("cpu", sb.mean, x, (2, 3), keepdims=True))


def test_a_large_window_has_the_same_order():
    x = normal(1, 1, 100, 100)
    same(on("cpu", sb.nn.avg_pool, x, 100, divisor=1)[0, 0, 0, 0], nested_sum(x[0, 0]))


def test_nans_zeros_small_integers_and_empty_batches():
    x = np.array([[[1, np.nan, -np.nan, -0.0, 0, 0, -np.inf, -np.inf, -np.inf]]], "f4")
    best = np.array([[[np.nan, 0, -np.inf]]], "f4"), np.array([[[1, 4, 6]]])
    same(on("cpu", sb.nn.max_pool, x, 3, return_indices=True), best)
    small = np.array([[[-128, -7, 127]]], "i1")
    same(on("cpu", sb.nn.max_pool, small, 2, padding=[(1, 0)]), small[..., ::2])
    assert on("cpu", sb.nn.avg_pool, normal(0, 3, 4, 4), 2).shape == (0, 3, 2, 2)


def check(device, shape):
    x = normal(*shape)
    x.flat[::7] = np.resize(EDGES, x.flat[::7].shape)
    for function, options in (
        (sb.nn.max_pool, {"return_indices": True}),
        (sb.nn.avg_pool, {"count_include_pad": False}),
    ):
        for sizes in ((3, 2, 1), ((4, 5), (3, 1), [(9, 0), (1, 7)], (2, 1))):
            same(
                on(device, function, x, *sizes, **options),
                on("reference", function, x, *sizes, **options),
            )


def test_every_adapter_has_the_references_bits(runner):
    check(soiled(runner), (2, 3, 17, 19))


@pytest.mark.parametrize("shape", [(2, 5, 30, 31), (1, 2, 90, 101)])
def test_so_do_the_cpu_soft_and_narrow_bindings(lavapipe, shape):
    for device in ("cpu", soiled(lavapipe, "soft"), soiled(lavapipe, binding_words=4096)):
        check(device, shape)


def test_the_tallest_window_keeps_within_the_loop_budget(lavapipe):
    x = np.sort(normal(1, 1, 8192, 1), axis=2)
    for function, options in ((sb.nn.max_pool, {"return_indices": True}), (sb.nn.avg_pool, {})):
        same(*[on(d, function, x, (8192, 1), **options) for d in (soiled(lavapipe), "cpu")])


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda x: sb.nn.max_pool(x[0, 0], 2), "needs a shape"),
        (lambda x: sb.nn.max_pool(x, 9), "does not fit"),
        (lambda x: sb.nn.max_pool(x, (1, 2, 3)), "one integer or 2"),
        (lambda x: sb.nn.avg_pool(x, 2, 0), "stride must be"),
        (lambda x: sb.nn.avg_pool(x, 2, padding=-1), "padding must be"),
        (lambda x: sb.nn.avg_pool(x.reshape(1, 1, -1), 9000), "too large"),
        (lambda x: x[0]._apply(POOL, mode="max", rows=(1, 0, 1, 2, 0), columns=()), "adaptive"),
    ],
)
def test_bad_calls_are_refused(call, words):
    with pytest.raises(InputError, match=words):
        call(sb.asarray(normal(1, 200, 8, 8), device="cpu"))
