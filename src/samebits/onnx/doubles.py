"""Works out small constants of the type double, which exporters leave in float32 models.

No device has that type. But the host rounds these few operators as IEEE 754 says, so a constant
that goes through them to a `Cast` can be stored as what the cast needs.
"""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from samebits.arrays import host
from samebits.cpu import default_modes
from samebits.onnx.tensors import DTYPES
from samebits.runtime.deferred import MOST_FOLDED

_DOUBLE = onnx.TensorProto.DOUBLE
_EXACT: dict[tuple[str, int], Callable[..., Any]] = {
    ("Identity", 1): np.positive,
    ("Neg", 1): np.negative,
    ("Sqrt", 1): np.sqrt,
    ("Reciprocal", 1): np.reciprocal,
    ("Add", 2): np.add,
    ("Sub", 2): np.subtract,
    ("Mul", 2): np.multiply,
    ("Div", 2): np.divide,
}


def fold_doubles(graph: Any) -> None:
    """Changes the graph, unless something else reads one of them. Then the type is refused."""
    known = {t.name: x for t in graph.initializer if (x := _small(t)) is not None}
    casts, others = [], []
    for node in graph.node:
        kind = node.op_type if node.domain in ("", "ai.onnx") and len(node.output) == 1 else ""
        given = [known[name] for name in node.input if name in known]
        to = next((each.i for each in node.attribute if each.name == "to"), 0)
        values = [_small(each.t) for each in node.attribute if each.name == "value"]
        if kind == "Constant" and values and values[0] is not None:
            known[node.output[0]] = values[0]
        elif len(given) != len(node.input):
            others.append(node)
        elif (kind, len(given)) in _EXACT and np.broadcast(*given).size <= MOST_FOLDED:
            with default_modes(), np.errstate(all="ignore"):
                known[node.output[0]] = _EXACT[kind, len(given)](*given)
        elif (kind, len(given)) == ("Cast", 1) and to in DTYPES:
            casts.append((node, given[0], DTYPES[to]))
        else:
            others.append(node)
    ends = (value.name for value in (*graph.input, *graph.output))
    if not known or known.keys() & {*ends, *_names(others)}:
        return
    for node, x, dtype in casts:
        with default_modes():
            stored = host.toward(np.where(np.isnan(x), np.nan, x), dtype)
        node.input[0] = f"{node.output[0]}, before its cast"
        graph.initializer.append(onnx.numpy_helper.from_array(stored, node.input[0]))
    for items in (graph.initializer, graph.value_info):
        _remove(items, [item.name in known for item in items])
    _remove(graph.node, [any(name in known for name in node.output) for node in graph.node])


def _remove(items: Any, unwanted: list[bool]) -> None:
    for at in reversed(np.flatnonzero(unwanted).tolist()):
        del items[at]


def _small(tensor: Any) -> NDArray[Any] | None:
    inside = tensor.data_location != tensor.EXTERNAL
    if tensor.data_type == _DOUBLE and inside and math.prod(tensor.dims) <= MOST_FOLDED:
        return np.asarray(onnx.numpy_helper.to_array(tensor))
    return None


def _names(nodes: Any) -> Iterator[str]:
    for node in nodes:
        yield from (*node.input, *node.output)
        for attribute in node.attribute:
            yield from (value.name for value in attribute.g.output)
            yield from _names(attribute.g.node)
