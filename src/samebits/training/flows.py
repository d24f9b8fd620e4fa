"""Follows data through a step's graph, to tell a verifier what reaches the state from outside.

It reads the graph's JSON and needs no NumPy. Only a replay checks that the graph is a valid one.
"""

import json
import math
import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, NamedTuple

from samebits.evidence.format.causes import Rejected
from samebits.graph import MOST_NODES
from samebits.training.format.graphs import Source, Wiring
from samebits.training.format.state import PHILOX, STEP_COUNTS

# What a batch goes through on its way to a gradient. Any other primitive passes data along.
_MIXING = re.compile(
    r"matmul.*|conv.*|attend.*|attention|sum|mean|fold|scan|product|pool|.*softmax|.*norm"
    r"|nn_moments|philox.*|argsort|searchsorted|equal|not_equal|less.*|greater.*"
)
# The operand that only chooses among the others.
_CHOOSING = {"where": 0, "gather": 1, "scatter": 1}

# A key and a counter. More elements than this are data, and no seed.
_SEED_ELEMENTS = 6
# Past these, step 0's small values, or its very operations, could spell out its weights.
_BYTES_A_TENSOR, _GRAPH_BYTES_A_TENSOR = 32, 2**14


class _Reach(NamedTuple):
    """What reaches a value: the `state` before the step, `data` at all, or data `unmixed`."""

    state: bool = False
    data: bool = False
    unmixed: bool = False
    random: bool = False


@dataclass(frozen=True)
class Flows:
    """Data are `copied` over some tensors, or the loss. Others are `reset`: no state goes in.

    For step 0, `given` are those that hold data, and the rest come of `small_bytes` bytes.
    """

    operations: int
    copied: tuple[str, ...]
    reset: tuple[str, ...]
    given: tuple[str, ...]
    small_bytes: int
    draws: bool


def flows_of(wiring: Wiring, graph: bytes) -> Flows:
    with malformed():
        nodes, outputs = parts_of(graph)
        inputs, reaches, constants = iter(wiring.inputs), list[_Reach | None](), set()
        for node in nodes:
            if node["primitive"] == "input":
                reaches.append(
                    _of_state(source) if (source := next(inputs))[0] == "state" else None
                )
            elif node["primitive"] == "constant":
                reaches.append(None)
                if math.prod(node["options"]["shape"]) <= _SEED_ELEMENTS:
                    constants.add(node["options"]["data"]["bytes"].rstrip("="))
            else:
                reaches.append(_through(node, nodes, reaches))

        def reach(source: Source) -> _Reach:
            if source.kind == "host":
                return _Reach(data=True, unmixed=True)
            if source.kind == "state":
                return _of_state(source)
            return reaches[outputs[source.which][0]] or _Reach(data=True, unmixed=True)

        results = {name: reach(source) for name, _, source in wiring.results()}
    for name, most in ((STEP_COUNTS, len(wiring.table)), (PHILOX, _SEED_ELEMENTS)):
        if name in results and wiring.table[name].size <= most:
            del results[name]
    small = sum(len(text) * 3 // 4 for text in constants)
    small += sum(form.nbytes for form in wiring.host if form.size <= _SEED_ELEMENTS)
    room = len(wiring.table) + 8
    is_much = small > _BYTES_A_TENSOR * room or len(graph) > _GRAPH_BYTES_A_TENSOR * room
    copied = {name: x for name, x in results.items() if x.unmixed or (x.data and not x.state)}
    reset = [name for name, x in results.items() if not x.state and name not in copied]
    return Flows(
        sum(node["primitive"] not in ("input", "constant") for node in nodes),
        tuple(copied),
        tuple(name for name in reset if not name.startswith("optimizer.")),
        tuple(name for name, x in results.items() if x.data or is_much),
        small,
        any(x.random for x in results.values()),
    )


def parts_of(graph: bytes) -> tuple[list[Any], list[Any]]:
    """The nodes and the outputs. Each operand is an earlier node."""
    document = json.loads(graph) if graph else {"nodes": [], "outputs": []}
    if len(document["nodes"]) > MOST_NODES:
        raise Rejected("over-limit", f"its graph is past the limit of {MOST_NODES:,} nodes")
    for at, node in enumerate(document["nodes"]):
        for earlier, shape, _, _ in node["operands"]:
            if not 0 <= earlier < at:
                raise ValueError(f"node {at} reads a node that is not before it")
            _require_shape(shape)
        if node["primitive"] in ("input", "constant"):
            _require_shape(node["options"]["shape"])
    return document["nodes"], document["outputs"]


@contextmanager
def malformed() -> Iterator[None]:
    try:
        yield
    except (ValueError, TypeError, LookupError, AttributeError, RuntimeError, StopIteration) as e:
        raise Rejected("malformed", f"its graph is not in the file form: {e!r:.200}") from None


def elements_read(view: Sequence[Any]) -> int:
    """At most so many distinct ones."""
    return math.prod(n for n, stride in zip(view[1], view[2], strict=True) if stride)


def _require_shape(shape: Any) -> None:
    if len(shape) > 32 or not all(type(n) is int and 0 < n <= 2**40 for n in shape):
        raise ValueError("a shape has at most 32 sizes, each from 1 to 2^40")


def _of_state(source: Source) -> _Reach:
    """The host sets the counts unremarked, so they are data. A draw owes nothing to training."""
    if source.which == STEP_COUNTS:
        return _Reach(data=True, unmixed=True)
    return _Reach(state=source.which != PHILOX)


def _through(node: Any, nodes: Sequence[Any], reaches: Sequence[_Reach | None]) -> _Reach:
    name, state, data, unmixed, random = node["primitive"], False, False, False, False
    mixes = bool(_MIXING.fullmatch(name)) or node["options"].get("combine") == "add"
    for at, view in enumerate(node["operands"]):
        if (x := reaches[view[0]]) is None:
            is_data = math.prod(nodes[view[0]]["options"]["shape"]) > _SEED_ELEMENTS
            x = _Reach(data=is_data, unmixed=elements_read(view) > 1)
        state, data, random = state or x.state, data or x.data, random or x.random
        unmixed = unmixed or (x.unmixed and not mixes and _CHOOSING.get(name) != at)
    return _Reach(state, data, unmixed, random or name.startswith(("philox", "uniform")))
