"""The device that computes nothing, and writes down what it is asked."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, Self

from numpy.typing import NDArray

from samebits.dtypes import DType
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Graph, Primitive, Ref
from samebits.graph.tracing import Tracer
from samebits.runtime import choosing
from samebits.runtime.device import Data, Device, Held, Runnable


class TracingDevice(Device):
    """An array's data is a node of `tracer`. One from another device becomes an input.

    `captured` has the data of those inputs, in order. `homes` has the devices that they are on, and
    `asked` those that the traced function named.
    """

    name = "trace"

    def __init__(self) -> None:
        super().__init__()
        self.tracer = Tracer()
        self.captured: list[Data] = []
        self.homes: dict[Device, None] = {}
        self.asked: dict[Device | str, None] = {}
        self._adopted: dict[tuple[int, int], int] = {}
        self._open = False

    @contextmanager
    def open(self) -> Iterator[Self]:
        """Takes all the work of this thread, wherever its operands are."""
        token, self._open = tracing.set(self), True
        try:
            yield self
        finally:
            self._open = False
            tracing.reset(token)

    def asked_for(self, device: Device | str | None) -> Self:
        if device is not None and device is not self:
            self.asked[device] = None
        return self

    def home(self) -> Device:
        """The first device that the function named, or else the default one."""
        first = next(iter(self.asked), "auto")
        return first if isinstance(first, Device) else choosing.device(first)

    def adopt(self, x: Held, home: Device) -> tuple[Data, Layout]:
        """The data and the view that stand here for an array of another device."""
        if isinstance(home, TracingDevice):
            values = home._load(x)
            return self._store(values), dense(values.shape)
        key = id(x._data), x._layout.reach[1]
        if key not in self._adopted:
            self._adopted[key] = self.tracer.view(x._layout, x._dtype).node
            self.captured.append(x._data)
            self.homes[home] = None
        return self._adopted[key], x._layout

    def ref(self, x: Held) -> Ref:
        return Ref(x._data, x._layout, x._dtype)

    def _require_open(self) -> None:
        if not self._open:
            raise InputError(
                "this array was made while sb.compile traced a function, and has no values: "
                "return it from the function, alone or in a list, tuple or dict, and use what the "
                "call gives"
            )

    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Data:
        self._require_open()
        return self.tracer.constant(values).node

    def _load(self, x: Held) -> NDArray[Any]:
        self._require_open()
        raise InputError(
            "an array has no values while sb.compile traces a function, so it cannot be read, "
            "compared with ==, hashed or branched on there: return it, and read it outside"
        )

    def _apply(
        self, primitive: Primitive, operands: Sequence[Held], options: Mapping[str, Any]
    ) -> tuple[Data, Layout, DType]:
        self._require_open()
        return self.tracer(primitive, *map(self.ref, operands), **options)

    def _runnable(self, graph: Graph) -> Runnable:
        self._require_open()
        raise InputError("a trace runs no graph: name a real device")


tracing: ContextVar[TracingDevice | None] = ContextVar("tracing", default=None)
