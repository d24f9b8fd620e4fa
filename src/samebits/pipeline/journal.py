"""What one host has done, a sealed line at a time, so that a host that dies keeps what it finished.

The file is named `.partial` until the host is through. Snakemake, which deletes the outputs of a
job that fails, knows only of the final name.
"""

import threading
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, Any

from samebits.evidence.format.oracles import OracleRecord
from samebits.evidence.format.records import (
    Probe,
    Record,
    Site,
    adapter_document,
    adapter_from_document,
)
from samebits.pipeline.folder import RunFolder, changed


class Journal:
    """Each adapter's thread may write to it."""

    def __init__(self, folder: RunFolder, path: Path, file: IO[bytes]) -> None:
        self._folder, self._path, self._file = folder, path, file
        self._lines = 0
        self._lock = threading.Lock()

    def add_sites(self, sites: Sequence[Site]) -> None:
        for site in sites:
            self._add("site", _site_document(site))

    def add_record(self, record: Record, outputs: Sequence[bytes]) -> None:
        self._add("record", [record.document(), [self._folder.store(data) for data in outputs]])

    def add_probe(self, site: Site, probe: Probe) -> None:
        self._add("probe", [_site_document(site), probe.document()])

    def add_oracle(self, record: OracleRecord) -> None:
        self._add("oracle", record.document())

    def end(self, failure: str | None = None) -> None:
        self._add("end", failure)

    def _add(self, kind: str, value: object) -> None:
        with self._lock:
            self._file.write(self._folder.seal(self._path, self._lines, [kind, value]))
            self._file.flush()
            self._lines += 1


@contextmanager
def open_journal(folder: RunFolder, host: str) -> Iterator[Journal]:
    path = folder.journal(host)
    with path.with_suffix(".partial").open("wb") as file:
        yield Journal(folder, path, file)
    path.with_suffix(".partial").replace(path)


@dataclass
class HostResults:
    """`failure` says why the host did not do all that it was given. `outputs` are blobs' hashes."""

    failure: str | None
    sites: list[Site] = field(default_factory=list)
    records: list[Record] = field(default_factory=list)
    outputs: set[str] = field(default_factory=set)
    probes: dict[Site, Probe] = field(default_factory=dict)
    oracles: list[OracleRecord] = field(default_factory=list)


def read_journal(folder: RunFolder, host: str) -> HostResults:
    path = folder.journal(host)
    if path.exists():
        entries = list(folder.unseal(path))
        if not entries or entries[-1][0] != "end":
            raise changed(path)
    elif path.with_suffix(".partial").exists():
        entries = list(folder.unseal(path.with_suffix(".partial")))
    else:
        return HostResults("the host is down: its job never started")
    results = HostResults("the host's job died before it finished")
    for kind, value in entries:
        match kind:
            case "site":
                results.sites.append(_site(value))
            case "record":
                results.records.append(Record.from_document(value[0]))
                results.outputs.update(value[1])
            case "probe":
                results.probes[_site(value[0])] = Probe.from_document(value[1])
            case "oracle":
                results.oracles.append(OracleRecord.from_document(value))
            case "end":
                results.failure = value
    return results


def _site_document(site: Site) -> list[object]:
    return [adapter_document(site.adapter), site.adapter.substrate, site.host]


def _site(document: Any) -> Site:
    adapter, substrate, host = document
    return Site(adapter_from_document(adapter, substrate), host)
