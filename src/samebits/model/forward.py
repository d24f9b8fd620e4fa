"""The Llama forward pass, written once against the operations that every device provides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

import numpy as np
from numpy.typing import NDArray

from samebits.model.config import Architecture
from samebits.model.weights import EMBEDDING, FINAL_NORM, GATE_UP, HEAD, QKV, layer_weight

Words = NDArray[np.uint32]
Logits = NDArray[np.float32]
T = TypeVar("T")


@dataclass(frozen=True)
class Rows:
    """Tokens of any number of sequences, one to a row, each sequence's in order.

    A row's sequence begins at slot `starts` of the key-value cache, and the row fills slot
    `starts + positions`. The earlier slots of its sequence are filled by this pass or a past one.
    """

    tokens: Words
    starts: Words
    positions: Words
    wanted: NDArray[np.bool_]

    @classmethod
    def of(cls, tokens: Sequence[int], *, start: int, position: int, wanted: int) -> "Rows":
        """A run of one sequence, with logits wanted for its last `wanted` tokens."""
        index = np.arange(len(tokens), dtype=np.uint32)
        return cls(
            np.array(tokens, np.uint32),
            np.full(len(tokens), start, np.uint32),
            index + np.uint32(position),
            index >= len(tokens) - wanted,
        )

    @classmethod
    def join(cls, parts: Sequence["Rows"]) -> "Rows":
        columns = zip(*(vars(part).values() for part in parts), strict=True)
        return cls(*(np.concatenate(column) for column in columns))

    def __len__(self) -> int:
        return len(self.tokens)

    def __getitem__(self, span: slice) -> "Rows":
        return Rows(*(column[span] for column in vars(self).values()))


class Operations(Protocol[T]):
    """One pass's operations on (rows, columns) values of type T. Weights go by their names."""

    def norm(self, x: T, weight: str) -> T:
        """`rmsnorm` in the `tree` order."""

    def project(self, x: T, weight: str) -> T:
        """`matmul(x, w.T)`."""

    def add(self, a: T, b: T) -> T: ...

    def attend(self, layer: int, qkv: T) -> T:
        """`rope` of q and k; k and v into the layer's cache; `attention` over each sequence."""

    def swiglu(self, gate_up: T) -> T:
        """`(gate·sigmoid(gate))·up`."""


class Cache(Protocol):
    """The keys and values of `slots` tokens on a device, and the means to run rows against them."""

    slots: int

    def run(self, rows: Rows) -> Logits:
        """Fills the rows' slots, and returns the logits of those that are wanted."""

    def close(self) -> None: ...


# A model's weights on a device: it makes a cache with at least the given number of slots.
Engine = Callable[[int], Cache]


def decoder(ops: Operations[T], shape: Architecture, x: T) -> T:
    """Takes embedded tokens through every layer."""
    for layer in range(shape.layers):

        def named(part: str, layer: int = layer) -> str:
            return layer_weight(layer, part)

        h = ops.norm(x, named("input_layernorm"))
        mixed = ops.attend(layer, ops.project(h, named(QKV)))
        x = ops.add(x, ops.project(mixed, named("self_attn.o_proj")))
        h = ops.norm(x, named("post_attention_layernorm"))
        gated = ops.swiglu(ops.project(h, named(GATE_UP)))
        x = ops.add(x, ops.project(gated, named("mlp.down_proj")))
    return x


def head(ops: Operations[T], shape: Architecture, x: T) -> T:
    """Takes rows that have left the last layer to their logits."""
    return ops.project(ops.norm(x, FINAL_NORM), EMBEDDING if shape.tied else HEAD)
