"""A pass is encoded by wgpu's C functions, around the wrappers that would catch their errors."""

from dataclasses import replace

import pytest
import wgpu

from tests.pipeline.cases import case


@pytest.mark.parametrize("change", [{"workgroups": (2**31, 1, 1)}, {"groups": ()}])
def test_an_invalid_dispatch_still_raises_before_anything_is_submitted(lavapipe, change):
    plan = case().plan
    pipeline = lavapipe.pipeline(plan.modules[0], plan.dispatches[0])
    good = lavapipe.bind(pipeline, plan.dispatches[0], {"out": lavapipe.upload(plan.buffers[0])})
    with pytest.raises(wgpu.GPUValidationError, match="dispatch"):
        lavapipe.encode([replace(good, **change), good]).finish()
