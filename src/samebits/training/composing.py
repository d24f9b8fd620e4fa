"""Joins the graphs that a step ran into one: from the state before it to the state after it."""

from collections.abc import Hashable, Mapping, Sequence
from typing import NamedTuple

from samebits.dtypes import NAMES, DType
from samebits.graph import file
from samebits.graph.layout import Layout, dense
from samebits.graph.nodes import INPUT, Graph, Ref
from samebits.graph.tracing import COPY, Tracer
from samebits.plan import sha256_hex
from samebits.runtime.device import Held
from samebits.training.format.graphs import Source, Wiring
from samebits.training.format.state import Form
from samebits.training.journal import Carried, Given, Journal, Made, Origin, Run, Tracked

_GRAPHS_KEPT = 64

# What step 0 makes of a larger value from the host is taken as it is, and so is stored only once.
_LARGEST_AT_START = 1 << 20


class Composed(NamedTuple):
    """A step's graph file. `used` says which of the values from the host it takes."""

    wiring: Wiring
    data: bytes
    sha256: str
    used: list[int]


class Composer:
    def __init__(self, journal: Journal) -> None:
        self._journal = journal
        # A key has its graphs' ids, so those graphs are kept with it.
        self._known: dict[Hashable, tuple[Composed, list[Graph]]] = {}

    def step(self, state: Mapping[str, Held], loss: Held | None) -> tuple[Composed, list[Given]]:
        """`state` is in the order of its names. A step like an earlier one costs only its key."""
        results = [*state.values(), *([] if loss is None else [loss])]
        origins = [self._journal.origin(x._data) if x._layout.size else None for x in results]
        runs = _ancestry(origins)
        numbers = {run: number for number, run in enumerate(runs)}
        given: dict[Given, int] = {}

        def key_of(x: Origin | None) -> Hashable:
            if isinstance(x, Made):
                return numbers[x.run], x.output
            if isinstance(x, Given):
                return given.setdefault(x, len(given)), x.shape, x.dtype
            return x and x[:-1]

        key = (
            tuple((id(run.graph), *map(key_of, run.inputs)) for run in runs),
            tuple((key_of(o), x._layout, x._dtype) for o, x in zip(origins, results, strict=True)),
            tuple(state),
        )
        found = self._known.pop(key, None)
        found = found or (_joined(runs, given, list(state), results, origins), _graphs(runs))
        self._known[key] = found
        if len(self._known) > _GRAPHS_KEPT:
            del self._known[next(iter(self._known))]
        values = list(given)
        return found[0], [values[at] for at in found[0].used]

    def forget_lost(self, state: Mapping[str, Held]) -> None:
        """Before step 0: a tensor whose history is not all there counts as given."""
        data: list[Tracked] = [x._data for x in state.values() if x._layout.size]
        lost: set[Origin] = set()

        def is_lost(x: Origin) -> bool:
            if isinstance(x, Given):
                return x.is_lost or form_of(x.shape, x.dtype).nbytes > _LARGEST_AT_START
            return x in lost

        for run in _ancestry([self._journal.origin(x) for x in data]):
            inputs = zip(run.graph.inputs, run.inputs, strict=True)
            nodes = {at for at, origin in inputs if is_lost(origin)}
            for at, node in enumerate(run.graph.nodes):
                if any(x.node in nodes for x in node.operands):
                    nodes.add(at)
            lost |= {Made(run, at) for at, x in enumerate(run.graph.outputs) if x.node in nodes}
        for x in data:
            if x.origin in lost:
                x.origin = None

    def carry(self, state: Mapping[str, Held]) -> None:
        """Starts the next step, which finds these values under these names."""
        self._journal.start_epoch()
        for name, x in reversed(list(state.items())):
            if x._layout.size and _covers(x._layout, dense(x._data.shape).size):
                x._data.origin = Carried(name, x._layout, x._dtype, self._journal.epoch)


def form_of(shape: tuple[int, ...], dtype: DType) -> Form:
    return Form(NAMES[dtype], shape)


def _graphs(runs: Sequence[Run]) -> list[Graph]:
    return [run.graph for run in runs]


def _ancestry(origins: Sequence[Origin | None]) -> list[Run]:
    """The runs that lead to these, in the order that they ran."""
    found = {x.run for x in origins if isinstance(x, Made)}
    waiting = list(found)
    while waiting:
        earlier = {x.run for x in waiting.pop().inputs if isinstance(x, Made)} - found
        found |= earlier
        waiting += earlier
    return sorted(found, key=lambda run: run.serial)


