"""What a plan needs of each of WebGPU's limits, by the limit's name in that specification."""

import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from functools import lru_cache

from samebits.errors import Unsupported
from samebits.plan import Dispatch, Module, Plan

_SHARED = "maxComputeWorkgroupStorageSize"


def wgpu_name(limit: str) -> str:
    return re.sub("([A-Z])", r"-\1", limit).lower()


def needs(plan: Plan) -> dict[str, int]:
    """The most that any part of the plan needs, of the limits that its WGSL has no say in."""
    most = {"maxBufferSize": max((buffer.size for buffer in plan.buffers), default=0)}
    for dispatch in plan.dispatches:
        for limit, need in _of_dispatch(dispatch):
            most[limit] = max(need, most.get(limit, 0))
    return most


def require_limits(plan: Plan, offered: Mapping[str, int]) -> None:
    """Raises `Unsupported` for the first limit that is too low. `offered` is by wgpu's names."""
    modules = {module.name: module for module in plan.modules}
    room = offered[wgpu_name(_SHARED)]
    shared = (
        _workgroup_bytes(room, modules[d.module], d.entry, d.constants) for d in plan.dispatches
    )
    needed = needs(plan) | {_SHARED: max(shared, default=0)}
    for limit, need in needed.items():
        if need > (most := offered[wgpu_name(limit)]):
            raise Unsupported(f"the plan needs a {limit} of {need}; the adapter's is {most}")


def _of_dispatch(dispatch: Dispatch) -> Iterator[tuple[str, int]]:
    yield "maxComputeWorkgroupsPerDimension", max(dispatch.workgroups)
    yield "maxComputeInvocationsPerWorkgroup", math.prod(dispatch.workgroup_size)
    for axis, size in zip("XYZ", dispatch.workgroup_size, strict=True):
        yield f"maxComputeWorkgroupSize{axis}", size
    counts = {"Storage": 0, "Uniform": 0}
    for binding in dispatch.bindings:
        kind = "Uniform" if binding.type == "uniform" else "Storage"
        counts[kind] += 1
        yield f"max{kind}BufferBindingSize", binding.size
        yield f"max{kind}BuffersPerShaderStage", counts[kind]
        yield "maxBindGroups", binding.group + 1
        yield "maxBindingsPerBindGroup", binding.binding + 1


@lru_cache(maxsize=256)
def _workgroup_bytes(
    room: int, module: Module, entry: str, constants: tuple[tuple[str, int | float], ...]
) -> int:
    """The entry point's workgroup memory, or 0 where that is sure to fit in `room`.

    wgpu does not check this limit, and some drivers run a kernel that is past it.
    """
    if not re.search(r"\bworkgroup\b", module.source):  # That spares most modules a parse.
        return 0
    from samebits.wgsl import Rejected
    from samebits.wgsl.footprint import declared_bytes, workgroup_bytes

    with suppress(Rejected):  # The entry point may not use the variable that has no size.
        if declared_bytes(module, dict(constants)) <= room:
            return 0
    try:
        return workgroup_bytes(module, entry, dict(constants))
    except Rejected:  # Whether it is WGSL is for the adapter's compiler to say.
        return 0
