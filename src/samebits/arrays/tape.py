"""The dispatches of some calls, kept so that they can be timed without the host's share."""

import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from samebits.arrays.memory import Lease
from samebits.plan import Dispatch
from samebits.runners.native import Command

if TYPE_CHECKING:
    from samebits.arrays.stream import Stream


class Tape:
    """It holds the memory that its dispatches bind, so running them again harms no other array."""

    def __init__(self, stream: "Stream") -> None:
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
        """The time to run the tape, or `only` one dispatch, that many times in one submit."""
        commands = self._commands if only is None else [self._commands[only]]
        with self._stream.lock:
            encoded = self._stream.encode(commands * repeats)
            self._stream.wait()
            start = time.perf_counter()
            self._stream.submit(encoded)
            self._stream.wait()
            return time.perf_counter() - start
