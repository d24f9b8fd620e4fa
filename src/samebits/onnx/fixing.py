"""One run of a model as one graph: its branches, loops and shapes are fixed at these inputs."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.array import Array
from samebits.graph.nodes import Graph
from samebits.graph.tracing import Tracer
from samebits.onnx.session import InferenceSession
from samebits.plan import Result
from samebits.runtime.deferred import Deferred
from samebits.runtime.host import HostDevice


class Source(NamedTuple):
    """An input of the graph: one of the model's, a weight, or values that the host worked out."""

    name: str
    values: NDArray[Any]
    is_weight: bool


@dataclass(frozen=True)
class Fixed:
    """The graph gives those of the `outputs` that are not empty, which `made` has by name.

    If it `depends_on_values`, then its very form says something of the inputs.
    """

    graph: Graph
    sources: list[Source]
    made: dict[str, NDArray[Any]]
    outputs: list[NDArray[Any]]
    depends_on_values: bool

    @property
    def result(self) -> Result:
        """What a plan of the graph must give."""
        return Result.of(x.tobytes() for x in self.made.values())


def fixed(session: InferenceSession, feed: Mapping[str, Any]) -> Fixed:
    assert isinstance(session.device, HostDevice)
    names, inputs = session._wanted(None), session._placed(feed)
    deferred = Deferred(session._prepare, history := Tracer())
    made, _ = session._interpret(deferred, names, inputs)
    full = {name: x for name, x in zip(names, made, strict=True) if x.size}
    graph = history.graph(list(map(deferred.past, full.values())))

    given = {id(x._data): name for name, x in inputs.items()}
    stored = [weight.array for weight in session._model.weights if weight.array is not None]
    weights = {id(x._data): f"weight-{at}" for at, x in enumerate(stored)}
    sources = [
        Source(
            given.get(id(data)) or weights.get(id(data), f"derived-{at}"),
            data.reshape(-1)[: graph.nodes[node].size],
            id(data) in weights,
        )
        for at, (node, data) in enumerate(zip(graph.inputs, deferred.sources, strict=True))
    ]
    outputs = [
        np.asarray(Array(session.device, x._data and x._data.data, x._layout, x.dtype))
        for x in made
    ]
    by_name = {name: x for name, x in zip(names, outputs, strict=True) if name in full}
    return Fixed(graph, sources, by_name, outputs, bool(deferred.reads))
