"""The device behind `record`: it traces, and has the CPU work out each value as it goes."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from samebits.arrays.array import Array
from samebits.dtypes import DType
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import CONSTANT, INPUT, Primitive, Ref
from samebits.kernels.planning import plan_of
from samebits.plan import Plan, Result
from samebits.runtime.device import Data, Device, Held
from samebits.runtime.host import CPU
from samebits.runtime.tracing import TracingDevice

_GIVEN = INPUT, CONSTANT


@dataclass(frozen=True)
class _Recorded:
    node: int
    values: NDArray[Any]


class Recorder(TracingDevice):
    """Once it is closed, its arrays can still be read, and it computes as the CPU does."""

    name = "record"

    def __init__(self) -> None:
        super().__init__()
        self.read_back = False
        self._inputs: list[tuple[str, bytes]] = []
        self._stored: dict[tuple[DType, bytes], Data] = {}

    @property
    def arithmetic(self) -> str:
        return "soft"

    def input(self, name: str, values: NDArray[Any]) -> Array:
        """An array whose buffer has this name."""
        data = None
        if values.size:
            node = self.tracer.view(dense((values.size,)), values.dtype).node
            data = _Recorded(node, CPU._store(values))
            self._inputs.append((name, values.tobytes()))
        return Array(self, data, dense(values.shape), values.dtype)

    def finish(self, outputs: Mapping[str, Array]) -> tuple[Plan, Result]:
        """What leads to these outputs as a plan, and what it must give."""
        for name, x in outputs.items():
            if x._device is not self or x._data is None or self._is_given(x):
                raise InputError(
                    f"the output {name!r} is empty, or no operation computed it, so a run would "
                    "prove nothing about it: return only results of the library's operations"
                )
        graph = self.tracer.graph([self.ref(x) for x in outputs.values()])
        plan = plan_of(graph, "soft", self._inputs, list(outputs))
        return plan, Result.of([x._layout.read(x._data.values).tobytes() for x in outputs.values()])

    def adopt(self, x: Held, home: Device) -> tuple[Data, Layout]:
        values = home._load(x)
        return self._store(values), dense(values.shape)

    def ref(self, x: Held) -> Ref:
        return Ref(x._data.node, x._layout, x._dtype)

    def _is_given(self, x: Held) -> bool:
        """Whether it is data as that was stored, at most in another shape."""
        node = self.tracer.nodes[x._data.node]
        return node.primitive in _GIVEN and node.is_all_of(x._layout)

    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Data:
        if not self._open:
            return _Recorded(-1, CPU._store(values))
        key = values.dtype, values.tobytes()
        if key not in self._stored:
            self._stored[key] = _Recorded(super()._store(values), CPU._store(values))
        return self._stored[key]

    def _load(self, x: Held) -> NDArray[Any]:
        self.read_back |= self._open and self.tracer.nodes[x._data.node].primitive not in _GIVEN
        return CPU._load(_on_cpu(x))

    def _apply(
        self, primitive: Primitive, operands: Sequence[Held], options: Mapping[str, Any]
    ) -> tuple[Data, Layout, DType]:
        held = list(map(_on_cpu, operands))
        values, layout, dtype = CPU._apply(primitive, held, options)
        node = super()._apply(primitive, operands, options)[0] if self._open else -1
        return _Recorded(node, values), layout, dtype


def _on_cpu(x: Held) -> Array:
    return Array(CPU, x._data.values, x._layout, x._dtype)
