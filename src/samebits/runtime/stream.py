"""The ordered work of one adapter: dispatches, uploads and reads.

An interrupt can come between any two steps of the caller's. So commands leave the queue only
together with their submit, waits are left to the shelter, and nothing is added while that is busy.
"""

import operator
import os
import threading
from collections import deque
from collections.abc import Callable, Sequence
from functools import cached_property, partial
from typing import Any, NamedTuple, TypeVar
from weakref import WeakValueDictionary

import numpy as np
import wgpu
from numpy.typing import NDArray

from samebits.errors import DeviceError
from samebits.runners.native import Command, NativeRunner
from samebits.runtime.memory import Block, Lease, Pool
from samebits.runtime.shelter import Shelter

# A submit costs as much as twenty dispatches, so they wait until there are this many or a read.
_BATCH = 64

# Work on this many bytes keeps an adapter busy for as long as a submit takes. After a wait it goes
# at once, and then in batches that double, so that the adapter does not idle while the host queues.
_HEAVY_BYTES = 64 << 20

# The host waits after this many submits, or uploaded bytes, so that the queue cannot grow for ever.
_SUBMITS_AHEAD = 256
_BYTES_AHEAD = 64 << 20

# Data moves in pieces of this size, so that no staging copy is as large as a large array.
_PIECE = 16 << 20

T = TypeVar("T")


class Work(NamedTuple):
    """Commands, and the serials and the total size of the blocks that they bind."""

    commands: list[Command]
    blocks: frozenset[int]
    size: int


class Stream:
    """Callers hold `lock` around every use of the stream and of its pool."""

    def __init__(self, runner: NativeRunner) -> None:
        self.runner = runner
        self.pool = Pool(runner, self.wait)
        self.lock = threading.RLock()
        self._process = os.getpid()
        self._shelter = Shelter()
        self._commands: list[Command] = []
        self._touched: set[int] = set()
        self._submits = self._uploaded = self._weight = 0
        self._constants: WeakValueDictionary[bytes, Lease] = WeakValueDictionary()
        # The last long list of commands, and if it came twice running, its next encoding.
        self._last: Sequence[Command] = ()
        self._ahead: Any = None

    def enqueue(self, work: Work) -> None:
        commands, blocks, size = work
        if len(commands) >= _BATCH:
            self._resubmit(commands)
            return
        if self._shelter.busy:
            self.flush()
        self._touched |= blocks
        self._weight += size
        self._commands += commands
        queued = len(self._commands)
        if queued >= _BATCH or (self._weight >= _HEAVY_BYTES and queued >> self._submits):
            self.flush()

    def sheltered(self, work: Callable[[], T]) -> T:
        """Does work that waits for the adapter, or that an interrupt would leave half done."""
        self._refuse_a_fork()
        return self._shelter.run(work)

    def flush(self) -> None:
        self._refuse_a_fork()
        if self._shelter.busy:
            self.wait()
        if self._commands:
            self._submit(self.runner.encode(self._commands).finish())
            self._pace()

    def wait(self) -> None:
        """Returns when all work so far is done."""
        self.sheltered(self._wait)

    def write(self, block: Block, values: NDArray[Any], offset: int = 0) -> None:
        """Copies row-major values, which fill whole words, to `offset` bytes into the block."""
        self._refuse_a_fork()
        if self._shelter.busy or block.serial in self._touched:
            # An upload goes ahead of whatever has not been submitted.
            self.flush()
        data = values.reshape(-1).view(np.uint8)
        for start in range(0, len(data), _PIECE):
            piece = data[start : start + _PIECE]
            self.runner.device.queue.write_buffer(block.handle, offset + start, piece)
            self._uploaded += len(piece)
            if self._uploaded >= _BYTES_AHEAD:
                self.wait()

    def read(self, block: Block, into: NDArray[np.uint8], offset: int = 0) -> None:
        """Fills an array of whole words from `offset` bytes into the block."""
        for start in range(0, len(into), _PIECE):
            piece = into[start : start + _PIECE]
            self.sheltered(partial(self._fetch, block.handle, offset + start, piece))

    def constant(self, contents: bytes) -> Lease:
        """A block that nothing may write, shared by all who ask for the same contents."""
        lease = self._constants.get(contents)
        if lease is None:
            lease = self.pool.lease(len(contents))
            self.write(lease.block, np.frombuffer(contents + bytes(-len(contents) % 4), np.uint8))
            self._constants[contents] = lease
        return lease

    def seconds(self, commands: Sequence[Command], clock: Callable[[], float]) -> float:
        """How long these take from their submit, once they are encoded and all else is done."""

        def timed() -> float:
            encoded = self.runner.encode(commands).finish()
            self._wait()
            start = clock()
            self._submit(encoded)
            self._wait()
            return clock() - start

        return self.sheltered(timed)

    def _resubmit(self, commands: Sequence[Command]) -> None:
        """WebGPU runs a command buffer once, so the next is encoded while the adapter works."""
        self.flush()
        again, ahead, self._ahead = commands is self._last, self._ahead, None
        self._submit(ahead if again and ahead else self.runner.encode(commands).finish())
        self._last = commands
        if again:
            self._ahead = self.runner.encode(commands).finish()
        self._pace()

    def _submit(self, command_buffer: Any) -> None:
        """It must hold all that is queued. One C call submits it and empties the queue."""
        deque(map(operator.call, (self.runner.submitter(command_buffer), self._commands.clear)), 0)
        self._touched, self._weight = set(), 0
        self._submits += 1

    def _pace(self) -> None:
        if self._submits >= _SUBMITS_AHEAD:
            self.wait()

    def _refuse_a_fork(self) -> None:
        if os.getpid() != self._process:
            raise DeviceError(
                "a device does not survive a fork: start processes with "
                'multiprocessing.get_context("spawn")'
            )

    # The rest run in the shelter.

    @cached_property
    def _marker(self) -> Any:
        return self.runner.allocate(4)

    @cached_property
    def _staging(self) -> Any:
        usage = wgpu.BufferUsage.MAP_READ | wgpu.BufferUsage.COPY_DST
        return self.runner.device.create_buffer(size=_PIECE, usage=usage)

    def _wait(self) -> None:
        self._fetch(self._marker, 0, np.empty(4, np.uint8))

    def _fetch(self, handle: Any, offset: int, into: NDArray[np.uint8]) -> None:
        """Sends the queued commands and the copy in one submit, and waits for it."""
        staging, encoder = self._staging, self.runner.encode(self._commands)
        # A failed wait leaves the buffer half mapped, so it is kept only after a whole one.
        del self._staging
        encoder.copy_buffer_to_buffer(handle, offset, staging, 0, len(into))
        self._submit(encoder.finish())
        try:
            mapped = staging.map_async("READ_NOSYNC", 0, len(into))
            self.runner.device._poll_wait()  # Sooner than wgpu-py's own thread would wake to it.
            mapped.sync_wait()
        except (RuntimeError, wgpu.GPUError) as error:
            raise DeviceError(f"{self.runner.adapter.name} failed: {error}") from error
        into[:] = np.frombuffer(staging.read_mapped(copy=False), np.uint8)
        staging.unmap()
        self._staging, self._submits, self._uploaded = staging, 0, 0
