"""Finds out whether an adapter has the `subgroups-32` feature, by running a shader on it."""

import struct

from samebits.errors import Unsupported
from samebits.plan import Binding, Buffer, Dispatch, Module, Output, Plan
from samebits.resources import ROOT
from samebits.runners import Runner

# What `width_plan` gives where subgroups are 32 wide, and hold invocations in index order.
WIDE = struct.pack("<II", 32, 16) * 64


def width_plan() -> Plan:
    name = "probe/subgroup_width.wgsl"
    binding = Binding(0, 0, "seen", 0, len(WIDE), "storage")
    return Plan(
        modules=(Module(name, (ROOT / "wgsl" / name).read_text(encoding="utf-8-sig")),),
        buffers=(Buffer("seen", len(WIDE)),),
        dispatches=(Dispatch(name, "main", (1, 1, 1), (64, 1, 1), (binding,)),),
        outputs=(Output("seen", "seen", "u32", (64, 2)),),
        features=("subgroups",),
    )


def has_wide_subgroups(runner: Runner) -> bool:
    """A compile error or a crash is raised, so that it never passes for a missing feature."""
    try:
        return runner.run(width_plan(), ["seen"])["seen"] == WIDE
    except Unsupported:
        return False
