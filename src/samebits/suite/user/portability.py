"""WebGPU's default limits, which are all that a browser grants. Past one, a case may be skipped."""

import math
from collections.abc import Iterator

from samebits.plan import Dispatch, Plan


def beyond_defaults(plan: Plan) -> Iterator[str]:
    """A sentence for each limit that the plan passes."""
    needs = [("maxBufferSize", 2**28, buffer.size) for buffer in plan.buffers]
    needs += [need for dispatch in plan.dispatches for need in _needs(dispatch)]
    passed = {(limit, default): need for limit, default, need in sorted(needs) if need > default}
    for (limit, default), need in passed.items():
        yield f"needs a {limit} of {need}, and not every adapter grants more than {default}"


def _needs(dispatch: Dispatch) -> list[tuple[str, int, int]]:
    uniform = [b.size for b in dispatch.bindings if b.type == "uniform"]
    storage = [b.size for b in dispatch.bindings if b.type != "uniform"]
    return [
        ("maxBindGroups", 4, 1 + max((b.group for b in dispatch.bindings), default=0)),
        (
            "maxBindingsPerBindGroup",
            1000,
            1 + max((b.binding for b in dispatch.bindings), default=0),
        ),
        ("maxComputeInvocationsPerWorkgroup", 256, math.prod(dispatch.workgroup_size)),
        ("maxComputeWorkgroupSizeZ", 64, dispatch.workgroup_size[2]),
        ("maxComputeWorkgroupsPerDimension", 65535, max(dispatch.workgroups)),
        ("maxStorageBufferBindingSize", 2**27, max(storage, default=0)),
        ("maxStorageBuffersPerShaderStage", 8, len(storage)),
        ("maxUniformBufferBindingSize", 2**16, max(uniform, default=0)),
        ("maxUniformBuffersPerShaderStage", 12, len(uniform)),
    ]
