"""Turns a graph into a program's dispatches."""

from typing import NamedTuple

from samebits.graph.fusion import schedule
from samebits.graph.nodes import Graph, Ref
from samebits.graph.tracing import COPY
from samebits.kernels import elementwise, moving
from samebits.kernels.program import Program, Strided, Tensor


class Lowered(NamedTuple):
    """`made` has each node that is left in memory, its tensor, and its last dispatch's index."""

    inputs: list[Tensor]
    outputs: list[Tensor]
    made: list[tuple[int, Tensor, int]]


def lower(program: Program, graph: Graph, *, lasting: bool = False) -> Lowered:
    """With `lasting`, the device keeps what is derived from the inputs: see `Program.derive`."""
    nodes, made = graph.nodes, []
    tensors = {at: program.input(nodes[at].shape, nodes[at].dtype) for at in graph.inputs}
    if lasting:
        kept = [at for at in tensors if not dict(nodes[at].options).get("donated")]
        program.lasting |= {tensors[at].buffer for at in kept}

    def view(x: Ref) -> Strided:
        if x.node not in tensors:
            constant = nodes[x.node]
            tensors[x.node] = program.input(constant.shape, x.dtype, dict(constant.options)["data"])
        return Strided(tensors[x.node], x.layout)

    # `soft` has one kernel for all scalar functions, and it runs one at a time.
    for step in schedule(graph, fuse=program.arithmetic != "soft"):
        views, node = list(map(view, step.operands)), nodes[step.results[0]]
        only_copies = node.primitive is COPY and len(step.results) == 1
        if only_copies and step.operands == node.operands and moving.is_transposed(views[0]):
            results = [elementwise.copied(program, views[0])]
        elif step.function:
            results = elementwise.each(program, step.function, step.shape, views, step.literals)
        else:
            primitive = node.primitive
            assert primitive.lower
            if primitive.overwrites and not step.in_place:
                views[0] = elementwise.copied(program, views[0]).whole
            given = [x if primitive.strided else elementwise.row_major(program, x) for x in views]
            results = [primitive.lower(program, *given, **dict(node.options))]
        for at, tensor in zip(step.results, results, strict=True):
            tensors[at] = tensor.reshape(*nodes[at].shape)
            made.append((at, tensors[at], len(program.dispatches) - 1))
    outputs = [tensors[x.node].reshape(*x.shape) for x in graph.outputs]
    return Lowered([tensors[at] for at in graph.inputs], outputs, made)
