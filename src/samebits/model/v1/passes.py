"""Cutting work into passes over a key-value cache. Where the cuts fall never changes a bit."""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import accumulate

import numpy as np

from samebits.model.v1.architecture import Architecture
from samebits.model.v1.cache import Cache, Engine, Logits, Rows

DEFAULT_CHUNK = 1024

# The most bytes of one pass's logits, and of its widest activation: half of WebGPU's least binding.
_PASS_BYTES = 2**26


class Passes:
    """Lends out an engine's caches, one to each piece of work, and keeps the last for the next."""

    def __init__(self, engine: Engine, shape: Architecture, chunk: int) -> None:
        widest = max(2 * shape.hidden, (shape.heads + 2 * shape.groups) * shape.head_size)
        self._engine = engine
        self._most_rows = min(chunk, _floor_power(_PASS_BYTES // (4 * max(widest, shape.width))))
        self._most_wanted = _floor_power(_PASS_BYTES // (4 * shape.vocabulary))
        self._idle: list[Cache] = []

    @contextmanager
    def cache(self, lengths: Sequence[int]) -> Iterator[tuple[Cache, list[int]]]:
        """A cache with room for sequences of these lengths, and the first slot of each."""
        *starts, slots = accumulate(lengths, initial=0)
        cache = self._idle.pop() if self._idle else None
        if cache is None or cache.slots < slots:
            del cache  # Its memory goes before the next one's is taken.
            cache = Cache(self._engine, slots)
        try:
            yield cache, starts
        finally:
            self._idle[:] = [cache]

    def logits(self, cache: Cache, rows: Rows) -> Iterator[Logits]:
        """Runs the rows, and yields the logits of each that is wanted."""
        while len(rows):
            wanted = np.flatnonzero(rows.wanted[: self._most_rows])
            too_many = len(wanted) > self._most_wanted
            cut = int(wanted[self._most_wanted]) if too_many else self._most_rows
            yield from cache.run(rows[:cut])
            rows = rows[cut:]


def _floor_power(count: int) -> int:
    """The largest power of two that is at most `count`, or 1."""
    return 1 << max(count.bit_length() - 1, 0)
