"""What the tests of creation, indexing and movement share."""

import warnings
from functools import cache

import numpy as np
import pytest

import samebits as sb
from samebits.dtypes import BOOL, NAMES
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import soiling

TYPES = list(NAMES)
DEVICES = ("reference", "cpu", "lavapipe", "swiftshader", "llvmpipe", "soft", "narrow")

# In words.
_BINDINGS = {"narrow": 256, "slim": 8192}


@cache
def _soiled(runner, arithmetic, **limits):
    device = GpuDevice(Stream(runner), arithmetic, **limits)
    device._stream.pool.take = soiling(device, 0xFFA5C3E1)
    return device


def device_named(request, name):
    """An adapter's memory starts soiled. "narrow" and "slim" have small bindings."""
    if name in ("reference", "cpu"):
        return sb.device(name)
    runner = request.getfixturevalue("lavapipe" if name in ("soft", *_BINDINGS) else name)
    limits = {"binding_words": _BINDINGS[name]} if name in _BINDINGS else {}
    return _soiled(runner, "soft" if name == "soft" else "auto", **limits)


def fixture_of(*names):
    @pytest.fixture(params=names or DEVICES)
    def device(request):
        with warnings.catch_warnings():
            warnings.filterwarnings("error", ".* failed the self-test")
            yield device_named(request, request.param)

    return device


def noise(rng, shape, dtype):
    """Any bits at all, NaNs among them."""
    size = int(np.prod(shape))
    data = rng.integers(0, 2 if dtype == BOOL else 256, size * np.dtype(dtype).itemsize, np.uint8)
    return data.view(dtype).reshape(shape)


def same(got, wanted, note=None):
    got, wanted = np.asarray(got), np.asarray(wanted)
    assert (got.shape, got.dtype) == (wanted.shape, wanted.dtype), note
    assert got.tobytes() == wanted.tobytes(), (note, got, wanted)
