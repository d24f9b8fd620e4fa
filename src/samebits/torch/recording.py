"""Calls are written down, and run together when a value is read or a part of a step ends."""

import itertools
import threading
import warnings
import weakref
from collections.abc import Sequence
from functools import cache
from typing import Any

from numpy.typing import NDArray

from samebits.arrays.array import Array
from samebits.dtypes import DType
from samebits.graph.layout import Layout, dense
from samebits.runtime import choosing
from samebits.runtime.device import Data, Device
from samebits.torch.stretches import Form, Stretch
from samebits.training.journal import Journal

# So that a loop which reads nothing does not become one graph.
_MOST_CALLS = 10_000

# So that a device has work while the host records the rest of a long step. Each cut costs memory.
_CUT_WORK, _CUT_CALLS = 1 << 27, 256

_STRETCHES_KEPT = 512

_DRAWN = (
    "a tensor that torch drew at random on the CPU is being used on samebits. Those values vary "
    "from machine to machine, and so will the results: make it on the device, as in "
    '`with torch.device("samebits"): model = Net()`, or load it from a file'
)


class Value:
    """A run of elements that never changes: still on the `host`, on its `home`, or yet to be made.

    It is `drawn` if it came from one of torch's own generators.
    """

    __slots__ = ("__weakref__", "data", "drawn", "dtype", "home", "host", "size", "slot", "tape")

    def __init__(self, size: int, dtype: DType, host: NDArray[Any] | None = None) -> None:
        self.size, self.dtype, self.host = size, dtype, host
        self.data: Data = None
        self.home: Device | None = None
        self.drawn, self.tape, self.slot = False, -1, 0

    @classmethod
    def of(cls, values: NDArray[Any]) -> "Value":
        """It keeps the array, which must be row-major."""
        return cls(values.size, values.dtype, values.reshape(-1))

    @property
    def waits(self) -> bool:
        return self.home is None and self.host is None

    def on(self, device: Device) -> Data:
        if self.drawn:
            warnings.warn(_DRAWN, UserWarning, stacklevel=1)
        if self.home is not device:
            values = self.read(dense((self.size,))) if self.host is None else self.host
            self.data = device._store(values, shared=False)
            self.home, self.host = device, None
        self.drawn = False
        return self.data

    def read(self, layout: Layout) -> NDArray[Any]:
        if self.host is not None:
            return layout.read(self.host).copy()
        if self.waits:
            recorder.flush()
        assert self.home
        return self.home._load(Array(self.home, self.data, layout, self.dtype))


class _Tape:
    """The calls that wait. A value on it has its `serial`, and a slot."""

    _serials = itertools.count()

    def __init__(self) -> None:
        self.serial = next(self._serials)
        self.calls = self.slots = self.work = 0
        self.entries: list[Form | int] = []
        self.numbers: list[bytes] = []
        self.inputs: dict[int, Value] = {}
        self.made: list[weakref.ref[Value]] = []
        self._before: tuple[int, int, int, int] | None = None

    def add(self, form: Form, numbers: Sequence[bytes], inputs: Sequence[Value]) -> list[Value]:
        self.mend()
        self._before = self.slots, len(self.entries), len(self.numbers), len(self.made)
        self.entries.append(form)
        for value in inputs:
            if value.tape != self.serial:
                self.inputs[self.slots] = value
                value.slot, value.tape = self.slots, self.serial
                self.slots += 1
            self.entries.append(value.slot)
        made = [Value(form.nodes[at].size, form.nodes[at].dtype) for at in form.outputs]
        for value in made:
            value.slot, value.tape = self.slots, self.serial
            self.made.append(weakref.ref(value))
            self.slots += 1
        self.numbers += numbers
        self.calls += 1
        self.work += form.work
        self._before = None
        return made

    def mend(self) -> None:
        """Takes back a call that an interrupt left half written. A handler could miss one."""
        if self._before:
            self.slots, entries, numbers, made = self._before
            del self.entries[entries:], self.numbers[numbers:], self.made[made:]
            for slot in [slot for slot in self.inputs if slot >= self.slots]:
                self.inputs[slot].tape = -1
                del self.inputs[slot]
            self._before = None


class Recorder:
    """Hold `lock` to use it. `graphs` counts those that have been assembled."""

    def __init__(self) -> None:
        self.lock = threading.RLock()
        self.device: Journal | None = None
        self.graphs = 0
        self._stretches: dict[tuple[Any, ...], Stretch] = {}
        self._tape = _Tape()

    @property
    def calls(self) -> int:
        """How many wait."""
        return self._tape.calls

    def record(self, form: Form, numbers: Sequence[bytes], inputs: Sequence[Value]) -> list[Value]:
        calls, work = self._tape.calls, self._tape.work
        if calls >= _MOST_CALLS or (form.work and calls >= _CUT_CALLS and work >= _CUT_WORK):
            self.flush()
        return self._tape.add(form, numbers, inputs)

    def flush(self) -> None:
        """Runs what leads to the values that are still in use. If that fails, they still wait."""
        with self.lock:
            (tape := self._tape).mend()
            if live := [value for ref in tape.made if (value := ref())]:
                device, stretch = backend(), self._stretch(tape, live)
                inputs = [tape.inputs[slot].on(device) for slot in stretch.inputs]
                results = stretch.run(device, inputs, tape.numbers)
                for value, data in zip(live, results, strict=True):
                    value.data, value.home = data, device
            self._tape = _Tape()

    def _stretch(self, tape: _Tape, live: Sequence[Value]) -> Stretch:
        """It is taken out while it is fitted, so that an interrupt leaves none half changed."""
        key = tuple(tape.entries), tuple([value.slot for value in live])
        stretch = self._stretches.pop(key, None)
        before = stretch.graph if stretch else None
        stretch = stretch or Stretch(*key, tape.numbers)
        stretch.fit(tape.numbers)
        self.graphs += stretch.graph is not before
        self._stretches[key] = stretch
        if len(self._stretches) > _STRETCHES_KEPT:
            del self._stretches[next(iter(self._stretches))]
        return stretch


recorder = Recorder()
_journal = cache(Journal)


def backend() -> Journal:
    """The device that does the work, under the journal that a log reads."""
    if recorder.device is None:
        recorder.device = _journal(choosing.quickest())
    return recorder.device


def use(device: str | Device = "auto") -> Device:
    """Chooses the samebits device that does the work from now on. No result depends on it."""
    chosen = choosing.quickest(device)
    with recorder.lock:
        recorder.flush()
        recorder.device = _journal(chosen)
    return chosen
