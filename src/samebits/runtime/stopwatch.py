"""Times the dispatches of some calls without the host's share."""

import time
from collections.abc import Sequence

from samebits.plan import Dispatch
from samebits.runners.native import Command
from samebits.runtime.memory import Lease
from samebits.runtime.stream import Stream


class Stopwatch:
    """It holds the memory that its dispatches bind, so running them again harms no other array."""

    def __init__(self, stream: Stream) -> None:
        self.dispatches: list[Dispatch] = []
        self._stream = stream
        self._commands: list[Command] = []
        self._leases: list[Lease] = []

    def add(
        self, dispatches: Sequence[Dispatch], commands: Sequence[Command], leases: Sequence[Lease]
    ) -> None:
        self.dispatches += dispatches
        self._commands += commands
        self._leases += leases

    def seconds(self, repeats: int, only: int | None = None) -> float:
        """The time to run them all, or `only` one, that many times in one submit."""
        return self.seconds_of((range(len(self._commands)) if only is None else [only]), repeats)

    def seconds_of(self, places: Sequence[int], repeats: int = 1) -> float:
        commands = [self._commands[place] for place in places] * repeats
        with self._stream.lock:
            return self._stream.seconds(commands, time.perf_counter)
