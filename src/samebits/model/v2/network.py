"""A model's weights on a device, and the passes that run on them.

Tokens, positions and pages are data, and sizes are rounded up, so few passes are ever traced.
"""

import itertools
import math
from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.array import Array, apply, cast, store
from samebits.arrays.compiling import compiled
from samebits.arrays.gathering import gather
from samebits.arrays.manipulation import concat
from samebits.dtypes import INT32
from samebits.errors import DeviceError
from samebits.graph.tracing import COPY
from samebits.kernels.tables import NO_ROW
from samebits.model.v2 import sampling
from samebits.model.v2.choosing import Rows
from samebits.model.v2.forward import Batch, Decoder
from samebits.model.v2.sampling import Draws, Penalties
from samebits.model.v2.sizes import PAGE, pages_for, power_of_four, power_of_two
from samebits.ops.attending import LARGEST_POOL
from samebits.reference.shapes import Shape
from samebits.reference.words import Floats, Words
from samebits.runtime.device import Device

# A run of a prompt is padded to at least this many tokens.
_SHORTEST_RUN = 16

# The most bytes of logits that are made at once for one sequence.
_LOGIT_BYTES = 2**26


class Cache:
    """Pages of keys and values, for each layer."""

    def __init__(self, network: "Network", pages: int) -> None:
        shape, zero = network.shape, store(np.zeros((), np.float32), network.device)
        zeros = zero._viewed(
            zero._layout.broadcast((2, shape.groups, pages * PAGE, shape.head_size))
        )
        self.pages, self.layers = pages, [apply(COPY, [zeros]) for _ in shape.layers]


class Pending(NamedTuple):
    """A step that the device may still be at."""

    record: Array
    stamp: int


class Network:
    def __init__(self, decoder: Decoder, device: Device, chunk: int) -> None:
        self.shape, self.device, self.chunk = decoder.shape, device, chunk
        self._decoder = decoder
        self._states = compiled(self._traced_states, donated=len(self.shape.layers))
        self._choose = compiled(self._traced_choice)
        self.embed, self.logits = compiled(decoder.embed), compiled(decoder.logits)
        self._stamps = itertools.cycle(range(1, 2**12))

    @property
    def page_bytes(self) -> int:
        return 4 * 2 * len(self.shape.layers) * self.shape.groups * PAGE * self.shape.head_size

    @property
    def most_pages(self) -> int:
        return LARGEST_POOL // (PAGE * self.shape.head_size)

    def run_length(self, tokens: int) -> int:
        """The padded length of the next pass over so many tokens. It may leave some for later."""
        length = max(power_of_two(tokens), _SHORTEST_RUN)
        return min(
            length // 2 if length > PAGE and 4 * tokens <= 3 * length else length, self.chunk
        )

    def table(self, pages: Sequence[Sequence[int]], rows: int) -> Words:
        """Each sequence's pages, padded to so many rows and to one of few widths."""
        most = max(map(len, pages))
        width = power_of_four(max(most, 4)) if most <= 64 else power_of_two(most)
        table = np.zeros((rows, width), np.uint32)
        for row, own in zip(table, pages, strict=False):
            row[: len(own)] = own
        return table

    def states(
        self,
        cache: Cache,
        embedded: Array,
        positions: NDArray[np.int32],
        table: Words,
        wanted: Words | None = None,
    ) -> Array:
        """Runs (sequence, token) at these positions, of which a negative one marks padding."""
        heads = np.arange(self.shape.all_heads) - self.shape.heads
        page = table[np.arange(len(table))[:, None], positions // PAGE]
        slots = (page * PAGE + positions % PAGE)[..., None] + heads * cache.pages * PAGE
        places = np.where((positions[..., None] < 0) | (heads < 0), NO_ROW, slots)
        # They go as one array, since an upload costs the host as much as ten dispatches.
        parts = [positions, table, places.reshape(-1), *([] if wanted is None else [wanted])]
        data = np.concatenate(parts, axis=None, dtype=np.uint32, casting="unsafe")
        shapes = [part.shape for part in parts]
        cache.layers, states = self._states(cache.layers, embedded, data, shapes)
        return states  # type: ignore[no-any-return]

    def choose(
        self, states: Array, rows: Rows, steps: Sequence[int], penalties: Penalties | None
    ) -> tuple[Pending, Array]:
        """The step, and its tokens embedded, which can start the next without being read."""
        stamp = next(self._stamps)
        column = np.full((len(states), 1), stamp, np.float32)
        draws = rows.draws(steps)
        record, embedded = self._choose(states, column, penalties, draws, rows.alternatives)
        return Pending(record, stamp), embedded

    def read(self, steps: Sequence[Pending]) -> Floats:
        """Their records, as (step, row, column).

        Each holds a number that the host sent with it, since a lost device may give back old bytes.
        """
        records = np.asarray(concat([step.record for step in steps]))
        records = records.reshape(len(steps), -1, records.shape[1])
        stamps = np.array([[step.stamp] for step in steps])
        if not np.equal(records[:, :, self.shape.width], stamps).all():
            raise DeviceError(f"{self.device.name} did not do the work that it was given")
        return records

    def through(
        self, cache: Cache, tokens: Sequence[int], start: int, first_wanted: int
    ) -> Iterator[tuple[range, Array]]:
        """The states of one sequence, which has all of the cache, a few positions at a time.

        The tokens before `start` are in the cache already. The states may end with padding.
        """
        most = power_of_two(_LOGIT_BYTES // (4 * self.shape.vocabulary) + 1) // 2
        while start < len(tokens):
            length = self.run_length(len(tokens) - start)
            stop = min(start + length, len(tokens))
            table = self.table([range(pages_for(stop))], 1)
            run, positions = padded_runs([(tokens, start, stop)], 1, length)
            states = self.states(cache, self.embed(run), positions, table)
            for first in range(max(start, first_wanted), stop, most):
                span = range(first, min(first + most, stop))
                rows = np.minimum(np.arange(power_of_two(len(span))), len(span) - 1) + first - start
                yield span, gather(states, store(rows.astype(np.uint32), self.device))
            start = stop

    def _traced_states(
        self, cache: Sequence[Array], embedded: Array, data: Array, shapes: Sequence[Shape]
    ) -> tuple[list[Array], Array]:
        # A pass of a new size leaves idle memory that may fit no other.
        self.device.trim()
        edges = itertools.pairwise(itertools.accumulate(map(math.prod, shapes), initial=0))
        positions, *rest = (
            data[start:stop].reshape(shape)
            for (start, stop), shape in zip(edges, shapes, strict=True)
        )
        return self._decoder.states(cache, Batch(embedded, cast(positions, INT32), *rest))

    def _traced_choice(
        self,
        states: Array,
        stamp: Array,
        penalties: Penalties | None,
        draws: Draws | None,
        alternatives: int | None,
    ) -> tuple[Array, Array]:
        logits = self._decoder.logits(states)
        tokens, report = sampling.choose(logits, penalties, draws, alternatives)
        return concat([states, stamp, *report], axis=1), self._decoder.embed(tokens)


def padded_runs(
    runs: Sequence[tuple[Sequence[int], int, int]], rows: int, length: int
) -> tuple[Words, NDArray[np.int32]]:
    """The tokens and the positions of each sequence, from a start up to a stop."""
    tokens, positions = np.zeros((rows, length), np.uint32), np.full((rows, length), -1, np.int32)
    for row, (sequence, start, stop) in enumerate(runs):
        tokens[row, : stop - start] = sequence[start:stop]
        positions[row, : stop - start] = np.arange(start, stop)
    return tokens, positions
