"""WebGPU's default limits, which are all that a browser grants. Past one, a case may be skipped."""

from collections.abc import Iterator

from samebits.plan import Plan
from samebits.runners.limits import needs

# A workgroup that is past the default in X or Y has too many invocations as well.
_DEFAULTS = {
    "maxBindGroups": 4,
    "maxBindingsPerBindGroup": 1000,
    "maxBufferSize": 2**28,
    "maxComputeInvocationsPerWorkgroup": 256,
    "maxComputeWorkgroupSizeZ": 64,
    "maxComputeWorkgroupsPerDimension": 65535,
    "maxStorageBufferBindingSize": 2**27,
    "maxStorageBuffersPerShaderStage": 8,
    "maxUniformBufferBindingSize": 2**16,
    "maxUniformBuffersPerShaderStage": 12,
}


def beyond_defaults(plan: Plan) -> Iterator[str]:
    """A sentence for each limit that the plan passes."""
    needed = needs(plan)
    for limit, default in _DEFAULTS.items():
        if (need := needed.get(limit, 0)) > default:
            yield f"needs a {limit} of {need}, and not every adapter grants more than {default}"
