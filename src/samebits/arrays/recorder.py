"""The device behind `record`: it builds one program, and has the reference work out each value."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.base import Device, Value, on_cpu
from samebits.arrays.lowering import WORD_TYPES, lower
from samebits.errors import InputError
from samebits.kernels.program import Program, Tensor
from samebits.plan import Plan, Result


@dataclass(frozen=True)
class _Traced:
    values: NDArray[Any]
    tensor: Tensor
    computed_by: Program | None


class Recorder(Device):
    """After `finish`, its arrays can still be read, and it computes as the cpu does."""

    name = "record"

    def __init__(self) -> None:
        self.read_back = False
        self._program = Program("soft")
        self._stored: dict[bytes, Tensor] = {}
        self._finished = False

    @property
    def arithmetic(self) -> str:
        return "soft"

    def finish(self, outputs: Mapping[str, Value]) -> tuple[Plan, Result]:
        """The dispatches so far as a plan with these outputs, and what it must give."""
        self._finished = True
        for name, x in outputs.items():
            if not isinstance(x._data, _Traced) or x._data.computed_by is not self._program:
                raise InputError(
                    f"the output {name!r} is empty, or no operation computed it, so a run would "
                    "prove nothing about it: return only results of the library's operations"
                )
        plan = self._program.plan({name: _tensor(x) for name, x in outputs.items()})
        values = [x._data.values for x in outputs.values()]
        return plan, Result(tuple(x.tobytes() for x in values), sum(x.size for x in values))

    def _store(self, values: NDArray[Any]) -> _Traced:
        contents = values.tobytes()
        if contents not in self._stored:
            self._stored[contents] = self._program.input(values.shape, contents=contents)
        return _Traced(np.frombuffer(contents, values.dtype), self._stored[contents], None)

    def _load(self, x: Value) -> NDArray[Any]:
        self.read_back |= x._data.computed_by is not None
        return np.array(x._data.values).reshape(x.shape)

    def _compute(self, name: str, operands: Sequence[Value], options: Mapping[str, Any]) -> _Traced:
        values = on_cpu(name, [x._data.values.reshape(x.shape) for x in operands], options)
        program = Program("soft") if self._finished else self._program
        tensor = lower(program, name, [_tensor(x) for x in operands], options)
        return _Traced(values, tensor, program)


def _tensor(x: Value) -> Tensor:
    tensor: Tensor = replace(x._data.tensor, shape=x.shape, type=WORD_TYPES[x.dtype])
    return tensor
