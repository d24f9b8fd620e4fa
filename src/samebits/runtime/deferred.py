"""A device that puts work off until a value is read, and then runs all of it as one fused graph.

So code whose shapes and branches depend on its data is compiled too, a stretch at a time. Work on
small constants, such as shapes, is done at once on the host, and never interrupts a stretch.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, NamedTuple
from weakref import WeakSet, WeakValueDictionary

from numpy.typing import NDArray

from samebits.cpu import default_modes
from samebits.dtypes import DType
from samebits.errors import InputError
from samebits.graph.fusion import peak_bytes
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import Graph, Node, Primitive, Ref, node_of
from samebits.graph.tracing import COPY, Tracer
from samebits.runtime.device import Data, Device, Held, Runnable
from samebits.runtime.host import REFERENCE
from samebits.runtime.tracing import TracingDevice

# A result of up to this many elements is worked out on the host, if its operands are there.
MOST_FOLDED = 256

# A stretch ends after this many nodes, so that a long loop does not become one graph.
_LONGEST_STRETCH = 20_000

_STRETCHES_KEPT = 256


@dataclass(eq=False)
class Cell:
    """Some elements: `values` on the host, `data` on the device, or else a `node` yet to run.

    `origin` is their node in the history, if one is kept.
    """

    size: int
    dtype: DType
    values: NDArray[Any] | None = None
    data: Data = None
    node: int = -1
    origin: int = -1


class Stretch(NamedTuple):
    """A graph that has run: `run` gave the data of `results` from those of `inputs`."""

    run: Runnable
    inputs: list[Cell]
    results: list[Cell]


@dataclass
class _View:
    _data: Data
    _layout: Layout
    _dtype: DType


class Preparer:
    """Makes graphs ready for a device, remembers them, and refuses one that takes too much.

    `widest` is the most bytes of values that have been alive at once.
    """

    def __init__(self, device: Device, most_bytes: int) -> None:
        self.device, self.most_bytes, self.widest = device, most_bytes, 0
        self._peak = lru_cache(_STRETCHES_KEPT)(peak_bytes)
        self._ready = lru_cache(_STRETCHES_KEPT)(lambda graph, _: device._prepare(graph))

    def __call__(self, graph: Graph, held: int) -> Runnable:
        if (needed := held + self._peak(graph)) > self.most_bytes:
            raise InputError(
                f"its values would take {needed:,} bytes at once, past the limit of "
                f"{self.most_bytes:,}"
            )
        self.widest = max(self.widest, needed)
        return self._ready(graph, self.device.arithmetic)


class Deferred(TracingDevice):
    """`stretches` counts the graphs that have run, and `reads` the reads from the device.

    With a `history`, every operation is written there too, as if nothing had been read: that is
    the one graph of these inputs. `sources` then has the data of its inputs, in order.
    """

    name = "deferred"

    def __init__(self, prepare: Preparer, history: Tracer | None = None) -> None:
        super().__init__()
        self.history, self.stretches, self.reads = history, 0, 0
        self.sources: list[Data] = []
        self._prepare_stretch, self._target = prepare, prepare.device
        self._waiting: WeakValueDictionary[int, Cell] = WeakValueDictionary()
        self._made: WeakSet[Cell] = WeakSet()
        self._inputs: dict[Cell, int] = {}
        self._foreign: dict[tuple[int, int], Cell] = {}

    def adopt(self, x: Held, home: Device) -> tuple[Data, Layout]:
        if home is not self._target:
            values = home._load(x)
            return self._store(values), dense(values.shape)
        key = id(x._data), x._layout.reach[1]
        if key not in self._foreign:
            self._foreign[key] = self._given(x._data, key[1], x._dtype)
        return self._foreign[key], x._layout

    def flush(self) -> Stretch:
        """Runs what leads to the arrays that are still alive."""
        results, inputs, tracer = list(self._waiting.values()), list(self._inputs), self.tracer
        graph = tracer.graph([tracer.nodes[cell.node].whole(cell.node) for cell in results])
        run = self._prepare_stretch(graph, sum(c.size * c.dtype.itemsize for c in self._made))
        for cell, data in zip(results, run([cell.data for cell in inputs]), strict=True):
            cell.data = data
            self._made.add(cell)
        self.tracer, self._inputs, self._waiting = Tracer(), {}, WeakValueDictionary()
        self.stretches += 1
        return Stretch(run, inputs, results)

    def result(self, x: Held) -> tuple[Data, Layout]:
        """The array as all of a result that is yet to run, which may take a copy."""
        cell: Cell = x._data
        waits = cell.values is None and cell.data is None
        if waits and self.tracer.nodes[cell.node].is_all_of(x._layout):
            return cell, x._layout
        return self._defer(node_of(COPY, [Ref(0, x._layout, x._dtype)], {}), [x])[:2]

    def past(self, x: Held) -> Ref:
        """The array in the history."""
        assert self.history
        if x._data.values is not None:
            return _constant(self.history, x)
        return Ref(x._data.origin, x._layout, x._dtype)

    def ref(self, x: Held) -> Ref:
        cell: Cell = x._data
        if cell.values is not None:
            return _constant(self.tracer, x)
        if cell.data is not None and cell not in self._inputs:
            self._inputs[cell] = self.tracer.view(dense((cell.size,)), cell.dtype).node
        return Ref(self._inputs.get(cell, cell.node), x._layout, x._dtype)

    def _admit(self, size: int, dtype: DType) -> None:
        if size * dtype.itemsize > (most := self._prepare_stretch.most_bytes):
            raise InputError(f"a value of {size:,} elements is past the limit of {most:,} bytes")

    def _given(self, data: Data, size: int, dtype: DType) -> Cell:
        cell = Cell(size, dtype, data=data)
        if self.history:
            cell.origin = self.history.view(dense((size,)), dtype).node
            self.sources.append(data)
        return cell

    def _store(self, values: NDArray[Any], *, shared: bool = True) -> Data:
        if values.size <= MOST_FOLDED:
            return Cell(values.size, values.dtype, values.copy())
        self._target._admit(values.size, values.dtype)
        return self._given(self._target._store(values, shared=False), values.size, values.dtype)

    def _load(self, x: Held) -> NDArray[Any]:
        cell: Cell = x._data
        self._admit(x._layout.size, x._dtype)
        if cell.values is not None:
            return x._layout.read(cell.values).copy()
        if cell.data is None:
            self.flush()
        self.reads += 1
        return self._target._load(_View(cell.data, x._layout, x._dtype))

    def _apply(
        self, primitive: Primitive, operands: Sequence[Held], options: Mapping[str, Any]
    ) -> tuple[Data, Layout, DType]:
        node = node_of(primitive, [Ref(0, x._layout, x._dtype) for x in operands], options)
        sizes = [node.size, *(x._layout.size for x in operands)]
        if max(sizes) <= MOST_FOLDED and all(x._data.values is not None for x in operands):
            known = [_View(x._data.values, x._layout, x._dtype) for x in operands]
            with default_modes():
                values = REFERENCE._apply(primitive, known, options)[0]
            return Cell(node.size, node.dtype, values), dense(node.shape), node.dtype
        if len(self.tracer.nodes) >= _LONGEST_STRETCH:
            self.flush()
        return self._defer(node, operands)

    def _defer(self, node: Node, operands: Sequence[Held]) -> tuple[Data, Layout, DType]:
        cell = Cell(node.size, node.dtype)
        cell.node = self.tracer.add(node._replace(operands=tuple(map(self.ref, operands)))).node
        self._waiting[cell.node] = cell
        if self.history:
            past = tuple(map(self.past, operands))
            cell.origin = self.history.add(node._replace(operands=past)).node
        return cell, dense(node.shape), node.dtype


def is_folded(x: Held) -> bool:
    """Whether its values are on the host, so that reading them ends no stretch."""
    return isinstance(x._data, Cell) and x._data.values is not None


def _constant(tracer: Tracer, x: Held) -> Ref:
    """Only the elements that the view reads, so that one of them becomes a kernel's literal."""
    first, end = x._layout.reach
    node = tracer.constant(x._data.values.reshape(-1)[first:end]).node
    return Ref(node, x._layout._replace(offset=x._layout.offset - first), x._dtype)
