"""Runs a verified bundle's plans here. They are a stranger's, so each is held to limits."""

import json
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from functools import cache, partial
from pathlib import Path
from typing import Any

from samebits.errors import DeviceError, InputError
from samebits.evidence.bundle import Bundle, blob_member, plan_member
from samebits.evidence.causes import Cause
from samebits.evidence.exceptions import Exceptions
from samebits.evidence.records import Record, Site
from samebits.evidence.verdict import some
from samebits.evidence.verification import Verification
from samebits.plan import Plan, Result, sha256_hex
from samebits.runners.isolated import NO_ADAPTER, IsolatedRunner, list_adapters, matching
from samebits.suite.case import Answer, Case
from samebits.suite.execution import run_case, this_host
from samebits.suite.progress import Progress


@dataclass(frozen=True)
class Limits:
    """All but `total_seconds` are for one plan."""

    seconds: float = 120
    total_seconds: float = 1800
    buffer_bytes: int = 2**30
    dispatches: int = 50_000


LIMITS = Limits()


class _CannotRun(Exception):
    pass


def replay(
    verification: Verification,
    *,
    adapter: str | None = None,
    inputs: Path | None = None,
    allow_exceptions: bool = False,
    limits: Limits = LIMITS,
) -> Verification:
    """The verification with what a replay adds to it. Controls are not run.

    A case runs on the best adapter that can run it, of those that `adapter` names.
    """
    bundle = verification.bundle
    data = _find_inputs(inputs, bundle.manifest.withheld) if inputs else {}
    try:
        found = list_adapters(browser=adapter is not None, seconds=limits.seconds)
        if not found:
            raise DeviceError(NO_ADAPTER)
    except DeviceError as error:
        cause = Cause("replay", f"it cannot be replayed: {error}")
        return replace(verification, causes=(*verification.causes, cause))
    kernels = [kernel for kernel, pin in bundle.pins.items() if pin.contract != "control"]
    exceptions = bundle.exceptions if allow_exceptions else {}
    records, faults = [], []
    with ExitStack() as stack:
        runners = [
            stack.enter_context(closing(IsolatedRunner(a, limits.seconds)))
            for a in matching(found, [adapter] if adapter else [])
        ]
        progress = Progress("replay", len(kernels))
        deadline = time.monotonic() + limits.total_seconds
        for kernel in kernels:
            try:
                if time.monotonic() > deadline:
                    raise _CannotRun(f"the replay is past its limit of {limits.total_seconds:g} s")
                case = _case(bundle, kernel, data, limits)
            except _CannotRun as error:
                faults.append(f"{kernel} cannot be replayed: {error}")
                continue
            records.append(_run(runners, case, bundle, exceptions))
            progress.add(records[-1])
        progress.finish()
    excused = [r.kernel for r in records if _is_excused(r, bundle)]
    faults += _faults([record for record in records if record.kernel not in excused])
    if not faults and not any(record.output_sha256 for record in records):
        faults.append("it has no case that can be replayed here")
    notes = [f"No adapter here has the features to replay {some(excused)}."] if excused else []
    return replace(
        verification,
        replayed=tuple(records),
        causes=(*verification.causes, *(Cause("replay", fault) for fault in faults)),
        notes=(*verification.notes, *notes),
    )


def _run(
    runners: Sequence[IsolatedRunner], case: Case, bundle: Bundle, exceptions: Exceptions
) -> Record:
    """The record of the first adapter that does not decline the case, or else the first refusal."""
    declined = []
    for runner in runners:
        site = Site(runner.adapter, this_host())
        record, _ = run_case(runner, site, case, bundle.pins[case.name], exceptions)
        if record.outcome != "skip" or record.compile_errors:
            return record
        declined.append(record)
    return declined[0]


def _is_excused(record: Record, bundle: Bundle) -> bool:
    """Whether a case may go unreplayed for want of a feature.

    A built-in one may, since its plan is ours. A user's may only if the bundle does not claim that
    it passed, or a signer could put any claim beyond a replay by making its plan ask for a feature.
    """
    if record.outcome != "skip" or record.compile_errors:
        return False
    if not _document(bundle, record.kernel)["features"]:
        return False
    builtin = any(s.suite is None and record.kernel in s.cases for s in bundle.suites)
    claimed = bundle.manifest.cases.get(record.kernel, {}).values()
    return builtin or not any(r.output_sha256 and r.site.witnessed for r in claimed)


def _faults(records: Sequence[Record]) -> Iterator[str]:
    for record in records:
        where = f"{record.kernel} on {record.adapter.name}"
        if record.outcome in ("fail", "skip"):
            verb = "differs in the replay" if record.output_sha256 else "cannot be replayed"
            yield f"{where} {verb}: {next(iter(record.compile_errors), record.reason)}"


def _document(bundle: Bundle, kernel: str) -> Any:
    return json.loads(bundle.files[plan_member(bundle.pins[kernel].plan_sha256)])


def _case(bundle: Bundle, kernel: str, data: Mapping[str, bytes], limits: Limits) -> Case:
    try:
        plan = bundle.plan(kernel, data)
    except KeyError as error:
        cure = "name the folder that holds it with --inputs"
        raise _CannotRun(f"its input {error.args[0]} is left out of the bundle; {cure}") from error
    except InputError as error:
        raise _CannotRun(error) from error
    size = max(sum(b.size for b in plan.buffers), sum(o.size for o in plan.outputs))
    if size > limits.buffer_bytes:
        raise _CannotRun(f"it needs {size} bytes, past the limit of {limits.buffer_bytes}")
    if (count := len(plan.dispatches)) > limits.dispatches:
        raise _CannotRun(f"it has {count} dispatches, past the limit of {limits.dispatches}")
    pin = bundle.pins[kernel]
    stored = bundle.files.get(blob_member(pin.output.sha256)) if pin.output else None
    fits = stored is not None and len(stored) == sum(output.size for output in plan.outputs)
    reference = cache(partial(_answer, plan, stored)) if stored and fits else None
    return Case(kernel, kernel, pin.contract, plan, reference)


def _answer(plan: Plan, stored: bytes) -> Answer:
    """The pinned output, where the bundle stores it, to find a first difference by."""
    outputs, start = [], 0
    for output in plan.outputs:
        outputs.append(stored[start : start + output.size])
        start += output.size
    return Answer(Result(tuple(outputs), 0))


def _find_inputs(folder: Path, withheld: frozenset[str]) -> dict[str, bytes]:
    """The withheld data that the files under `folder` hold, whatever they are named."""
    from samebits.suite.user import read_data

    if not folder.is_dir():
        raise InputError(f"{folder}: --inputs takes the folder that holds the suite's data files")
    found: dict[str, bytes] = {}
    for path in filter(Path.is_file, folder.rglob("*")):
        if len(found) == len(withheld):
            break
        try:
            contents = read_data(path)
        except (InputError, OSError):  # Any file may lie there; only data that is wanted matters.
            continue
        if (sha256 := sha256_hex(contents)) in withheld:
            found[sha256] = contents
    return found
