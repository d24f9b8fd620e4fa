"""A program: dispatches over named buffers, to be frozen as a plan or run on a live device."""

from __future__ import annotations

import math
import struct
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from samebits.dtypes import FLOAT32, INT32, UINT32, DType, words_of
from samebits.graph.layout import Layout, dense
from samebits.kernels.kernel import Arithmetic, Kernel
from samebits.plan import (
    BINDING_ALIGNMENT,
    WIDE_SUBGROUPS,
    Binding,
    Buffer,
    Dispatch,
    Module,
    Output,
    Plan,
    Word,
    WordType,
)
from samebits.scalar.function import Function

# WebGPU's default limits. Every plan keeps to them, so a browser can run what a host runs.
BINDING_WORDS = (128 << 20) // 4
MAX_WORKGROUPS = 65535
ALIGNMENT_WORDS = BINDING_ALIGNMENT // 4

# Mesa 22.3 silently leaves every loop once an invocation has made 65535 iterations in all. Kernels
# are given no more work in one dispatch than this many iterations.
LOOP_BUDGET = 40000

# All uniforms are in one buffer. It starts with the 1 and −0 that the pinned arithmetic reads.
PARAMS = "params"
_OPAQUE = struct.pack("<4I", 0x3F800000, 0x80000000, 0, 0)

_WORD_TYPES: dict[DType, WordType] = {FLOAT32: "f32", INT32: "i32"}


@dataclass(frozen=True)
class Tensor:
    """A row-major array, `start` words into a buffer."""

    buffer: str
    shape: tuple[int, ...]
    dtype: DType = FLOAT32
    start: int = 0

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def words(self) -> int:
        return words_of(self.size, self.dtype)

    @property
    def type(self) -> WordType:
        """What a plan calls its words. Any type that is not one word wide is `u32` there."""
        return _WORD_TYPES.get(self.dtype, "u32")

    @property
    def whole(self) -> Strided:
        return Strided(self, dense(self.shape))

    def reshape(self, *shape: int) -> Tensor:
        return replace(self, shape=shape)


class Strided(NamedTuple):
    """A view of a tensor."""

    tensor: Tensor
    layout: Layout

    @property
    def shape(self) -> tuple[int, ...]:
        return self.layout.shape

    @property
    def T(self) -> Strided:
        return Strided(self.tensor, self.layout.permuted(range(len(self.shape))[::-1]))


@dataclass(frozen=True)
class Window:
    """The words of a tensor, from `start` to `stop`, that one dispatch may touch."""

    tensor: Tensor
    start: int
    stop: int

    @property
    def skipped(self) -> int:
        """The words before it in its binding, which starts on an aligned word."""
        return (self.tensor.start + self.start) % ALIGNMENT_WORDS


Argument = Tensor | Window | int | Sequence[int] | None

# Works something out from a view alone, such as the range of its values.
Derivation = Callable[["Program", Strided], Tensor]


class Headroom(NamedTuple):
    """What a live adapter has beyond the least. It can make a program quicker, and moves no bit."""

    # The most that a binding of a product's factor may hold, if that is more than another's.
    factor_words: int = 0
    # Whether an invocation can keep 128 sums in registers.
    registers: bool = False


NO_HEADROOM = Headroom()


