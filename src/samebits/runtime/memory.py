"""An adapter's memory: a pool of buffers, because making one costs more than most kernels do."""

import itertools
import math
import weakref
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass
from heapq import heappop, heappush
from typing import Any, NamedTuple

import wgpu

from samebits.errors import DeviceError
from samebits.runners.native import NativeRunner
from samebits.runtime.device import host_memory

# Idle blocks are given up once the pool would hold this many times the peak, and this many bytes.
_SLACK = 1.5
_ALWAYS_KEPT = 16 << 20
# A size that was given up and is wanted again adds to that, up to this many times the peak. Else a
# loop over many shapes would make all its buffers afresh in each round.
_MOST_SLACK = 4

_serials = itertools.count()


class Block(NamedTuple):
    """A buffer. No `serial` is used twice, so it can key a cache that outlives the buffer."""

    serial: int
    size: int
    handle: Any


class Lease:
    """The use of a block, which goes back to its pool when this object dies.

    An array's words never change, so what is `derived` from them is kept here for good.
    """

    __slots__ = ("__weakref__", "block", "derived")

    block: Block
    derived: dict[Any, "Lease"] | None


@dataclass(frozen=True)
class Memory:
    """Bytes in arrays and in running operations: now, and at most. `held` adds the idle pool."""

    used: int
    peak: int
    held: int


class Pool:
    """Blocks come with any contents. Work runs in order, so one may be reused while it is queued.

    `drain` must finish all queued work: wgpu aborts if a destroyed buffer is submitted.

    A block is always taken from one place before it is put in the next. So an interrupt between
    the two frees it, and can never have it lent twice.
    """

    def __init__(self, runner: NativeRunner, drain: Callable[[], None]) -> None:
        self._runner = runner
        self._drain = drain
        self.largest = runner.adapter.limits["maxBufferSize"] & -4
        self.capacity = _capacity(runner)
        # A lease can die on any thread and inside any method here, so that only leaves a note. No
        # Python code runs then, which would swallow an interrupt.
        self._returned: deque[weakref.ref[Lease]] = deque()
        self._lent: dict[weakref.ref[Lease], Block] = {}
        self._idle: dict[int, list[Block]] = defaultdict(list)
        self._used = self._peak = self._held = self._missed = 0
        self._given_up: set[int] = set()

    def block_size(self, size: int) -> int:
        """Sixteen sizes to an octave, so that shapes that creep up still find an idle block."""
        if size > self.largest:
            raise DeviceError(
                f"{self._runner.adapter.name} cannot hold a buffer of {size:,} bytes: its largest "
                f"is {self.largest:,}. Split the work into smaller parts, or use another device"
            )
        step = 1 << max(size.bit_length() - 5, 8)
        return min(max(size + -size % step, step), self.largest)

    def lease(self, size: int) -> Lease:
        return self.take(self.block_size(size))

    def take(self, size: int) -> Lease:
        """A block of one of the pool's own sizes.

        The oldest is lent first, so a loop meets the same blocks, and its bindings hold.
        """
        if self._returned:
            self._collect()
        lease, idle = Lease(), self._idle[size]
        lease.derived = None
        lease.block = block = heappop(idle) if idle else self._create(size)
        self._lent[weakref.ref(lease, self._returned.append)] = block
        self._used += size
        if self._used > self._peak:
            self._peak = self._used
        return lease

    def memory(self) -> Memory:
        self._recount()
        return Memory(self._used, self._peak, self._held)

    def trim(self) -> None:
        """Gives the idle blocks back to the driver, and starts the peak afresh."""
        self._recount()
        self._shrink(0)
        self._peak, self._missed = self._used, 0
        self._given_up.clear()

    def _recount(self) -> None:
        """The running totals miss a block whose move was interrupted."""
        self._collect()
        self._used = sum(block.size for block in self._lent.values())
        self._held = self._used + sum(size * len(idle) for size, idle in self._idle.items())

    def _collect(self) -> None:
        while self._returned:
            if block := self._lent.pop(self._returned.popleft(), None):
                self._used -= block.size
                heappush(self._idle[block.size], block)

    def _create(self, size: int) -> Block:
        self._missed += size if size in self._given_up else 0
        peak = max(self._peak, self._used + size)
        allowed = max(min(_SLACK * peak + self._missed, _MOST_SLACK * peak), _ALWAYS_KEPT)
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
        return Block(next(_serials), size, handle)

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
        for block in sorted(itertools.chain(*self._idle.values())):
            if self._held <= target:
                break
            heappop(self._idle[block.size]).handle.destroy()
            self._held -= block.size
            self._given_up.add(block.size)


def _capacity(runner: NativeRunner) -> float:
    """A software driver crashes when memory runs out, where a GPU's reports it."""
    return 0.75 * host_memory() if runner.adapter.substrate == "software" else math.inf
