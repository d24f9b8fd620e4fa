"""Continuous batching over a paged cache. Nothing that is decided here can change a bit."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from samebits.arrays.array import Array
from samebits.errors import DeviceError
from samebits.model.prompts import Prompt
from samebits.model.request import Request, Response, TooLong
from samebits.model.v2.choosing import Rows
from samebits.model.v2.jobs import Job, Strand, Update
from samebits.model.v2.network import Cache, Network, Pending, padded_runs
from samebits.model.v2.requests import Requests
from samebits.model.v2.scheduling import Schedule
from samebits.model.v2.sizes import PAGE, power_of_four, power_of_two
from samebits.reference.words import Floats

DEFAULT_BATCH, DEFAULT_QUEUE = 64, 1024

# An adapter takes several steps of decoding before any is read, so that it seldom waits for the
# host: as many as fit in this time, up to this many.
_BURST_SECONDS, _LONGEST_BURST = 0.05, 16

# The model's name, its files' hashes and the device's name.
Origin = tuple[str, Mapping[str, str], str]


class _Burst(NamedTuple):
    """Steps of decoding that the device has been given.

    `inputs` has the array that would start the next. Each such array is let go as soon as it has
    been used, so that every step finds the same memory, and its commands can be encoded ahead.
    """

    strands: Sequence[Strand]
    steps: Sequence[Pending]
    inputs: list[Array]
    started: float


class Engine:
    """Any thread may `request`, `submit` and `cancel`. One calls `step` while it is `busy`.

    At most `batch` choices run at once, and `queue` are unfinished. A prompt and its answer have
    at most `context` tokens. Once the device has failed, `failure` is its error.
    """

    def __init__(
        self,
        network: Network,
        requests: Requests,
        origin: Origin,
        *,
        pages: int,
        batch: int,
        queue: int,
    ) -> None:
        self.batch, self.queue, self.cache_tokens = batch, queue, pages * PAGE
        self.context = min(network.shape.context, self.cache_tokens)
        self.has_template = requests.tokenizer.has_template
        self.spelling = requests.tokenizer.spelling
        self._network, self._requests, self._origin = network, requests, origin
        self._cache, self._schedule = Cache(network, pages), Schedule(pages, batch, queue)
        self._ahead: _Burst | None = None
        self._step_seconds = _BURST_SECONDS

    @property
    def busy(self) -> bool:
        return self._schedule.unfinished > 0

    @property
    def failure(self) -> DeviceError | None:
        return self._schedule.failure

    @property
    def pages_in_use(self) -> int:
        return self._schedule.pages.in_use

    def request(self, prompt: Prompt, *, raw: bool = False, **settings: Any) -> Request:
        """If the cache is smaller than the model's context, `max_tokens` is lowered to fit it."""
        request = self._requests.make(prompt, raw, settings)
        room = self.context - len(request.prompt_tokens)
        if self._most_tokens(request) <= self.context:
            return request
        if room < 1:
            raise self._too_long(len(request.prompt_tokens))
        return replace(request, settings=replace(request.settings, max_tokens=room))

    def submit(self, request: Request) -> Job:
        if self._most_tokens(request) > self.context:
            raise self._too_long(self._most_tokens(request))
        job, strands = Job(request), list[Strand]()
        strands += [Strand(job, at, self._requests, strands) for at in range(request.settings.n)]
        self._schedule.add(strands)
        return job

    def cancel(self, job: Job) -> None:
        """The next step frees its pages."""
        job.cancelled = True

    def step(self) -> list[Update]:
        """Reads part of a prompt, if one waits, and adds some tokens to each choice that runs."""
        updates: list[Update] = []
        self._schedule.tidy()
        burst, self._ahead = self._ahead, None
        try:
            if burst and not all(strand.is_over for strand in burst.strands):
                updates += self._finish(burst)
            else:
                decoding = [strand for strand in self._schedule.running if strand.unread == 1]
                reading = [strand for strand in self._schedule.running if strand.unread > 1]
                reading = reading or self._schedule.admit(self._network.chunk)
                updates += self._read(reading) if reading else []
                self._schedule.tidy()
                updates += self._decode(decoding, alone=not reading)
        except Exception as error:
            updates += self._fail(error)
        self._schedule.tidy()
        return [update for update in updates if not update.job.cancelled]

    def _most_tokens(self, request: Request) -> int:
        asked = len(request.prompt_tokens) + request.settings.max_tokens
        return min(asked, self._network.shape.context)

    def _too_long(self, tokens: int) -> TooLong:
        return TooLong(
            f"the request needs room for {tokens} tokens and more, and the cache holds "
            f"{self.cache_tokens}; shorten it"
        )

    def _fail(self, cause: Exception) -> list[Update]:
        """Whatever stopped a pass halfway, the cache can no longer be trusted."""
        known = isinstance(cause, DeviceError)
        error = DeviceError(str(cause) if known else f"{self._origin[2]} failed: {cause!r}")
        error.__cause__ = cause
        return [Update(job, 0, error=error, last=True) for job in self._schedule.fail(error)]

    def _read(self, strands: Sequence[Strand]) -> list[Update]:
        """One pass over their prompts. Unless it reaches their ends, nothing is chosen."""
        network = self._network
        length = network.run_length(max(strand.unread for strand in strands))
        rows = power_of_four(len(strands))
        counts = [min(strand.unread, length) for strand in strands]
        runs = [
            (s.tokens, s.held.filled, s.held.filled + n)
            for s, n in zip(strands, counts, strict=True)
        ]
        table = network.table([strand.held.pages for strand in strands], rows)
        wanted = np.arange(rows, dtype=np.uint32) * length
        wanted[: len(counts)] += np.array(counts, np.uint32) - 1
        tokens, positions = padded_runs(runs, rows, length)
        states = network.states(self._cache, network.embed(tokens), positions, table, wanted)
        for strand, (_, _, stop) in zip(strands, runs, strict=True):
            self._schedule.pages.fill(strand.held, strand.tokens, stop)
        if any(strand.unread for strand in strands):
            return []
        choosers = self._rows(strands, rows)
        penalties = choosers.penalties([strand.produced for strand in strands])
        step, _ = network.choose(states, choosers, [strand.step for strand in strands], penalties)
        return self._take(strands, network.read([step]))

    def _decode(self, strands: Sequence[Strand], *, alone: bool) -> list[Update]:
        strands = [strand for strand in strands if not strand.is_over]
        count = self._length(strands, 0) if alone and strands else 1
        if not self._schedule.reserve(strands, count):
            count, strands = 1, self._schedule.make_room(strands)
        return self._finish(self._start(strands, count, None)) if strands else []

    def _start(self, strands: Sequence[Strand], count: int, before: _Burst | None) -> _Burst:
        """Gives the device so many steps. They may follow a burst that is not yet taken."""
        network, rows, started = self._network, power_of_two(len(strands)), time.perf_counter()
        runs = [(strand.tokens, strand.held.filled, len(strand.tokens)) for strand in strands]
        known, positions = padded_runs(runs, rows, 1)
        table = network.table([strand.held.pages for strand in strands], rows)
        choosers, steps = self._rows(strands, rows), []
        penalties = choosers.penalties([strand.produced for strand in strands])
        first, inputs = (
            (len(before.steps), before.inputs) if before else (0, [network.embed(known)])
        )
        for ahead in range(first, first + count):
            later = positions + ahead * (positions >= 0)
            states = network.states(self._cache, inputs.pop(), later, table)
            numbers = [strand.step + ahead for strand in strands]
            step, *inputs = network.choose(states, choosers, numbers, penalties)
            steps.append(step)
            del states
        return _Burst(strands, steps, inputs, started)

    def _finish(self, burst: _Burst) -> list[Update]:
        """If nothing else is due, the next burst runs while this one's text is made and sent."""
        strands, done = burst.strands, len(burst.steps)
        records = self._network.read(burst.steps)
        self._step_seconds = (time.perf_counter() - burst.started) / done
        chosen = set(records[:, : len(strands), self._network.shape.width + 1].ravel().tolist())
        settled = strands == self._schedule.running and not self._schedule.is_due
        if settled and chosen.isdisjoint(self._requests.end_tokens):
            count = self._length(strands, done)
            if count > 1 and self._schedule.reserve(strands, done + count):
                self._ahead = self._start(strands, count, burst)
        return self._take(strands, records)

    def _length(self, strands: Sequence[Strand], done: int) -> int:
        """Of the next burst. A penalty needs each token on the host before the next is chosen."""
        if any(strand.chooser.settings.penalises for strand in strands):
            return 1
        return min(self._most_steps(), *(strand.writer.left - done for strand in strands))

    def _most_steps(self) -> int:
        timely = min(max(int(_BURST_SECONDS / self._step_seconds), 2), _LONGEST_BURST)
        return timely if self._network.device.adapter else 1

    def _rows(self, strands: Sequence[Strand], count: int) -> Rows:
        vocabulary = self._network.shape.vocabulary
        return Rows([strand.chooser for strand in strands], count, vocabulary, self._network.device)

    def _take(self, strands: Sequence[Strand], records: Floats) -> list[Update]:
        updates = []
        for row, strand in enumerate(strands):
            if strand.is_over:
                continue
            updates.append(update := strand.take(records[:, row], self._network.shape.width))
            if not update.error:
                self._schedule.pages.fill(strand.held, strand.tokens, len(strand.tokens) - 1)
            if update.last and not update.error:
                choices = tuple(fellow.writer.choice for fellow in strand.fellows)
                strand.job.response = Response(*self._origin, strand.job.request, choices)
        return updates
