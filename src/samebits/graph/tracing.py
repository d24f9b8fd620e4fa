"""Writes a graph down as operations are called. Every door and every built-in case uses this."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import DType
from samebits.graph.layout import Layout
from samebits.graph.nodes import CONSTANT, INPUT, Graph, Node, Primitive, Ref, Spec, node_of

COPY = Primitive("copy", lambda x: Spec(*x), scalar=lambda x: x)


class Tracer:
    def __init__(self) -> None:
        self.nodes: list[Node] = []

    def __call__(self, primitive: Primitive, *operands: Ref | NDArray[Any], **options: Any) -> Ref:
        refs = [x if isinstance(x, Ref) else self.constant(x) for x in operands]
        return self.add(node_of(primitive, refs, options))

    def add(self, node: Node) -> Ref:
        self.nodes.append(node)
        return node.whole(len(self.nodes) - 1)

    def view(self, layout: Layout, dtype: DType, *, donated: bool = False) -> Ref:
        """A new input, which is read in this way."""
        options = {"donated": True} if donated else {}
        return self(INPUT, shape=layout.reach[1:], dtype=dtype, **options)._replace(layout=layout)

    def constant(self, values: NDArray[Any]) -> Ref:
        values = np.asarray(values)
        return self(CONSTANT, shape=values.shape, dtype=values.dtype, data=values.tobytes())

    def reshape(self, x: Ref, *shape: int) -> Ref:
        if (layout := x.layout.reshaped(shape)) is None:
            return self.reshape(self(COPY, x), *shape)
        return x._replace(layout=layout)

    def graph(self, outputs: Sequence[Ref]) -> Graph:
        """What leads to these outputs, and every input. A mere view or datum is copied out."""
        whole = [x if self.nodes[x.node].is_result(x.layout) else self(COPY, x) for x in outputs]
        return pruned(self.nodes, whole)


def pruned(nodes: Sequence[Node], outputs: Sequence[Ref]) -> Graph:
    needed = {x.node for x in outputs}
    for at in reversed(range(len(nodes))):
        if at in needed or nodes[at].primitive is INPUT:
            needed |= {at, *(x.node for x in nodes[at].operands)}
    places = {at: place for place, at in enumerate(sorted(needed))}

    def moved(refs: Sequence[Ref]) -> tuple[Ref, ...]:
        return tuple(Ref(places[x.node], x.layout, x.dtype) for x in refs)

    kept = [nodes[at]._replace(operands=moved(nodes[at].operands)) for at in places]
    return Graph(tuple(kept), moved(outputs))


Outputs = Ref | Sequence[Ref] | Mapping[str, Ref]


@dataclass(frozen=True)
class Example:
    """Calls of a primitive on fixed inputs, ordinary and hard, whose results are pinned by `name`.

    It has a built-in case in each of its `arithmetics`; with none, it has one case, in integers.
    Another way to the same results names them in `same_as`. The gate interprets the integer
    case of one that is `small`.
    """

    name: str
    build: Callable[[Tracer], Outputs]
    arithmetics: tuple[str, ...] = ("soft", "auto")
    same_as: str | None = None
    small: bool = False

    def trace(self) -> tuple[Graph, list[str]]:
        """Its graph, and the name of each output."""
        tracer = Tracer()
        outputs = self.build(tracer)
        if isinstance(outputs, Ref):
            outputs = {"output": outputs}
        elif not isinstance(outputs, Mapping):
            outputs = {f"output-{number}": x for number, x in enumerate(outputs, 1)}
        return tracer.graph(list(outputs.values())), list(outputs)


def variants(
    name: str,
    build: Callable[..., Outputs],
    usual: str,
    *others: str,
    also_soft: Sequence[str] = (),
) -> Iterator[Example]:
    """An example for each of a primitive's kernels, all with one pin."""
    for variant in (usual, *also_soft, *others):
        yield Example(
            name if variant == usual else f"{name}-{variant}",
            partial(build, variant=variant),
            ("auto",) if variant in others else ("soft", "auto"),
            None if variant == usual else name,
        )
