"""Reductions, scans and sorting: against NumPy and exact arithmetic, and then on every device."""

import warnings
from fractions import Fraction
from functools import cache

import numpy as np
import pytest

import samebits as sb
from samebits.errors import InputError
from samebits.ops.folds import TYPES
from samebits.reference.samples import scalars, spread
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import soiling
from tests.edits import assert_fails_if_edited, builtin_case
from tests.values import FLAVOURS, floats

FOLDS = ["sum", "prod", "max", "min", "argmax", "argmin", "all", "any", "count_nonzero"]


def drawn(dtype, shape, seed=0):
    """Edge values with many ties. Floats are mostly ordinary, or NaNs would win everywhere."""
    rng = np.random.default_rng(seed)
    x = rng.choice(scalars(np.dtype(dtype)), shape)
    if x.dtype.kind == "f":
        ordinary = (1 + rng.integers(-40, 40, shape) / 997).astype("f4") * rng.choice(
            [-1, 1], shape
        )
        x = np.where(rng.random(shape) < 1 / max(shape), x, ordinary.astype("f4"))
    return x


def on(device, name, *arrays, **options):
    return np.asarray(getattr(sb, name)(*[sb.asarray(x, device=device) for x in arrays], **options))


def same(got, wanted):
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    assert got.tobytes() == wanted.tobytes()


@cache
def _device(runner, arithmetic, **limits):
    device = GpuDevice(Stream(runner), arithmetic, **limits)
    device._stream.pool.take = soiling(device, 0xFFC01234)
    return device


