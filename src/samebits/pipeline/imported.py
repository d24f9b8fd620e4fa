"""Brings the manifest from someone's browser lab into a run.

The signer did not see it run. So only its hashes and counts are taken: each outcome is worked out
again from the run's own pins, and each adapter is labelled `imported`, which never counts.
"""

import zipfile
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from samebits.cases.case import Suite
from samebits.errors import InputError
from samebits.evidence.format.archive import LARGEST_TEXT
from samebits.evidence.format.bundle import assemble_bundle
from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.contents import read_contents
from samebits.evidence.format.deviations import Exceptions
from samebits.evidence.format.documents import read_document
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.outcomes import judged, make_record
from samebits.evidence.format.records import Record, Site
from samebits.evidence.verify.consistency import rederive
from samebits.evidence.verify.rules import some
from samebits.plan import sha256_hex

_LARGEST_MANIFEST = LARGEST_TEXT // 4
_MOST_ADAPTERS = 16


def import_manifests(
    paths: Iterable[Path], suites: Sequence[Suite], exceptions: Exceptions
) -> list[Record]:
    """A record of every case for each adapter in the files. Refuses one that does not fit."""
    records: dict[str, list[Record]] = {}
    for path in paths:
        host, manifest = _read(path)
        if host in records:
            raise InputError(f"{path}: this manifest is imported twice")
        records[host] = list(_adopt(path, manifest, host, suites, exceptions))
        _check(path, records[host], suites, exceptions)
    return [record for own in records.values() for record in own]


def _read(path: Path) -> tuple[str, Manifest]:
    """The manifest, and the host to list it under: the `manifestSha256` that its lab showed."""
    if path.stat().st_size > _LARGEST_MANIFEST:
        raise InputError(f"{path}: past the limit of {_LARGEST_MANIFEST >> 20} MiB for an import")
    if zipfile.is_zipfile(path):
        raise InputError(
            f"{path}: this is a zip, not the manifest.json that a lab downloads; "
            "`samebits compare` sets bundles side by side"
        )
    manifest = Manifest.from_document(read_document(path, "manifest"))
    try:
        name = sha256_hex(manifest.to_bytes())[:12]
    except ValueError as error:
        raise InputError(f"{path}: it has no canonical form: {error}") from error
    if len(manifest.sites) > _MOST_ADAPTERS:
        raise InputError(f"{path}: past the limit of {_MOST_ADAPTERS} adapters for an import")
    return f"lab-{name}", manifest


def _adopt(
    path: Path, manifest: Manifest, host: str, suites: Sequence[Suite], exceptions: Exceptions
) -> Iterator[Record]:
    cases = [(case, suite.pins.cases[case.name]) for suite in suites for case in suite.cases]
    plans = {case.name: case.plan.sha256 for case, _ in cases}
    shared = [record for record in manifest.records if record.kernel in plans]
    cure = "make it again in the lab of this samebits, with the suites of this run"
    if not shared:
        raise InputError(f"{path}: it has none of this run's cases; {cure}")
    if other := sorted({r.kernel for r in shared if r.plan_sha256 != plans[r.kernel]}):
        raise InputError(f"{path}: it ran other plans for {some(other)}; {cure}")
    found = {(record.site, record.kernel): record for record in shared}
    if len(found) < len(shared):
        raise InputError(f"{path}: it has two records of one case on one adapter")
    for theirs in dict.fromkeys(record.site for record in shared):
        site = Site(replace(theirs.adapter, substrate="imported"), host)
        for case, pin in cases:
            if record := found.get((theirs, case.name)):
                # With no output, the lab's word is all there is to tell a skip from a failure.
                claim = replace(record, outcome="fail", reason=None)
                adopted = judged(
                    replace(claim if record.output_sha256 else record, site=site), pin, exceptions
                )
                # A page knows its adapter by another key than a pin does, so the rules miss this.
                if not (
                    pin.pinned_by and (record.outcome, adopted.outcome) == ("observed", "pass")
                ):
                    yield adopted
                    continue
                reason = "its lab took this adapter for the one that gave the pin"
            else:
                reason = "the imported manifest lacks this case"
            yield make_record(case.name, case.plan, pin, site, version=case.version, skipped=reason)


def _check(
    path: Path, records: Sequence[Record], suites: Sequence[Suite], exceptions: Exceptions
) -> None:
    """Holds the records to the verifier's rules now, or they would spoil the bundle once signed."""
    plans = [case.plan for suite in suites for case in suite.cases]
    bundle = assemble_bundle(records, [s.pins for s in suites], plans, exceptions=exceptions)
    try:
        _, contradictions = rederive(read_contents(bundle.members(), {p.sha256 for p in plans}))
    except Rejected as error:
        raise InputError(f"{path}: {error}") from error
    if contradictions:
        raise InputError(f"{path}: it contradicts itself: {contradictions[0].message}")
