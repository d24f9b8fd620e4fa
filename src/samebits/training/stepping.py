"""Runs a log's steps, in a subprocess: a stranger's graph becomes machine code here.

It is told no root and no loss. It says what it finds, and its parent compares.
"""

from collections.abc import Callable, Sequence
from functools import cache, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from samebits.dtypes import BY_NAME
from samebits.errors import InputError
from samebits.graph import file
from samebits.graph.fusion import peak_bytes
from samebits.graph.layout import dense
from samebits.graph.nodes import Graph
from samebits.ops import primitives
from samebits.runtime import choosing
from samebits.runtime.device import Data, Runnable, host_memory
from samebits.training.composing import form_of
from samebits.training.format.files import MOST_ELEMENTS
from samebits.training.format.graphs import LOSS, Source, Wiring, read_graph
from samebits.training.format.state import Checkpoint, Form, Table
from samebits.training.journal import View
from samebits.training.rooting import Roots

_GRAPHS_KEPT = 64

# One more operand gives these their indices, which they trust the language model to keep in range.
# Every other primitive defines its result for any index.
_CHECKED_OPERANDS = {"rope": 1, "attention": 3}


class _Ready(NamedTuple):
    wiring: Wiring
    inputs: list[Form]
    run: Runnable


class _Stepper:
    def __init__(self, folder: Path, device: str) -> None:
        self.folder, self.device = folder, choosing.quickest(device)
        self.roots = Roots(self.device, 1)
        self.table: Table = {}
        self.state: dict[str, Data] = {}
        self.host: list[Data] = []
        self.ready: Callable[[str], _Ready] = lru_cache(_GRAPHS_KEPT)(self._prepare)

    def store(self, form: Form, data: bytes) -> Data:
        if form.dtype == "bool" and data.translate(None, b"\0\1"):
            raise InputError("a bool must be stored as 0 or 1")
        self.device._admit(form.size, BY_NAME[form.dtype])
        return self.device._store(np.frombuffer(data, BY_NAME[form.dtype]), shared=False)

    def outcome(self, loss: Data = None) -> tuple[str, str | None]:
        state = {name: _view(self.state.get(name), form) for name, form in self.table.items()}
        self.roots.add(state, None if loss is None else _view(loss, LOSS))
        return self.roots.read()[0]

    def require_room(self, needed: int) -> None:
        """An adapter refuses by itself. The host would be brought to a halt."""
        if not self.device.adapter and needed > (most := host_memory() * 3 // 4):
            raise InputError(f"it needs {needed:,} bytes at once, past the limit here of {most:,}")

    def _prepare(self, sha256: str) -> _Ready:
        wiring, data = read_graph(self.folder, sha256)
        graph = file.decode(data, primitives()) if data else Graph((), ())
        check_graph(graph)
        _check_wiring(wiring, graph)
        inputs = [form_of(graph.nodes[at].shape, graph.nodes[at].dtype) for at in graph.inputs]
        self.require_room(sum(form.nbytes for form in inputs) + peak_bytes(graph))
        return _Ready(wiring, inputs, self.device._prepare(graph) if data else lambda _: ())


_stepper = cache(_Stepper)


def device_name(folder: Path, device: str) -> str:
    return _stepper(folder, device).device.name


def restore(folder: Path, device: str, checkpoint: Checkpoint | None) -> str:
    """Takes that state, or else an empty one, and gives its root."""
    stepper = _stepper(folder, device)
    stepper.table, stepper.state = checkpoint.table if checkpoint else {}, {}
    stepper.require_room(sum(form.nbytes for form in stepper.table.values()))
    for name, data in checkpoint.tensors(folder) if checkpoint else ():
        stepper.state[name] = stepper.store(stepper.table[name], data)
    return stepper.outcome()[0]


def advance(
    folder: Path, device: str, graph: str, host: Sequence[bytes | int]
) -> tuple[str, str | None]:
    """Runs one step, and gives the root and the bits of the loss.

    A host value is its bytes, or its number in the step before: a data set is sent only once.
    """
    stepper = _stepper(folder, device)
    wiring, inputs, run = stepper.ready(graph)
    for source, form in zip(wiring.inputs, inputs, strict=True):
        if not form.fits(given := wiring.form_of(source, stepper.table) or LOSS):
            raise InputError(f"its graph takes {form} where it is given {given}")
    values = stepper.host = [
        stepper.host[data] if isinstance(data, int) else stepper.store(form, data)
        for form, data in zip(wiring.host, host, strict=True)
    ]
    found: dict[str, Sequence[Data] | dict[str, Data]] = {"host": values, "state": stepper.state}

    def data_of(source: Source) -> Data:
        return found[source.kind][source.which]

    found["output"] = run(list(map(data_of, wiring.inputs)))
    stepper.state = {name: data_of(source) for name, source in wiring.sources.items()}
    stepper.table = wiring.table
    return stepper.outcome(wiring.loss and data_of(wiring.loss))


def _view(data: Data, form: Form) -> View:
    return View(data, dense(form.shape), BY_NAME[form.dtype])


def check_graph(graph: Graph) -> None:
    """Refuses what a graph may have only if this process made it."""
    for at, node in enumerate(graph.nodes):
        if "donated" in node.arguments:
            raise InputError(f"node {at} of its graph would overwrite an input")
        if max([node.size, *(x.layout.size for x in node.operands)]) > MOST_ELEMENTS:
            raise InputError(f"node {at} of its graph is past the limit of 2^32 - 1 elements")
        if len(node.operands) > _CHECKED_OPERANDS.get(node.primitive.name, len(node.operands)):
            raise InputError(f"node {at} of its graph takes indices that nothing checks")


def _check_wiring(wiring: Wiring, graph: Graph) -> None:
    if len(graph.inputs) != len(wiring.inputs):
        raise InputError(f"its graph has {len(graph.inputs)} inputs, not {len(wiring.inputs)}")
    outputs = [form_of(x.shape, x.dtype) for x in graph.outputs]
    for name, form, (kind, which) in wiring.results():
        if kind == "output" and not (which < len(outputs) and outputs[which].fits(form)):
            raise InputError(f"no output of its graph is {name}, which is {form}")
