"""Finds the adapters that wgpu can reach on this machine."""

import os
import shutil
from collections import Counter
from dataclasses import replace
from functools import cache
from pathlib import Path
from typing import Any

import wgpu

from samebits.adapter import LARGEST_LIMIT, RECORDED_LIMITS, Adapter
from samebits.runners.limits import wgpu_name

# wgpu's name for each feature that a plan may ask for, by its WebGPU name.
WGPU_FEATURES = {"subgroups": "subgroup", "shader-f16": "shader-f16"}

_MESA = 0x10005  # The vendor of Mesa's own renderers, where it is not a GPU's maker.
_DRIVER_VARIABLES = ("VK_ICD_FILENAMES", "VK_DRIVER_FILES", "VK_ADD_DRIVER_FILES")


@cache
def discover() -> dict[Adapter, Any]:
    """Each adapter with wgpu's handle to it, best first: hardware, then OpenGL last of each."""
    _offer_swiftshader()
    if os.name == "posix":
        # Mesa asks Wayland for a display, which complains on stderr without this folder's name.
        os.environ.setdefault("XDG_RUNTIME_DIR", "/nonexistent")
    found: dict[Adapter, Any] = {}
    seen: Counter[str] = Counter()
    for handle in sorted(wgpu.gpu.enumerate_adapters_sync(), key=_rank):
        adapter = _describe(handle)
        found[replace(adapter, index=seen[adapter.key])] = handle
        seen[adapter.key] += 1
    return found


def _offer_swiftshader() -> None:
    """Chromium ships a Vulkan driver that the loader does not know of. A user's own list wins."""
    chromium = shutil.which("chromium")
    if chromium and not any(name in os.environ for name in _DRIVER_VARIABLES):
        driver = Path(chromium).parents[1] / "lib/chromium/vk_swiftshader_icd.json"
        if driver.is_file():
            os.environ["VK_ADD_DRIVER_FILES"] = str(driver)


def _is_hardware(info: Any) -> bool:
    """OpenGL gives no type, so wgpu calls most GPUs unknown, and some software renderers too."""
    if info["adapter_type"] == "Unknown":
        return info["vendor_id"] not in (0, _MESA)
    return bool(info["adapter_type"] != "CPU")


def _rank(handle: Any) -> tuple[bool, bool, bool, bool]:
    info = handle.info
    return (
        not _is_hardware(info),
        info["backend_type"].startswith("OpenGL"),
        info["adapter_type"] != "DiscreteGPU",
        "SwiftShader" in info["device"],
    )


def _describe(handle: Any) -> Adapter:
    info = handle.info
    return Adapter(
        vendor=info["vendor"],
        architecture=info["architecture"],
        device=info["device"],
        description=info["description"],
        backend=info["backend_type"],
        index=0,
        substrate="hardware" if _is_hardware(info) else "software",
        features=tuple(sorted(k for k, v in WGPU_FEATURES.items() if v in handle.features)),
        limits={
            name: min(handle.limits[wgpu_name(name)], LARGEST_LIMIT) for name in RECORDED_LIMITS
        },
    )
