"""A computation written once, which gives both its plan and the CPU reference's answer."""

import itertools
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.kernels import ops as kernels
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.program import BINDING_WORDS, Program, Tensor
from samebits.plan import Contract, Result, Word, WordType
from samebits.reference import ops as reference
from samebits.suite.case import Answer, Case, Checkpoint

_TYPES: dict[str, WordType] = {"float32": "f32", "uint32": "u32", "int32": "i32"}
_CONTRACTS: dict[Arithmetic, Contract] = {
    "soft": "integer",
    "pinned": "pinned",
    "auto": "pinned",
    "native": "control",
}


@dataclass(frozen=True)
class Value:
    """A tensor of the plan, and the means to work out on the CPU what it should hold."""

    tensor: Tensor
    host: Callable[[], NDArray[Any]]

    def reshape(self, *shape: int) -> "Value":
        return Value(self.tensor.reshape(*shape), lambda: self.host().reshape(shape))


Operand = Value | NDArray[Any] | float
Place = tuple[Value, int]


class Twin:
    """`twin("softmax", x)` appends the kernel's dispatches, and defers the reference's work."""

    def __init__(self, program: Program) -> None:
        self.program = program
        self.steps: list[tuple[Checkpoint, Value]] = []
        self.status: dict[str, Place] = {}

    def given(self, operand: Operand) -> Value:
        if isinstance(operand, Value):
            return operand
        array = operand if isinstance(operand, np.ndarray) else np.array(operand, np.float32)
        tensor = self.program.input(array.shape, _TYPES[array.dtype.name], array.tobytes())
        return Value(tensor, lambda: array)

    def __call__(
        self,
        name: str,
        *operands: Operand,
        expect: Callable[..., NDArray[Any]] | None = None,
        how: Mapping[str, Any] | None = None,
        **options: Any,
    ) -> Value:
        """`how` has options for the kernel alone. `expect` stands in for a reference of `name`."""
        values = [self.given(operand) for operand in operands]
        kernel, function = getattr(kernels, name), expect or getattr(reference, name)
        tensor = kernel(self.program, *(v.tensor for v in values), **options, **how or {})
        value = Value(tensor, cache(lambda: function(*(v.host() for v in values), **options)))
        last = len(self.program.dispatches) - 1
        self.steps.append((Checkpoint(name, last, tensor.buffer, tensor.type), value))
        return value


Outputs = Value | Mapping[str, Value]


@dataclass(frozen=True)
class Row:
    """A computation and the arithmetics that it runs in. With none, it has one case: its own name.

    Rows that are other ways to one result name it in `same_as`, and so share its output pin.
    """

    name: str
    compute: Callable[[Twin], Outputs]
    arithmetics: tuple[Arithmetic, ...] = ()
    same_as: str | None = None
    subgroups: bool = False
    binding_words: int = field(default=BINDING_WORDS, repr=False)

    def cases(self) -> list[Case]:
        named = [replace(self.case(a), name=f"{self.name}/{a}") for a in self.arithmetics]
        return named or [self.case("soft")]

    def case(self, arithmetic: Arithmetic) -> Case:
        twin = Twin(Program(arithmetic, subgroups=self.subgroups, binding_words=self.binding_words))
        given = self.compute(twin)
        outputs = {"output": given} if isinstance(given, Value) else given
        words = {key: Word(v.tensor.buffer, 4 * at) for key, (v, at) in twin.status.items()}
        plan = twin.program.plan({name: value.tensor for name, value in outputs.items()}, **words)

        @cache
        def answer() -> Answer:
            status = {"count": sum(value.tensor.size for value in outputs.values())}
            status |= {key: int(v.host()[at]) for key, (v, at) in twin.status.items()}
            result = Result(_bytes(*outputs.values()), **status)
            return Answer(result, _bytes(*(value for _, value in twin.steps)))

        checkpoints = tuple(checkpoint for checkpoint, _ in twin.steps)
        row = self.same_as or self.name
        return Case(self.name, row, _CONTRACTS[arithmetic], plan, answer, checkpoints)


def numbered(*values: Value) -> dict[str, Value]:
    return dict(zip(map("output-{}".format, itertools.count(1)), values, strict=False))


def _bytes(*values: Value) -> tuple[bytes, ...]:
    return tuple(value.host().tobytes() for value in values)