class Program:
    """Operations append to it. No dispatch relies on what a buffer without contents starts as.

    `subgroups` lets the butterfly use 32-wide subgroups. A `binding_words` below the default
    splits small arrays as large ones are split.
    """

    def __init__(
        self,
        arithmetic: Arithmetic = "soft",
        *,
        subgroups: bool = False,
        binding_words: int = BINDING_WORDS,
        headroom: Headroom = NO_HEADROOM,
    ) -> None:
        self.arithmetic: Arithmetic = arithmetic
        self.subgroups = subgroups
        self.binding_words = min(binding_words, BINDING_WORDS)
        self.headroom = headroom
        self.modules: dict[str, Module] = {}
        self.dispatches: list[Dispatch] = []
        # By each scalar function and its `Quads`: its module, and the literals of its first use.
        self.functions: dict[
            tuple[Function, tuple[int, ...] | None], tuple[str, tuple[int, ...]]
        ] = {}
        self.lasting: set[str] = set()
        self.derived: dict[tuple[Derivation, Strided], Tensor] = {}
        self._buffers: dict[str, Buffer] = {}
        self._constants: dict[bytes, Tensor] = {}
        self._params = bytearray(_OPAQUE)

    @property
    def buffers(self) -> dict[str, Buffer]:
        """Every buffer. Those with contents are never written."""
        return self._buffers | {PARAMS: Buffer(PARAMS, len(self._params), bytes(self._params))}

    def input(
        self, shape: Sequence[int], dtype: DType = FLOAT32, contents: bytes | None = None
    ) -> Tensor:
        """A tensor that starts as `contents`, or whose buffer the device will supply."""
        tensor = self.empty(shape, dtype, "input")
        if contents:
            contents += bytes(-len(contents) % 4)
            self._buffers[tensor.buffer] = Buffer(tensor.buffer, len(contents), contents)
        return tensor

    def constant(self, role: str, contents: bytes) -> Tensor:
        """Words that a kernel needs, which are no input of the user's."""
        if contents not in self._constants:
            tensor = self._constants[contents] = self.empty((len(contents) // 4,), UINT32, role)
            self._buffers[tensor.buffer] = Buffer(tensor.buffer, len(contents), contents)
        return self._constants[contents]

    def empty(self, shape: Sequence[int], dtype: DType, role: str) -> Tensor:
        """A tensor for dispatches to fill. WebGPU has no empty binding, so it takes a word."""
        tensor = Tensor(f"{role}-{len(self._buffers)}", tuple(shape), dtype)
        self._buffers[tensor.buffer] = Buffer(tensor.buffer, 4 * max(tensor.words, 1))
        return tensor

    def derive(self, derivation: Derivation, x: Strided) -> Tensor:
        """`derivation` of `x`. If that is in a `lasting` buffer, the device supplies the result.

        It keeps the result with the array, so that a weight's is worked out only once.
        """
        if x.tensor.buffer not in self.lasting:
            return derivation(self, x)
        if (derivation, x) not in self.derived:
            model = derivation(Program(self.arithmetic), x)
            self.derived[derivation, x] = self.input(model.shape, model.dtype)
        return self.derived[derivation, x]

    def launch(
        self,
        kernel: Kernel,
        workgroups: Sequence[int],
        overrides: Mapping[str, int] | None = None,
        /,
        **arguments: Argument,
    ) -> None:
        """Appends a dispatch. Arguments are named as the kernel's variables and `Params` are.

        A binding starts on an aligned word, so the field `NAME_at` is told where in the binding
        the window `NAME` begins. A variable given `None` is bound to four words that nothing uses.
        """
        places = {"opaque": (PARAMS, 0, len(_OPAQUE))}
        for name in [name for name in kernel.variables if name not in ("params", "opaque")]:
            window = self._window(name, arguments[name])
            start, stop = (window.tensor.start + at for at in (window.start, window.stop))
            first = start - window.skipped
            places[name] = (window.tensor.buffer, 4 * first, 4 * (stop - first))
            arguments[f"{name}_at"] = window.skipped
        places["params"] = self._uniform(arguments[field] for field in kernel.fields)
        x, y, z = (*workgroups, 1, 1)[:3]
        self.modules[kernel.module.name] = kernel.module
        self.dispatches.append(
            Dispatch(
                kernel.module.name,
                "main",
                (x, y, z),
                (kernel.threads, 1, 1),
                tuple(Binding(0, at, *places[n], to) for n, (at, to) in kernel.variables.items()),
                tuple((overrides or {}).items()),
            )
        )

    def plan(
        self, outputs: Mapping[str, Tensor], count: Word | None = None, flags: Word | None = None
    ) -> Plan:
        shuffles = any("subgroupShuffleXor" in m.source for m in self.modules.values())
        return Plan(
            tuple(self.modules.values()),
            tuple(self.buffers.values()),
            tuple(self.dispatches),
            tuple(_output(name, tensor) for name, tensor in outputs.items()),
            ("subgroups", WIDE_SUBGROUPS) if shuffles else (),
            count,
            flags,
        )

    def _window(self, name: str, argument: Argument) -> Window:
        if isinstance(argument, Tensor):
            argument = Window(argument, 0, argument.words)
        if isinstance(argument, Window) and argument.stop > argument.start:
            return argument
        unused = self._buffers.setdefault(f"unused-{name}", Buffer(f"unused-{name}", 16))
        return Window(Tensor(unused.name, (4,)), 0, 4)

    def _uniform(self, values: Iterable[Argument]) -> tuple[str, int, int]:
        words: list[Argument] = []
        for value in values:
            words += value if isinstance(value, Sequence) else [value]
        words += [0] * (-len(words) % 4)
        self._params += bytes(-len(self._params) % BINDING_ALIGNMENT)
        offset = len(self._params)
        self._params += struct.pack(f"<{len(words)}I", *words)
        return PARAMS, offset, 4 * len(words)


def _output(name: str, x: Tensor) -> Output:
    return Output(name, x.buffer, x.type, x.shape if x.dtype.itemsize == 4 else (x.words,))
