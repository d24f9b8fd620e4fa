"""manifest.json: every record of a run, in one order and one spelling."""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from samebits.evidence.format.documents import canonical
from samebits.evidence.format.oracles import OracleRecord
from samebits.evidence.format.outcomes import classify_controls
from samebits.evidence.format.records import Probe, Record, Row, Site, text_order

SCHEMA_VERSION = 1


@dataclass(frozen=True)
class Manifest:
    """`probes` is by (adapter key, host). `withheld` has the hashes of inputs that are left out."""

    records: tuple[Record, ...]
    probes: Mapping[tuple[str, str], Probe] = field(default_factory=dict, hash=False)
    oracles: tuple[OracleRecord, ...] = ()
    withheld: frozenset[str] = frozenset()

    @cached_property
    def sites(self) -> tuple[Site, ...]:
        """Each adapter on each host, in the manifest's order."""
        sites = {record.site.order: record.site for record in self.records}
        return tuple(sites[order] for order in sorted(sites))

    @cached_property
    def cases(self) -> dict[str, dict[Site, Record]]:
        """The grid: each case's record on each site."""
        grid: dict[str, dict[Site, Record]] = {}
        for record in self.records:
            grid.setdefault(record.kernel, {})[record.site] = record
        return grid

    @cached_property
    def rows(self) -> dict[str, Row]:
        """The same, with a column for each of the `sites`."""
        return {
            kernel: [[records[site]] if site in records else [] for site in self.sites]
            for kernel, records in self.cases.items()
        }

    def probe(self, site: Site) -> Probe | None:
        return self.probes.get((site.adapter.key, site.host))

    def to_bytes(self) -> bytes:
        """The file's bytes, whose hash is `manifestSha256`."""
        return canonical(self.document())

    def document(self) -> dict[str, Any]:
        probed = sorted(self.probes, key=lambda site: tuple(map(text_order, site)))
        return {
            "schemaVersion": SCHEMA_VERSION,
            "records": _in_order(self.records),
            "controls": classify_controls(self.records),
            "probes": [
                {"adapter": key, "host": host} | self.probes[key, host].document()
                for key, host in probed
            ],
            "oracles": _in_order(self.oracles),
            "withheld": sorted(self.withheld),
        }

    @classmethod
    def from_document(cls, document: Mapping[str, Any]) -> Manifest:
        """The inverse of `document`, for one that fits the schema. Outcomes are as claimed."""
        sites: dict[str, Site] = {}
        return cls(
            tuple(Record.from_document(record, sites) for record in document["records"]),
            {(p["adapter"], p["host"]): Probe.from_document(p) for p in document["probes"]},
            tuple(map(OracleRecord.from_document, document["oracles"])),
            frozenset(document["withheld"]),
        )


def _in_order(records: Iterable[Record | OracleRecord]) -> list[dict[str, Any]]:
    return [record.document() for record in sorted(records, key=lambda record: record.order)]
