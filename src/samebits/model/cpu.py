"""The forward pass on the CPU reference."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from samebits.model.config import Architecture
from samebits.model.forward import Logits, Rows, decoder, head
from samebits.model.weights import EMBEDDING, Weights
from samebits.reference import ops
from samebits.reference.words import Floats


class CpuEngine:
    """Holds each matrix as (inputs, outputs), the layout in which a chain reads it fastest."""

    def __init__(self, shape: Architecture, weights: Weights) -> None:
        self.shape = shape
        self.embedding = weights[EMBEDDING]
        self.weights = {
            name: ops.transpose(tensor.f32())
            for name, tensor in weights.items()
            if shape.tied or name != EMBEDDING
        }

    def __call__(self, slots: int) -> "_Cache":
        return _Cache(self, slots)


class _Cache:
    def __init__(self, engine: CpuEngine, slots: int) -> None:
        self.slots = slots
        self._engine = engine
        size = (engine.shape.layers, slots, engine.shape.groups, engine.shape.head_size)
        self._keys, self._values = np.zeros(size, np.float32), np.zeros(size, np.float32)

    def run(self, rows: Rows) -> Logits:
        shape = self._engine.shape
        operations = _Operations(shape, self._engine.weights, self._keys, self._values, rows)
        x = decoder(operations, shape, self._engine.embedding.f32(rows.tokens))
        return head(operations, shape, x[rows.wanted])

    def close(self) -> None:
        """Its memory goes when it does."""


@dataclass(frozen=True)
class _Operations:
    shape: Architecture
    weights: Mapping[str, Floats]
    keys: Floats
    values: Floats
    rows: Rows

    def norm(self, x: Floats, weight: str) -> Floats:
        return ops.rmsnorm(x, self.weights[weight], eps=self.shape.eps)

    def project(self, x: Floats, weights: tuple[str, ...]) -> Sequence[Floats]:
        return [ops.matmul(x, self.weights[weight]) for weight in weights]

    def project_onto(self, residual: Floats, x: Floats, weight: str) -> Floats:
        return ops.add(residual, ops.matmul(x, self.weights[weight]))

    def swiglu(self, gate: Floats, up: Floats) -> Floats:
        return ops.multiply(ops.multiply(gate, ops.sigmoid(gate)), up)

    def attend(self, layer: int, q: Floats, k: Floats, v: Floats) -> Floats:
        q, k, v = (x.reshape(len(x), -1, self.shape.head_size) for x in (q, k, v))
        out = np.empty_like(q)
        for run, start, position in self._runs():
            seen = slice(start, start + position + run.stop - run.start)
            keys, values = self.keys[layer, seen], self.values[layer, seen]
            keys[position:] = ops.rope(k[run], base=self.shape.rope_base, offset=position)
            values[position:] = v[run]
            queries = ops.rope(q[run], base=self.shape.rope_base, offset=position)
            out[run] = ops.attention(queries, keys, values)
        return out.reshape(len(out), -1)

    def _runs(self) -> Iterator[tuple[slice, int, int]]:
        """Each sequence's rows, its first slot, and the position of its first row."""
        starts = self.rows.starts
        edges = [0, *(np.flatnonzero(starts[1:] != starts[:-1]) + 1).tolist(), len(starts)]
        for first, end in pairwise(edges):
            yield slice(first, end), int(starts[first]), int(self.rows.positions[first])
