"""What every device does."""

import os
import sys
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from functools import lru_cache
from operator import attrgetter
from typing import Any, Protocol

from numpy.typing import NDArray

from samebits.adapter import Adapter
from samebits.dtypes import DType
from samebits.errors import DeviceError
from samebits.graph.layout import Layout
from samebits.graph.nodes import Graph, Options, Primitive
from samebits.graph.tracing import Tracer

_CALLS_KEPT = 512

_VIEW, _DATA = attrgetter("_layout", "_dtype"), attrgetter("_data")

# Whatever a device makes to hold a run of elements. It never changes, unless it is donated.
Data = Any

# A graph that is ready to run: from the data of its inputs to those of its outputs.
Runnable = Callable[[Sequence[Data]], Sequence[Data]]


class Held(Protocol):
    """An array as a device sees it: a view of some data."""

    _data: Data
    _layout: Layout
    _dtype: DType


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

    def __init__(self) -> None:
        self._call = lru_cache(_CALLS_KEPT)(self._prepare_call)

    @property
    def arithmetic(self) -> str:
        """The arithmetic in use."""
        return "reference"

    def synchronize(self) -> None:  # noqa: B027
        """Waits for the work asked for so far. Reading an array does that too."""

    def trim(self) -> None:  # noqa: B027
        """Gives idle memory back."""

    def __repr__(self) -> str:
        return f"<samebits device {self.name}, {self.arithmetic}>"

    def _admit(self, size: int, dtype: DType) -> None:
        """Refuses an array that cannot fit, before any work is spent on it."""
        if size * dtype.itemsize > self._largest:
            raise DeviceError(
                f"{self.name} cannot hold an array of {size * dtype.itemsize:,} bytes: its largest "
                f"is {self._largest:,}. Split the work into smaller arrays, or use another device"
            )

    def _apply(
        self, primitive: Primitive, operands: Sequence[Held], options: Mapping[str, Any]
    ) -> tuple[Data, Layout, DType]:
        """An eager call, which is a graph of one node."""
        run, layout, dtype = self._call(primitive, tuple(options.items()), *map(_VIEW, operands))
        return run(list(map(_DATA, operands)))[0], layout, dtype

    def _prepare_call(
        self, primitive: Primitive, options: Options, *views: tuple[Layout, DType]
    ) -> tuple[Runnable, Layout, DType]:
        tracer = Tracer()
        result = tracer(primitive, *[tracer.view(*view) for view in views], **dict(options))
        return self._prepare(tracer.graph([result])), result.layout, result.dtype

    def _prepare(self, graph: Graph) -> Runnable:
        for node in graph.nodes:
            self._admit(node.size, node.dtype)
        return self._runnable(graph)

    @abstractmethod
    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Data:
        """Takes a copy of the values, in row-major order. Equal ones may be `shared`."""

    @abstractmethod
    def _load(self, x: Held) -> NDArray[Any]:
        """A fresh, row-major copy of the values."""

    @abstractmethod
    def _runnable(self, graph: Graph) -> Runnable: ...
