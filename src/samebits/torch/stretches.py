"""From a run of recorded calls to one graph, which is compiled once and then used again."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from samebits.dtypes import DType
from samebits.graph.layout import dense
from samebits.graph.nodes import CONSTANT, INPUT, Graph, Node, Ref
from samebits.graph.tracing import Tracer
from samebits.runtime.device import Data, Device, Runnable


@dataclass(frozen=True, eq=False)
class Form:
    """What a call computes, whatever its numbers: those are constants that have no `data`."""

    nodes: tuple[Node, ...]
    outputs: tuple[int, ...]

    @cached_property
    def work(self) -> int:
        """The elements that it reads and writes in kernels which nothing fuses with."""
        alone = [node for node in self.nodes if node.operands and not node.primitive.scalar]
        return sum(node.size + sum(x.layout.size for x in node.operands) for node in alone)


def is_number(node: Node) -> bool:
    return node.primitive is CONSTANT and node.size == 1


# Each call's form, and then a slot for each of its inputs. Values take slots as they first appear.
Calls = Sequence[Any]


class Stretch:
    """Some calls, and the slots that are `live` after them. `inputs` has the slots that it reads.

    A number is a constant until it changes between runs, and from then on an input. Numbers that
    have always been equal share one.
    """

    inputs: list[int]
    _ready: tuple[tuple[Device, str], Runnable] | None

    def __init__(self, calls: Calls, live: Sequence[int], numbers: Sequence[bytes]) -> None:
        self._calls, self._live, self._first = calls, live, list(numbers)
        # Where each number is found, in the latest numbers followed by the first ones.
        self._sources = [len(numbers) + at for at in range(len(numbers))]
        self._assemble()

    def fit(self, numbers: list[bytes]) -> None:
        """Makes the graph one that can take these numbers."""
        both = numbers + self._first
        if [both[at] for at in self._sources] == numbers:
            return
        groups: dict[tuple[Any, ...], int] = {}
        for at, (source, dtype) in enumerate(zip(self._sources, self._types, strict=True)):
            was_constant = source >= len(numbers)
            if not was_constant or both[source] != numbers[at]:
                past = both[source] if was_constant else source
                self._sources[at] = groups.setdefault((past, numbers[at], dtype), at)
        self._assemble()

    def run(self, device: Device, inputs: list[Data], numbers: Sequence[bytes]) -> Sequence[Data]:
        if not self._ready or self._ready[0] != (device, device.arithmetic):
            runnable = device._prepare(self.graph)
            self._ready = (device, device.arithmetic), runnable
        vectors = [
            device._store(np.frombuffer(b"".join(numbers[at] for at in places), t), shared=False)
            for t, places in self._vectors
        ]
        return self._ready[1]([*inputs, *vectors])

    def _assemble(self) -> None:
        tracer, given = Tracer(), {}
        self._types = [
            node.dtype
            for form in self._calls
            if isinstance(form, Form)
            for node in form.nodes
            if is_number(node)
        ]
        changing: dict[DType, list[int]] = {}
        for at, source in enumerate(self._sources):
            if source == at:
                changing.setdefault(self._types[at], []).append(at)
        vectors = {tracer.view(dense((len(v),)), t).node: (t, v) for t, v in changing.items()}
        numbers = self._numbers(tracer, vectors)
        slots: list[int] = []
        entries = iter(self._calls)
        for form in entries:
            places: list[tuple[int, int]] = []  # A node, and the element at which to start.
            for node in form.nodes:
                if is_number(node):
                    places.append(next(numbers))
                elif node.primitive is INPUT:
                    if (slot := next(entries)) == len(slots):
                        slots.append(tracer.add(node).node)
                        given[slots[slot]] = slot
                    places.append((slots[slot], 0))
                else:
                    operands = tuple(_moved(x, *places[x.node]) for x in node.operands)
                    places.append((tracer.add(node._replace(operands=operands)).node, 0))
            slots += [places[at][0] for at in form.outputs]
        outputs = [slots[slot] for slot in self._live]
        self.graph, read = _needed(tracer.nodes, [*given, *vectors], outputs)
        self.inputs = [given[at] for at in read if at in given]
        self._vectors = [vectors[at] for at in read if at in vectors]
        self._ready = None

    def _numbers(
        self, tracer: Tracer, vectors: dict[int, tuple[DType, list[int]]]
    ) -> Iterator[tuple[int, int]]:
        inputs = {at: (node, n) for node, (_, v) in vectors.items() for n, at in enumerate(v)}
        constants: dict[tuple[DType, bytes], int] = {}
        for source, dtype, data in zip(self._sources, self._types, self._first, strict=True):
            if source not in inputs and (dtype, data) not in constants:
                constants[dtype, data] = tracer(CONSTANT, shape=(), dtype=dtype, data=data).node
            yield inputs.get(source) or (constants[dtype, data], 0)


def _moved(x: Ref, node: int, start: int) -> Ref:
    return Ref(node, x.layout._replace(offset=start) if start else x.layout, x.dtype)


def _needed(
    nodes: Sequence[Node], inputs: Sequence[int], outputs: Sequence[int]
) -> tuple[Graph, list[int]]:
    """What leads to the outputs, and which of the inputs it reads. Those come first, in order."""
    needed = set(outputs)
    for at in reversed(range(len(nodes))):
        if at in needed:
            needed.update(x.node for x in nodes[at].operands)
    read = [at for at in inputs if at in needed]
    places = {at: place for place, at in enumerate([*read, *sorted(needed.difference(read))])}
    kept = [
        nodes[at]._replace(operands=tuple(_moved(x, places[x.node], 0) for x in nodes[at].operands))
        for at in places
    ]
    return Graph(tuple(kept), tuple(nodes[at].whole(places[at]) for at in outputs)), read
