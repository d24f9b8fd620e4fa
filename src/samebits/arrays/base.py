"""What every device does, and the device that is the reference."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Any, Protocol

import numpy as np
from numpy.typing import NDArray

from samebits.adapter import Adapter
from samebits.errors import DeviceError
from samebits.reference import ops
from samebits.reference.shapes import Shape


class Value(Protocol):
    """An array as a device sees it. `_data` is whatever that device made to hold the words."""

    @property
    def shape(self) -> Shape: ...
    @property
    def dtype(self) -> np.dtype[Any]: ...
    @property
    def _data(self) -> Any: ...


def host_memory() -> int:
    """This machine's memory in bytes, where the system tells."""
    if hasattr(os, "sysconf"):
        return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE")
    return sys.maxsize


class Device(ABC):
    """A place where arrays live and operations run. `samebits.device` gives one."""

    name: str
    adapter: Adapter | None = None
    _largest = host_memory()

    @property
    def arithmetic(self) -> str:
        """The arithmetic in use."""
        return "reference"

    def synchronize(self) -> None:  # noqa: B027
        """Waits for the work asked for so far. Reading an array does that too."""

    def __repr__(self) -> str:
        return f"<samebits device {self.name}, {self.arithmetic}>"

    def _admit(self, words: int) -> None:
        """Refuses an array that cannot fit, before any work is spent on it."""
        if 4 * words > self._largest:
            raise DeviceError(
                f"{self.name} cannot hold an array of {4 * words:,} bytes: its largest is "
                f"{self._largest:,}. Split the work into smaller arrays, or use another device"
            )

    @abstractmethod
    def _store(self, values: NDArray[Any]) -> Any:
        """Takes a copy of the values, in row-major order."""

    @abstractmethod
    def _load(self, x: Value) -> NDArray[Any]:
        """A fresh copy of the values."""

    @abstractmethod
    def _compute(self, name: str, operands: Sequence[Value], options: Mapping[str, Any]) -> Any:
        """Runs the operation of that name, on checked arguments none of which is empty."""


class CpuDevice(Device):
    """The reference. Its data are NumPy arrays, which nothing writes to."""

    name = "cpu"

    def _store(self, values: NDArray[Any]) -> NDArray[Any]:
        return values.copy()

    def _load(self, x: Value) -> NDArray[Any]:
        return np.array(x._data).reshape(x.shape)

    def _compute(self, name: str, operands: Sequence[Value], options: Mapping[str, Any]) -> Any:
        return on_cpu(name, [x._data.reshape(x.shape) for x in operands], options)


def on_cpu(name: str, values: Sequence[NDArray[Any]], options: Mapping[str, Any]) -> NDArray[Any]:
    """The reference's result for an operation as `Device._compute` names it."""
    if name == "sha256_record":
        return ops.sha256_record(values[0].tobytes()[: options["length"]])
    try:
        return np.asarray(getattr(ops, name)(*values, **options))
    except MemoryError as error:
        raise DeviceError(f"the cpu is out of memory in {name}: {error}") from None
