"""The grid of cases by adapters, as data for the macros in grid.html."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import chain

from samebits.evidence.format.records import Record, Site
from samebits.evidence.render import controls
from samebits.evidence.render.display import DISPUTED, hash_letters, worst_outcome
from samebits.pins import CasePin

PROMISES = {
    "integer": "The same bytes on every conforming adapter, by the WGSL specification.",
    "pinned": "Hardware floats, pinned in the source. It holds where it was tested.",
    "oracle": "The same bytes within one device family, OS and compiler.",
    "control": "No promise. These are observed, and can neither pass nor fail by their hash.",
}

# The heading of the rows that go first: the grid scrolls, and its top must not hide a failure.
WRONG = ("wrong", "These failed, or are declared exceptions, on some adapter.")

# A comparison also sets these apart, next.
TWO_PINS = (DISPUTED, "The bundles pin these to different bytes. A pass is of its own row's pin.")
UNEVEN = ("bytes differ", "Controls that gave differing bytes. They promise nothing.")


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

    @property
    def look(self) -> str:
        """Its class in page.css."""
        return look(self.outcome)


@dataclass(frozen=True)
class Row:
    """`letters` names each hash, unless all are equal and the case is no control.

    `apart` is the group that it stands in, if that is not its contract's and nothing is wrong.
    """

    label: str
    contract: str
    pin: str | None
    remark: str
    cells: tuple[Cell, ...]
    letters: Mapping[str, str] = field(hash=False)
    apart: str | None

    @property
    def disputed(self) -> bool:
        return self.apart == DISPUTED

    @property
    def group(self) -> str:
        is_wrong = any(cell.look in ("fail", "exception") for cell in self.cells)
        return WRONG[0] if is_wrong else self.apart or self.contract


def make_row(
    label: str,
    cells: Sequence[Sequence[Record]],
    pin: CasePin | None = None,
    apart: str | None = None,
) -> Row:
    """`cells` has, for each column, the records that fall there. With no pin, a pass shows it."""
    records = list(chain(*cells))
    passed = next((r.output_sha256 for r in records if r.outcome == "pass"), None)
    return Row(
        label,
        pin.contract if pin else records[0].contract,
        pin.output.sha256 if pin and pin.output else passed,
        controls.remark(cells),
        tuple(map(_cell, cells)),
        hash_letters(cells),
        apart,
    )


def by_contract(rows: Iterable[Row]) -> list[Row]:
    """The strongest promise first."""
    return sorted(rows, key=lambda row: list(PROMISES).index(row.contract))


def look(outcome: str) -> str:
    return "fail" if outcome == "compile error" else outcome


def _cell(records: Sequence[Record]) -> Cell:
    hashes = dict.fromkeys(sha256 for record in records for sha256 in record.hashes)
    return Cell(worst_outcome(records) if records else "none", tuple(hashes))
