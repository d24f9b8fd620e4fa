"""A comparison as lines for a person, and as JSON data for a script."""

from collections.abc import Iterator
from typing import Any

from samebits.evidence.compare.changes import find_changes
from samebits.evidence.compare.comparison import Column, Comparison, Entry, in_grid
from samebits.evidence.format.causes import Cause, Rejected
from samebits.evidence.render.differences import find_differences
from samebits.evidence.render.display import grid_lines, worst_outcome
from samebits.evidence.render.summary import cause_lines, summary_document
from samebits.evidence.verify.rules import some
from samebits.terminal import printable

_HEADINGS = {
    True: "Adapters that passed cases, as their signers describe them",
    False: "Also in the grid, but not counted",
}


def overview_lines(comparison: Comparison) -> list[str]:
    """The result, the bundles, the adapters, the grid and the changes. It is safe to print."""
    return [printable(line) for line in _lines(comparison)]


def overview_document(comparison: Comparison) -> dict[str, Any]:
    """What `compare --json` prints. docs/comparing.md gives its keys."""
    causes: list[Rejected | Cause] = [*comparison.refused, *comparison.conflicts]
    return {
        "exitCode": comparison.exit_code,
        "causes": [{"code": cause.code, "message": cause.message} for cause in causes],
        "headline": comparison.headline,
        "bundles": [
            {"number": entry.number, "path": str(entry.path), "inGrid": in_grid(entry)}
            | summary_document(entry.verification)
            for entry in comparison.entries
        ],
        "adapters": [
            {
                "name": column.adapter.name,
                "key": column.adapter.key,
                "substrate": column.adapter.substrate,
                "signers": column.signers,
                "outcomes": {
                    label: worst_outcome(row[index])
                    for label, row in comparison.rows.items()
                    if row[index]
                },
            }
            for index, column in enumerate(comparison.columns)
        ],
        "controls": comparison.controls,
        "changes": [
            {
                "adapter": change.after.site.adapter.name,
                "from": change.before.entry.number,
                "to": change.after.entry.number,
                "differences": list(change.lines),
            }
            for change in find_changes(comparison.runs)
        ],
    }


def standing(entry: Entry) -> str:
    if not entry.verification.causes:
        return "verified"
    return "no agreement" if in_grid(entry) else "left out of the grid"


def adapter_lists(comparison: Comparison) -> Iterator[tuple[str, list[int]]]:
    """Headings, each with its columns' numbers. The first list is what the headline counts."""
    for counts, heading in _HEADINGS.items():
        if numbers := [n for n, c in enumerate(comparison.columns, 1) if c.counts == counts]:
            yield heading, numbers


def _adapter(number: int, column: Column) -> Iterator[str]:
    adapter = column.adapter
    facts = filter(None, (adapter.name, adapter.description, adapter.substrate))
    yield f"{number:>3}  {', '.join(facts)}"
    for signer, numbers in column.signers.items():
        noun = "bundle" if len(numbers) == 1 else "bundles"
        yield f"     signed by {signer} in {noun} {some(list(map(str, numbers)), 8)}"


def _differences(comparison: Comparison) -> Iterator[str]:
    if findings := list(find_differences(comparison)):
        yield from ("", "Where they differ")
    for finding in findings:
        words = f"{finding.words}: {some(finding.labels)}"
        if finding.column is None:
            yield f"     {words}"
        else:
            name = comparison.columns[finding.column].adapter.name
            yield f"{finding.column + 1:>3}  {name} has {words}"


def _result(comparison: Comparison) -> Iterator[str]:
    yield comparison.headline
    yield from (f"  {error.code}: {error}" for error in comparison.refused)
    yield from cause_lines(comparison.conflicts)


def _lines(comparison: Comparison) -> Iterator[str]:
    yield from _result(comparison)
    yield from _differences(comparison)
    if comparison.entries:
        yield from ("", "Bundles, oldest first")
    for entry in comparison.entries:
        verification = entry.verification
        yield f"{entry.number:>3}  {entry.path}: {standing(entry)}"
        yield f"     signed by {verification.signer} at {verification.time}"
        if verification.key_name:
            yield f"     with the key {verification.key_name}"
        yield from (f"   {line}" for line in cause_lines(verification.causes))
        yield from (f"     {note}" for note in verification.notes)
    for heading, numbers in adapter_lists(comparison):
        yield from ("", heading)
        for number in numbers:
            yield from _adapter(number, comparison.columns[number - 1])
    if comparison.rows:
        yield ""
        yield from grid_lines(comparison.rows, disputed=comparison.disputed)
    for change in find_changes(comparison.runs):
        yield from ("", f"Changed: {change.title}", *(f"  {line}" for line in change.lines))
    if comparison.rows:  # The grid is longer than a screen, and can be all passes after a refusal.
        yield from ("", *_result(comparison))
        faulty = (entry for entry in comparison.entries if entry.verification.causes)
        yield from (f"  bundle {e.number}, {e.path}: {standing(e)}" for e in faulty)
