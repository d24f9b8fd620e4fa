"""A program made ready for an adapter: compiled once, then bound to memory and run many times."""

from collections.abc import Mapping, Sequence
from operator import attrgetter

from samebits.kernels.program import Program
from samebits.plan import Buffer, Dispatch
from samebits.runners.native import Command
from samebits.runtime.memory import Lease
from samebits.runtime.stopwatch import Stopwatch
from samebits.runtime.stream import Stream, Work

# Binding a dispatch costs ten times as much as queueing it, so this many bindings are remembered.
_BINDINGS_KEPT = 128

# Scratch up to this size is kept, which is quicker than going to the pool for it on every run.
_KEPT_BYTES = 256

_SERIAL = attrgetter("block.serial")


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
        own = {
            name: stream.constant(b.contents) if b.contents else stream.pool.lease(b.size)
            for name, b in inner.items()
            if b.contents or b.size <= _KEPT_BYTES
        }
        scratch = {name: b for name, b in inner.items() if name not in own}
        slots, sizes = share_by_liveness(self._dispatches, scratch)
        self._own, names = list(own.values()), [*own, *external]
        places = {name: at for at, name in enumerate(names)}
        places |= {name: len(names) + slot for name, slot in slots.items()}
        self._places = [{b.buffer: places[b.buffer] for b in d.bindings} for d in self._dispatches]
        self._slot_sizes = list(map(stream.pool.block_size, sizes))
        self._bound: dict[tuple[int, ...], Work] = {}
        self._latest: dict[int, tuple[list[int], Command]] = {}

    def run(self, external: list[Lease], stopwatch: Stopwatch | None = None) -> None:
        """Queues the dispatches. The scratch goes back to the pool at once: work runs in order."""
        leases = external
        if self._slot_sizes:
            leases = [*external, *map(self._stream.pool.take, self._slot_sizes)]
        serials = tuple(map(_SERIAL, leases))
        if (work := self._bound.get(serials)) is None:
            if len(self._bound) >= _BINDINGS_KEPT:
                del self._bound[next(iter(self._bound))]
            every = [*self._own, *leases]
            commands = [self._bind(at, every) for at in range(len(self._dispatches))]
            sizes = {lease.block.serial: lease.block.size for lease in every}
            work = self._bound[serials] = Work(commands, frozenset(sizes), sum(sizes.values()))
        if stopwatch:
            stopwatch.add(self._dispatches, work.commands, [*self._own, *leases])
        self._stream.enqueue(work)

    def _bind(self, at: int, leases: Sequence[Lease]) -> Command:
        """A dispatch is bound again only if one of its own blocks is another than last time."""
        blocks = {name: leases[place].block for name, place in self._places[at].items()}
        serials = [block.serial for block in blocks.values()]
        if at not in self._latest or self._latest[at][0] != serials:
            handles = {name: block.handle for name, block in blocks.items()}
            command = self._stream.runner.bind(self._pipelines[at], self._dispatches[at], handles)
            self._latest[at] = serials, command
        return self._latest[at][1]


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
