"""Changes each primitive's examples at random, and runs whatever a replay would accept.

A device must then give the reference's bits, or refuse. It is a script, since a fault may crash:
`python -m tests.training.mutating DEVICE TRIES [PRIMITIVE...]`.
"""

import copy
import json
import random
import sys

import numpy as np

import samebits as sb
from samebits import ops
from samebits.arrays.array import Array
from samebits.errors import SamebitsError
from samebits.evidence.format.documents import canonical
from samebits.graph import file
from samebits.graph.nodes import CONSTANT
from samebits.graph.tracing import pruned
from samebits.training.stepping import check_graph

NUMBERS = [0, 1, -1, 2, 3, 7, 64, 2**31 - 1, 2**31, -(2**31), 2**32, 2**52]
OTHERS = [None, True, False, "", "add", [], [1], {"float": "nan"}, {"float": "0x1.0p+1"}]
MOST_ELEMENTS = 100_000


def calls(primitive):
    for example in primitive.examples:
        nodes = example.trace()[0].nodes
        for at, node in enumerate(nodes):
            if node.primitive is primitive:
                yield pruned(nodes, [node.whole(at)])


def with_wild_indices(graph, rng):
    nodes = list(graph.nodes)
    for at, node in enumerate(nodes):
        if node.primitive is CONSTANT and node.dtype.kind in "iu":
            values = np.array(rng.choices(NUMBERS, k=node.size)).astype(node.dtype)
            nodes[at] = node._replace(
                options=tuple((node.arguments | {"data": values.tobytes()}).items())
            )
    return type(graph)(tuple(nodes), graph.outputs)


def places(x):
    for key in x if isinstance(x, dict) else range(len(x)):
        yield x, key
        if isinstance(x[key], list):
            yield from places(x[key])


def mutated(graph, rng):
    """A view or an option of its last node is changed. The output is made to fit."""
    document = json.loads(file.encode(graph))
    last = document["nodes"][-1]
    for _ in range(rng.choice([1, 1, 2, 3])):
        part = last["options"] if last["options"] and rng.random() < 0.5 else last["operands"]
        holder, key = rng.choice(list(places(part)) or [({}, 0)])
        old = holder[key] if holder else 0
        near = [old - 1, old + 1, old // 2, 0, 1] * 4 if type(old) is int else []
        holder[key] = copy.deepcopy(rng.choice(NUMBERS + OTHERS + near))
    nodes = file.decode(canonical(document | {"outputs": []}), ops.primitives()).nodes
    return type(graph)(nodes, (nodes[-1].whole(len(nodes) - 1),))


def result(device, graph):
    (data,), (x,) = device._prepare(graph)([]), graph.outputs
    return np.asarray(Array(device, data, x.layout, x.dtype)).tobytes()


def main(device, tries, *names):
    device, ran, wrong = sb.device(device), 0, 0
    for name, primitive in ops.primitives().items():
        if primitive.scalar or name not in (names or [name]):
            continue
        rng, examples = random.Random(name), list(calls(primitive))
        for at in range(int(tries)):
            graph = with_wild_indices(examples[at % len(examples)], rng)
            try:
                graph = mutated(graph, rng) if at >= min(len(examples), int(tries) // 2) else graph
                check_graph(graph)
            except SamebitsError:
                continue
            node = graph.nodes[-1]
            if max([node.size, *(x.layout.size for x in node.operands)]) > MOST_ELEMENTS:
                continue
            print(name, node.arguments, [x.layout for x in node.operands], file=sys.stderr)
            try:
                found = result(device, graph)
            except SamebitsError:
                continue
            ran += 1
            if found != result(sb.device("reference"), graph):
                wrong += 1
                print("differs:", name, node.arguments, [x.layout for x in node.operands])
    print(f"{ran} ran, {wrong} differ")
    return 1 if wrong or not ran else 0


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
