"""The CPU in a run: NumPy, compiled or emulated. It runs no WGSL, so it is no sign of agreement."""

import platform
from collections.abc import Mapping, Sequence

import numpy as np

from samebits import cpu
from samebits.adapter import Adapter
from samebits.cases.case import Case
from samebits.cases.execution import this_host
from samebits.errors import DeviceError, InputError
from samebits.evidence.format.outcomes import make_record
from samebits.evidence.format.records import Record, Site
from samebits.pins import CasePin
from samebits.plan import Result
from samebits.terminal import progress

EMULATION_SECONDS = 600


def reference_records(cases: Sequence[Case], pins: Mapping[str, CasePin]) -> list[Record]:
    adapter = _cpu("reference", f"NumPy {np.__version__}")
    results = {case.name: case.reference().result for case in cases if case.reference}
    return _records(adapter, cases, pins, results)


def compiled_records(cases: Sequence[Case], pins: Mapping[str, CasePin]) -> list[Record]:
    """None at all unless some case has a graph, so that a run of plain WGSL loads no compiler."""
    if not any(case.evaluate for case in cases):
        return []
    adapter, records = _cpu("compiled", cpu.description()), []
    for case in cases:
        try:
            results = {case.name: case.evaluate(cpu.evaluator)} if case.evaluate else {}
        except DeviceError as error:
            records += _records(adapter, [case], pins, {}, failed=str(error))
        else:
            records += _records(adapter, [case], pins, results)
    return records


def _cpu(device: str, description: str) -> Adapter:
    return Adapter("samebits", platform.machine(), device, description, "CPU", 0, "reference")


def emulated_records(
    guest: str, cases: Sequence[Case], pins: Mapping[str, CasePin]
) -> list[Record]:
    from samebits.cases.builtin import builtin_cases
    from samebits.pipeline.emulation import emulated_adapter, emulated_results

    builtin = {case.name for case in builtin_cases()}
    if not (names := [case.name for case in cases if case.name in builtin]):
        raise InputError(
            f"{guest} runs only the built-in cases: add the suite `builtin` to the run"
        )
    adapter = emulated_adapter(guest)
    progress(f"{adapter.name}: starting")
    try:
        return _records(adapter, cases, pins, emulated_results(adapter, names, EMULATION_SECONDS))
    except DeviceError as error:
        return _records(adapter, cases, pins, {}, failed=str(error))


def _records(
    adapter: Adapter,
    cases: Sequence[Case],
    pins: Mapping[str, CasePin],
    results: Mapping[str, Result],
    failed: str | None = None,
) -> list[Record]:
    return [
        make_record(
            case.name,
            case.plan,
            pins[case.name],
            Site(adapter, this_host()),
            version=case.version,
            result=results.get(case.name),
            skipped=None if case.name in results else "the case has no reference for this CPU",
            failed=failed,
        )
        for case in cases
    ]
