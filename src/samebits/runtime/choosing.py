"""Choosing a device. wgpu is imported only when an adapter is asked for."""

import os
import threading
from functools import cache
from typing import TYPE_CHECKING, get_args

from samebits.adapter import Adapter
from samebits.errors import DeviceError, InputError, Unsupported
from samebits.kernels.kernel import Arithmetic
from samebits.runtime.device import Device
from samebits.runtime.host import CPU, REFERENCE

if TYPE_CHECKING:
    from samebits.runtime.stream import Stream

VARIABLE = "SAMEBITS_DEVICE"

_HOSTS = {device.name: device for device in (CPU, REFERENCE)}
_lock = threading.RLock()


def adapters() -> list[Adapter]:
    """The WebGPU adapters of this machine, best first."""
    from samebits.runners.discovery import discover

    with _lock:
        return list(discover())


def device(name: str | Adapter = "auto", *, arithmetic: Arithmetic = "auto") -> Device:
    """The best adapter; "cpu"; "reference"; or the best adapter whose name holds `name`.

    "cpu" is compiled, and "reference" is NumPy. SAMEBITS_DEVICE says what "auto" means.

    "auto" and "soft" arithmetic give the reference's bits for every input. "pinned" and "native"
    are there to be measured against them, and do not.
    """
    if arithmetic not in get_args(Arithmetic):
        choices = ", ".join(get_args(Arithmetic))
        raise InputError(f"there is no arithmetic {arithmetic!r}: choose one of {choices}")
    if not isinstance(name, str | Adapter) or not name:
        raise InputError(f'a device is "auto", "cpu" or part of an adapter\'s name, not {name!r}')
    if name == "auto" and (chosen := os.environ.get(VARIABLE, "").strip()):
        try:
            with _lock:
                return _choose(chosen, arithmetic)
        except DeviceError as error:
            raise DeviceError(f"{VARIABLE}: {error}") from None
    with _lock:
        return _choose(name.key if isinstance(name, Adapter) else name, arithmetic)


def quickest(choice: str | Device = "auto") -> Device:
    """As `device`, but "auto" passes over software adapters, which the CPU outruns many times."""
    if isinstance(choice, Device):
        return choice
    if choice != "auto" or os.environ.get(VARIABLE, "").strip():
        return device(choice)
    best = device() if any(adapter.substrate == "hardware" for adapter in adapters()) else CPU
    return best if best.adapter and best.adapter.substrate == "hardware" else CPU


@cache
def _choose(name: str, arithmetic: Arithmetic) -> Device:
    if name.casefold() in _HOSTS:
        return _HOSTS[name.casefold()]
    refusals = []
    for adapter in adapters():
        if name == "auto" or adapter.matches(name):
            try:
                return _open(adapter, arithmetic)
            except Unsupported as error:
                refusals.append(f"{adapter.name}: {error}")
    if name == "auto":
        return CPU
    if refusals:
        raise DeviceError("\n".join(refusals))
    known = ", ".join([*_HOSTS, *(adapter.name for adapter in adapters())])
    raise DeviceError(f"no device matches {name!r}; this machine has: {known}")


@cache
def _open(adapter: Adapter, arithmetic: Arithmetic) -> Device:
    from samebits.runtime.gpu import GpuDevice

    return GpuDevice(_stream(adapter), arithmetic)


@cache
def _stream(adapter: Adapter) -> "Stream":
    from samebits.runners.native import NativeRunner
    from samebits.runtime.stream import Stream

    return Stream(NativeRunner(adapter))
