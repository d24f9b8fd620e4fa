"""Chooses what runs each step of a graph."""

from collections.abc import Sequence

import numpy as np

from samebits.cpu import threads
from samebits.cpu.kernels import elementwise
from samebits.cpu.modes import default_modes
from samebits.errors import DeviceError
from samebits.graph.evaluation import Evaluator, Kernel, Values, reference_kernel
from samebits.graph.fusion import Step
from samebits.graph.nodes import Graph, Node


def evaluator(graph: Graph) -> Evaluator:
    return Evaluator(graph, kernel_of, fuse=True)


def kernel_of(step: Step, node: Node) -> Kernel:
    """Generated code for a scalar function, or the primitive's `compiled`, or its reference."""
    threads.count()  # A bad setting is refused now, and not by the first large call.
    kernel = _chosen(step, node)

    def run(*views: Values) -> Sequence[Values]:
        try:
            return kernel(*views)
        except MemoryError as error:
            raise DeviceError(
                f"the CPU is out of memory for {node.primitive} of the shape {step.shape}: {error}"
            ) from None

    return run


def _chosen(step: Step, node: Node) -> Kernel:
    if step.function:
        return elementwise.kernel(step.function, step.shape, step.literals)
    if compiled := node.primitive.compiled:
        arguments = node.arguments
        # One that hands a case to NumPy may get its result in the order of its operand.
        return lambda *views: [np.asarray(compiled(*views, **arguments), order="C")]
    return default_modes()(reference_kernel(step, node))
