"""A model's weights on a device, and the key-value caches that passes run against.

Tokens, positions and cache slots are data, so a pass of each size is traced only once.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise
from typing import cast

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.array import Array, apply, store
from samebits.arrays.compiling import compiled
from samebits.graph.tracing import COPY
from samebits.model.v1.architecture import Architecture
from samebits.model.v1.forward import Batch, Layer, forward
from samebits.model.v1.weights import Weights, stacked
from samebits.reference.words import Words
from samebits.runtime.device import Device

Logits = NDArray[np.float32]

# A cache is made a little large, so that it and its traces fit the next prompt too.
_SLOT_STEP = 256

# A pass of each size has a trace, and leaves idle memory that fits no other. This many are kept.
_SIZES_KEPT = 3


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


class Engine:
    """Holds each matrix as stored, so tied embeddings are held once."""

    def __init__(self, device: Device, shape: Architecture, weights: Weights) -> None:
        self.device, self.shape = device, shape
        self._weights = {name: store(x, device) for name, x in stacked(weights, shape)}
        self._compiled = compiled(self._forward, donated=2 * shape.layers, kept=_SIZES_KEPT)
        self._sizes: deque[tuple[int, int]] = deque(maxlen=_SIZES_KEPT)

    def run(self, cache: Sequence[Layer], data: Words, rows: int) -> tuple[list[Layer], Array]:
        if (rows, len(data)) not in self._sizes:
            self._sizes.append((rows, len(data)))
            self.device.trim()
        return cast(tuple[list[Layer], Array], self._compiled(cache, data, rows))

    def _forward(self, cache: Sequence[Layer], data: Array, rows: int) -> tuple[list[Layer], Array]:
        """The batch comes as one array, since each upload costs as much as a small kernel."""
        edges = [*accumulate([rows, rows, rows, 2 * rows], initial=0), len(data)]
        batch = Batch(*[data[start:stop] for start, stop in pairwise(edges)])
        batch = batch._replace(spans=batch.spans.reshape(rows, 2))
        return forward(self.shape, self._weights, cache, batch)


class Cache:
    """The keys and values of at least `slots` tokens."""

    def __init__(self, engine: Engine, slots: int) -> None:
        self.slots = slots + -slots % _SLOT_STEP
        self._engine = engine
        shape, zero = engine.shape, store(np.zeros((), np.float32), engine.device)
        zeros = zero._viewed(zero._layout.broadcast((self.slots, shape.groups, shape.head_size)))
        self._layers = [(apply(COPY, [zeros]), apply(COPY, [zeros])) for _ in range(shape.layers)]

    def run(self, rows: Rows) -> Logits:
        """Fills the rows' slots, and returns the logits of those that are wanted."""
        index = _padded(np.arange(len(rows), dtype=np.uint32))
        starts, positions = rows.starts[index], rows.positions[index]
        # The padding copies the last row, but fills no slot.
        places = starts + positions
        places[len(rows) :] = self.slots
        spans = np.stack([starts, positions + np.uint32(1)], axis=1)
        wanted = np.flatnonzero(rows.wanted).astype(np.uint32)
        columns = [rows.tokens[index], positions, places, spans, _padded(wanted)]
        data = np.concatenate(columns, axis=None)
        self._layers, logits = self._engine.run(self._layers, data, len(index))
        return np.asarray(logits[: len(wanted)])


def _padded(values: Words) -> Words:
    """Past 8 there are at most four sizes to an octave, so that traces are used again."""
    count = len(values)
    step = 1 if count <= 8 else max(1 << count.bit_length() - 3, 16)
    return np.append(values, np.repeat(values[-1:], -count % step))
