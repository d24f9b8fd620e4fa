"""A graph as canonical JSON. docs/graphs.md describes the form.

A graph from a file is not trusted: each view is held to its array, and each node to its rule.
"""

import base64
import json
from collections.abc import Mapping
from typing import Any

import rfc8785

from samebits import dtypes
from samebits.errors import InputError
from samebits.graph import MOST_NODES
from samebits.graph.layout import Layout
from samebits.graph.nodes import CONSTANT, INPUT, Graph, Node, Primitive, Ref, node_of
from samebits.reference import shapes

GRAPH_VERSION = 1
MOST_BYTES = 256 << 20
MOST_ELEMENTS = 2**40


def encode(graph: Graph) -> bytes:
    nodes = [
        {
            "primitive": node.primitive.name,
            "operands": list(map(_ref_document, node.operands)),
            "options": {name: _document(value) for name, value in node.arguments.items()},
        }
        for node in graph.nodes
    ]
    outputs = list(map(_ref_document, graph.outputs))
    document: Any = {"graphVersion": GRAPH_VERSION, "nodes": nodes, "outputs": outputs}
    return rfc8785.dumps(document)


def decode(data: bytes, primitives: Mapping[str, Primitive]) -> Graph:
    """The inverse of `encode`. Whatever that could not have written is refused."""
    if len(data) > MOST_BYTES:
        raise InputError(f"a graph may have at most {MOST_BYTES:,} bytes")
    known = {INPUT.name: INPUT, CONSTANT.name: CONSTANT, **primitives}
    nodes: list[Node] = []
    where = "this is not a graph"
    try:
        document = json.loads(data)
        if (version := document["graphVersion"]) != GRAPH_VERSION:
            raise InputError(f"its version is {version!r}; this samebits reads {GRAPH_VERSION}")
        shapes.whole("the number of nodes", len(document["nodes"]), 1, MOST_NODES)
        for at, each in enumerate(document["nodes"]):
            where = f"node {at} of the graph"
            nodes.append(_node(each, nodes, known))
        where = "the graph's outputs"
        graph = Graph(tuple(nodes), tuple(_output(each, nodes) for each in document["outputs"]))
        where = "the graph"
        if encode(graph) != data:
            raise InputError("it is not in its canonical form")
    except Exception as error:  # A rule that is handed a stranger's options may raise anything.
        raise InputError(
            f"{where}: {error if isinstance(error, ValueError) else repr(error)}"
        ) from None
    return graph


def _node(document: Any, earlier: list[Node], known: Mapping[str, Primitive]) -> Node:
    if (name := document["primitive"]) not in known:
        raise InputError(f"this samebits has no primitive {name!r}")
    options = {key: _value(value) for key, value in document["options"].items()}
    node = node_of(known[name], [_ref(each, earlier) for each in document["operands"]], options)
    shapes.whole("the size of its result", node.size, 1, MOST_ELEMENTS)
    return node


def _ref_document(x: Ref) -> list[Any]:
    return [x.node, list(x.shape), list(x.layout.strides), x.layout.offset]


def _ref(document: Any, earlier: list[Node]) -> Ref:
    at, shape, strides, offset = document
    node = earlier[shapes.whole("an operand's node", at, 0, len(earlier) - 1)]
    steps = [shapes.whole("a stride", stride, -node.size, node.size) for stride in strides]
    layout = Layout.of(shapes.sizes(shape, least=1), steps, shapes.whole("an offset", offset))
    shapes.whole("the size of a view", layout.size, 1, MOST_ELEMENTS)
    if layout.reach[0] < 0 or layout.reach[1] > node.size:
        raise InputError(f"a view reaches outside the {node.size} elements of node {at}")
    return Ref(at, layout, node.dtype)


def _output(document: Any, nodes: list[Node]) -> Ref:
    x = _ref(document, nodes)
    if not nodes[x.node].is_result(x.layout):
        raise InputError("each must be all of a computed result")
    return x


def _document(value: Any) -> Any:
    """JSON's numbers are doubles, and have no sign of zero. So only small integers are numbers."""
    if isinstance(value, tuple):
        return list(map(_document, value))
    if isinstance(value, bytes):
        return {"bytes": base64.b64encode(value).decode()}
    if isinstance(value, float):
        return {"float": value.hex()}
    if isinstance(value, int) and abs(value) >= 2**53:
        return {"integer": hex(value)}
    if value is None or isinstance(value, int | str):
        return value
    return {"dtype": dtypes.NAMES[value]}


def _value(document: Any) -> Any:
    if isinstance(document, list):
        return tuple(map(_value, document))
    if not isinstance(document, dict):
        return document
    ((kind, text),) = document.items()
    return _READERS[kind](text)


_READERS: dict[str, Any] = {
    "bytes": base64.b64decode,
    "float": float.fromhex,
    "integer": lambda text: int(text, 16),
    "dtype": dtypes.BY_NAME.__getitem__,
}
