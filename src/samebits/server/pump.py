"""Turns the engine on a thread of its own, and hands its updates to the event loop."""

import asyncio
import threading
import traceback
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

from samebits.errors import DeviceError
from samebits.model.request import Overloaded, Request
from samebits.model.v2.engine import Engine
from samebits.model.v2.jobs import Job, Update
from samebits.server.wire import ApiError
from samebits.terminal import progress


class Ticket:
    """The jobs of one client, and what has come of them since it last looked."""

    def __init__(self) -> None:
        self.jobs: list[Job] = []
        self._updates: list[Update] = []
        self._error: ApiError | None = None
        self._ended = 0
        self._news = asyncio.Event()

    @property
    def is_done(self) -> bool:
        return self._ended == len(self.jobs) and not self._updates and not self._error

    async def updates(self) -> list[Update]:
        await self._news.wait()
        self._news.clear()
        if self._error:
            raise self._error
        updates, self._updates = self._updates, []
        return updates

    def tell(self, update: Update) -> None:
        if update.error:
            self.fail(_failure(update.error))
            return
        self._updates.append(update)
        self._ended += update.last
        self._news.set()

    def fail(self, error: ApiError) -> None:
        self._error = self._error or error
        self._news.set()


class Pump:
    """All but `_turn` runs in the event loop, so a job has its ticket before its first update."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self._tickets: dict[Job, Ticket] = {}
        self._wake = threading.Event()
        self._thread = threading.Thread(target=self._turn, name="samebits-engine", daemon=True)
        self._closed: str | None = None

    def start(self) -> None:
        self._loop = asyncio.get_running_loop()
        self._thread.start()

    def close(self, reason: str) -> None:
        """Fails every request that is under way, and all that come later."""
        if self._closed:
            return
        self._closed = reason
        self._wake.set()
        for ticket in self._tickets.values():
            ticket.fail(ApiError(reason, status=503))

    def join(self) -> None:
        self._thread.join()

    def require_health(self) -> None:
        if self._engine.failure:
            raise _failure(self._engine.failure)
        if self._closed:
            raise ApiError(self._closed, status=503)

    @contextmanager
    def running(self, requests: Sequence[Request]) -> Iterator[Ticket]:
        """Whatever is unfinished at the end is cancelled, which frees its memory."""
        self.require_health()
        ticket = Ticket()
        try:
            for request in requests:
                ticket.jobs.append(job := self._submit(request))
                self._tickets[job] = ticket
            self._wake.set()
            yield ticket
        finally:
            for job in ticket.jobs:
                del self._tickets[job]
                if job.response is None:
                    self._engine.cancel(job)
                    self._wake.set()

    def _submit(self, request: Request) -> Job:
        try:
            return self._engine.submit(request)
        except Overloaded as error:
            raise ApiError(str(error), status=429, code="queue_full") from None
        except DeviceError as error:
            raise _failure(error) from None

    def _deliver(self, updates: Sequence[Update]) -> None:
        for update in updates:
            if ticket := self._tickets.get(update.job):
                ticket.tell(update)

    def _turn(self) -> None:
        try:
            while not (self._closed or self._engine.failure):
                self._wake.wait()
                self._wake.clear()
                while self._engine.busy and not self._closed:
                    self._loop.call_soon_threadsafe(self._deliver, list(self._engine.step()))
            if self._engine.failure:
                progress(f"error: {_failure(self._engine.failure)}")
        except Exception:  # No client may wait for ever on a thread that has gone.
            traceback.print_exc()
            self._loop.call_soon_threadsafe(self.close, "the engine failed; restart the server")


def _failure(error: Exception) -> ApiError:
    if isinstance(error, DeviceError):
        return ApiError(f"the device failed: {error}", status=503, code="device_failed")
    return ApiError(str(error), status=500)
