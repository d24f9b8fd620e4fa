"""A comparison as a Markdown table of adapters, and its place in a README."""

import os
import re
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from itertools import chain
from pathlib import Path
from urllib.parse import quote

from samebits.atomic import write_output
from samebits.errors import InputError
from samebits.evidence.compare.comparison import Column, Comparison
from samebits.evidence.format.records import Record
from samebits.evidence.render.controls import likenesses
from samebits.evidence.render.display import WRONG, worst_outcome
from samebits.evidence.render.summary import tally
from samebits.terminal import printable

START, END = "<!-- hardware:start -->", "<!-- hardware:end -->"

# Each of these back ends has a row that says "not measured", until a bundle has it.
WANTED = {"Metal": "macOS [Metal]", "D3D12": "Windows [D3D12]"}

_HEADINGS = (
    "Adapter",
    "Driver",
    "Kind",
    "`integer`",
    "`pinned`",
    "Controls unlike the CPU",
    "Bundle",
)


def hardware_table(comparison: Comparison, folder: Path) -> list[str]:
    """One line for each adapter. The links to its bundles are relative to `folder`."""
    table = [list(_HEADINGS), ["---"] * len(_HEADINGS)]
    measured = set()
    for index, controls in enumerate(likenesses(comparison.rows)):
        column = comparison.columns[index]
        adapter, rows = column.adapter, comparison.rows.values()
        cells = [row[index] for row in rows if row[index]]
        if column.runs[0].site.witnessed and any(r.output_sha256 for r in chain(*cells)):
            measured.add(adapter.backend)
        table.append(
            [
                *map(_text, (adapter.name, adapter.description, adapter.substrate)),
                *(_counts(cells, contract) for contract in ("integer", "pinned")),
                f"{len(controls.unlike)} of {controls.ran}" if controls.ran else "",
                ", ".join(_links(column, folder)),
            ]
        )
    for name in (name for backend, name in WANTED.items() if backend not in measured):
        table.append([_text(name), "", "", *["not measured"] * 3, ""])
    return [f"| {' | '.join(cells)} |" for cells in table]


def with_table(readme: Path, comparison: Comparison) -> bytes:
    """The file with the table between its markers. Every other byte is as it was."""
    data = readme.read_bytes()
    start, end = START.encode(), END.encode()
    if data.count(start) != 1 or data.count(end) != 1 or data.index(end) < data.index(start):
        raise InputError(f"{readme}: it needs one line {START} and, after it, one line {END}")
    lines = [START, "", *hardware_table(comparison, readme.parent), "", ""]
    table = ("\r\n" if b"\r\n" in data else "\n").join(lines).encode()
    return data[: data.index(start)] + table + data[data.index(end) :]


def write_table(readme: Path, comparison: Comparison) -> None:
    write_output(readme, with_table(readme, comparison))


def _counts(cells: Iterable[Sequence[Record]], contract: str) -> str:
    counts = Counter(worst_outcome(cell) for cell in cells if cell[0].contract == contract)
    order = sorted(counts, key=lambda outcome: (outcome != "pass", outcome))
    words = {outcome: tally([outcome] * counts[outcome]) for outcome in order}
    return ", ".join(f"**{text}**" if o in WRONG else text for o, text in words.items())


def _links(column: Column, folder: Path) -> Iterator[str]:
    for path in dict.fromkeys(run.entry.path.absolute() for run in column.runs):
        name = path.parent.name if path.name == "evidence.zip" else path.name
        yield f"[{_text(name)}]({quote(Path(os.path.relpath(path, folder)).as_posix())})"


def _text(text: str) -> str:
    """A signer's text, with nothing left in it that Markdown or HTML would act on."""
    text = re.sub(r"[\\`*_\[\]|~$]", r"\\\g<0>", printable(text))
    return text.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
