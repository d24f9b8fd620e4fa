"""Evidence in a terminal: the grid of cases by adapters, differences, probes and the verdict."""

import shutil
from collections.abc import Collection, Iterable, Iterator, Mapping
from itertools import chain
from unicodedata import combining, east_asian_width

from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.records import Probe, Record, Row, Shown
from samebits.evidence.render.controls import remark
from samebits.evidence.render.summary import summary_lines
from samebits.evidence.verify.verification import Verification, counted
from samebits.terminal import printable

WRONG: tuple[Shown, ...] = ("fail", "compile error", "exception")
DISPUTED = "pins differ"

_LONGEST_LABEL = 40
# What a cell says, worst first.
_WORDS = {
    "fail": "FAIL",
    "compile error": "COMPILE ERROR",
    "exception": "EXCEPT",
    "pass": "pass",
    "observed": "seen",
    "skip": "skip",
}


def print_verification(verification: Verification, *, grid: bool = False) -> None:
    print(*verification_lines(verification, grid=grid), sep="\n")


def verification_lines(verification: Verification, *, grid: bool = False) -> Iterator[str]:
    """The verdict. With `grid`, every record's outcome comes before it. It is safe to print."""
    manifest = verification.manifest
    if grid and manifest.records:
        legend = (
            printable(f"{number:>3}  {site} ({site.adapter.substrate})")
            for number, site in enumerate(manifest.sites, 1)
        )
        yield from (*legend, "", *grid_lines(manifest.rows), *_explanations(manifest), "")
    yield from summary_lines(verification)
    for record in verification.replayed:
        yield from _difference(record, f"{record.adapter.name}, in the replay,")


def grid_lines(
    rows: Mapping[str, Row], width: int | None = None, disputed: Collection[str] = ()
) -> Iterator[str]:
    """Rows by numbered columns, in as many blocks as `width` demands. It is safe to print."""
    width = width or shutil.get_terminal_size((100, 0)).columns
    labels = ["case", *map(printable, rows)]
    indent = max(cells for cells in map(_cells, labels) if cells <= _LONGEST_LABEL)
    records = [list(chain(*row)) for row in rows.values()]
    contracts = ["contract", *(own[0].contract for own in records)]
    remarks = ["", *(DISPUTED if label in disputed else remark(row) for label, row in rows.items())]
    columns = list(zip(*map(cell_texts, rows.values()), strict=True))
    step = 2 + max((len(text) for column in columns for text in column), default=0)
    fit = max(1, (width - indent - len("  contract  run-to-run only")) // step)
    for first in range(0, len(columns), fit):
        if first:
            yield ""
        block = [(str(n), *c) for n, c in enumerate(columns[first : first + fit], first + 1)]
        for line, label in enumerate(labels):
            start = label + " " * (indent - _cells(label))
            if _cells(label) > indent:  # On a line of its own, it moves no column.
                yield label
                start = " " * indent
            cells = "".join(f"{column[line]:<{step}}" for column in block)
            yield f"{start}  {contracts[line]:<8}  {cells}{remarks[line]}".rstrip()
    if any(hash_letters(row) for row in rows.values()):
        yield ""
        yield "In a row, equal letters are equal bytes."


def _cells(text: str) -> int:
    """How wide it is in a terminal."""
    return sum((east_asian_width(c) in "WF") + (not combining(c)) for c in text)


def cell_texts(row: Row) -> list[str]:
    """Each cell's worst outcome, and in a row that has letters, those of its hashes."""
    letters = hash_letters(row)
    texts = []
    for records in row:
        worst = worst_outcome(records) if records else ""
        own = list(dict.fromkeys(letters[h] for h in _hashes(records))) if letters else []
        word = "" if own and worst == "observed" else _WORDS.get(worst, "-")
        texts.append(f"{word} {'/'.join(own if len(own) < 4 else [*own[:2], '+'])}".strip())
    return texts


def worst_outcome(records: Iterable[Record]) -> Shown:
    """What a cell shows for several runs. A skip gives way to any run; a compile error doesn't."""
    return min((record.shown for record in records), key=list(_WORDS).index)


def hash_letters(row: Row) -> dict[str, str]:
    """A name for each hash (A to Z, then A2), unless the row has one hash and is no control."""
    records = list(chain(*row))
    hashes = list(dict.fromkeys(_hashes(sorted(records, key=lambda r: r.outcome != "pass"))))
    if len(hashes) < 2 and all(record.contract != "control" for record in records):
        return {}
    return {h: f"{chr(65 + n % 26)}{n // 26 + 1 if n > 25 else ''}" for n, h in enumerate(hashes)}


def probe_lines(probe: Probe) -> list[str]:
    """What the arithmetic probe saw, for people. It is safe to print."""
    habits = {
        "fuses a*b+c": probe.fuses,
        "reassociates": probe.reassociates,
        "flushes subnormal inputs": probe.flushes_inputs,
        "flushes subnormal results": probe.flushes_results,
    }
    rungs = (
        f"{rung} FAILS ({wrong} of {probe.samples} differ)" if wrong else f"{rung} holds"
        for rung, wrong in probe.ladder.items()
    )
    lines = [
        ", ".join(f"{habit}: {'yes' if seen else 'no'}" for habit, seen in habits.items()),
        "largest error in ulps: " + ", ".join(f"{name} {n}" for name, n in probe.ulps.items()),
        "pins: " + ", ".join(rungs),
    ]
    return [printable(line) for line in lines]


def _hashes(records: Iterable[Record]) -> Iterator[str]:
    return (sha256 for record in records for sha256 in record.hashes)


def _explanations(manifest: Manifest) -> Iterator[str]:
    """Where cases first went wrong, of controls each adapter's first, and why some never ran."""
    idle: dict[tuple[int, str, str], list[str]] = {}
    controls: dict[int, Record] = {}
    numbers = {site: number for number, site in enumerate(manifest.sites, 1)}
    for record in manifest.records:
        number = numbers[record.site]
        if record.shown == "compile error":
            why = "has a compile error in", " ".join(record.compile_errors[0].split())
            idle.setdefault((number, *why), []).append(record.kernel)
        elif record.shown == "skip":
            idle.setdefault((number, "skipped", str(record.reason)), []).append(record.kernel)
        elif record.contract != "control":
            yield from _difference(record, f"adapter {number}")
        elif record.first_difference:
            controls.setdefault(number, record)
    for number, record in sorted(controls.items()):
        yield from _difference(record, f"adapter {number}")
    for (number, verb, reason), kernels in sorted(idle.items()):
        cases = kernels[0] if len(kernels) == 1 else counted(len(kernels), "case")
        yield printable(f"Adapter {number} {verb} {cases}: {reason}")


def _difference(record: Record, where: str) -> Iterator[str]:
    if d := record.first_difference:
        name = f"The control {record.kernel}" if record.contract == "control" else record.kernel
        distance = "" if d.ulps is None else f", {counted(d.ulps, 'ulp')} away"
        yield printable(
            f"{name} on {where} first differs in {d.operation}, dispatch {d.dispatch} "
            f"({d.entry}): {d.buffer}[{d.index}] is {d.observed}, not {d.expected}{distance}"
        )
