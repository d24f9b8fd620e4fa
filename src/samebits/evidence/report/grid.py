"""The grid of cases by adapters, as data for the macros in grid.html."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from samebits.evidence.display import hash_letters
from samebits.evidence.records import Record, Site
from samebits.pins import CasePin

PROMISES = {
    "integer": "The same bytes on every conforming adapter, by the WGSL specification.",
    "pinned": "Hardware floats, pinned in the source. It holds where it was tested.",
    "oracle": "The same bytes within one device family, OS and compiler.",
    "control": "No promise. These are observed, and can neither pass nor fail by their hash.",
}

# The heading of the rows that go first: the grid scrolls, and its top must not hide a failure.
WRONG = ("wrong", "These failed, or are declared exceptions, on some adapter.")

_WORST_FIRST = ("fail", "exception", "pass", "observed", "skip")


@dataclass(frozen=True)
class Column:
    """One adapter's records, by case. A `replay` was made by the verifier, and is not signed."""

    number: int
    site: Site
    records: Mapping[str, Record] = field(default_factory=dict, compare=False, repr=False)
    replay: bool = False


@dataclass(frozen=True)
class Cell:
    """The worst outcome of some records, or `none`, and each hash that they gave."""

    outcome: str
    hashes: tuple[str, ...]


@dataclass(frozen=True)
class Row:
    """`letters` names each hash, unless all are equal and the case is no control."""

    label: str
    contract: str
    pin: str | None
    classification: str | None
    cells: tuple[Cell, ...]
    letters: Mapping[str, str] = field(hash=False)

    @property
    def group(self) -> str:
        is_wrong = any(cell.outcome in ("fail", "exception") for cell in self.cells)
        return WRONG[0] if is_wrong else self.contract


def make_row(
    label: str,
    cells: Sequence[Sequence[Record]],
    pin: CasePin | None = None,
    classification: str | None = None,
) -> Row:
    """`cells` has, for each column, the records that fall there. With no pin, a pass shows it."""
    records = list(chain(*cells))
    passed = next((r.output_sha256 for r in records if r.outcome == "pass"), None)
    return Row(
        label,
        pin.contract if pin else records[0].contract,
        pin.output.sha256 if pin and pin.output else passed,
        classification,
        tuple(map(_cell, cells)),
        hash_letters(cells),
    )


def by_contract(rows: Iterable[Row]) -> list[Row]:
    """The strongest promise first."""
    return sorted(rows, key=lambda row: list(PROMISES).index(row.contract))


def _cell(records: Sequence[Record]) -> Cell:
    outcomes = {"fail" if record.compile_errors else record.outcome for record in records}
    hashes = (h for record in records for h in (record.output_sha256, record.rerun_sha256) if h)
    worst = next((outcome for outcome in _WORST_FIRST if outcome in outcomes), "none")
    return Cell(worst, tuple(dict.fromkeys(hashes)))
