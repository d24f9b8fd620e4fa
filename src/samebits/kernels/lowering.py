"""Turns a graph into a program's dispatches."""

from typing import NamedTuple

from samebits.graph.nodes import CONSTANT, INPUT, Graph
from samebits.kernels import elementwise
from samebits.kernels.program import Program, Strided, Tensor


class Lowered(NamedTuple):
    """`made` has each node that is left in memory, its tensor, and its last dispatch's index."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    made: list[tuple[int, Tensor, int]]


def lower(program: Program, graph: Graph, *, lasting: bool = False) -> Lowered:
    """With `lasting`, the device keeps what is derived from the inputs: see `Program.derive`."""
    tensors: dict[int, Tensor] = {}
    made = []
    for at, node in enumerate(graph.nodes):
        options = dict(node.options)
        if node.primitive in (INPUT, CONSTANT):
            tensors[at] = program.input(node.shape, node.dtype, options.get("data"))
            if lasting and node.primitive is INPUT and not options.get("donated"):
                program.lasting.add(tensors[at].buffer)
            continue
        views = [Strided(tensors[x.node], x.layout) for x in node.operands]
        if node.primitive.scalar:
            tensors[at] = elementwise.each(program, node.primitive.name, node.shape, views)
        else:
            assert node.primitive.lower
            operands = (
                views if node.primitive.strided else [elementwise.dense(program, x) for x in views]
            )
            tensors[at] = node.primitive.lower(program, *operands, **options)
        made.append((at, tensors[at], len(program.dispatches) - 1))
    outputs = [tensors[x.node].reshape(*x.shape) for x in graph.outputs]
    return Lowered([tensors[at] for at in graph.inputs], outputs, made)
