"""The rules that give a record its outcome. A run and a verifier both apply these, and no other."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import replace
from typing import Literal

from samebits.evidence.format.deviations import Exceptions, Excuse
from samebits.evidence.format.documents import utc_now
from samebits.evidence.format.records import Difference, Outcome, OutputHash, Record, Site
from samebits.pins import CasePin
from samebits.plan import Plan, Result, sha256_hex
from samebits.version import VERSION

Classification = Literal["divergent", "run-to-run only", "agreeing", "not run"]

LONGEST_TEXT = 4096
MOST_COMPILE_ERRORS = 64


def make_record(
    kernel: str,
    plan: Plan,
    pin: CasePin,
    site: Site,
    *,
    version: int = 1,
    result: Result | None = None,
    rerun: Result | None = None,
    skipped: str | None = None,
    failed: str | None = None,
    compile_errors: Sequence[str] = (),
    duration_ms: float = 0,
    user_agent: str = f"samebits/{VERSION}",
    timestamp: str | None = None,
    exceptions: Exceptions | None = None,
    first_difference: Difference | None = None,
) -> Record:
    """The record of a `result` (a control has a `rerun` too), or of why there is none."""
    record = Record(
        kernel=kernel,
        kernel_version=version,
        contract=pin.contract,
        plan_sha256=plan.sha256,
        wgsl_sha256=plan.wgsl_sha256,
        workgroups=plan.dispatches[-1].workgroups,
        workgroup_size=plan.dispatches[-1].workgroup_size,
        site=site,
        timestamp=timestamp or utc_now(),
        user_agent=user_agent,
        outcome="skip" if skipped and not failed else "fail",
        reason=_fit(failed or skipped or "") or None,
        duration_ms=round(duration_ms),
        compile_errors=tuple(map(_fit, compile_errors[:MOST_COMPILE_ERRORS])),
        first_difference=first_difference,
    )
    if result is not None and not (failed or skipped):
        pairs = zip(plan.outputs, result.outputs, strict=True)
        record = replace(
            record,
            output_bytes=sum(map(len, result.outputs)),
            output_sha256=result.sha256,
            rerun_sha256=rerun.sha256 if rerun else None,
            outputs=tuple(OutputHash(o.name, o.type, o.shape, sha256_hex(b)) for o, b in pairs),
            count=result.count,
            flags=result.flags,
        )
    elif compile_errors and not failed:
        record = replace(record, outcome="skip", reason=record.reason or "it does not compile")
    return judged(record, pin, exceptions or {})


def judged(record: Record, pin: CasePin, exceptions: Exceptions) -> Record:
    """The record with the outcome that the rules give it, whatever outcome it claims."""
    outcome, reason = _derive(record, pin, exceptions)
    if outcome == record.outcome and (record.reason or not reason):
        return record
    return replace(record, outcome=outcome, reason=reason)


def excuse_for(record: Record, pin: CasePin, exceptions: Exceptions) -> Excuse | None:
    """The declaration that covers this record's wrong hash exactly, if there is one."""
    if not pin.output or record.output_sha256 in (None, pin.output.sha256):
        return None
    hashes = str(record.output_sha256), pin.output.sha256
    return exceptions.get((record.adapter.key, record.kernel, *hashes))


def classify(records: Iterable[Record]) -> Classification:
    """What the records of one control show. The CPU reference is no adapter, and is left out."""
    seen = [r for r in records if r.outcome == "observed" and not r.site.is_reference]
    if len({record.output_sha256 for record in seen}) > 1:
        return "divergent"
    if any(record.rerun_sha256 != record.output_sha256 for record in seen):
        return "run-to-run only"
    return "agreeing" if seen else "not run"


def classify_controls(records: Iterable[Record]) -> dict[str, Classification]:
    controls = defaultdict(list)
    for record in records:
        if record.contract == "control":
            controls[record.kernel].append(record)
    return {kernel: classify(group) for kernel, group in controls.items()}


def _derive(record: Record, pin: CasePin, exceptions: Exceptions) -> tuple[Outcome, str | None]:
    if record.output_sha256 is None:
        # With no hash to go by, only the signer can tell a skip from a failure.
        if record.outcome == "skip" and record.reason:
            return "skip", record.reason
        return "fail", record.reason or "it gave no output, and no reason"
    if record.compile_errors:
        return "fail", "it gave an output in spite of compile errors"
    if excuse := excuse_for(record, pin, exceptions):
        return "exception", excuse.reason
    if not record.count or not record.output_bytes:
        return "fail", "it wrote nothing"
    if pin.contract == "control":
        if record.rerun_sha256 is None and not record.site.is_reference:
            return "fail", "a control must run twice"
        return "observed", None
    if pin.output is None:
        return "fail", "the case has no pin"
    if {record.output_sha256, record.rerun_sha256} - {None, pin.output.sha256}:
        return "fail", "its output differs from the pin"
    if record.count != pin.output.count:
        return "fail", f"its count is {record.count}, and the pin's is {pin.output.count}"
    if record.flags != pin.output.flags:
        return "fail", f"its flags are {record.flags}, and the pin's are {pin.output.flags}"
    if record.adapter.key == pin.pinned_by:
        return "observed", "this adapter gave the pin, so it cannot confirm it"
    return "pass", None


def _fit(text: str) -> str:
    """A driver's text, cut to the schema's limit, with any lone surrogate spelt out."""
    text = text.encode(errors="backslashreplace").decode()
    return text if len(text) <= LONGEST_TEXT else text[: LONGEST_TEXT - 1] + "…"
