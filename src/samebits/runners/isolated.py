"""Discovery and runs with the driver in a subprocess, so that it can only fail what it is given."""

from collections.abc import Iterable, Sequence
from contextlib import closing
from functools import cache

from samebits.adapter import Adapter
from samebits.errors import DeviceError, InputError
from samebits.plan import Plan
from samebits.runners import Runner
from samebits.runners.browser import BACKEND, BrowserRunner, browser_adapters
from samebits.runners.worker import Worker, WorkerLost
from samebits.terminal import progress

DEFAULT_SECONDS = 120.0

# An adapter that loses this many workers is given no more plans, or a hung one would cost the time
# limit once for each case.
MOST_LOSSES = 3

NO_ADAPTER = (
    "no adapter was found; install your GPU's driver, or a software one "
    "(on Debian: mesa-vulkan-drivers and libvulkan1)"
)


def list_adapters(*, browser: bool = False, seconds: float = DEFAULT_SECONDS) -> list[Adapter]:
    """This machine's adapters, best first, and then the browser's if those are wanted."""
    with closing(Worker()) as worker:
        adapters = worker.call(seconds, _list)
        try:
            return adapters + (worker.call(seconds, browser_adapters) if browser else [])
        except DeviceError as error:  # A broken browser costs no other adapter its run.
            progress(f"the browser is left out: {error}")
            return adapters


def matching(
    adapters: Sequence[Adapter], texts: Sequence[str], *, each: bool = True
) -> list[Adapter]:
    """The adapters that any text names, or all with no text. With `each`, no text may miss."""
    missed = [text for text in texts if not any(a.matches(text) for a in adapters)]
    if missed and (each or len(missed) == len(texts)):
        names = ", ".join(adapter.name for adapter in adapters)
        raise InputError(f"no adapter is named {missed[0]!r}; this machine has {names}")
    return [a for a in adapters if not texts or any(map(a.matches, texts))]


class IsolatedRunner:
    """Runs each plan within `seconds`. After a crash, the next plan gets a new subprocess."""

    def __init__(self, adapter: Adapter, seconds: float = DEFAULT_SECONDS) -> None:
        self.adapter = adapter
        self.seconds = seconds
        self.user_agent: str | None = None
        self._worker: Worker | None = None
        self._losses: list[WorkerLost] = []

    def run(self, plan: Plan, read: Iterable[str]) -> dict[str, bytes]:
        if len(self._losses) >= MOST_LOSSES:
            raise DeviceError(f"not run after {MOST_LOSSES} losses; in the last {self._losses[-1]}")
        self._worker = self._worker or Worker()
        try:
            reply = self._worker.call(self.seconds, _run, self.adapter, plan, tuple(read))
        except WorkerLost as loss:
            self._losses.append(loss)
            self.close()
            raise
        buffers, self.user_agent = reply
        return buffers

    def close(self) -> None:
        if self._worker:
            self._worker.close()
            self._worker = None


# What follows runs in the worker, which alone imports a driver.


def _list() -> list[Adapter]:
    from samebits.runners.discovery import discover

    return list(discover())


def _run(
    adapter: Adapter, plan: Plan, read: tuple[str, ...]
) -> tuple[dict[str, bytes], str | None]:
    runner = _open(adapter)
    return runner.run(plan, read), getattr(runner, "user_agent", None)


@cache
def _open(adapter: Adapter) -> Runner:
    if adapter.backend == BACKEND:
        return BrowserRunner(adapter)
    from samebits.runners.native import NativeRunner

    return NativeRunner(adapter)