@pytest.fixture(params=["cpu", "narrow", "swiftshader", "llvmpipe"])
def device(request):
    """Each GPU's memory is soiled. The narrow one splits small arrays as others do large ones."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* failed the self-test")
        if request.param == "narrow":
            yield _device(request.getfixturevalue("lavapipe"), "auto", binding_words=4096)
        elif request.param in ("cpu", "reference"):
            yield request.param
        else:
            yield _device(request.getfixturevalue(request.param), "auto")


def agrees(device, name, *arrays, **options):
    same(on(device, name, *arrays, **options), on("reference", name, *arrays, **options))


@pytest.mark.parametrize("dtype", TYPES, ids=str)
@pytest.mark.parametrize("name", FOLDS)
def test_reductions_are_numpys(name, dtype):
    x = drawn(dtype, (3, 4, 5, 2))
    if dtype == "f4" and name in ("sum", "prod"):
        x = np.random.default_rng(0).choice(np.array([1, -1, 0.5, 2], "f4"), x.shape)
    several = [] if name.startswith("arg") else [(0, 2), (3, 1), (1, 2), ()]
    wide = {"dtype": "i8"} if name in ("sum", "prod") and dtype != "f4" else {}
    for axis in [None, 0, 1, -1, *several]:
        for keepdims in (False, True):
            got = on("reference", name, x, axis=axis, keepdims=keepdims)
            wanted = np.asarray(getattr(np, name)(x, axis=axis, keepdims=keepdims, **wide))
            np.testing.assert_array_equal(got, wanted, strict=True)


def test_folds_have_the_references_bits(device):
    shapes = [(1, 9001, 1), (37, 300, 1), (2, 700, 7), (1, 5, 3001), (600, 2, 1), (1, 40000, 1)]
    for seed, name in enumerate(FOLDS):
        for at, shape in enumerate(shapes):
            for dtype in ("f4", TYPES[1 + (seed + at) % 6]):
                agrees(device, name, drawn(dtype, shape, seed), axis=1)


def test_scans_have_the_references_bits(device):
    shapes = [(2, 1), (700, 3), (5, 511), (3, 513), (2, 5121), (1, 530000), (9, 1024)]
    for at, shape in enumerate(shapes):
        for dtype in ("f4", TYPES[1 + at % 6]):
            name = "cumulative_prod" if at % 2 == 0 else "cumulative_sum"
            agrees(device, name, drawn(dtype, shape, at), axis=1)


def test_sorts_have_the_references_bits(device):
    shapes = [(2, 1), (700, 3), (5, 100), (3, 1025), (2, 5121), (1, 3000), (2, 1024)]
    for at, shape in enumerate(shapes):
        for dtype in ("f4", TYPES[1 + at % 6], "i8"):
            agrees(device, "argsort", drawn(dtype, shape, at), descending=at % 2 == 0)


def test_top_k_and_searches_have_the_references_bits(device):
    for at, (length, k) in enumerate([(9, 4), (1000, 999), (1030, 5), (9000, 256), (5000, 1100)]):
        for dtype in ("f4", TYPES[1 + at], "i8"):
            x = drawn(dtype, (2, length), at)
            got = sb.top_k(sb.asarray(x, device=device), k, mode=("largest", "smallest")[at % 2])
            order = on("reference", "argsort", x, descending=at % 2 == 0)[:, :k]
            same(np.asarray(got.indices), order)
            same(np.asarray(got.values), np.take_along_axis(x, order, 1))
            # An unsorted table has defined results too.
            for table in (x, np.sort(x), np.sort(x[0, : length & -8 & 2047])):
                agrees(device, "searchsorted", table, x[::-1], side=("left", "right")[at % 2])


def test_exact_sums_and_means_have_the_references_bits(device):
    shapes = [(1, 70001, 1), (9, 333, 1), (2, 1100, 37), (1, 33, 200), (70, 5, 1), (1, 9000, 3)]
    for seed, shape in enumerate(shapes):
        ranges = [(20, 150), (60, 127), (100, 127), (0, 30), (220, 254)]
        for x in (
            *(floats(seed, shape, flavour) for flavour in list(FLAVOURS)[seed % 2 :: 2]),
            *(cancelling(spread(seed, shape, *fields)) for fields in ranges),
        ):
            agrees(device, "sum", x, axis=1)
            agrees(device, "mean", x, axis=1)


def cancelling(x):
    """All but the least values cancel, so that a bit lost from any shows."""
    half = x.shape[1] // 2
    small = np.abs(x[:, :half]) <= np.abs(x[:, :half]).min(axis=1, keepdims=True)
    x[:, half:] = 0
    x[:, -half:] = np.where(small, 0, -x[:, :half])[:, ::-1]
    return x


@pytest.mark.parametrize("value", [0x3FFFFFFF, 0xBFFFFFFF, 0x007FFFFF, 0x0FFFFFFF])
def test_the_longest_segment_overflows_no_digit(lavapipe, value):
    x = np.full(1 << 15, value, "u4").view("f4")
    x[::32] = 1e-45
    for arithmetic in ("soft", "auto"):
        agrees(_device(lavapipe, arithmetic), "sum", x)


def nearest(exact):
    guess = np.float32(float(exact))
    around = [np.nextafter(guess, np.float32(end)) for end in (-np.inf, np.inf)] + [guess]
    return min(around, key=lambda x: (abs(Fraction(float(x)) - exact), x.view("u4") & 1))


@pytest.mark.parametrize("device", ["reference", "cpu", "narrow"], indirect=True)
@pytest.mark.parametrize("fields", [(0, 1), (126, 127), (100, 127), (0, 250), (250, 253)])
def test_the_mean_is_correctly_rounded(device, fields):
    for length in (1, 2, 3, 6, 7, 100):
        x = spread(length, (60, length), *fields)
        wanted = [nearest(sum(map(Fraction, row)) / length) for row in x.tolist()]
        np.testing.assert_array_equal(on(device, "mean", x, axis=1), wanted)


def test_a_constant_is_its_own_mean_and_has_no_variance():
    x = np.repeat(spread(1, (200, 1), 0, 254), 37, axis=1)
    same(on("cpu", "mean", x, axis=1), x[:, 0].copy())
    assert not on("cpu", "var", x, axis=1).any()


@pytest.mark.parametrize("offset", [0, 1e3, 1e6])
@pytest.mark.parametrize("length", [2, 5, 1000])
def test_variance_is_accurate_far_from_zero(length, offset):
    x = (np.random.default_rng(0).standard_normal((2000, length)) + offset).astype("f4")
    for name, ulps in (("var", 2.7), ("std", 1.8)):
        for correction in (0, 1):
            wanted = getattr(np, name)(x.astype("f8"), axis=1, ddof=correction)
            got = on("cpu", name, x, axis=1, correction=correction)
            assert (abs(got - wanted) <= ulps * np.spacing(wanted.astype("f4"))).all()


def in_pairs(values, join):
    if len(values) == 1:
        return values[0]
    half = 1 << (len(values) - 1).bit_length() - 1
    return join(in_pairs(values[:half], join), in_pairs(values[half:], join))


def test_each_running_value_is_a_tree_of_its_own_prefix():
    x = drawn("f4", (77,))
    x[~np.isfinite(x)] = 1
    for name, join in (("cumulative_sum", np.add), ("cumulative_prod", np.multiply)):
        wanted = np.array([in_pairs(x[: n + 1], join) for n in range(len(x))])
        same(on("reference", name, x), wanted)
    same(on("reference", "prod", x), np.asarray(wanted[-1]))


def test_running_sums_of_probabilities_never_fall_and_ignore_zeros():
    rng = np.random.default_rng(0)
    x = (rng.random(1 << 17) ** 9 * (rng.random(1 << 17) < 0.5)).astype("f4")
    running = on("cpu", "cumulative_sum", x)
    assert (np.diff(running) >= 0).all() and not np.diff(running)[x[1:] == 0].any()
    exact = np.cumsum(x, dtype="f8")
    assert (abs(running - exact) <= 17 * 2.0**-24 * exact).all()


@pytest.mark.parametrize("dtype", TYPES, ids=str)
def test_sorts_and_integer_scans_are_numpys(dtype):
    x = np.random.default_rng(1).choice(scalars(dtype), (4, 90, 3))
    for axis in (0, 1, -1):
        order = np.argsort(x, axis, kind="stable")
        same(on("reference", "argsort", x, axis=axis), order)
        same(on("reference", "sort", x, axis=axis), np.take_along_axis(x, order, axis))
        backwards = x.shape[axis] - 1 - np.argsort(np.flip(x, axis), axis, kind="stable")
        same(on("reference", "argsort", x, axis=axis, descending=True), np.flip(backwards, axis))
        for name in ("cumulative_sum", "cumulative_prod") if dtype != "f4" else ():
            wanted = getattr(np, name)(x, axis=axis, dtype="i8", include_initial=True)
            same(on("reference", name, x, axis=axis, include_initial=True), wanted)
    row = x[0, :, 0]
    sorter = np.argsort(row, kind="stable")
    for side in ("left", "right"):
        got = on("reference", "searchsorted", row, x, side=side, sorter=sorter)
        same(got, np.searchsorted(row, x, side, sorter))


def test_zeros_and_nans(device):
    x = np.array([[0.0, -0.0], [-0.0, 0.0], [1, -np.nan], [np.nan, np.inf]], "f4")
    assert on(device, "max", x, axis=1).view("u4").tolist() == [0, 0, 0x7FC00000, 0x7FC00000]
    assert on(device, "min", x, axis=1).view("u4").tolist() == [1 << 31] * 2 + [0x7FC00000] * 2
    for name in ("argmax", "argmin"):
        assert on(device, name, x, axis=1).tolist() == [0, 0, 1, 0]
    assert on(device, "count_nonzero", x, axis=1).tolist() == [0, 0, 2, 2]


@pytest.mark.parametrize("dtype", ["f4", "i1", "i8"])
def test_views_begin_and_end_anywhere(lavapipe, dtype):
    narrow, x = _device(lavapipe, "auto", binding_words=4096), drawn(dtype, (4400,))
    for start in (1, 68):
        views = [sb.asarray(x, device=d)[start : start + 4303] for d in (narrow, "reference")]
        for work in (sb.sum, sb.argmin, sb.prod, sb.cumulative_sum, sb.argsort):
            for shape, axis in [(-1, 0), ((13, 331), 0), ((13, 331), 1)]:
                same(*(np.asarray(work(view.reshape(shape), axis=axis)) for view in views))
        same(*(np.asarray(sb.searchsorted(view, view[3:])) for view in views))


def test_empty_arrays():
    x = np.empty((0, 3), "f4")
    for name, value in {
        "sum": 0,
        "prod": 1,
        "all": 1,
        "any": 0,
        "mean": np.nan,
        "std": np.nan,
    }.items():
        np.testing.assert_array_equal(on("cpu", name, x, axis=0), [value] * 3)
    assert on("cpu", "max", x, axis=1).shape == (0,)
    assert on("cpu", "sort", x).shape == on("cpu", "argsort", x, axis=0).shape == (0, 3)
    assert on("cpu", "cumulative_prod", x, axis=0, include_initial=True).tolist() == [[1, 1, 1]]
    assert on("cpu", "searchsorted", x[:, 0], np.ones(2, "f4")).tolist() == [0, 0]
    assert sb.top_k(sb.ones((2, 3), device="cpu"), 0).values.shape == (2, 0)


def test_types():
    x = sb.asarray(np.array([100, 100, 1], "i1"), device="cpu")
    assert (int(sb.sum(x)), int(sb.sum(x, dtype=sb.int8))) == (201, -55)
    assert sb.prod(x, dtype=sb.float32).dtype == sb.float32
    half = sb.astype(x, sb.bfloat16)
    assert sb.max(half).dtype == sb.sum(half).dtype == sb.float32
    assert sb.sort(half).dtype == sb.bfloat16
    assert int(sb.searchsorted(sb.sort(x), 50.5)) == 1


def test_all_of_it_compiles(lavapipe):
    def work(x):
        running = sb.cumulative_sum(sb.sort(x.T), axis=1, include_initial=True)
        places = sb.searchsorted(running, sb.top_k(x.T, 2).values)
        return places, sb.std(x[::-1], axis=0), sb.any(x[1:] > 1), sb.mean(x[:0], axis=0)

    x = drawn("f4", (9, 5))
    got = sb.compile(work)(sb.asarray(x, device=_device(lavapipe, "auto")))
    assert list(map(sb.digest, got)) == list(map(sb.digest, work(sb.asarray(x, device="cpu"))))


REFUSED = {
    "at least one value": lambda x: sb.argmax(x[:0]),
    "from -2 to 1, not 2": lambda x: sb.max(x, axis=(0, 2)),
    "needs an axis": sb.cumulative_sum,
    "mean takes floats, not int32": lambda x: sb.mean(sb.astype(x, sb.int32)),
    "use any or all": lambda x: sb.sum(x, dtype=sb.bool),
    "k must be from 0 to 3, not 4": lambda x: sb.top_k(x, 4),
    "'largest' or 'smallest'": lambda x: sb.top_k(x, 1, mode="max"),
    "one for each row": lambda x: sb.searchsorted(x, x.T),
    "cannot mix": lambda x: sb.searchsorted(x, sb.astype(x, sb.int64)),
    "correction must be": lambda x: sb.var(x, correction=-1),
}


@pytest.mark.parametrize("words", REFUSED)
def test_bad_calls_are_refused(words):
    with pytest.raises(InputError, match=words):
        REFUSED[words](sb.ones((2, 3), device="cpu"))


@pytest.mark.parametrize(
    ("guard", "stand_in"),
    [("most > 251u", "most > 254u"), ("least < 24u", "least < 23u"), ("field > least", "false")],
)
def test_the_sliced_sum_needs_each_guard(swiftshader, guard, stand_in):
    assert_fails_if_edited(swiftshader, builtin_case("sum-slices/auto"), guard, stand_in)
