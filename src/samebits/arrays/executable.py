"""A program made ready for an adapter: compiled once, then bound to memory and run many times."""

from collections.abc import Mapping, Sequence
from typing import Any

from samebits.arrays.memory import Lease
from samebits.arrays.stream import Stream
from samebits.kernels.program import Program
from samebits.plan import Buffer, Dispatch
from samebits.runners.native import Command

# Binding a dispatch costs ten times as much as queueing it, so this many bindings are remembered.
_BINDINGS_KEPT = 128

# Scratch up to this size is kept, which is quicker than going to the pool for it on every run.
_KEPT_BYTES = 256


class Executable:
    """The caller supplies the `external` buffers, in that order. The rest are constants or scratch.

    The stream's lock must be held.
    """

    def __init__(self, stream: Stream, program: Program, external: Sequence[str]) -> None:
        self._stream = stream
        self._dispatches = tuple(program.dispatches)
        self._pipelines = [
            stream.runner.pipeline(program.modules[d.module], d) for d in self._dispatches
        ]
        inner = {name: b for name, b in program.buffers.items() if name not in external}
        self._own = {
            name: stream.constant(b.contents) if b.contents else stream.pool.lease(b.size)
            for name, b in inner.items()
            if b.contents or b.size <= _KEPT_BYTES
        }
        scratch = {name: b for name, b in inner.items() if name not in self._own}
        slots, self._slot_sizes = share_by_liveness(self._dispatches, scratch)
        self._places = {name: at for at, name in enumerate(external)}
        self._places |= {name: len(external) + slot for name, slot in slots.items()}
        self._bound: dict[tuple[int, ...], list[Command]] = {}

    def scratch(self) -> list[Lease]:
        return [self._stream.pool.lease(size) for size in self._slot_sizes]

    def bind(self, leases: Sequence[Lease]) -> list[Command]:
        """The dispatches over the external buffers followed by the `scratch`."""
        handles = {name: leases[at].block.handle for name, at in self._places.items()}
        handles |= {name: lease.block.handle for name, lease in self._own.items()}
        pairs = zip(self._pipelines, self._dispatches, strict=True)
        return [self._stream.runner.bind(pipeline, d, handles) for pipeline, d in pairs]

    def run(self, external: Sequence[Lease]) -> None:
        """Queues the dispatches. The scratch goes back to the pool at once: work runs in order."""
        leases = [*external, *self.scratch()]
        serials = tuple([lease.block.serial for lease in leases])
        commands = self._bound.pop(serials, None) or self.bind(leases)
        self._bound[serials] = commands
        if len(self._bound) > _BINDINGS_KEPT:
            del self._bound[next(iter(self._bound))]
        leases += self._own.values()
        if self._stream.tape:
            self._stream.tape.add(self._dispatches, commands, leases)
        self._stream.enqueue(commands, leases)


class Compiled:
    """A program bound to memory that it keeps until it is deleted. See `GpuDevice.compile`."""

    def __init__(self, stream: Stream, program: Program, given: Mapping[str, Lease]) -> None:
        self._stream = stream
        self._executable = Executable(stream, program, list(given))
        self._leases = [*given.values(), *self._executable.scratch()]
        self._commands = self._executable.bind(self._leases)
        self._runs = 0
        self._encoded: Any = None

    def run(self) -> None:
        """Submits the program and returns without waiting for it."""
        with self._stream.lock:
            encoded, self._encoded = self._encoded, None
            self._stream.submit(encoded or self._stream.encode(self._commands))
            self._runs += 1
            if self._runs > 1:
                # WebGPU runs a command buffer once, so the next is encoded while the adapter works.
                self._encoded = self._stream.encode(self._commands)


def share_by_liveness(
    dispatches: Sequence[Dispatch], buffers: Mapping[str, Buffer]
) -> tuple[dict[str, int], list[int]]:
    """A slot for each buffer that is bound, and the slots' sizes.

    A buffer lives from the first dispatch that binds it to the last, and two share a slot only if
    their lives do not overlap.
    """
    uses = [dict.fromkeys(b.buffer for b in d.bindings if b.buffer in buffers) for d in dispatches]
    last = {name: step for step, names in enumerate(uses) for name in names}
    slots: dict[str, int] = {}
    sizes: list[int] = []
    free: list[int] = []
    for step, names in enumerate(uses):
        for name in [name for name in names if name not in slots]:
            size = buffers[name].size
            # A slot is worth sharing only with a buffer of about its size.
            if near := [slot for slot in free if size <= 4 * sizes[slot] <= 16 * size]:
                slot = min(near, key=lambda slot: (sizes[slot] < size, abs(sizes[slot] - size)))
                free.remove(slot)
                sizes[slot] = max(sizes[slot], size)
            else:
                slot = len(sizes)
                sizes.append(size)
            slots[name] = slot
        free += [slots[name] for name in names if last[name] == step]
    return slots, sizes
