"""The forward pass on an adapter. A pass of each size is recorded once, and then only resubmitted.

Tokens, positions and cache slots are data in a buffer, so one recording serves every step.
"""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from samebits.arrays.executable import Compiled
from samebits.arrays.gpu import GpuDevice
from samebits.arrays.memory import Lease
from samebits.kernels import ops
from samebits.kernels.program import Program, Tensor
from samebits.model.config import Architecture
from samebits.model.forward import Logits, Rows, Words, decoder, head
from samebits.model.weights import EMBEDDING, Weights, stacked
from samebits.plan import WordType

# A recording keeps its activations, so a cache holds only the few that were used last.
_RECORDINGS_KEPT = 3

# A cache is made a little large, so that it and its recordings fit the next prompt too.
_SLOT_STEP = 256


class _Held(NamedTuple):
    """An array on the device."""

    memory: Lease
    shape: tuple[int, ...]
    type: WordType = "f32"


class GpuEngine:
    """Holds each matrix as stored, (outputs, inputs), so tied embeddings are held once."""

    def __init__(self, device: GpuDevice, shape: Architecture, weights: Weights) -> None:
        self.device, self.shape = device, shape
        self.weights = {
            name: _Held(device.upload(tensor), tensor.shape)
            for name, tensor in stacked(weights, shape)
        }
        # What the guards of `auto` need to know of each matrix, worked out once on the device.
        self.surveys = {
            name: self.allocate(ops.survey_shape(weight.shape), "u32")
            for name, weight in self.weights.items()
            if len(weight.shape) == 2
        }
        self.compile(self._survey).run()

    def __call__(self, slots: int) -> "_Cache":
        return _Cache(self, slots + -slots % _SLOT_STEP)

    def allocate(self, shape: tuple[int, ...], type: WordType = "f32") -> _Held:
        return _Held(self.device.allocate(max(int(np.prod(shape)), 1)), shape, type)

    def compile(self, describe: Callable[["_Builder"], None]) -> Compiled:
        program, builder = self.device.build(lambda program: _Builder(program, describe))
        return self.device.compile(program, {t: m for m, t in builder.tensors.items()})

    def _survey(self, builder: "_Builder") -> None:
        for name, records in self.surveys.items():
            builder.keep(ops.survey(builder.program, builder.use(self.weights[name])), records)


class _Builder:
    """A program that `describe` fills, and the memory of those tensors that outlive a run."""

    def __init__(self, program: Program, describe: Callable[["_Builder"], None]) -> None:
        self.program = program
        self.tensors: dict[Lease, Tensor] = {}
        describe(self)

    def use(self, held: _Held) -> Tensor:
        if held.memory not in self.tensors:
            self.keep(self.program.input(held.shape, held.type), held)
        return self.tensors[held.memory]

    def keep(self, tensor: Tensor, held: _Held) -> None:
        self.tensors[held.memory] = tensor


@dataclass(frozen=True)
class _Recording:
    inputs: _Held
    compiled: Compiled
    logits: _Held


class _Cache:
    def __init__(self, engine: GpuEngine, slots: int) -> None:
        self.slots = slots
        self._engine = engine
        size = (slots, engine.shape.groups, engine.shape.head_size)
        self._layers = [
            (engine.allocate(size), engine.allocate(size)) for _ in range(engine.shape.layers)
        ]
        self._recordings: dict[tuple[int, int], _Recording] = {}

    def run(self, rows: Rows) -> Logits:
        device, wanted = self._engine.device, int(rows.wanted.sum())
        inputs = _inputs(rows, self.slots)
        size = len(inputs["tokens"]), len(inputs["wanted"])
        recording = self._recordings.pop(size, None) or self._record(inputs)
        self._recordings[size] = recording
        device.write(recording.inputs.memory, np.concatenate(list(inputs.values()), axis=None))
        recording.compiled.run()
        return device.read(
            recording.logits.memory, (wanted, self._engine.shape.vocabulary), np.float32
        )

    def close(self) -> None:
        self._recordings.clear()
        self._layers.clear()
        self._engine.device.trim()

    def _record(self, inputs: Mapping[str, Words]) -> _Recording:
        engine, shape = self._engine, self._engine.shape
        if len(self._recordings) == _RECORDINGS_KEPT:
            del self._recordings[next(iter(self._recordings))]
            engine.device.trim()  # Its buffers fit no pass of another size.
        held = engine.allocate((sum(values.size for values in inputs.values()),), "u32")
        logits = engine.allocate((len(inputs["wanted"]), shape.vocabulary))

        def describe(builder: _Builder) -> None:
            given, start = {}, 0
            for name, values in inputs.items():
                given[name] = replace(builder.use(held), shape=values.shape, start=start)
                start += values.size
            operations = _Operations(engine, builder, self._layers, given)
            x = ops.take(builder.program, builder.use(engine.weights[EMBEDDING]), given["tokens"])
            x = decoder(operations, shape, x)
            if len(inputs["wanted"]):
                x = ops.take(builder.program, x, given["wanted"])
                builder.keep(head(operations, shape, x), logits)

        return _Recording(held, engine.compile(describe), logits)


