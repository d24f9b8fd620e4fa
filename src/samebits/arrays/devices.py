"""Choosing a device. wgpu is imported only when an adapter is asked for."""

import threading
from functools import cache
from typing import TYPE_CHECKING, get_args

from samebits.adapter import Adapter
from samebits.arrays.base import CpuDevice, Device
from samebits.errors import DeviceError, InputError, Unsupported
from samebits.kernels.kernel import Arithmetic

if TYPE_CHECKING:
    from samebits.arrays.stream import Stream

_CPU = CpuDevice()
_lock = threading.RLock()


def adapters() -> list[Adapter]:
    """The WebGPU adapters of this machine, best first."""
    from samebits.runners.discovery import discover

    with _lock:
        return list(discover())


def device(name: str | Adapter = "auto", *, arithmetic: Arithmetic = "auto") -> Device:
    """The best adapter, or "cpu" (the reference), or the best adapter whose name holds `name`.

    "auto" and "soft" arithmetic give the reference's bits for every input. "pinned" and "native"
    are there to be measured against them, and do not.
    """
    if arithmetic not in get_args(Arithmetic):
        choices = ", ".join(get_args(Arithmetic))
        raise InputError(f"there is no arithmetic {arithmetic!r}: choose one of {choices}")
    if not isinstance(name, str | Adapter) or not name:
        raise InputError(f'a device is "auto", "cpu" or part of an adapter\'s name, not {name!r}')
    with _lock:
        return _choose(name.key if isinstance(name, Adapter) else name, arithmetic)


@cache
def _choose(name: str, arithmetic: Arithmetic) -> Device:
    if name.casefold() == "cpu":
        return _CPU
    refusals = []
    for adapter in adapters():
        if name == "auto" or adapter.matches(name):
            try:
                return _open(adapter, arithmetic)
            except Unsupported as error:
                refusals.append(f"{adapter.name}: {error}")
    if name == "auto":
        return _CPU
    if refusals:
        raise DeviceError("\n".join(refusals))
    known = ", ".join(["cpu", *(adapter.name for adapter in adapters())])
    raise DeviceError(f"no device matches {name!r}; this machine has: {known}")


@cache
def _open(adapter: Adapter, arithmetic: Arithmetic) -> Device:
    from samebits.arrays.gpu import GpuDevice

    return GpuDevice(_stream(adapter), arithmetic)


@cache
def _stream(adapter: Adapter) -> "Stream":
    from samebits.arrays.stream import Stream
    from samebits.runners.native import NativeRunner

    return Stream(NativeRunner(adapter))
