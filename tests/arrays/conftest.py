"""Devices on the runners that all tests share, so that each kernel is compiled once."""

import warnings
from functools import cache

import pytest

from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.arrays.calls import soiling


@cache
def _device(runner, arithmetic="auto", **limits):
    return GpuDevice(Stream(runner), arithmetic, **limits)


@pytest.fixture(autouse=True)
def _no_quiet_fallback():
    """A device that failed its self-test would give the right bits without running `auto`."""
    with warnings.catch_warnings():
        warnings.filterwarnings("error", ".* failed the self-test")
        yield


@pytest.fixture
def gpu(runner):
    """The default arithmetic on each software adapter in turn."""
    return _device(runner)


@pytest.fixture
def one_gpu(lavapipe):
    return _device(lavapipe)


@pytest.fixture
def soft(lavapipe):
    return _device(lavapipe, "soft")


@pytest.fixture
def narrow(lavapipe):
    """Its bindings hold 4096 words, so it splits small arrays as others split large ones."""
    return _device(lavapipe, binding_words=4096)


@pytest.fixture
def soil(monkeypatch):
    """Makes a device's pool fill each block with a word before it lends it."""

    return lambda device, word: monkeypatch.setattr(
        device._stream.pool, "take", soiling(device, word)
    )


@pytest.fixture
def fresh(lavapipe):
    """A device with an empty pool of its own."""
    return GpuDevice(Stream(lavapipe), "auto")
