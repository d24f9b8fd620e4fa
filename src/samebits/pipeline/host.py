"""One host's job: find its adapters, and run every case on each.

Both are one job because a scheduler may give a second job another node, with other adapters.
"""

from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import replace
from functools import partial

from samebits.cases.execution import run_case, this_host
from samebits.errors import DeviceError, SamebitsError, explained
from samebits.evidence.format.records import Site
from samebits.pipeline.folder import RunFolder
from samebits.pipeline.journal import Journal, open_journal
from samebits.pipeline.probe import probe
from samebits.pipeline.progress import Progress
from samebits.pipeline.settings import Settings
from samebits.pipeline.workload import Workload
from samebits.runners.isolated import NO_ADAPTER, IsolatedRunner, list_adapters, matching
from samebits.terminal import progress


def run_host(settings: Settings, folder: RunFolder, host: str) -> None:
    """A host's failure is written down, since a job that failed would keep the rest unsigned."""
    workload = Workload.load(folder)
    # A listed name may stand for a whole partition, so the records say which machine answered.
    name = f"{host}@{this_host()}" if settings.is_fleet else this_host()
    with open_journal(folder, host) as journal:
        try:
            with explained():
                _run(settings, workload, name, journal)
        except SamebitsError as error:
            if not (settings.is_fleet or isinstance(error, DeviceError)):
                raise
            progress(f"{name}: {error}")
            journal.end(str(error))
        else:
            journal.end()


def _run(settings: Settings, workload: Workload, host: str, journal: Journal) -> None:
    if not (found := list_adapters(browser=settings.browser)):
        raise DeviceError(NO_ADAPTER)
    # Each host of a fleet has some of the adapters that are named; one machine must have them all.
    chosen = matching(found, settings.adapters, each=not settings.is_fleet)
    sites = [Site(adapter, host) for adapter in chosen]
    journal.add_sites(sites)
    # Most of the time goes to compiling, which a driver does on one core.
    with ThreadPoolExecutor(len(sites)) as pool:
        list(pool.map(partial(_run_adapter, workload, settings.timeout, journal), sites))
    for model in settings.oracles:
        from samebits.oracle.checking import oracle_records

        for record in oracle_records(model, host=host, seconds=settings.timeout):
            journal.add_oracle(record)


def _run_adapter(workload: Workload, seconds: float, journal: Journal, site: Site) -> None:
    name = site.adapter.name
    progress(f"{name}: starting")
    meter = Progress(name, len(workload.cases))
    with closing(IsolatedRunner(site.adapter, seconds)) as runner:
        for case in workload.cases:
            pin = workload.pins[case.name]
            record, results = run_case(runner, site, case, pin, workload.exceptions)
            record = replace(record, user_agent=runner.user_agent or record.user_agent)
            journal.add_record(record, [result.data for result in results])
            meter.add(record)
        try:
            journal.add_probe(site, probe(runner))
        except DeviceError as error:
            progress(f"{name}: no arithmetic probe: {error}")
    meter.finish()
