"""The device that runs the kernels on a WebGPU adapter."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import lru_cache, partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.adapter import Adapter
from samebits.dtypes import DType
from samebits.errors import DeviceError
from samebits.graph.layout import Layout
from samebits.graph.nodes import Graph, Primitive
from samebits.graph.tracing import COPY
from samebits.kernels.kernel import Arithmetic
from samebits.kernels.lowering import lower
from samebits.kernels.program import (
    BINDING_WORDS,
    NO_HEADROOM,
    Derivation,
    Headroom,
    Program,
    Strided,
    Tensor,
)
from samebits.plan import Plan
from samebits.runtime.device import Device, Held, Runnable
from samebits.runtime.executable import Executable
from samebits.runtime.memory import Lease, Memory
from samebits.runtime.selftest import SelfTest
from samebits.runtime.stopwatch import Stopwatch
from samebits.runtime.stream import Stream

# Kernels take an array's strides as 32-bit words.
_MOST_ELEMENTS = 2**32 - 1

# The widest binding of a product's factor, 1 GiB. No offset in it nears a signed word's limit.
_MOST_FACTOR_WORDS = 1 << 28

# Uploads up to this size, such as the 2 of `x * 2`, are remembered and not sent again.
_SMALL_BYTES = 64
_SMALL_KEPT = 256

# Fills a program, and returns the tensors that a run takes and those that it gives.
Describe = Callable[[Program], tuple[Sequence[Tensor], Sequence[Tensor]]]


def _headroom_of(adapter: Adapter) -> Headroom:
    """NVIDIA gives an invocation 255 registers. Other GPUs have not been measured."""
    words = min(adapter.limits["maxStorageBufferBindingSize"] // 4, _MOST_FACTOR_WORDS)
    return Headroom(words, registers=adapter.vendor == "NVIDIA")


class GpuDevice(Device):
    adapter: Adapter

    def __init__(
        self, stream: Stream, arithmetic: Arithmetic, binding_words: int = BINDING_WORDS
    ) -> None:
        super().__init__()
        self.adapter = stream.runner.adapter
        self.name = self.adapter.name
        self._stream = stream
        self._binding_words = binding_words
        self._headroom = (
            _headroom_of(self.adapter) if binding_words == BINDING_WORDS else NO_HEADROOM
        )
        self._largest = min(stream.pool.largest, 4 * _MOST_ELEMENTS)
        self._small = lru_cache(_SMALL_KEPT)(stream.constant)
        self._deriver = lru_cache(_SMALL_KEPT)(self._prepare_derivation)
        self._stopwatch: Stopwatch | None = None
        self._selftest = SelfTest(self._run_plan, arithmetic)

    @property
    def arithmetic(self) -> Arithmetic:
        """The arithmetic in use: "auto" becomes "soft" on an adapter that fails the self-test."""
        return self._selftest.arithmetic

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

    def stopwatch(self, work: Callable[[], object]) -> Stopwatch:
        """Does the work twice, since the first time may do more, and keeps the second's."""
        with self._stream.lock:
            work()
            stopwatch = self._stopwatch = Stopwatch(self._stream)
            try:
                work()
            finally:
                self._stopwatch = None
        return stopwatch

    def _admit(self, size: int, dtype: DType) -> None:
        super()._admit(size, dtype)
        if size > _MOST_ELEMENTS:
            raise DeviceError(f"{self.name} cannot hold an array of 2^32 elements: split it")

    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Lease:
        with self._stream.lock:
            if shared and values.nbytes <= _SMALL_BYTES:
                return self._small(values.tobytes())
            data = np.ascontiguousarray(values).reshape(-1).view(np.uint8)
            if len(data) % 4:
                data = np.pad(data, (0, -len(data) % 4))
            words = self._stream.pool.lease(len(data))
            self._stream.write(words.block, data)
        return words

    def _load(self, x: Held) -> NDArray[Any]:
        lease, layout, dtype = x._data, x._layout, x._dtype
        if not layout.is_dense:
            lease, layout, _ = self._apply(COPY, [x], {})
        start, size = layout.offset * dtype.itemsize, layout.size * dtype.itemsize
        data = np.empty(-(-(start % 4 + size) // 4) * 4, np.uint8)
        with self._stream.lock:
            self._stream.read(lease.block, data, start - start % 4)
        return data[start % 4 :][:size].view(dtype).reshape(layout.shape)

    def _runnable(self, graph: Graph) -> Runnable:
        def describe(program: Program) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
            lowered = lower(program, graph, lasting=True)
            return lowered.inputs, lowered.outputs

        return self._build(describe, frozenset(node.primitive for node in graph.nodes))

    def _prepare_derivation(
        self, derivation: Derivation, x: Strided, primitives: frozenset[Primitive]
    ) -> Runnable:
        def describe(program: Program) -> tuple[Sequence[Tensor], Sequence[Tensor]]:
            tensor = program.input(x.tensor.shape, x.tensor.dtype)
            return [tensor], [derivation(program, Strided(tensor, x.layout))]

        return self._build(describe, primitives)

    def _build(self, describe: Describe, primitives: frozenset[Primitive]) -> Runnable:
        with self._stream.lock:
            program, inputs, outputs = self._tested(describe, primitives)
            external = [x.buffer for x in (*inputs, *program.derived.values(), *outputs)]
            places = {name: at for at, name in enumerate(dict.fromkeys(external))}
            executable = Executable(self._stream, program, list(places))
        derived = [
            (places[x.tensor.buffer], _key(make, x.layout), make, _unnamed(x))
            for make, x in program.derived
        ]
        # An output that has overwritten an input needs no memory of its own.
        first, lock, pool = len(inputs) + len(derived), self._stream.lock, self._stream.pool
        sizes = {places[x.buffer]: pool.block_size(4 * x.words) for x in outputs}
        fresh = [sizes[at] for at in range(first, len(places))]
        results = [places[x.buffer] for x in outputs]
        overwritten = [at for at in results if at < first]

        def run(given: Sequence[Lease]) -> list[Lease]:
            leases = list(given)
            with lock:
                for at, key, make, x in derived:
                    known = leases[at].derived = leases[at].derived or {}
                    if key not in known:
                        (known[key],) = self._deriver(make, x, primitives)([leases[at]])
                    leases.append(known[key])
                for at in overwritten:
                    leases[at].derived = None
                leases += map(pool.take, fresh)
                executable.run(leases, self._stopwatch)
            return [leases[at] for at in results]

        return run

    def _tested(
        self, describe: Describe, primitives: frozenset[Primitive]
    ) -> tuple[Program, Sequence[Tensor], Sequence[Tensor]]:
        """A program whose modules pass the self-test. If they fail, it is described in `soft`."""
        program = Program(
            self.arithmetic, binding_words=self._binding_words, headroom=self._headroom
        )
        inputs, outputs = describe(program)
        promised = self.arithmetic in ("auto", "soft")
        if not (failure := promised and self._selftest.failure(program, primitives)):
            return program, inputs, outputs
        if self.arithmetic == "soft":
            raise DeviceError(
                f"{self.name} cannot give the right bits even in integers: {failure}. "
                'Use another device, such as "cpu", and report this driver'
            )
        self._call.cache_clear()
        self._selftest = SelfTest(self._run_plan, "soft")
        warnings.warn(
            f"{self.name} failed the self-test, so it will work in the slower `soft` "
            f"arithmetic: {failure}",
            RuntimeWarning,
            stacklevel=1,
        )
        return self._tested(describe, primitives)

    def _run_plan(self, plan: Plan) -> Sequence[bytes]:
        run = partial(self._stream.runner.run, plan, plan.result_buffers())
        return plan.result(self._stream.sheltered(run)).outputs


def _unnamed(x: Strided) -> Strided:
    return x._replace(tensor=replace(x.tensor, buffer=""))


def _key(derivation: Derivation, layout: Layout) -> frozenset[object]:
    """A set remembers its hash, which a tuple works out afresh for each lookup."""
    return frozenset([(derivation, layout)])
