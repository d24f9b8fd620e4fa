"""The forward pass of every family, as array code. docs/numerics.md writes it out."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

import numpy as np

from samebits import nn
from samebits.arrays.array import Array, cast
from samebits.arrays.elementwise import tanh, where
from samebits.arrays.gathering import gather, scatter
from samebits.arrays.views import permute_dims
from samebits.dtypes import FLOAT32
from samebits.model.v2.architecture import Activation, Architecture
from samebits.model.v2.rope import Rope
from samebits.model.v2.tensors import EMBEDDING, FINAL_NORM, HEAD, POSITIONS
from samebits.model.v2.weights import Weights

_ACTIVATIONS: Mapping[Activation, Callable[[Array], Array]] = {
    "silu": nn.silu,
    "gelu": nn.gelu,
    "gelu_tanh": partial(nn.gelu, approximate="tanh"),
    "relu": nn.relu,
}


class Batch(NamedTuple):
    """A run of tokens from each of some sequences, and those sequences' pages of the cache.

    `places` has a row of the cache for each head of each token. Those of queries and of padding
    name no row. If `wanted` is given, only those tokens' states are.
    """

    embedded: Array
    positions: Array
    pages: Array
    places: Array
    wanted: Array | None = None


@dataclass(frozen=True)
class Decoder:
    """A layer's cache is (keys or values, group, slot, column)."""

    shape: Architecture
    weights: Weights

    def embed(self, tokens: Array) -> Array:
        x = cast(gather(self.weights[EMBEDDING], tokens.reshape(-1)), FLOAT32)
        return x * self.shape.embedding_scale if self.shape.embedding_scale else x

    def states(self, cache: Sequence[Array], batch: Batch) -> tuple[list[Array], Array]:
        """The cache with the batch's keys and values in it, and the last hidden states."""
        shape, x, positions = self.shape, batch.embedded, batch.positions.reshape(-1)
        if POSITIONS in self.weights:
            x = x + gather(self.weights[POSITIONS], positions)
        ropes = dict.fromkeys(layer.rope for layer in shape.layers)
        tables, filled = {rope: _tables(rope, positions) for rope in ropes if rope}, []
        for at, layer in enumerate(shape.layers):
            heads = self._linear(self._norm(x, f"{at}.attention_norm"), f"{at}.qkv")
            heads = heads.reshape(len(x), shape.all_heads, shape.head_size)
            if layer.rope:
                heads = self._turned(heads, at, *tables[layer.rope])
            rows = cache[at].reshape(-1, shape.head_size), heads.reshape(-1, shape.head_size)
            filled.append(scatter(rows[0], batch.places, rows[1]).reshape(cache[at].shape))
            mixed = self._attend(heads, filled[at], at, batch)
            if batch.wanted is not None and at + 1 == len(shape.layers):
                x, mixed = gather(x, batch.wanted), gather(mixed, batch.wanted)
            x = x + self._output(mixed, f"{at}.out")
            x = x + self._output(self._widened(x, at), f"{at}.down")
        return filled, self._norm(x, FINAL_NORM)

    def logits(self, states: Array) -> Array:
        logits = nn.linear(states, self.weights[EMBEDDING if self.shape.tied else HEAD])
        return tanh(logits / cap) * cap if (cap := self.shape.logit_cap) else logits

    def _norm(self, x: Array, name: str) -> Array:
        weight, eps = self.weights[name], self.shape.eps
        if self.shape.layer_norms:
            return nn.layer_norm(x, weight, self.weights[f"{name}.bias"], eps)
        return nn.rms_norm(x, weight, eps)

    def _linear(self, x: Array, name: str) -> Array:
        return nn.linear(x, self.weights[name], self.weights.get(f"{name}.bias"))

    def _output(self, x: Array, name: str) -> Array:
        x = self._linear(x, name)
        return self._norm(x, f"{name}_norm") if self.shape.output_norms else x

    def _widened(self, x: Array, at: int) -> Array:
        x, hidden = self._linear(self._norm(x, f"{at}.mlp_norm"), f"{at}.up"), self.shape.hidden
        active = _ACTIVATIONS[self.shape.activation](x[:, :hidden])
        return active * x[:, hidden:] if self.shape.gated else active

    def _turned(self, heads: Array, at: int, cos: Array, sin: Array) -> Array:
        """All the heads are turned, and the values then put back, which takes fewer kernels."""
        shape, x = self.shape, heads
        if shape.head_norms:
            x = nn.rms_norm(x, eps=shape.eps) * self.weights[f"{at}.head_norms"]
        is_value = np.arange(shape.all_heads)[:, None] >= shape.heads + shape.groups
        return where(is_value, heads, nn.rotary(x, cos, sin))

    def _attend(self, heads: Array, cache: Array, at: int, batch: Batch) -> Array:
        shape, layer, swapped = self.shape, self.shape.layers[at], (0, 2, 1, 3)
        q = heads.reshape(*batch.positions.shape, -1, shape.head_size)[:, :, : shape.heads]
        mixed = nn.attention(
            permute_dims(q, swapped),
            *cache,
            causal=True,
            window=layer.window,
            scale=layer.scale,
            positions=batch.positions,
            pages=batch.pages,
        )
        return permute_dims(mixed, swapped).reshape(len(heads), -1)


def _tables(rope: Rope, positions: Array) -> tuple[Array, Array]:
    cos, sin = nn.rotary_tables(positions[:, None], rope.frequencies)
    return (cos, sin) if rope.gain == 1 else (cos * rope.gain, sin * rope.gain)
