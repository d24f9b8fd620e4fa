"""Orders a graph into steps, and joins elementwise neighbours into one.

Fusion only keeps values out of memory. It rewrites no operation, so it changes no bit.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from samebits.dtypes import DType
from samebits.graph.layout import Layout
from samebits.graph.nodes import CONSTANT, INPUT, Graph, Node, Options, Primitive, Ref
from samebits.reference.shapes import Shape
from samebits.scalar.function import Function, as_stored, function_of, leaves

# WebGPU's default limit on a kernel's storage buffers.
MOST_BUFFERS = 8

# Past this many primitives in one kernel, compiling costs more than the saved memory traffic.
MOST_FUSED = 24


class Step(NamedTuple):
    """What one kernel does: a node, or with a `function` some elementwise nodes over `shape`.

    `results` are the nodes that it leaves in memory, and `spent` those that nothing later reads.
    A node that overwrites its first operand must be given a copy, unless it is `in_place`.
    """

    results: tuple[int, ...]
    operands: tuple[Ref, ...]
    shape: Shape
    function: Function | None = None
    literals: tuple[int, ...] = ()
    spent: tuple[int, ...] = ()
    in_place: bool = False


@dataclass(eq=False)
class _Group:
    """Nodes that run together, where the last of them stood. They are gathered from the last."""

    shape: Shape
    members: list[int] = field(default_factory=list)
    results: list[int] = field(default_factory=list)


def schedule(graph: Graph, *, fuse: bool = True) -> list[Step]:
    """The steps in order. Inputs and constants have none."""
    steps = [_step(graph, group) for group in reversed(_groups(graph, fuse))]
    last = {x.node: at for at, step in enumerate(steps) for x in step.operands}
    last |= {x.node: len(steps) for x in graph.outputs}
    for at, step in enumerate(steps):
        spent = tuple(dict.fromkeys(x.node for x in step.operands if last[x.node] == at))
        in_place = graph.nodes[step.results[0]].primitive.overwrites and _is_free(
            graph, step.operands, spent
        )
        steps[at] = step._replace(spent=spent, in_place=in_place)
    return steps


def _is_free(graph: Graph, operands: Sequence[Ref], spent: Sequence[int]) -> bool:
    """Whether nothing would notice if the first operand were overwritten."""
    first, node = operands[0], graph.nodes[operands[0].node]
    given = node.primitive is CONSTANT or node.primitive is INPUT
    return (
        first.node in spent
        and node.is_all_of(first.layout)
        and all(x.node != first.node for x in operands[1:])
        and (not given or bool(dict(node.options).get("donated")))
    )


def _groups(graph: Graph, fuse: bool) -> list[_Group]:
    """Last first. A node joins its earliest reader, so all its other readers still come after."""
    groups: list[_Group] = []
    readers: dict[int, dict[int, None]] = defaultdict(dict)
    outputs = {x.node for x in graph.outputs}
    for at in reversed(range(len(graph.nodes))):
        node = graph.nodes[at]
        if node.primitive is INPUT or node.primitive is CONSTANT:
            continue
        place = max(readers[at], default=None)
        kept = at in outputs or len(readers[at]) != 1
        shape = (
            _shared_shape(graph, groups[place], at, kept) if fuse and place is not None else None
        )
        if place is None or shape is None:
            place, kept, shape = len(groups), True, node.shape
            groups.append(_Group(shape))
        groups[place].shape = shape
        groups[place].members.append(at)
        if kept:
            groups[place].results.append(at)
        for x in node.operands:
            readers[x.node][place] = None
    return groups


def _shared_shape(graph: Graph, group: _Group, at: int, kept: bool) -> Shape | None:
    """A shape over which the node can run as part of the group, if there is one."""
    node, members = graph.nodes[at], [graph.nodes[member] for member in group.members]
    if not node.primitive.scalar or not members[0].primitive.scalar or len(members) == MOST_FUSED:
        return None
    reads = [layout for member in members for x, layout in _reads(member) if x.node == at]
    if not all(map(node.is_all_of, reads)):
        return None
    for shape in (group.shape, node.shape):
        operands = _operands(graph, [at, *group.members], shape)
        if operands is not None and len(operands) + len(group.results) + kept <= MOST_BUFFERS:
            return shape
    return None


def _reads(node: Node) -> Iterable[tuple[Ref, Layout]]:
    return ((x, x.layout.broadcast(node.shape)) for x in node.operands)


def _is_literal(node: Node) -> bool:
    return node.primitive is CONSTANT and node.size == 1


def _operands(graph: Graph, members: Sequence[int], shape: Shape) -> list[Ref] | None:
    """The distinct views that the members read from memory, if each can take that shape."""
    found: dict[Ref, None] = {}
    for member in members:
        for x, layout in _reads(graph.nodes[member]):
            if x.node not in members and not _is_literal(graph.nodes[x.node]):
                if (fitted := layout.reshaped(shape)) is None:
                    return None
                found[x._replace(layout=fitted)] = None
    return list(found)


def _step(graph: Graph, group: _Group) -> Step:
    members, results = group.members[::-1], tuple(group.results[::-1])
    if not graph.nodes[members[0]].primitive.scalar:
        return Step(results, graph.nodes[members[0]].operands, group.shape)
    operands = _operands(graph, members, group.shape) or []
    read = [x.node for member in members for x in graph.nodes[member].operands]
    literals = [at for at in dict.fromkeys(read) if _is_literal(graph.nodes[at])]
    places = {at: len(operands) + place for place, at in enumerate(literals + members)}

    def place(x: Ref, layout: Layout) -> int:
        if x.node in places:
            return places[x.node]
        return operands.index(x._replace(layout=layout.reshaped(group.shape) or layout))

    calls = tuple(
        (node.primitive, tuple(place(*read) for read in _reads(node)), node.options)
        for node in (graph.nodes[member] for member in members)
    )
    function = joined(
        tuple(x.dtype for x in operands),
        tuple(graph.nodes[at].dtype for at in literals),
        calls,
        tuple(places[at] for at in results),
    )
    data = [dict(graph.nodes[at].options)["data"].ljust(4, b"\0") for at in literals]
    words = tuple(np.frombuffer(b"".join(data), "<u4").tolist())
    return Step(results, tuple(operands), group.shape, function, words)


@lru_cache(1024)
def joined(
    inputs: tuple[DType, ...],
    literals: tuple[DType, ...],
    calls: tuple[tuple[Primitive, tuple[int, ...], Options], ...],
    results: tuple[int, ...],
) -> Function:
    """Calls in order, as one function. Values are numbered: inputs, literals, then the calls'."""
    values = leaves("input", inputs) + leaves("literal", literals)
    for primitive, args, options in calls:
        assert primitive.scalar
        values.append(as_stored(primitive.scalar(*[values[arg] for arg in args], **dict(options))))
    name = "-".join(dict.fromkeys(primitive.name for primitive, _, _ in calls))[:48]
    return function_of(name, inputs, [values[at] for at in results])


def peak_bytes(graph: Graph) -> int:
    """The most that the results of its steps take at once. Inputs and constants are not counted."""
    held: dict[int, int] = {}
    total = peak = 0
    for step in schedule(graph):
        for at in step.results:
            held[at] = graph.nodes[at].size * graph.nodes[at].dtype.itemsize
            total += held[at]
        peak = max(peak, total)
        total -= sum(held.pop(at, 0) for at in step.spent)
    return peak
