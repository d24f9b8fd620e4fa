"""The forward pass on the CPU reference."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from samebits.model.config import Architecture
from samebits.model.forward import Logits, Rows, decoder, head
from samebits.model.weights import EMBEDDING, Weights, stacked
from samebits.reference import ops
from samebits.reference.words import Floats


class CpuEngine:
    """Holds each matrix as (inputs, outputs), the layout in which a chain reads it fastest."""

    def __init__(self, shape: Architecture, weights: Weights) -> None:
        self.shape = shape
        self.embedding = weights[EMBEDDING]
        self.weights = {
            name: ops.transpose(tensor)
            for name, tensor in stacked(weights, shape)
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

    def project(self, x: Floats, weight: str) -> Floats:
        return ops.matmul(x, self.weights[weight])

    def add(self, a: Floats, b: Floats) -> Floats:
        return ops.add(a, b)

    def swiglu(self, gate_up: Floats) -> Floats:
        gate, up = np.split(gate_up, 2, axis=1)
        return ops.multiply(ops.multiply(gate, ops.sigmoid(gate)), up)

    def attend(self, layer: int, qkv: Floats) -> Floats:
        heads = qkv.reshape(len(qkv), -1, self.shape.head_size)
        q, k, v = np.split(heads, [self.shape.heads, -self.shape.groups], axis=1)
        out = np.empty(q.shape, np.float32)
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
