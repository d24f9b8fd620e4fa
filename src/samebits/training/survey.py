"""What a log's graphs are, and what a verifier must be told of them."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from samebits.evidence.verify.verification import counted
from samebits.training.choosing import in_words, merged
from samebits.training.flows import Flows, flows_of
from samebits.training.format.graphs import Wiring, read_graph
from samebits.training.format.log import Log, at_step
from samebits.training.format.state import PHILOX, STEP_COUNTS

_MOST_NAMES, _MOST_RANGES = 4, 8


@dataclass(frozen=True)
class Usage:
    """A distinct graph, and the steps that ran it."""

    sha256: str
    steps: Sequence[range]
    wiring: Wiring
    flows: Flows

    @property
    def when(self) -> str:
        return in_words(self.steps, _MOST_RANGES)

    @property
    def training_steps(self) -> list[range]:
        return merged(range(max(run.start, 1), run.stop) for run in self.steps)

    @property
    def copied(self) -> tuple[str, ...]:
        return self.flows.copied if self.training_steps else ()

    @property
    def reset(self) -> tuple[str, ...]:
        return self.flows.reset if self.training_steps else ()

    @property
    def host(self) -> str:
        """Its values from the host. One that is a tensor of the state has that one's name."""
        names = {s.which: name for name, s in self.wiring.sources.items() if s.kind == "host"}
        own = {at: f" as {name}" for at, name in names.items() if name in (PHILOX, STEP_COUNTS)}
        forms = Counter(f"{form}{own.get(at, '')}" for at, form in enumerate(self.wiring.host))
        return ", ".join(f"{n} of {form}" if n > 1 else form for form, n in forms.items())

    def document(self) -> dict[str, Any]:
        return {
            "sha256": self.sha256,
            "steps": [[run[0], run[-1]] for run in self.steps],
            "operations": self.flows.operations,
            "host": [form.document() for form in self.wiring.host],
            "copied": list(self.copied),
            "reset": list(self.reset),
        }


@dataclass(frozen=True)
class Survey:
    """The first graph is step 0's."""

    graphs: Sequence[Usage]

    @property
    def is_seeded(self) -> bool:
        return not self.graphs[0].flows.given

    @property
    def start(self) -> str:
        flows, count = self.graphs[0].flows, len(self.graphs[0].wiring.sources.keys() - {PHILOX})
        if self.is_seeded:
            how = "drawn or computed" if flows.draws else "computed"
            taken = f"{counted(flows.small_bytes, 'byte')} of seeds and constants"
            return f"from a seed: its {counted(count, 'tensor')}, {how} from {taken}"
        some = f"{len(flows.given)} of its {counted(count, 'tensor')}"
        return f"not from a seed: data from the host are in {some} ({_some(flows.given)})"

    @property
    def copies(self) -> list[range]:
        """The steps at which data are copied over any tensor."""
        runs = [run for graph in self.graphs if graph.copied for run in graph.training_steps]
        return merged(sorted(runs, key=lambda run: run.start))

    def call_outs(self) -> Iterator[str]:
        for graph in self.graphs:
            when = in_words(graph.training_steps, _MOST_RANGES)
            if graph.copied:
                yield f"at {when}, data from the host are copied over {_some(graph.copied)}"
            if graph.reset:
                yield f"at {when}, nothing of the state before goes into {_some(graph.reset)}"


def survey(log: Log) -> Survey:
    steps = defaultdict(list)
    for number, step in enumerate(log.chain.steps):
        steps[step.graph].append(range(number, number + 1))
    graphs = []
    for sha256, each in steps.items():
        with at_step(each[0].start):
            wiring, graph = read_graph(log.folder, sha256)
            graphs.append(Usage(sha256, merged(each), wiring, flows_of(wiring, graph)))
    return Survey(graphs)


def _some(names: Sequence[str]) -> str:
    rest = len(names) - _MOST_NAMES
    return ", ".join(name[:200] for name in names[:_MOST_NAMES]) + f" and {rest} more" * (rest > 0)
