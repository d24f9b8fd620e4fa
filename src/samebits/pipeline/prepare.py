"""The first job of a run: everything that can refuse it, and all that needs no adapter."""

from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from samebits.cases.case import Suite
from samebits.errors import InputError
from samebits.evidence.format.deviations import load_exceptions
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.signing.keys import signing_key
from samebits.evidence.signing.timestamp import request_token
from samebits.pipeline.cpus import compiled_records, emulated_records, reference_records
from samebits.pipeline.folder import RunFolder
from samebits.pipeline.settings import BUILTIN, Settings
from samebits.pipeline.workload import Workload, pins_of
from samebits.terminal import progress


def prepare(settings: Settings, folder: RunFolder) -> None:
    signing_key(settings.key)
    if settings.tsa_url:  # An authority that gives no token would otherwise cost the whole run.
        request_token(settings.tsa_url, b"a trial")
    exceptions = load_exceptions(settings.exceptions)
    for model in settings.oracles:
        from samebits.oracle.checking import require_checkable

        require_checkable(model)
    # The gate takes seconds, and a mistyped name need not wait for it.
    for path in settings.imports:
        path.stat()
    for cpu in settings.cpus if BUILTIN in settings.suites else ():
        from samebits.pipeline.emulation import guests

        guests.prepare(cpu)
    suites = load_suites(settings.suites)
    cases = tuple(case for suite in suites for case in suite.cases)
    pins = pins_of(suite.pins for suite in suites)
    records = reference_records(cases, pins) + compiled_records(cases, pins)
    if settings.imports:
        from samebits.pipeline.imported import import_manifests

        records += import_manifests(settings.imports, suites, exceptions)
    for cpu in settings.cpus:
        records += emulated_records(cpu, cases, pins)

    withheld = frozenset() if settings.embed_inputs else _users_inputs(suites)
    for line in _disclosures(suites, withheld):
        progress(line)

    start = Manifest(tuple(records), {}, (), withheld)
    models = {kernel: model.claim for suite in suites for kernel, model in suite.models.items()}
    Workload(cases, tuple(suite.pins for suite in suites), exceptions, start, models).save(folder)


def _users_inputs(suites: Iterable[Suite]) -> frozenset[str]:
    """The hash of all data in a buffer, wherever it was written. The built-in suite's is public.

    A model's sizes and small constants are in no file that a replay could take them from.
    """
    hashes: set[str] = set()
    for suite in (suite for suite in suites if suite.pins.suite):
        for case in suite.cases:
            if model := suite.models.get(case.name):
                hashes |= model.private
            else:
                hashes |= {buffer.sha256 for buffer in case.plan.buffers if buffer.sha256}
    return frozenset(hashes)


def _disclosures(suites: Sequence[Suite], withheld: frozenset[str]) -> Iterator[str]:
    """What becomes of the user's files, and of the data that is in no file of its own."""
    files = {name: sha256 for suite in suites for name, sha256 in suite.files.items()}
    for name, sha256 in files.items():
        yield f"{'withholding' if sha256 in withheld else 'embedding'} {name}"
    models = {kernel: model for suite in suites for kernel, model in suite.models.items()}
    for kernel, model in models.items():
        yield f"{'withholding' if withheld else 'embedding'} the inputs of {kernel}"
        yield f"withholding the weights of {kernel}, but for its smallest, which are in its plan"
        if withheld and model.depends_on_values:
            yield f"embedding the shapes and branches that {kernel} takes from its inputs' values"
    if withheld.difference(files.values(), *(model.private for model in models.values())):
        yield "withholding the buffers that are written in a suite's file"
    for case in (case for suite in suites if suite.pins.suite for case in suite.cases):
        if withheld and any(dispatch.constants for dispatch in case.plan.dispatches):
            yield f"embedding the `constants` of {case.name}, which are part of its plan"


def load_suites(names: Iterable[str]) -> list[Suite]:
    suites: dict[str | None, Suite] = {}
    for name in names:
        suite = _load_suite(name)
        if suites.setdefault(suite.pins.suite, suite) is not suite:
            cure = "give one of them a `suite:` line with another name"
            raise InputError(f"{name}: another suite is named {suite.pins.suite} too; {cure}")
    return list(suites.values())


def _load_suite(name: str) -> Suite:
    if name == BUILTIN:
        from samebits.gate.checking import run_gate

        return run_gate(lambda line: progress(f"gate: {line}"))
    from samebits.cases.user import check_suite

    return check_suite(Path(name).expanduser(), fresh_models=True)
