"""What people are told of controls: how their bytes stand to the CPU reference's.

The stored classification leaves the reference out, and calls a lone adapter `agreeing`.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from itertools import chain

from samebits.evidence.format.outcomes import classify
from samebits.evidence.format.records import Record, Row
from samebits.evidence.verify.verification import counted

UNLIKE = "unlike the CPU"


@dataclass(frozen=True)
class Likeness:
    """Of the controls that both an adapter and the CPU reference `ran`, those that differ."""

    unlike: tuple[str, ...]
    ran: int

    def __str__(self) -> str:
        return f"{len(self.unlike)} of {counted(self.ran, 'control')} {UNLIKE}"


def likenesses(rows: Mapping[str, Row]) -> list[Likeness]:
    """One for each column."""
    differs: list[dict[str, bool]] = [{} for _ in next(iter(rows.values()), ())]
    for label, row in rows.items():
        if cpu := _observed(chain(*row), on_cpu=True):
            for column, cell in zip(differs, row, strict=True):
                if own := _observed(cell, on_cpu=False):
                    column[label] = own != cpu
    return [Likeness(tuple(filter(column.get, column)), len(column)) for column in differs]


def remark(row: Row) -> str:
    """A control's classification, but it takes two to agree, and none that is unlike the CPU."""
    records = list(chain(*row))
    if not records or records[0].contract != "control":
        return ""
    if (classification := classify(records)) != "agreeing":
        return classification
    seen = [r for r in records if r.outcome == "observed" and not r.site.is_reference]
    cpu = _observed(records, on_cpu=True)
    if cpu and cpu != _observed(seen, on_cpu=False):
        return UNLIKE
    if len({record.site.order for record in seen}) > 1:
        return classification
    return "like the CPU" if cpu else "on one adapter"


def _observed(records: Iterable[Record], *, on_cpu: bool) -> set[str]:
    controls = (r for r in records if r.contract == "control" and r.outcome == "observed")
    return {h for r in controls if (r.adapter.substrate == "reference") == on_cpu for h in r.hashes}
