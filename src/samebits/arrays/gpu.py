"""The device that runs the kernels on a WebGPU adapter."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any, TypeVar

import numpy as np
from numpy.typing import DTypeLike, NDArray

from samebits.adapter import Adapter
from samebits.arrays import selftest
from samebits.arrays.base import Device, Value
from samebits.arrays.executable import Compiled, Executable
from samebits.arrays.lowering import WORD_TYPES, lower
from samebits.arrays.memory import Lease, Memory
from samebits.arrays.stream import Stream
from samebits.arrays.tape import Tape
from samebits.errors import DeviceError
from samebits.kernels import ops
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.program import BINDING_WORDS, Program, Tensor
from samebits.reference.shapes import Shape

_PROGRAMS_KEPT = 512

# Kernels take an array's strides as 32-bit words.
_MOST_WORDS = 2**32 - 1

# Uploads up to this size, such as the 2 of `x * 2`, are remembered and not sent again.
_SMALL_BYTES = 64
_SMALL_KEPT = 256

T = TypeVar("T")
Signature = tuple[tuple[Shape, np.dtype[Any]], ...]


@dataclass(slots=True)
class Storage:
    """An array's words. They never change, so what a survey finds in them holds for good.

    `surveys` are by the shape that the words were read in, and whether by columns.
    """

    words: Lease
    surveys: dict[tuple[Shape, bool], Lease] = field(default_factory=dict)


@dataclass(frozen=True)
class _Operation:
    """It binds the operands, the result of `size` bytes, and if `surveyed` the two surveys."""

    executable: Executable
    size: int
    surveyed: bool


class GpuDevice(Device):
    """Beside the library's operations, it runs whole programs: see `build` and `compile`."""

    adapter: Adapter

    def __init__(
        self, stream: Stream, arithmetic: Arithmetic, binding_words: int = BINDING_WORDS
    ) -> None:
        self.adapter = stream.runner.adapter
        self.name = self.adapter.name
        self._stream = stream
        self._arithmetic = arithmetic
        self._binding_words = binding_words
        self._largest = min(stream.pool.largest, 4 * _MOST_WORDS)
        self._testing = arithmetic == "auto"
        self._passed: set[str | selftest.Trial] = set()
        self._operation = lru_cache(_PROGRAMS_KEPT)(self._prepare)
        self._small = lru_cache(_SMALL_KEPT)(stream.constant)

    @property
    def arithmetic(self) -> Arithmetic:
        """The arithmetic in use: "auto" becomes "soft" on an adapter that fails the self-test."""
        return self._arithmetic

    def synchronize(self) -> None:
        with self._stream.lock:
            self._stream.wait()

    def memory(self) -> Memory:
        """The bytes of the adapter's memory that samebits uses."""
        with self._stream.lock:
            return self._stream.pool.memory()

    def trim(self) -> None:
        """Gives idle memory back to the driver, and measures the peak afresh."""
        with self._stream.lock:
            self._stream.pool.trim()

    def tape(self, work: Callable[[], object]) -> Tape:
        """Does the work twice, since the first time may do more, and keeps the second's."""
        with self._stream.lock:
            work()
            tape = self._stream.tape = Tape(self._stream)
            try:
                work()
            finally:
                self._stream.tape = None
        return tape

    def build(self, describe: Callable[[Program], T]) -> tuple[Program, T]:
        """A program that `describe` has filled, and what that returned.

        If the program's modules fail the self-test, it is described once more, in `soft`.
        """
        with self._stream.lock:
            program = Program(self._arithmetic, binding_words=self._binding_words)
            described = describe(program)
            failure = self._test(program) if self._testing else None
            if failure is None:
                return program, described
            if self._arithmetic == "soft":
                raise DeviceError(
                    f"{self.name} cannot give the right bits even in integers: {failure}. "
                    'Use another device, such as "cpu", and report this driver'
                )
            self._arithmetic = "soft"
            self._passed.clear()
            self._operation.cache_clear()
            warnings.warn(
                f"{self.name} failed the self-test, so it will work in the slower `soft` "
                f"arithmetic: {failure}",
                RuntimeWarning,
                stacklevel=1,
            )
            return self.build(describe)

    def _test(self, program: Program) -> str | None:
        new = [module for module in program.modules if module not in self._passed]
        for trial in selftest.trials_for(new, self._arithmetic) if new else ():
            if trial not in self._passed:
                subject = GpuDevice(self._stream, self._arithmetic)
                subject._testing = False
                failure = trial.failure(subject)
                subject._operation.cache_clear()
                if failure:
                    return failure
                self._passed.add(trial)
        self._passed.update(new)
        return None

    def compile(self, program: Program, given: Mapping[Tensor, Lease]) -> Compiled:
        """Binds a program once, to be run many times.

        `given` has the memory of every tensor that is written or read from outside. The other
        buffers are temporaries, and share memory wherever their lives do not overlap.
        """
        with self._stream.lock:
            return Compiled(self._stream, program, {t.buffer: m for t, m in given.items()})

    def allocate(self, words: int) -> Lease:
        """Memory with any contents, which is freed when the lease is deleted."""
        with self._stream.lock:
            return self._stream.pool.lease(4 * words)

    def upload(self, values: NDArray[Any]) -> Lease:
        memory = self.allocate(values.size)
        self.write(memory, values)
        return memory

    def write(self, memory: Lease, values: NDArray[Any], at: int = 0) -> None:
        """Copies 32-bit values to the word `at`, after all the work so far."""
        with self._stream.lock:
            self._stream.write(memory.block, np.ascontiguousarray(values), 4 * at)

    def read(self, memory: Lease, shape: Shape, dtype: DTypeLike, at: int = 0) -> NDArray[Any]:
        """Waits for all the work so far, and copies 32-bit values from the word `at`."""
        values = np.empty(shape, dtype)
        with self._stream.lock:
            self._stream.read(memory.block, values, 4 * at)
        return values

    def _store(self, values: NDArray[Any]) -> Storage:
        if values.nbytes > _SMALL_BYTES:
            return Storage(self.upload(values))
        with self._stream.lock:
            return Storage(self._small(values.tobytes()))

    def _load(self, x: Value) -> NDArray[Any]:
        return self.read(x._data.words, x.shape, x.dtype)

    def _compute(self, name: str, operands: Sequence[Value], options: Mapping[str, Any]) -> Storage:
        signature = tuple([(x.shape, x.dtype) for x in operands])
        with self._stream.lock:
            operation = self._operation(name, signature, tuple(options.items()))
            surveys = []
            if operation.surveyed:
                surveys = [self._survey(operands[0], False), self._survey(operands[1], True)]
            result = self._stream.pool.lease(operation.size)
            operation.executable.run([*[x._data.words for x in operands], result, *surveys])
        return Storage(result)

    def _survey(self, x: Value, columns: bool) -> Lease:
        known: dict[tuple[Shape, bool], Lease] = x._data.surveys
        if (x.shape, columns) not in known:
            known[x.shape, columns] = self._compute("survey", [x], {"columns": columns}).words
        return known[x.shape, columns]

    def _prepare(
        self, name: str, signature: Signature, options: tuple[tuple[str, Any], ...]
    ) -> _Operation:
        def describe(program: Program) -> tuple[list[Tensor], list[Tensor]]:
            operands = [program.input(shape, WORD_TYPES[dtype]) for shape, dtype in signature]
            arguments, surveys = dict(options), []
            if name == "matmul":
                for x, columns in zip(operands, (False, True), strict=True):
                    surveys.append(program.input(ops.survey_shape(x.shape, columns=columns), "u32"))
                arguments["surveys"] = tuple(surveys)
            return [*operands, lower(program, name, operands, arguments)], surveys

        program, (tensors, surveys) = self.build(describe)
        bound = {b.buffer for dispatch in program.dispatches for b in dispatch.bindings}
        surveyed = any(survey.buffer in bound for survey in surveys)
        external = [tensor.buffer for tensor in tensors + (surveys if surveyed else [])]
        return _Operation(
            Executable(self._stream, program, external), 4 * tensors[-1].size, surveyed
        )
