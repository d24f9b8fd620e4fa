"""Runs a verified bundle's plans here. They are a stranger's, so each is held to limits."""

import time
from collections.abc import Mapping, Sequence, Set
from contextlib import ExitStack, closing
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from samebits.cases.case import Answer, Case
from samebits.cases.execution import run_case, this_host
from samebits.errors import DeviceError, InputError
from samebits.evidence.format.bundle import Bundle, blob_member
from samebits.evidence.format.outcomes import make_record
from samebits.evidence.format.records import Record, Site
from samebits.pins import CasePin
from samebits.pipeline.progress import Progress
from samebits.plan import Plan, Result, sha256_hex
from samebits.runners.isolated import NO_ADAPTER, IsolatedRunner, list_adapters, matching


@dataclass(frozen=True)
class Limits:
    """All but `total_seconds` are for one plan."""

    seconds: float = 120
    total_seconds: float = 1800
    buffer_bytes: int = 2**30
    dispatches: int = 50_000


LIMITS = Limits()


def replay(
    bundle: Bundle,
    *,
    inputs: Path | None = None,
    adapter: str | None = None,
    limits: Limits = LIMITS,
    found_data: Mapping[str, bytes] | None = None,
) -> list[Record]:
    """A record of each case but the controls, from the best adapter here that will run it.

    `found_data` has what the bundle's models gave of the data that it leaves out.
    """
    data = dict(found_data or {})
    if inputs and (inputs.is_dir() or not bundle.models):
        data |= _find_inputs(inputs, bundle.manifest.withheld - data.keys())
    pins = {kernel: pin for kernel, pin in bundle.pins.items() if pin.contract != "control"}
    cases = [_case(bundle, kernel, data) for kernel in pins]
    found = list_adapters()
    if not any(a.matches(adapter or "") for a in found):  # Only then is a browser worth starting.
        found = list_adapters(browser=True)
    if not found:
        raise DeviceError(NO_ADAPTER)
    records = []
    with ExitStack() as stack:
        runners = [
            stack.enter_context(closing(IsolatedRunner(a, limits.seconds)))
            for a in matching(found, [adapter] if adapter else [])
        ]
        meter = Progress("replay", len(cases))
        deadline = time.monotonic() + limits.total_seconds
        for case in cases:
            if excess := _excess(case.plan, limits, deadline):
                site = Site(runners[0].adapter, this_host())
                record = make_record(case.name, case.plan, pins[case.name], site, failed=excess)
            else:
                record = _run(runners, case, pins[case.name])
            records.append(record)
            meter.add(record)
        meter.finish()
    return records


def _run(runners: Sequence[IsolatedRunner], case: Case, pin: CasePin) -> Record:
    """The record of the first adapter that does not decline the case, or else the first refusal."""
    declined = []
    for runner in runners:
        record, _ = run_case(runner, Site(runner.adapter, this_host()), case, pin, {})
        if record.outcome != "skip" or record.compile_errors:
            return record
        declined.append(record)
    return declined[0]


def _excess(plan: Plan, limits: Limits, deadline: float) -> str | None:
    size = max(sum(b.size for b in plan.buffers), sum(o.size for o in plan.outputs))
    if size > limits.buffer_bytes:
        return f"it needs {size} bytes, past a replay's limit of {limits.buffer_bytes}"
    if (count := len(plan.dispatches)) > limits.dispatches:
        return f"it has {count} dispatches, past a replay's limit of {limits.dispatches}"
    if time.monotonic() > deadline:
        return f"it was not reached within a replay's limit of {limits.total_seconds:g} s"
    return None


def _case(bundle: Bundle, kernel: str, data: Mapping[str, bytes]) -> Case:
    try:
        plan = bundle.plan(kernel, data)
    except KeyError as error:
        cure = "name a folder that holds it with --inputs"
        if kernel in bundle.models:
            cure = "that comes from its model, which must be imported first"
        raise InputError(
            f"{kernel} reads data that the bundle leaves out, with the SHA-256 {error.args[0]}; "
            f"{cure}"
        ) from error
    pin = bundle.pins[kernel]
    stored = bundle.files.get(blob_member(pin.output.sha256)) if pin.output else None
    if stored is None or len(stored) != sum(output.size for output in plan.outputs):
        return Case(kernel, kernel, pin.contract, plan)
    return Case(kernel, kernel, pin.contract, plan, partial(_answer, plan, stored))


def _answer(plan: Plan, stored: bytes) -> Answer:
    """The pinned output, where the bundle stores it, to find a first difference by."""
    outputs, start = [], 0
    for output in plan.outputs:
        outputs.append(stored[start : start + output.size])
        start += output.size
    return Answer(Result(tuple(outputs), 0))


def _find_inputs(folder: Path, withheld: Set[str]) -> dict[str, bytes]:
    """The withheld data that the files under `folder` hold, whatever they are named."""
    from samebits.cases.user import held_data

    if not folder.is_dir():
        raise InputError(f"{folder}: --inputs takes the folder that holds the suite's data files")
    found: dict[str, bytes] = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        if len(found) == len(withheld):
            break
        for contents in held_data(path):
            if (sha256 := sha256_hex(contents)) in withheld:
                found[sha256] = contents
    return found
