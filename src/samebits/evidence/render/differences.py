"""Where the adapters of a comparison differ, so that no one has to search its grid."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain

from samebits.evidence.compare.comparison import Comparison
from samebits.evidence.format.records import Row
from samebits.evidence.render.controls import likenesses
from samebits.evidence.render.display import WRONG, worst_outcome
from samebits.evidence.render.summary import tally
from samebits.evidence.verify.verification import counted


@dataclass(frozen=True)
class Finding:
    """`words` tell of the rows with these `labels`: in one `column`, from 0, or else across all."""

    column: int | None
    words: str
    labels: tuple[str, ...]


def find_differences(comparison: Comparison) -> Iterator[Finding]:
    """What breaks a promise comes first, and then the controls, which make none."""
    rows = comparison.rows
    for column in range(len(comparison.columns)):
        worst = {label: worst_outcome(row[column]) for label, row in rows.items() if row[column]}
        for outcome in WRONG:
            if labels := tuple(label for label in worst if worst[label] == outcome):
                yield Finding(column, tally([outcome] * len(labels)), labels)
    if labels := tuple(sorted(comparison.disputed)):
        yield Finding(None, "The bundles pin these to different bytes", labels)
    named: set[str] = set()
    for column, controls in enumerate(likenesses(rows)):
        if controls.unlike:
            named.update(controls.unlike)
            yield Finding(column, str(controls), controls.unlike)
    if labels := tuple(k for k, row in rows.items() if is_uneven_control(row) and k not in named):
        yield Finding(None, f"{counted(len(labels), 'control')} gave differing bytes", labels)


def is_uneven_control(row: Row) -> bool:
    return len({h for r in chain(*row) if r.contract == "control" for h in r.hashes}) > 1
