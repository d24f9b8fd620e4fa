"""The device that runs the kernels on a WebGPU adapter."""

import math
import warnings
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any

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
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.program import BINDING_WORDS, Program, Tensor
from samebits.reference.shapes import Shape

_PROGRAMS_KEPT = 512

# Uploads up to this size, such as the 2 of `x * 2`, are remembered and not sent again.
_SMALL_BYTES = 64
_SMALL_KEPT = 256

Signature = tuple[tuple[Shape, np.dtype[Any]], ...]


@dataclass(slots=True)
class Storage:
    """An array's words. Arrays never change, so what one `survey` finds holds for good."""

    words: Lease
    survey: Lease | None = None


class GpuDevice(Device):
    """Beside the library's operations, it runs whole programs: see `compile`."""

    adapter: Adapter

    def __init__(
        self, stream: Stream, arithmetic: Arithmetic, binding_words: int = BINDING_WORDS
    ) -> None:
        self.adapter = stream.runner.adapter
        self.name = self.adapter.name
        self._stream = stream
        self._arithmetic = arithmetic
        self._binding_words = binding_words
        self._largest = stream.pool.largest
        self._untested = set(selftest.TRIALS if arithmetic == "auto" else ())
        self._executable = lru_cache(_PROGRAMS_KEPT)(self._build)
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

    def program(self, operations: Iterable[str] = tuple(selftest.TRIALS)) -> Program:
        """An empty program, in the arithmetic that these operations are found fit for."""
        with self._stream.lock:
            for name in operations:
                if name in self._untested:
                    self._test(name)
            return Program(self._arithmetic, binding_words=self._binding_words)

    def _test(self, name: str) -> None:
        trial = GpuDevice(self._stream, self._arithmetic)
        trial._untested.clear()
        failure = selftest.failure(trial, name)
        trial._executable.cache_clear()
        if failure is None:
            self._untested.remove(name)
        elif self._arithmetic == "soft":
            raise DeviceError(
                f"{self.name} cannot give the right bits even in integers: {failure}. "
                'Use another device, such as "cpu", and report this driver'
            )
        else:
            self._arithmetic, self._untested = "soft", set(selftest.TRIALS)
            self._executable.cache_clear()
            warnings.warn(
                f"{self.name} failed the self-test, so it will work in the slower `soft` "
                f"arithmetic: {failure}",
                RuntimeWarning,
                stacklevel=1,
            )
            self._test(name)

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
            executable, size = self._executable(name, signature, tuple(options.items()))
            result = self._stream.pool.lease(size)
            executable.run([*[x._data.words for x in operands], result])
        return Storage(result)

    def _build(
        self, name: str, signature: Signature, options: tuple[tuple[str, Any], ...]
    ) -> tuple[Executable, int]:
        program = self.program([name])
        operands = [program.input(shape, WORD_TYPES[dtype]) for shape, dtype in signature]
        result = lower(program, name, operands, dict(options))
        external = [tensor.buffer for tensor in (*operands, result)]
        return Executable(self._stream, program, external), 4 * math.prod(result.shape)
