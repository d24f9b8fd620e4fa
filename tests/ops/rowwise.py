"""What the tests of softmax, the norms and pooling share."""

import warnings
from functools import cache

import numpy as np

import samebits as sb
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import soiling


@cache
def soiled(runner, arithmetic="auto", **limits):
    device = GpuDevice(Stream(runner), arithmetic, **limits)
    device._stream.pool.lease = soiling(device, 0x7FC12345)
    return device


def on(device, function, x, *others, **options):
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* failed the self-test")
        result = function(sb.asarray(x, device=device), *others, **options)
    return tuple(map(np.asarray, result)) if isinstance(result, tuple) else np.asarray(result)


def same(got, wanted):
    for a, b in zip(*[x if isinstance(x, tuple) else (x,) for x in (got, wanted)], strict=True):
        assert (a.shape, a.dtype) == (b.shape, b.dtype)
        assert a.tobytes() == b.tobytes()


def normal(*shape, seed=0):
    return np.random.default_rng(seed).standard_normal(shape, np.float32)
