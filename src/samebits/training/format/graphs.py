"""A step's graph file: a line that says what goes in and what comes out, and then the graph."""

from dataclasses import dataclass
from pathlib import Path
from typing import Any, NamedTuple

from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.documents import canonical, check_signed, parse_canonical
from samebits.plan import sha256_hex
from samebits.training.format.files import LARGEST_GRAPH, MOST_ELEMENTS, contents, graph_file
from samebits.training.format.state import Form, Table

LOSS = Form("float32", ())


class Source(NamedTuple):
    """A value from the `host` or an `output` by number, or a tensor of the `state` by name."""

    kind: str
    which: Any

    @classmethod
    def of(cls, document: Any) -> "Source":
        return cls(*next(iter(document.items())))

    def document(self) -> dict[str, Any]:
        return {self.kind: self.which}


@dataclass(frozen=True)
class Wiring:
    """`table` is the state after the step. Each tensor of it but an empty one has a source."""

    host: tuple[Form, ...]
    inputs: tuple[Source, ...]
    table: Table
    sources: dict[str, Source]
    loss: Source | None

    def file(self, graph: bytes) -> bytes:
        """`graph` is in its own file form, and is empty where the step computes nothing."""
        state = [
            {"name": name, **form.document()}
            | ({"from": self.sources[name].document()} if form.size else {})
            for name, form in self.table.items()
        ]
        document = {
            "host": [form.document() for form in self.host],
            "inputs": [source.document() for source in self.inputs],
            "state": state,
            "loss": self.loss and self.loss.document(),
        }
        return canonical(document) + b"\n" + (graph or b"null") + b"\n"

    def form_of(self, source: Source, before: Table) -> Form | None:
        """What the step is given there. An output's form is the graph's to say."""
        if source.kind == "host" and source.which < len(self.host):
            return self.host[int(source.which)]
        if source.kind == "state" and source.which in before and before[source.which].size:
            return before[source.which]
        if source.kind == "output":
            return None
        raise Rejected("malformed", f"its graph reads {source.document()}, which is not there")

    def results(self) -> list[tuple[str, Form, Source]]:
        """Each thing that the step gives: its name for a message, its form and its source."""
        state = [(name, self.table[name], source) for name, source in self.sources.items()]
        return state + ([("the loss", LOSS, self.loss)] if self.loss else [])

    def check_after(self, before: Table) -> None:
        for source in self.inputs:
            if self.form_of(source, before) is None:
                raise Rejected("malformed", "its graph reads one of its own outputs")
        for name, form, source in self.results():
            if (given := self.form_of(source, before)) and not given.fits(form):
                raise Rejected("malformed", f"its graph gives {name} another type or size")


def read_graph(folder: Path, sha256: str) -> tuple[Wiring, bytes]:
    data = contents(folder, name := graph_file(sha256), LARGEST_GRAPH)
    if sha256_hex(data) != sha256:
        raise Rejected("changed-member", f"{name} was changed after it was signed")
    return parse_graph(data)


def parse_graph(data: bytes) -> tuple[Wiring, bytes]:
    if data.count(b"\n") != 2 or not data.endswith(b"\n"):
        raise Rejected("malformed", "its graph's file must have two lines")
    first, graph, _ = data.split(b"\n")
    document = parse_canonical(first, "its graph's first line")
    check_signed(document, "log-graph", "its graph's first line")
    state = document["state"]
    wiring = Wiring(
        tuple(map(Form.of, document["host"])),
        tuple(map(Source.of, document["inputs"])),
        {each["name"]: Form.of(each) for each in state},
        {each["name"]: Source.of(each["from"]) for each in state if "from" in each},
        document["loss"] and Source.of(document["loss"]),
    )
    table = wiring.table
    if [each["name"] for each in state] != sorted(table.keys() - {"__metadata__"}):
        raise Rejected("malformed", "its state's names are repeated, reserved or out of order")
    if any(form.size > MOST_ELEMENTS for form in (*wiring.host, *table.values())):
        raise Rejected("over-limit", "a tensor is past the limit of 2^32 - 1 elements")
    filled = [name for name, form in table.items() if form.size]
    if list(wiring.sources) != filled or not all(form.size for form in wiring.host):
        raise Rejected("malformed", "a tensor has no source, or an empty one has")
    return wiring, b"" if graph == b"null" else graph
