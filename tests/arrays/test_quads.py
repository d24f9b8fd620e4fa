"""Large elementwise work goes four neighbours at a time, where its rows are aligned."""

from dataclasses import replace

import numpy as np
import pytest

import samebits as sb
from samebits.runtime.gpu import GpuDevice
from samebits.runtime.stream import Stream
from tests.values import floats

X, Y = floats(1, (3, 90, 264)), floats(2, (3, 90, 264))

CALLS = {
    "dense": (True, lambda x, y: x * y),
    "a column": (True, lambda x, y: x * y[..., 5:6]),
    "a row": (True, lambda x, y: x * y[1, 2]),
    "rows backwards": (True, lambda x, y: x[:, ::-1, 4:] * y[..., :-4]),
    "packed": (True, lambda x, y: sb.where(x < y, x, y[..., :1])),
    "two words": (True, lambda x, y: sb.astype(sb.astype(x, np.int64), np.float16)),
    "a start between fours": (False, lambda x, y: x[..., 2:-2] * y[..., 4:]),
    "an odd width": (False, lambda x, y: x[..., :-1] * y[..., :-1]),
    "columns backwards": (False, lambda x, y: x[..., ::-1] * y),
}


@pytest.mark.parametrize("name", CALLS)
def test_the_bits_are_the_references(lavapipe, name):
    in_quads, function = CALLS[name]
    device = GpuDevice(Stream(lavapipe), "auto")
    x, y = (sb.asarray(values, device=device) for values in (X, Y))
    wanted = function(*(sb.asarray(values, device="reference") for values in (X, Y)))
    assert sb.digest(function(x, y)) == sb.digest(wanted)
    modules = [each.module for each in device.stopwatch(lambda: function(x, y)).dispatches]
    assert {",quads" in module for module in modules} == {in_quads}


def test_the_kernel_has_a_self_test_of_its_own(lavapipe, monkeypatch):
    def pipeline(module, dispatch, compile=lavapipe.pipeline):
        source = module.source.replace("in1[at[1].x / 4u]", "in1[at[1].x / 4u].xywz")
        return compile(replace(module, source=source), dispatch)

    monkeypatch.setattr(lavapipe, "pipeline", pipeline)
    device = GpuDevice(Stream(lavapipe), "auto")
    x, y = (sb.asarray(values, device=device) for values in (X, Y))
    wanted = sb.asarray(X, device="reference") * Y
    assert sb.digest(x[0, 0] * y[0, 0]) == sb.digest(wanted[0, 0])
    assert device.arithmetic == "auto"
    with pytest.warns(RuntimeWarning, match="failed the self-test"):
        assert sb.digest(x * y) == sb.digest(wanted)
