"""What a replay adds to a verdict. Running the plans is `samebits.pipeline.replay`'s job."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

from samebits.evidence.format.causes import Cause
from samebits.evidence.format.models import Imported
from samebits.evidence.format.outcomes import judged
from samebits.evidence.format.records import Record
from samebits.evidence.verify.rules import some
from samebits.evidence.verify.verification import Verification


def with_replay(verification: Verification, records: Iterable[Record]) -> Verification:
    """Adds the records made here. Each case that is not a control must give its pin.

    The records are judged afresh, and with no exceptions: those excuse the signer's adapters. A
    missing feature excuses only a built-in case, or one that the signer did not run either. Else a
    signer could put a case beyond any replay, by making its plan ask for a feature of no adapter.
    """
    bundle = verification.bundle
    replayed = tuple(judged(record, bundle.pins[record.kernel], {}) for record in records)
    due = [kernel for kernel, pin in bundle.pins.items() if pin.contract != "control"]
    counted = [r for r in replayed if r.contract != "control" and r.site.witnessed]
    same = {record.kernel for record in counted if record.outcome in ("pass", "observed")}
    wrong = [record for record in counted if record.outcome == "fail" or record.compile_errors]
    faults = [f"{r.kernel} on {r.adapter.name}: {_why(r)}" for r in wrong]

    features = {feature for record in counted for feature in record.adapter.features}
    settled = same | {record.kernel for record in wrong}
    skips = {record.kernel: record.reason for record in counted}
    built_in = {kernel for suite in bundle.suites if suite.suite is None for kernel in suite.cases}
    ran = {r.kernel for r in bundle.manifest.records if r.site.witnessed and r.output_sha256}
    never_excused = ran - built_in
    idle = []
    for kernel in (kernel for kernel in due if kernel not in settled):
        if features.issuperset(verification.needs[kernel]) or kernel in never_excused:
            faults.append(f"{kernel} was not run: {skips.get(kernel) or 'it has no record'}")
        else:
            idle.append(kernel)
    if not same and not faults:
        faults.append("no case could be run")
    notes = [f"No adapter here has the features to replay {some(idle)}."] if idle else []
    return replace(
        verification,
        replayed=replayed,
        causes=(*verification.causes, *(Cause("replay", f"in the replay, {f}") for f in faults)),
        notes=(*verification.notes, *notes),
    )


def with_models(
    verification: Verification,
    confirmed: Mapping[str, Imported],
    faults: Mapping[str, str],
    unchecked: Mapping[str, str],
) -> Verification:
    """Adds what came of importing each case's model."""
    causes = (Cause("replay", f"the model of {kernel}: {why}") for kernel, why in faults.items())
    notes = (f"The model of {kernel} was not checked: {why}." for kernel, why in unchecked.items())
    return replace(
        verification,
        imported=confirmed,
        causes=(*verification.causes, *causes),
        notes=(*verification.notes, *notes),
    )


def with_failed_replay(verification: Verification, error: Exception) -> Verification:
    cause = Cause("replay", f"it cannot be replayed here: {error}")
    return replace(verification, causes=(*verification.causes, cause))


def _why(record: Record) -> str:
    return record.compile_errors[0] if record.compile_errors else str(record.reason)
