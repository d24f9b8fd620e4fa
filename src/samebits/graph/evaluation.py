"""Runs a graph on NumPy arrays: by the reference, or through the kernels that it is given."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.graph.fusion import Step, schedule
from samebits.graph.nodes import CONSTANT, Graph, Node
from samebits.scalar import evaluation

Values = NDArray[Any]

# Takes views of a step's operands, and returns each of its results, fresh and row-major.
Kernel = Callable[..., Sequence[Values]]


def reference_kernel(step: Step, node: Node) -> Kernel:
    if function := step.function:
        return lambda *views: evaluation.evaluate(function, step.shape, views, step.literals)
    reference, arguments = node.primitive.reference, node.arguments
    assert reference
    return lambda *views: [np.asarray(reference(*views, **arguments), order="C")]


class Evaluator:
    """A graph made ready to run. A value is dropped as soon as its last reader is done."""

    def __init__(
        self,
        graph: Graph,
        kernel_of: Callable[[Step, Node], Kernel] = reference_kernel,
        *,
        fuse: bool = False,
    ) -> None:
        self._graph, self._inputs = graph, graph.inputs
        self._steps = [
            (step, kernel_of(step, graph.nodes[step.results[0]]))
            for step in schedule(graph, fuse=fuse)
        ]
        self._constants = {
            at: np.frombuffer(dict(node.options)["data"], node.dtype)
            for at, node in enumerate(graph.nodes)
            if node.primitive is CONSTANT
        }

    def __call__(self, inputs: Sequence[Values] = ()) -> list[Values]:
        """The outputs, from row-major inputs."""
        outputs = {x.node: np.empty(0) for x in self._graph.outputs}
        for at, values in self.results(inputs):
            if at in outputs:
                outputs[at] = values
        return [outputs[x.node].reshape(x.shape) for x in self._graph.outputs]

    def results(self, inputs: Sequence[Values] = ()) -> Iterator[tuple[int, Values]]:
        """Each node's result as it is made. A later step may overwrite it."""
        held = self._constants | dict(zip(self._inputs, inputs, strict=True))
        for step, kernel in self._steps:
            views = [x.layout.read(held[x.node]) for x in step.operands]
            if self._graph.nodes[step.results[0]].primitive.overwrites and not step.in_place:
                views[0] = views[0].copy()
            held.update(zip(step.results, kernel(*views), strict=True))
            for at in step.spent:
                del held[at]
            for at in step.results:
                yield at, held[at]
