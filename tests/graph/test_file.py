"""A graph's file form is canonical, loses nothing, and lets nothing unchecked through."""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest
import rfc8785

from samebits import ops
from samebits.errors import InputError
from samebits.graph import file
from samebits.graph.evaluation import Evaluator
from samebits.graph.file import decode, encode

STORED = (Path(__file__).parent / "fixtures" / "version-1.json").read_bytes()
ROWS = np.arange(6, dtype="f4")


def outputs(graph, *inputs):
    return b"".join(x.tobytes() for x in Evaluator(graph)(inputs))


@pytest.mark.parametrize("example", ops.examples(), ids=lambda example: example.name)
def test_every_example_comes_back(example):
    graph = example.trace()[0]
    again = decode(encode(graph), ops.primitives())
    assert again.outputs == graph.outputs
    for ours, theirs in zip(again.nodes, graph.nodes, strict=True):
        assert ours == theirs._replace(options=tuple(theirs.arguments.items()))


def test_a_stored_graph_opens_and_gives_its_bits():
    graph = decode(STORED, ops.primitives())
    assert hashlib.sha256(outputs(graph, ROWS)).hexdigest()[:16] == "3f0f6b4c58473efb"


def node(at, **changes):
    return lambda document: document["nodes"][at].update(changes)


def option(at, **changes):
    return lambda document: document["nodes"][at]["options"].update(changes)


def operand(*view):
    return lambda document: document["nodes"][2]["operands"].__setitem__(0, list(view))


REFUSED = [
    ("its version is 2", lambda document: document.update(graphVersion=2)),
    ("not a graph: KeyError", lambda document: document.pop("nodes")),
    ("not in its canonical form", lambda document: document.update(more=1)),
    ("node 2 .* no primitive 'system'", node(2, primitive="system")),
    ("node 2 .* from 0 to 1, not 2", operand(2, [3, 2], [1, 3], 0)),
    ("node 2 .* from 0 to 1, not -1", operand(-1, [3, 2], [1, 3], 0)),
    ("reaches outside", operand(0, [3, 2], [1, 3], 1)),
    ("reaches outside", operand(0, [3, 2], [-1, 3], 0)),
    ("stride must be an integer", operand(0, [3, 2], [1.5, 3], 0)),
    ("at least 1, not 0", operand(0, [0, 2], [1, 3], 0)),
    ("size of a view", operand(0, [2**30, 2**30, 2], [0, 0, 3], 0)),
    ("cannot broadcast", operand(0, [2, 3], [3, 1], 0)),
    ("node 2 .* takes", option(2, rounding="up")),
    ("constant's data", option(1, data={"bytes": "AAAA"})),
    ("cannot hold 'float32'", option(0, dtype="float32")),
    ("KeyError", option(0, dtype={"dtype": "float64"})),
    ("node 3 .* eps must be", option(3, eps={"float": "nan"})),
    ("node 3 .*TypeError", option(3, axis=0)),
    ("size of its result", option(4, blocks=0)),
    ("all of a computed result", lambda document: document["outputs"].append([0, [6], [1], 0])),
]


@pytest.mark.parametrize(("message", "change"), REFUSED)
def test_an_edited_graph_is_refused_with_the_cause(message, change):
    document = json.loads(STORED)
    change(document)
    with pytest.raises(InputError, match=message):
        decode(rfc8785.dumps(document), ops.primitives())


@pytest.mark.parametrize("data", [b"", b"[]", b"\xff", b"[" * 100_000, STORED[:-1], STORED + b" "])
def test_other_bytes_are_refused(data):
    with pytest.raises(InputError, match="graph"):
        decode(data, ops.primitives())


@pytest.mark.parametrize("limit", ["MOST_BYTES", "MOST_NODES"])
def test_a_graph_past_a_limit_is_refused(monkeypatch, limit):
    monkeypatch.setattr(file, limit, 4)
    with pytest.raises(InputError, match=r"at most 4 bytes|from 1 to 4"):
        decode(STORED, ops.primitives())
