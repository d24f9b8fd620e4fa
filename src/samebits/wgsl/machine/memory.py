"""The memory of variables. An offset is in words, and is an int or an array with one for each lane.

An offset is inside its variable in every lane, active or not. A value that has been read or written
is never changed afterwards, so values can share arrays.
"""

from typing import Any

import numpy as np

from samebits.wgsl.drivers import warning
from samebits.wgsl.findings import Finding, Place
from samebits.wgsl.machine.races import READS, WRITES, Access, History
from samebits.wgsl.machine.state import State
from samebits.wgsl.operations import Value, select

Array = np.ndarray[Any, Any]

_EARLY_READ = (
    "this reads a word of an `output` buffer that nothing has written, and so gets 0xDEADBEEF. "
    "Write it first, or start the buffer as `zeros` and name it under `outputs`."
)


class Site:
    """A line that accesses memory, and its number in the race detector's tags."""

    def __init__(self, at: Place, number: int) -> None:
        self.at = at
        self.number = number


class Own:
    """A function or private variable: each invocation has its own.

    It is a list of values until lanes index it differently, and from then on a table.
    """

    def __init__(self, state: State, words: int) -> None:
        self._state = state
        self.words = words
        self.reset()

    def reset(self) -> None:
        """Begins the variable's life, for the active lanes."""
        self.cells: list[Value] = [0] * self.words
        self.owners = self._state.active
        self._table: Array | None = None

    def read(self, offset: Value, _: Site) -> Value:
        if offset.__class__ is not int:
            return self._as_table()[offset, np.arange(self._state.width)]
        return self.cells[offset] if self._table is None else self._table[offset].copy()

    def write(self, offset: Value, value: Value, _: Site) -> None:
        active = self._state.active
        if offset.__class__ is not int:
            lanes = active.of(np.arange(self._state.width))
            self._as_table()[active.of(offset), lanes] = active.of(value)
        elif self._table is not None:
            self._table[offset, active.indices] = active.of(value)
        elif active is self.owners:
            self.cells[offset] = value
        else:
            self.cells[offset] = select(self.cells[offset], value, active.mask)

    def claim(self, offset: Value, site: Site) -> None:
        """No other invocation can race with this one."""

    def _as_table(self) -> Array:
        if self._table is None:
            self._table = np.zeros((self.words, self._state.width), np.uint32)
            for row, cell in enumerate(self.cells):
                if cell.__class__ is not int or cell:
                    self._table[row] = cell
        return self._table


class Shared:
    """A buffer's binding, or a workgroup variable with a copy for each running workgroup."""

    def __init__(self, state: State, *, zeroed: bool) -> None:
        self._state = state
        self._zeroed = zeroed
        self.attach(np.zeros(1, np.uint32), np.zeros(1, bool), None)

    def attach(
        self, data: Array, written: Array, history: History | None, starts: Value = 0
    ) -> None:
        """`starts` is where each lane's copy begins. `written` marks each word of `data`."""
        self._data = data
        self._written = written
        self._history = history
        self._starts = starts
        self._watched = self._zeroed or not written.all()
        self.words = len(data)

    def read(self, offset: Value, site: Site) -> Value:
        address = offset + self._starts if self._zeroed else offset
        if self._history:
            self._history.share(self._active(address), self._state.active, site.number, READS)
        if self._watched:
            self._watch(self._state.active.of(address), site)
        return self._data.item(address) if address.__class__ is int else self._data.take(address)

    def write(self, offset: Value, value: Value, site: Site) -> None:
        address, active = offset + self._starts if self._zeroed else offset, self._state.active
        if self._history:
            address, value = self._active(address), active.of(value)
            self._history.write(address, active, site.number, WRITES)
        self._data[address] = value
        self._written[address] = True

    def claim(self, offset: Value, site: Site) -> None:
        """Counts as a write for races alone: to write one component may be to write its vector."""
        if self._history:
            access = Access("writes part of the vector that holds")
            address = self._active(offset + self._starts)
            self._history.write(address, self._state.active, site.number, access)

    def atomically(
        self, offset: Value, site: Site, access: Access, *, reads: bool, writes: bool
    ) -> tuple[Array, Array]:
        """Records each active lane's access. Gives all the words, and where those lanes' are."""
        addresses = self._active(offset + self._starts)
        if self._history:
            record = self._history.share if access.commutes else self._history.write
            record(addresses, self._state.active, site.number, access)
        if reads and self._watched:
            self._watch(addresses, site)
        if writes:
            self._written[addresses] = True
        return self._data, addresses

    def _watch(self, addresses: Value, site: Site) -> None:
        if not self._written[addresses].all():
            self._state.warnings.add(
                warning(site.at, "workgroup zero")
                if self._zeroed
                else Finding(site.at, "unwritten", _EARLY_READ)
            )
            self._watched = False

    def _active(self, address: Value) -> Value:
        active = self._state.active
        return np.full(active.count, address) if address.__class__ is int else active.of(address)


Memory = Own | Shared
