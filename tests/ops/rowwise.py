"""What the tests of softmax, the norms and pooling share."""

import warnings
from dataclasses import replace
from functools import cache

import numpy as np

import samebits as sb
from samebits.cases.builtin import builtin_cases
from samebits.cases.execution import run_plan
from samebits.plan import Module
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


def assert_fails_if_edited(runner, name, text, stand_in):
    """A built-in case passes as it is, and not once its source is edited."""
    case = next(case for case in builtin_cases() if case.name == name)
    assert any(text in module.source for module in case.plan.modules)
    modules = [Module(m.name, m.source.replace(text, stand_in)) for m in case.plan.modules]
    wanted = case.reference().result
    assert run_plan(runner, case.plan) == wanted
    assert run_plan(runner, replace(case.plan, modules=tuple(modules))) != wanted
