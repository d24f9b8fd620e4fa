"""The page of `samebits compare`: many signers' bundles in one grid."""

from samebits.evidence.compare.changes import find_changes
from samebits.evidence.compare.comparison import Comparison, in_grid
from samebits.evidence.render.differences import find_differences, is_uneven_control
from samebits.evidence.render.overview import adapter_lists, standing
from samebits.evidence.render.report import grid
from samebits.evidence.render.report.page import render


def render_overview(comparison: Comparison) -> str:
    columns = [grid.Column(n, c.runs[-1].site) for n, c in enumerate(comparison.columns, 1)]
    rows = [
        grid.make_row(label, cells, apart=_apart(comparison, label))
        for label, cells in comparison.rows.items()
    ]
    return render(
        "overview.html",
        comparison=comparison,
        has_hardware=any(e.verification.has_hardware for e in comparison.entries if in_grid(e)),
        standing=standing,
        columns=columns,
        lists=list(adapter_lists(comparison)),
        findings=list(find_differences(comparison)),
        rows=grid.by_contract(rows),
        changes=list(find_changes(comparison.runs)),
    )


def _apart(comparison: Comparison, label: str) -> str | None:
    if label in comparison.disputed:
        return grid.TWO_PINS[0]
    return grid.UNEVEN[0] if is_uneven_control(comparison.rows[label]) else None