def _stored_order(layout: Layout) -> list[int]:
    """The axes along which a view moves, the slowest first."""
    moving = [axis for axis, stride in enumerate(layout.strides) if stride]
    return sorted(moving, key=lambda axis: -layout.strides[axis])


def _covers(layout: Layout, size: int) -> bool:
    """Whether a view is all of an array, but for the order of its axes and any broadcast."""
    if layout.is_dense:
        return layout.size == size
    ordered = layout.permuted(_stored_order(layout))
    return ordered.is_dense and ordered.size == size


def _joined(
    runs: Sequence[Run],
    given: Mapping[Given, int],
    names: Sequence[str],
    results: Sequence[Held],
    origins: Sequence[Origin | None],
) -> Composed:
    tracer = Tracer()
    places: dict[Origin, int] = {}
    inputs: dict[int, Source] = {}

    def place(x: Origin) -> int:
        """The node whose result is those elements."""
        if x not in places:
            assert not isinstance(x, Made)
            shape = x.shape if isinstance(x, Given) else x.layout.shape
            ref = tracer(INPUT, shape=shape, dtype=x.dtype)
            inputs[ref.node] = source(x)
            if isinstance(x, Carried) and not x.layout.is_dense:
                ref = tracer(
                    COPY, ref._replace(layout=ref.layout.permuted(_stored_order(x.layout)))
                )
            places[x] = ref.node
        return places[x]

    def source(x: Given | Carried) -> Source:
        return Source("host", given[x]) if isinstance(x, Given) else Source("state", x.name)

    for run in runs:
        moved, taken = [], iter(run.inputs)
        for node in run.graph.nodes:
            if node.primitive is INPUT:
                moved.append(place(next(taken)))
            else:
                operands = tuple(x._replace(node=moved[x.node]) for x in node.operands)
                moved.append(tracer.add(node._replace(operands=operands)).node)
        places |= {Made(run, at): moved[x.node] for at, x in enumerate(run.graph.outputs)}

    outputs: dict[Ref, int] = {}
    sources: list[Source | None] = []
    for origin, x in zip(origins, results, strict=True):
        if origin is None:
            sources.append(None)
        elif not isinstance(origin, Made) and _is_all_of(x._layout, origin):
            sources.append(source(origin))
        else:
            ref = Ref(place(origin), x._layout, x._dtype)
            sources.append(Source("output", outputs.setdefault(ref, len(outputs))))

    graph, read = _without_idle_inputs(tracer.graph(list(outputs)), list(inputs.values()))
    used = list(dict.fromkeys(s.which for s in (*read, *sources) if s and s.kind == "host"))
    numbers = {Source("host", old): Source("host", new) for new, old in enumerate(used)}
    sources, values = [s and numbers.get(s, s) for s in sources], list(given)
    wiring = Wiring(
        tuple(form_of(values[at].shape, values[at].dtype) for at in used),
        tuple(numbers.get(s, s) for s in read),
        {n: form_of(x._layout.shape, x._dtype) for n, x in zip(names, results, strict=False)},
        {name: s for name, s in zip(names, sources, strict=False) if s},
        sources[-1] if len(sources) > len(names) else None,
    )
    data = wiring.file(file.encode(graph) if outputs else b"")
    return Composed(wiring, data, sha256_hex(data), used)


def _is_all_of(layout: Layout, x: Given | Carried) -> bool:
    """Whether the view has the elements of that host value or tensor, in their order."""
    held = dense(x.shape) if isinstance(x, Given) else x.layout
    return layout == held or (layout.is_dense and held.is_dense and layout.size == held.size)


def _without_idle_inputs(graph: Graph, sources: Sequence[Source]) -> tuple[Graph, list[Source]]:
    read = {x.node for node in graph.nodes for x in node.operands}
    kept = [at for at, node in enumerate(graph.nodes) if at in read or node.primitive is not INPUT]
    places = {at: place for place, at in enumerate(kept)}

    def moved(refs: Sequence[Ref]) -> tuple[Ref, ...]:
        return tuple(x._replace(node=places[x.node]) for x in refs)

    nodes = tuple(graph.nodes[at]._replace(operands=moved(graph.nodes[at].operands)) for at in kept)
    used = [source for at, source in zip(graph.inputs, sources, strict=True) if at in read]
    return Graph(nodes, moved(graph.outputs)), used
