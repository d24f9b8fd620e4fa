"""The devices whose data are NumPy arrays."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits import cpu
from samebits.cpu import memory
from samebits.errors import DeviceError
from samebits.graph.evaluation import Evaluator
from samebits.graph.nodes import Graph
from samebits.runtime.device import Data, Device, Held, Runnable


class HostDevice(Device):
    def __init__(self, name: str, evaluator: Callable[[Graph], Evaluator]) -> None:
        super().__init__()
        self.name, self._evaluator = name, evaluator

    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Data:
        data = memory.empty(values.shape, values.dtype)  # Aligned, for vector loads.
        np.copyto(data, values)
        return data

    def _load(self, x: Held) -> NDArray[Any]:
        self._admit(x._layout.size, x._dtype)
        return x._layout.read(x._data).copy()

    def _runnable(self, graph: Graph) -> Runnable:
        evaluate = self._evaluator(graph)

        def run(inputs: Sequence[Data]) -> Sequence[Data]:
            try:
                return evaluate(inputs)
            except MemoryError as error:
                raise DeviceError(f"{self.name} is out of memory: {error}") from None

        return run


# NumPy, one operation at a time: the definition of every result.
REFERENCE = HostDevice("reference", Evaluator)
CPU = HostDevice("cpu", cpu.evaluator)
