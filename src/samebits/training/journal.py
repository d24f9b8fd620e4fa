"""A device that passes all work to another, and remembers how each value was made.

So a log needs nothing from the framework above it, which may run a step as any number of graphs.
"""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import count
from typing import Any, NamedTuple
from weakref import ReferenceType, ref

from numpy.typing import NDArray

from samebits.dtypes import DType
from samebits.errors import InputError
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Graph
from samebits.runtime.device import Data, Device, Held, Runnable

# With no log open, a value's history is kept up to about this many bytes: enough for a model's
# initialisation. An upload up to this size is copied, and a larger one is read back if need be.
_MOST_KEPT = 64 << 20
_NODE_BYTES = 512

# Of one step's uploads, this many bytes of the first are kept, and as many of the last. So an
# evaluation before or after the training does not hold its whole data set.
KEPT_UPLOADS = 1 << 30


@dataclass
class View:
    _data: Data
    _layout: Layout
    _dtype: DType


@dataclass(eq=False)
class Given:
    """Elements that no graph of this step made: `values` on the host, or else in a `view`.

    With neither they are lost. The log that they were `seen_by` has their `digest`.
    """

    shape: tuple[int, ...]
    dtype: DType
    values: NDArray[Any] | None = None
    view: View | None = None
    digest: str = ""
    seen_by: object = None

    @property
    def is_lost(self) -> bool:
        return self.values is None and self.view is None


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
    """A log sets `recording`, and starts a new epoch after each step."""

    def __init__(self, device: Device) -> None:
        super().__init__()
        self.device, self.name, self.adapter = device, device.name, device.adapter
        self.recording, self.epoch = False, 0
        self._serials = count()
        self.start_epoch()

    def start_epoch(self) -> None:
        self.epoch += 1
        self._first_bytes = self._last_bytes = 0
        self._last: deque[tuple[ReferenceType[Given], int]] = deque()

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
        if x.view is None:
            limit = f"{2 * KEPT_UPLOADS >> 30} GiB"
            raise InputError(f"a step may take {limit} from the host; call log.step more often")
        return self.device._load(x.view)

    def _known(self, x: Tracked) -> Origin | None:
        origin = x.origin
        if origin is None or isinstance(origin, Given):
            return None if not origin or origin.is_lost else origin
        epoch = origin.run.epoch if isinstance(origin, Made) else origin.epoch
        return origin if epoch == self.epoch else None

    def _admit(self, size: int, dtype: DType) -> None:
        self.device._admit(size, dtype)

    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Tracked:
        data, origin = self.device._store(values, shared=shared), None
        if values.nbytes <= (_MOST_KEPT if self.recording else _MOST_KEPT // 64):
            origin = Given(values.shape, values.dtype, values.copy())
        x = Tracked(data, values.shape, values.dtype, origin)
        if self.recording and isinstance(given := self.origin(x), Given):
            self._keep(given, values.nbytes)
        return x

    def _keep(self, x: Given, size: int) -> None:
        if self._first_bytes < KEPT_UPLOADS:
            self._first_bytes += size
            return
        self._last.append((ref(x), size))
        self._last_bytes += size
        while self._last_bytes - self._last[0][1] >= KEPT_UPLOADS:
            oldest, size = self._last.popleft()
            self._last_bytes -= size
            if lost := oldest():
                lost.values = lost.view = None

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