def _inputs(rows: Rows, slots: int) -> dict[str, Words]:
    """A pass's data, padded with copies of its last row. A copy fills no slot of the cache."""
    wanted = np.flatnonzero(rows.wanted).astype(np.uint32)
    index = _padded(np.arange(len(rows), dtype=np.uint32))
    starts, positions = rows.starts[index], rows.positions[index]
    places = starts + positions
    places[len(rows) :] = slots
    return {
        "tokens": rows.tokens[index],
        "positions": positions,
        "slots": places,
        "spans": np.stack([starts, positions + np.uint32(1)], axis=1),
        "wanted": _padded(wanted),
    }


def _padded(values: Words) -> Words:
    """Past 8 there are at most four sizes to an octave, so that recordings are used again."""
    count = len(values)
    step = 1 if count <= 8 else max(1 << count.bit_length() - 3, 16)
    return np.append(values, np.repeat(values[-1:], -count % step))


@dataclass(frozen=True)
class _Operations:
    engine: GpuEngine
    builder: _Builder
    layers: Sequence[tuple[_Held, _Held]]
    given: Mapping[str, Tensor]

    def norm(self, x: Tensor, weight: str) -> Tensor:
        scale = self.builder.use(self.engine.weights[weight])
        return ops.rmsnorm(self.builder.program, x, scale, eps=self.engine.shape.eps)

    def project(self, x: Tensor, weight: str) -> Tensor:
        engine, use = self.engine, self.builder.use
        matrix, surveys = use(engine.weights[weight]), (None, use(engine.surveys[weight]))
        return ops.matmul(self.builder.program, x, matrix, transposed=True, surveys=surveys)

    def add(self, a: Tensor, b: Tensor) -> Tensor:
        return ops.add(self.builder.program, a, b)

    def swiglu(self, gate_up: Tensor) -> Tensor:
        program, hidden = self.builder.program, self.engine.shape.hidden
        gate, up = (ops.columns(program, gate_up, at, at + hidden) for at in (0, hidden))
        return ops.swiglu(program, gate, up)

    def attend(self, layer: int, qkv: Tensor) -> Tensor:
        program, shape, rows = self.builder.program, self.engine.shape, qkv.shape[0]
        size = shape.head_size

        def heads(x: Tensor, first: int, count: int) -> Tensor:
            part = ops.columns(program, x.reshape(*qkv.shape), first * size, (first + count) * size)
            return part.reshape(rows, count, size)

        # One dispatch turns the queries and the keys. It turns the values too, which is ignored.
        every = qkv.reshape(rows, shape.heads + 2 * shape.groups, size)
        turned = ops.rope(program, every, base=shape.rope_base, positions=self.given["positions"])
        q = heads(turned, 0, shape.heads)
        k = heads(turned, shape.heads, shape.groups)
        v = heads(qkv, shape.heads + shape.groups, shape.groups)
        keys, values = (
            ops.put(program, self.builder.use(table), self.given["slots"], x)
            for table, x in zip(self.layers[layer], (k, v), strict=True)
        )
        mixed = ops.attention(program, q, keys, values, spans=self.given["spans"])
        return mixed.reshape(rows, shape.heads * size)
