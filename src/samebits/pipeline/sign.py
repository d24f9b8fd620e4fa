"""The last jobs of a run: gather every host's records into a manifest, and sign it."""

from collections.abc import Iterator

from samebits.adapter import Adapter
from samebits.atomic import write_atomically
from samebits.cases.execution import this_host
from samebits.evidence.format.bundle import Bundle, assemble_bundle
from samebits.evidence.format.documents import check_schema
from samebits.evidence.format.outcomes import make_record
from samebits.evidence.format.records import Record, Site
from samebits.evidence.signing.keys import signing_key
from samebits.evidence.signing.sign import write_bundle
from samebits.pipeline.folder import RunFolder, changed
from samebits.pipeline.journal import HostResults, read_journal
from samebits.pipeline.settings import Settings
from samebits.pipeline.workload import Workload

# Carries the failure of a host that has no adapter to carry it. It is no claim of hardware.
_STAND_IN = Adapter("", "", "no adapter", "", "none", 0, "software")


def write_manifest(settings: Settings, folder: RunFolder) -> None:
    manifest = _gather(settings, folder).manifest
    check_schema(manifest.document(), "manifest", folder.manifest)
    write_atomically(folder.manifest, manifest.to_bytes())


def sign(settings: Settings, folder: RunFolder) -> None:
    """Trusts no file on the way: all is unsealed and hashed again, and must give that manifest."""
    bundle = _gather(settings, folder)
    if folder.manifest.read_bytes() != bundle.manifest.to_bytes():
        raise changed(folder.manifest)
    _write(settings, folder, bundle)


def salvage(settings: Settings, folder: RunFolder) -> None:
    """Both jobs at once, since a host that was given up for dead may yet add a record."""
    _write(settings, folder, _gather(settings, folder))


def _write(settings: Settings, folder: RunFolder, bundle: Bundle) -> None:
    write_bundle(folder.bundle, bundle, signing_key(settings.key), tsa_url=settings.tsa_url)


def _gather(settings: Settings, folder: RunFolder) -> Bundle:
    workload = Workload.load(folder)
    start = workload.start
    records, oracles, outputs = list(start.records), [], set()
    probes = {site: probe for site in start.sites if (probe := start.probe(site))}
    for host in settings.hosts:
        results = read_journal(folder, host.name)
        name = host.name if settings.is_fleet else this_host()
        records += [*results.records, *_failures(workload, results, name, folder.started)]
        oracles += results.oracles
        outputs |= results.outputs
        probes |= results.probes
    return assemble_bundle(
        records,
        workload.suites,
        [case.plan for case in workload.cases],
        exceptions=workload.exceptions,
        probes=probes,
        oracles=oracles,
        outputs=map(folder.fetch, sorted(outputs)),
        withhold=start.withheld,
        models=workload.models,
    )


def _failures(workload: Workload, results: HostResults, host: str, time: str) -> Iterator[Record]:
    """A `fail` for whatever the host left undone. If that was no case, a stand-in carries it."""
    done = {(record.site, record.kernel) for record in results.records}
    missing = [(s, c) for s in results.sites for c in workload.cases if (s, c.name) not in done]
    if results.failure and not missing:
        missing = [(Site(_STAND_IN, host), case) for case in workload.cases]
    for site, case in missing:
        yield make_record(
            case.name,
            case.plan,
            workload.pins[case.name],
            site,
            version=case.version,
            failed=results.failure,
            timestamp=time,
        )
