"""An adapter's memory: a pool of buffers, because making one costs more than most kernels do."""

import itertools
import math
from bisect import insort
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import wgpu

from samebits.arrays.base import host_memory
from samebits.errors import DeviceError
from samebits.runners.native import NativeRunner

# Idle blocks are given up once the pool would hold this many times the peak, and this many bytes.
_SLACK = 1.5
_ALWAYS_KEPT = 16 << 20

_serials = itertools.count()


@dataclass(frozen=True, slots=True)
class Block:
    """A buffer. No `serial` is used twice, so it can key a cache that outlives the buffer."""

    handle: Any
    size: int
    serial: int


class Lease:
    """The use of a block, which goes back to its pool when this object dies."""

    __slots__ = ("__weakref__", "_returned", "block")

    def __init__(self, block: Block, returned: deque[Block]) -> None:
        self.block = block
        self._returned = returned

    def __del__(self) -> None:
        # This can run on any thread and inside any method of the pool, so it only leaves a note.
        self._returned.append(self.block)


@dataclass(frozen=True)
class Memory:
    """Bytes in arrays and in running operations: now, and at most. `held` adds the idle pool."""

    used: int
    peak: int
    held: int


class Pool:
    """Blocks come with any contents. Work runs in order, so one may be reused while it is queued.

    `drain` must finish all queued work: wgpu aborts if a destroyed buffer is submitted.
    """

    def __init__(self, runner: NativeRunner, drain: Callable[[], None]) -> None:
        self._runner = runner
        self._drain = drain
        self.largest = runner.adapter.limits["maxBufferSize"] & -4
        self.capacity = _capacity(runner)
        self._returned: deque[Block] = deque()
        self._idle: dict[int, list[Block]] = {}
        # If only a lease held its block, a cycle through the lease would finalise the buffer too.
        self._blocks: dict[int, Block] = {}
        self._used = self._peak = self._held = 0

    def lease(self, size: int) -> Lease:
        if size > self.largest:
            raise DeviceError(
                f"{self._runner.adapter.name} cannot hold a buffer of {size:,} bytes: its largest "
                f"is {self.largest:,}. Split the work into smaller parts, or use another device"
            )
        # Sixteen sizes to an octave, so that shapes that creep up still find an idle block.
        step = 1 << max(size.bit_length() - 5, 8)
        size = min(max(size + -size % step, step), self.largest)
        self._collect()
        idle = self._idle.get(size)
        block = idle.pop() if idle else self._create(size)
        self._used += size
        self._peak = max(self._peak, self._used)
        return Lease(block, self._returned)

    def memory(self) -> Memory:
        self._collect()
        return Memory(self._used, self._peak, self._held)

    def trim(self) -> None:
        """Gives the idle blocks back to the driver, and starts the peak afresh."""
        self._collect()
        self._shrink(0)
        self._peak = self._used

    def _collect(self) -> None:
        while self._returned:
            block = self._returned.popleft()
            self._used -= block.size
            self._shelve(block)

    def _shelve(self, block: Block) -> None:
        """The oldest is lent first, so a loop meets the same blocks, and its bindings hold."""
        insort(self._idle.setdefault(block.size, []), block, key=lambda block: -block.serial)

    def _create(self, size: int) -> Block:
        allowed = max(_SLACK * max(self._peak, self._used + size), _ALWAYS_KEPT)
        self._shrink(min(allowed, self.capacity) - size)
        handle = self._allocate(size)
        if handle is None:
            self._shrink(0)
            handle = self._allocate(size)
        if handle is None:
            raise DeviceError(
                f"{self._runner.adapter.name} is out of memory: it cannot hold {size:,} bytes "
                f"beside the {self._used:,} in use. Delete some arrays, or use another device"
            )
        self._held += size
        block = Block(handle, size, next(_serials))
        self._blocks[block.serial] = block
        return block

    def _allocate(self, size: int) -> Any | None:
        try:
            return self._runner.allocate(size) if self._held + size <= self.capacity else None
        except wgpu.GPUError:
            return None

    def _shrink(self, target: float) -> None:
        """Destroys idle blocks, oldest first, until at most `target` bytes are held."""
        if self._held <= max(target, self._used):
            return
        self._drain()
        idle = sorted(itertools.chain(*self._idle.values()), key=lambda block: -block.serial)
        self._idle = {}
        while idle and self._held > target:
            block = self._blocks.pop(idle.pop().serial)
            block.handle.destroy()
            self._held -= block.size
        for block in idle:
            self._shelve(block)


def _capacity(runner: NativeRunner) -> float:
    """A software driver crashes when memory runs out, where a GPU's reports it."""
    return 0.75 * host_memory() if runner.adapter.substrate == "software" else math.inf
