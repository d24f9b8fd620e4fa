"""A device that passes all work to another, and remembers how each value was made.

So a log needs nothing from the framework above it, which may run a step as any number of graphs.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple

from numpy.typing import NDArray

from samebits.dtypes import DType
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Graph
from samebits.runtime.device import Data, Device, Held, Runnable

# With no log open, a value's history is kept up to about this many bytes: enough for a model's
# initialisation. An upload up to this size is copied, and a larger one is read back if need be.
_MOST_KEPT = 64 << 20
_NODE_BYTES = 512


@dataclass
class View:
    _data: Data
    _layout: Layout
    _dtype: DType


@dataclass(eq=False)
class Given:
    """Elements that no graph of this step made: `values` on the host, or else in a `view`.

    With neither they are lost, which happens only while no log is open. The log that they
    were `seen_by` has their `digest`.
    """

    shape: tuple[int, ...]
    dtype: DType
    values: NDArray[Any] | None = None
    view: View | None = None
    digest: str = ""
    seen_by: object = None


@dataclass(eq=False)
class Run:
    """A graph that ran in some `epoch`, and where its inputs came from."""

    graph: Graph
    inputs: list["Origin"]
    epoch: int
    serial: int
    weight: int


class Made(NamedTuple):
    run: Run
    output: int


class Carried(NamedTuple):
    """The elements that a tensor of the state viewed when the `epoch` began."""

    name: str
    layout: Layout
    dtype: DType
    epoch: int


Origin = Given | Made | Carried


@dataclass(eq=False, slots=True)
class Tracked:
    """A journal's data: the other device's, and its origin if that is known."""

    data: Data
    shape: tuple[int, ...]
    dtype: DType
    origin: Origin | None


class Journal(Device):
    """A log sets `recording`, and starts a new `epoch` after each step."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self.device, self.name, self.adapter = device, device.name, device.adapter
        self.recording, self.epoch = False, 0
        self._serials = count()

    @property
    def arithmetic(self) -> str:
        return self.device.arithmetic

    def synchronize(self) -> None:
        self.device.synchronize()

    def trim(self) -> None:
        self.device.trim()

    def origin(self, x: Tracked) -> Origin:
        """Whatever is older than this step, and no part of its state, counts as given."""
        if (origin := self._known(x)) is None:
            view = View(x.data, dense(x.shape), x.dtype)
            origin = x.origin = Given(x.shape, x.dtype, view=view)
        return origin

    def values(self, x: Given) -> NDArray[Any]:
        if x.values is not None:
            return x.values
        assert x.view
        return self.device._load(x.view)

    def _known(self, x: Tracked) -> Origin | None:
        origin = x.origin
        if origin is None or isinstance(origin, Given):
            return origin
        epoch = origin.run.epoch if isinstance(origin, Made) else origin.epoch
        return origin if epoch == self.epoch else None

    def _admit(self, size: int, dtype: DType) -> None:
        self.device._admit(size, dtype)

    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Tracked:
        data, origin = self.device._store(values, shared=shared), None
        if values.nbytes <= (_MOST_KEPT if self.recording else _MOST_KEPT // 64):
            origin = Given(values.shape, values.dtype, values.copy())
        return Tracked(data, values.shape, values.dtype, origin)

    def _load(self, x: Held) -> NDArray[Any]:
        return self.device._load(View(x._data.data, x._layout, x._dtype))

    def _prepare(self, graph: Graph) -> Runnable:
        return self._runnable(graph)

    def _runnable(self, graph: Graph) -> Runnable:
        ready = self.device._prepare(graph)
        options = [dict(graph.nodes[at].options) for at in graph.inputs]
        donated = [place for place, each in enumerate(options) if each.get("donated")]
        specs = [(x.shape, x.dtype) for x in graph.outputs]

        def run(inputs: Sequence[Tracked]) -> list[Tracked]:
            noted = self._noted(graph, inputs, donated)
            made = ready([x.data for x in inputs])
            return [
                Tracked(data, shape, dtype, Made(noted, at) if noted else None)
                for at, (data, (shape, dtype)) in enumerate(zip(made, specs, strict=True))
            ]

        return run

    def _noted(self, graph: Graph, inputs: Sequence[Tracked], donated: Sequence[int]) -> Run | None:
        weight = 0
        if self.recording:
            origins = list(map(self.origin, inputs))
            for x in (origins[place] for place in donated):
                if isinstance(x, Given):
                    x.values, x.view = self.values(x), None
        else:
            origins = list(map(self._worth_keeping, inputs))
            kept = [x.values for x in origins if isinstance(x, Given) and x.values is not None]
            weight = _NODE_BYTES * len(graph.nodes) + sum(values.nbytes for values in kept)
            weight += max((x.run.weight for x in origins if isinstance(x, Made)), default=0)
            if weight > _MOST_KEPT:
                return None
        return Run(graph, origins, self.epoch, next(self._serials), weight)

    def _worth_keeping(self, x: Tracked) -> Origin:
        """With no log open, a history must hold none of the device's memory."""
        origin = self._known(x)
        if origin is None or (isinstance(origin, Given) and origin.values is None):
            return Given(x.shape, x.dtype)
        return origin
