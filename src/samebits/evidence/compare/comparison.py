"""Many signers' bundles as one grid of cases by adapters."""

from __future__ import annotations

import os
from collections import Counter, defaultdict
from collections.abc import Hashable, Sequence
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from itertools import chain
from multiprocessing import get_context
from pathlib import Path

from samebits.adapter import Adapter
from samebits.evidence.format.causes import Cause, Rejected
from samebits.evidence.format.outcomes import Classification, classify
from samebits.evidence.format.records import SUBSTRATES, Record, Site
from samebits.evidence.verify.verification import (
    Policy,
    Verification,
    by_kind,
    counted,
    verify_bundle,
)

_BUNDLES_WORTH_A_PROCESS = 8

_Promise = tuple[str, str, str]


@dataclass(frozen=True)
class Entry:
    """An authentic bundle, and the number that the comparison knows it by."""

    number: int
    path: Path
    verification: Verification = field(repr=False)


@dataclass(frozen=True)
class Run:
    """What one adapter on one host gave in one bundle, by case."""

    entry: Entry
    site: Site
    records: dict[str, Record] = field(repr=False, hash=False)

    def promise(self, kernel: str) -> _Promise:
        """A case's name, its pin (for a control, its plan) and its contract: what makes a row.

        So new plans for the same answer stay in one row.
        """
        record, output = self.records[kernel], self.entry.verification.bundle.pins[kernel].output
        return kernel, output.sha256 if output else record.plan_sha256, record.contract


@dataclass(frozen=True)
class Column:
    """Every run of one adapter with one driver, whichever host it was on and whoever signed."""

    adapter: Adapter
    runs: tuple[Run, ...]

    @property
    def counts(self) -> bool:
        """Whether it is a hardware or software adapter that passed a case."""
        records = (record for run in self.runs for record in run.records.values())
        return any(record.site.witnessed and record.outcome == "pass" for record in records)

    @property
    def signers(self) -> dict[str, list[int]]:
        """The numbers of the bundles that each signer has it in."""
        numbers = defaultdict(set)
        for run in self.runs:
            numbers[run.entry.verification.signer].add(run.entry.number)
        return {signer: sorted(own) for signer, own in numbers.items()}


