"""The library's composite functions are compiled on an adapter, and nothing else shows it."""

import numpy as np
import pytest

import samebits as sb
from samebits.arrays.compiling import remembered
from samebits.errors import InputError


@pytest.fixture
def x():
    return sb.asarray(np.arange(12, dtype=np.float32).reshape(3, 4), device="lavapipe")


def test_a_plain_call_runs_its_python_once_and_any_other_each_time(x):
    calls = []

    @remembered
    def scaled(x, by):
        calls.append(by)
        return x * by

    for by in (2.0, 2.0, 0.0, -0.0):
        assert np.asarray(scaled(x, by)).tobytes() == (np.asarray(x) * by).tobytes()
    assert len(calls) == 3
    for operands in [(x, [1, 2, 3, 4]), (sb.asarray(x, device="cpu"), 2.0)] * 2:
        scaled(*operands)
    assert len(calls) == 7


def test_views_are_returned_with_no_copy(x):
    @remembered
    def parts(x):
        y = x + 1
        return y.T, y[1:, ::-2], x[2]

    y = np.asarray(x) + 1
    for ours, wanted in zip(parts(x), (y.T, y[1:, ::-2], y[2] - 1), strict=True):
        assert np.array_equal(np.asarray(ours), wanted)
    turned = remembered(lambda x: (x + 1).T)
    assert len(x.device.stopwatch(lambda: turned(x)).dispatches) == 1


def test_an_error_is_raised_each_time(x):
    for _ in range(2):
        with pytest.raises(InputError, match="an axis of softmax"):
            sb.nn.softmax(x, 2)
