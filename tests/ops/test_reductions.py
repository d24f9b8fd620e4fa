"""Reductions, scans and sorting: against NumPy and exact arithmetic, and then on every device."""

import warnings
from functools import cache

import numpy as np
import pytest

import samebits as sb
from samebits.ops.folds import TYPES
from samebits.reference.samples import scalars
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import soiling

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
    result = getattr(sb, name)(*[sb.asarray(x, device=device) for x in arrays], **options)
    return np.asarray(result[1] if isinstance(result, tuple) else result)


def same(got, wanted):
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype)
    assert got.tobytes() == wanted.tobytes()


@cache
def _device(runner, arithmetic, **limits):
    device = GpuDevice(Stream(runner), arithmetic, **limits)
    device._stream.pool.lease = soiling(device, 0xFFC01234)
    return device


@pytest.fixture(params=["cpu", "narrow", "swiftshader", "llvmpipe"])
def device(request):
    """Each GPU's memory is soiled. The narrow one splits small arrays as others do large ones."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* failed the self-test")
        if request.param == "narrow":
            yield _device(request.getfixturevalue("lavapipe"), "auto", binding_words=4096)
        else:
            cpu = request.param == "cpu"
            yield "cpu" if cpu else _device(request.getfixturevalue(request.param), "auto")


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