@dataclass(frozen=True)
class Comparison:
    """`entries` are oldest first. A bundle that was `refused` adds nothing to the grid."""

    entries: tuple[Entry, ...]
    refused: tuple[Rejected, ...]

    @cached_property
    def runs(self) -> tuple[Run, ...]:
        """Those of the bundles that are in the grid, oldest first."""
        runs = []
        for entry in filter(in_grid, self.entries):
            by_site: dict[Site, dict[str, Record]] = defaultdict(dict)
            for record in entry.verification.manifest.records:
                by_site[record.site][record.kernel] = record
            runs += [Run(entry, site, records) for site, records in by_site.items()]
        return tuple(runs)

    @cached_property
    def columns(self) -> tuple[Column, ...]:
        """Hardware first. An import never shares a column with the adapter that it names."""
        groups = defaultdict(list)
        for run in self.runs:
            adapter = run.site.adapter
            groups[SUBSTRATES.index(adapter.substrate), adapter.name, adapter.key].append(run)
        return tuple(Column(g[-1].site.adapter, tuple(g)) for _, g in sorted(groups.items()))

    @cached_property
    def rows(self) -> dict[str, list[list[Record]]]:
        """Each case's records in each column."""
        rows: dict[str, list[list[Record]]]
        rows = {label: [[] for _ in self.columns] for label in self._labels.values()}
        for index, column in enumerate(self.columns):
            for run in column.runs:
                for kernel, record in run.records.items():
                    rows[self._labels[run.promise(kernel)]][index].append(record)
        return rows

    @cached_property
    def _labels(self) -> dict[_Promise, str]:
        """Cases of one name that promise different things have a row each, told apart by a hash."""
        promises = sorted({run.promise(kernel) for run in self.runs for kernel in run.records})
        names = Counter(kernel for kernel, *_ in promises)
        labelled: dict[str, _Promise] = {}
        for promise in promises:
            kernel, sha256, _ = promise
            label = kernel if names[kernel] == 1 else f"{kernel} @{sha256[:8]}"
            while label in labelled:
                label += "'"
            labelled[label] = promise
        return {promise: label for label, promise in labelled.items()}

    @cached_property
    def controls(self) -> dict[str, Classification]:
        """Each control's row, classified over all the bundles."""
        rows = ((label, list(chain(*row))) for label, row in self.rows.items())
        return {label: classify(own) for label, own in rows if own[0].contract == "control"}

    @cached_property
    def disputed(self) -> frozenset[str]:
        """The rows whose pin is not another bundle's, for a case of that name or of that plan."""
        pinned: dict[tuple[str, str], dict[str, str]] = defaultdict(dict)
        for run in self.runs:
            pins = run.entry.verification.bundle.pins
            for kernel, record in run.records.items():
                if output := pins[kernel].output:
                    for shared in ("name", kernel), ("plan", record.plan_sha256):
                        pinned[shared][self._labels[run.promise(kernel)]] = output.sha256
        return frozenset(chain(*(rows for rows in pinned.values() if len({*rows.values()}) > 1)))

    @cached_property
    def conflicts(self) -> tuple[Cause, ...]:
        """Bundles can each match their own pins, and yet give different bytes for one plan."""
        given: dict[str, dict[str, tuple[str, int]]] = defaultdict(dict)
        for run in self.runs:
            for r in run.records.values():
                if r.contract != "control" and r.outcome in ("pass", "observed"):
                    given[r.plan_sha256].setdefault(
                        str(r.output_sha256), (r.kernel, run.entry.number)
                    )
        return tuple(map(_conflict, (found for found in given.values() if len(found) > 1)))

    @cached_property
    def apart(self) -> int:
        """How many bundles share no case with any other, and so were compared with nothing."""
        cases = [set(e.verification.manifest.cases) for e in self.entries if in_grid(e)]
        holders = Counter(chain(*cases))
        return sum(all(holders[case] == 1 for case in own) for own in cases) if cases[1:] else 0

    @property
    def exit_code(self) -> int:
        """That of a refused bundle comes first, since it says that the grid is not all there."""
        if self.refused:
            return min(error.exit_code for error in self.refused)
        return 3 if self.conflicts or any(e.verification.causes for e in self.entries) else 0

    @property
    def headline(self) -> str:
        """The result in a sentence. Where no hardware adapter ran, it says that first."""
        hardware = [e.verification.has_hardware for e in self.entries if in_grid(e)]
        start = "No hardware adapter ran. " if hardware and not any(hardware) else ""
        total = counted(len(self.entries) + len(self.refused), "bundle")
        if bad := len(self.refused) + sum(bool(e.verification.causes) for e in self.entries):
            return f"{start}Not verified: {bad} of {total} failed."
        if self.conflicts:
            return f"{start}Not verified: each bundle verifies, but they disagree with one another."
        signers = counted(len({entry.verification.signer for entry in self.entries}), "signer")
        adapters = by_kind(column.adapter for column in self.columns if column.counts)
        excepted = sum(r.outcome == "exception" for run in self.runs for r in run.records.values())
        limits = [counted(excepted, "accepted exception")] if excepted else []
        limits += ["pins that differ between bundles"] if self.disputed else []
        if self.apart:
            verb = "shares" if self.apart == 1 else "share"
            limits.append(f"{counted(self.apart, 'bundle')} that {verb} no case with another")
        end = f", with {' and '.join(limits)}" if limits else ""
        return f"{start}Verified: {total} from {signers}, on {adapters}{end}."


def in_grid(entry: Entry) -> bool:
    """A divergence is evidence. Pins that are not ours, and a self-contradiction, are none."""
    return not any(c.code in ("unknown-pins", "contradiction") for c in entry.verification.causes)


def compare_bundles(paths: Sequence[Path], policy: Policy) -> Comparison:
    """Verifies each bundle. One that is given twice, under any name, counts once.

    Two bundles can share a manifest and differ in their pins, so the verdict must be the same too.
    """
    found: dict[Hashable, tuple[Path, Verification]] = {}
    refused = []
    for path, result in zip(paths, _verify_all(paths, policy), strict=True):
        if isinstance(result, Rejected):
            refused.append(result)
        else:
            found.setdefault((result.signer, result.manifest_sha256, result.causes), (path, result))
    oldest_first = sorted(found.values(), key=lambda pair: pair[1].time)
    entries = tuple(Entry(number, *pair) for number, pair in enumerate(oldest_first, 1))
    return Comparison(entries, tuple(refused))


def _verify_all(paths: Sequence[Path], policy: Policy) -> list[Verification | Rejected]:
    verify = partial(_verify, policy)
    workers = min(os.cpu_count() or 1, len(paths) // _BUNDLES_WORTH_A_PROCESS)
    if workers < 2:
        return list(map(verify, paths))
    with ProcessPoolExecutor(workers, get_context("spawn")) as pool:
        return list(pool.map(verify, paths))


def _verify(policy: Policy, path: Path) -> Verification | Rejected:
    try:
        verification = verify_bundle(path, policy)
    except Rejected as error:
        return error
    # The plans and blobs are checked, and a hundred bundles' would fill the memory.
    return replace(verification, bundle=replace(verification.bundle, files={}))


def _conflict(outputs: dict[str, tuple[str, int]]) -> Cause:
    (kernel, _), *_ = outputs.values()
    sides = ", and ".join(f"{h[:12]} in bundle {number}" for h, (_, number) in outputs.items())
    return Cause("conflict", f"one plan of {kernel} gave {sides}")
