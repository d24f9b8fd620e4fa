"""Measures one row."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Generic, TypeVar

import numpy as np
from numpy.typing import NDArray

from samebits.adapter import Adapter
from samebits.arrays import functions, namespace
from samebits.arrays.array import Array
from samebits.bench.peers import Peer
from samebits.bench.timing import Timer, Timing, calls, in_turns
from samebits.bench.work import Group, Row, Work
from samebits.kernels.kernel import Arithmetic
from samebits.runtime import choosing
from samebits.runtime.device import Device
from samebits.runtime.gpu import GpuDevice

D = TypeVar("D", bound=Device)


@dataclass(frozen=True)
class Settings:
    adapter: Adapter
    peer: Peer
    scale: float
    witness: Device
    profile: bool = False


@dataclass(frozen=True)
class Bits:
    """Whether every word is what the device named `against` gives."""

    same: bool
    against: str
    sha256: str


@dataclass(frozen=True)
class Step:
    module: str
    workgroups: tuple[int, int, int]
    seconds: float


@dataclass(frozen=True)
class Measurement:
    """`times` has `call`, `peer`, `device`, `baseline` and `tenth`, as far as the row has them."""

    name: str
    group: Group
    work: str
    arithmetic: str
    baseline: str | None
    target: float | None
    times: dict[str, Timing]
    tenfold: float | None
    peak_bytes: int
    data_bytes: int
    bits: Bits
    profile: tuple[Step, ...]

    def ratio(self, of: str, to: str) -> float | None:
        known = of in self.times and to in self.times
        return self.times[of].seconds / self.times[to].seconds if known else None

    @property
    def met(self) -> bool | None:
        """Whether the target was met, if there is one. Wrong bits meet none."""
        ratio = self.ratio(*(("device", "baseline") if self.group == "price" else ("call", "peer")))
        if self.target is None or ratio is None:
            return None
        return self.bits.same and ratio <= self.target


class _Call(Generic[D]):
    """An operation on inputs that are already on the device. It keeps its latest result."""

    def __init__(self, device: D, work: Work, inputs: Sequence[NDArray[Any]]) -> None:
        self.device = device
        self._arrays = [functions.asarray(x, device=device) for x in inputs]
        function = work.ours or getattr(namespace, work.operation)
        where = {} if inputs else {"device": device}
        self._run = partial(function, *self._arrays, **work.options, **where)
        self._result: Array | str | None = None

    def __call__(self) -> None:
        self.forget()
        self._result = self._run()

    def forget(self) -> None:
        """Drops the result, and the inputs' surveys, so that each call pays for all its guards."""
        self._result = None
        for x in self._arrays:
            if x.device.adapter:
                x._data.derived = None

    def result(self) -> NDArray[Any]:
        if isinstance(self._result, str):
            return np.frombuffer(bytes.fromhex(self._result), "<u4")
        return np.asarray(self._result)

    def on_device(self: "_Call[GpuDevice]") -> Timer:
        """Times the call's dispatches alone, queued beforehand."""
        return self.device.stopwatch(self).seconds


def measure(row: Row, settings: Settings) -> Measurement:
    scale = 1 if row.group == "price" else settings.scale
    work, peer = row.work(scale), settings.peer
    inputs = _inputs(work)

    def call(arithmetic: Arithmetic, work: Work = work) -> _Call[GpuDevice]:
        device = choosing.device(settings.adapter, arithmetic=arithmetic)
        assert isinstance(device, GpuDevice)
        return _Call(device, work, inputs if work.amount == amount else _inputs(work))

    amount = work.amount
    ours = call(row.arithmetic)
    peak = _peak(ours) + sum(x.nbytes for x in inputs)
    timers = {"call": calls(ours, ours.device.synchronize)}
    if row.group != "price":
        timers["peer"] = calls(peer.prepare(work, inputs), peer.synchronize)
    if row.group != "others":
        timers["device"] = ours.on_device()
    if row.baseline:
        timers["baseline"] = call(row.baseline).on_device()
    tenth = row.work(scale / 10)
    # Work at a very small scale has no tenth to speak of.
    if row.group == "speed" and 5 * tenth.amount < amount:
        timers["tenth"] = call(row.arithmetic, tenth).on_device()
    with np.errstate(all="ignore"):
        times = in_turns(timers)
    del timers

    result = ours.result()
    witness = _Call(settings.witness, work, inputs)
    witness()
    same = result.tobytes() == witness.result().tobytes()
    growth = times["device"].seconds / times["tenth"].seconds if "tenth" in times else None
    targeted = row.group == "price" or (scale == 1 and peer.name == "torch")
    return Measurement(
        row.name,
        row.group,
        work.label,
        ours.device.arithmetic,
        row.baseline,
        row.target if targeted else None,
        times,
        growth and growth * 10 * tenth.amount / work.amount,
        peak,
        result.nbytes + sum(x.nbytes for x in inputs),
        Bits(same, settings.witness.name, functions.digest(result)),
        _profile(ours) if settings.profile else (),
    )


def _inputs(work: Work) -> list[NDArray[Any]]:
    return [spec.values(seed) for seed, spec in enumerate(work.inputs)]


def _peak(call: _Call[GpuDevice]) -> int:
    """The most bytes that one call adds to those of its inputs."""
    # The first call may bring the self-test with it.
    call()
    call.forget()
    call.device.trim()
    before = call.device.memory().used
    call()
    return call.device.memory().peak - before


def _profile(call: _Call[GpuDevice]) -> tuple[Step, ...]:
    """Each dispatch is repeated alone, on whatever the whole call has left in its buffers."""
    stopwatch = call.device.stopwatch(call)
    steps = []
    for index, dispatch in enumerate(stopwatch.dispatches):
        stopwatch.seconds(1)
        once = stopwatch.seconds(1, index)
        repeats = min(max(round(0.005 / once), 1) * 4, 200)
        steps.append(
            Step(dispatch.module, dispatch.workgroups, stopwatch.seconds(repeats, index) / repeats)
        )
    return tuple(steps)
