"""Which choices run, and which wait for a place in the batch or for pages."""

import threading
from collections import deque
from collections.abc import Sequence

from samebits.errors import DeviceError
from samebits.model.request import Overloaded
from samebits.model.v2.jobs import Job, Strand
from samebits.model.v2.pages import Pages
from samebits.model.v2.sizes import PAGE


class Schedule:
    """Any thread may `add`. The rest is for the engine's own."""

    def __init__(self, pages: int, batch: int, queue: int) -> None:
        self.pages, self._batch, self._queue = Pages(pages), batch, queue
        self.running: list[Strand] = []
        self.unfinished = 0
        self.failure: DeviceError | None = None
        self._lock = threading.Lock()
        self._arrived: list[Strand] = []
        self._waiting: deque[Strand] = deque()

    @property
    def is_due(self) -> bool:
        """Whether a choice waits, and the batch has a place for it."""
        return bool(self._waiting or self._arrived) and len(self.running) < self._batch

    def add(self, strands: Sequence[Strand]) -> None:
        with self._lock:
            if self.failure:
                raise DeviceError(str(self.failure))
            if self.unfinished + len(strands) > self._queue:
                raise Overloaded(f"the queue of {self._queue} choices is full; try again later")
            self.unfinished += len(strands)
            self._arrived += strands

    def tidy(self) -> None:
        """Queues the choices that have arrived, and drops those that are over."""
        with self._lock:
            queued = [*self._waiting, *self._arrived]
            over = {strand for strand in (*self.running, *queued) if strand.is_over}
            self._waiting = deque(strand for strand in queued if strand not in over)
            self.running, self._arrived = [s for s in self.running if s not in over], []
            for strand in over:
                self.pages.release(strand.held)
            self.unfinished -= len(over)

    def fail(self, error: DeviceError) -> list[Job]:
        """Ends every job that is not over, and gives them. No other is taken."""
        with self._lock:
            self.failure = error
            every = [*self.running, *self._waiting, *self._arrived]
        jobs = list(dict.fromkeys(strand.job for strand in every if not strand.is_over))
        for job in jobs:
            job.error = error
        return jobs

    def admit(self, chunk: int) -> list[Strand]:
        """Starts what one pass of so many tokens can read: a long prompt, or several short ones.

        So the next to start finds the pages of a prefix that they share already filled.
        """
        started: list[Strand] = []
        while self._waiting and len(self.running) < self._batch:
            strand = self._waiting[0]
            if (held := self.pages.begin(strand.tokens)) is None:
                break
            long = len(strand.tokens) - held.filled > PAGE
            if long and started:
                self.pages.release(held)
                break
            if not strand.index and not strand.step:
                strand.job.cached_tokens = held.filled
            strand.held = held
            self.running.append(self._waiting.popleft())
            started.append(strand)
            if long or len(started) >= chunk // PAGE:
                break
        return started

    def reserve(self, strands: Sequence[Strand], count: int) -> bool:
        """Whether each now has room for so many more tokens."""
        return all(self.pages.extend(s.held, s.held.filled + count) for s in strands)

    def make_room(self, strands: Sequence[Strand]) -> list[Strand]:
        """Those that have room for a token, once the latest to start have given up their pages.

        Those wait again, and will read all their tokens as a prompt.
        """
        for strand in strands:
            while strand.held.pages and not self.reserve([strand], 1):
                self.pages.release((latest := self.running.pop()).held)
                self._waiting.appendleft(latest)
        return [strand for strand in strands if strand.held.pages]
