"""Works out every outcome again, and finds where a signed bundle contradicts itself."""

import math
from collections.abc import Iterator
from dataclasses import replace

from samebits.evidence.format.bundle import Bundle, blob_member
from samebits.evidence.format.causes import Cause
from samebits.evidence.format.contents import Contents
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.outcomes import classify_controls, judged
from samebits.evidence.format.records import OutputHash, Record, Site
from samebits.plan import sha256_hex


def rederive(contents: Contents) -> tuple[Bundle, list[Cause]]:
    """The bundle with the outcomes that its hashes give, and each contradiction in it."""
    bundle, claimed = contents.bundle, contents.bundle.manifest
    sites = {site.order: site for site in claimed.sites}
    parts: dict[tuple[str, str], tuple[OutputHash, ...]] = {}
    records, faults = [], []
    for record in claimed.records:
        site = sites[record.site.order]
        fault = _site_fault(record, site) or _plan_fault(record, contents)
        if fault := fault or _output_fault(record, bundle, parts):
            derived = replace(record, outcome="fail", reason=fault)
        else:
            derived = judged(record, bundle.pins[record.kernel], bundle.exceptions)
            if derived.outcome != record.outcome:
                fault = f"its hashes and counts make it {derived.outcome}"
                fault += f" ({derived.reason})" if derived.reason else ""
        if fault:
            faults.append(f"{record.kernel} on {site} claims {record.outcome}, but {fault}")
        records.append(derived if derived.site == site else replace(derived, site=site))
    manifest = replace(claimed, records=tuple(records))
    faults += _summary_faults(manifest, contents)
    return replace(bundle, manifest=manifest), [Cause("contradiction", fault) for fault in faults]


def _site_fault(record: Record, site: Site) -> str | None:
    return None if record.site == site else "other records describe that adapter otherwise"


def _plan_fault(record: Record, contents: Contents) -> str | None:
    if not (pin := contents.bundle.pins.get(record.kernel)):
        return "no suite of the bundle has that case"
    plan = contents.outlines[pin.plan_sha256]
    outputs = plan.outputs if record.output_sha256 else ()
    repeated = {
        "contract": (record.contract, pin.contract),
        "planSha256": (record.plan_sha256, pin.plan_sha256),
        "wgslSha256": (record.wgsl_sha256, plan.wgsl_sha256),
        "workgroups": (record.workgroups, plan.workgroups),
        "workgroupSize": (record.workgroup_size, plan.workgroup_size),
        "outputs": (tuple((o.name, o.type, o.shape) for o in record.outputs), outputs),
        "outputBytes": (record.output_bytes, sum(4 * math.prod(shape) for *_, shape in outputs)),
    }
    wrong = [name for name, (found, due) in repeated.items() if found != due]
    return f"it differs from the case's plan in {', '.join(wrong)}" if wrong else None


def _output_fault(
    record: Record, bundle: Bundle, parts: dict[tuple[str, str], tuple[OutputHash, ...]]
) -> str | None:
    """`parts` remembers the output hashes that go with each (plan, outputSha256)."""
    if record.output_sha256 is None:
        return "it has a second hash and no first" if record.rerun_sha256 else None
    whole = record.plan_sha256, record.output_sha256
    if whole not in parts:
        parts[whole] = _parts(record, bundle.files.get(blob_member(record.output_sha256)))
    if record.outputs != parts[whole]:
        return "its outputs' hashes do not go with its outputSha256"
    return None


def _parts(record: Record, data: bytes | None) -> tuple[OutputHash, ...]:
    """Each output's hash, from the best source that there is."""
    if data is not None and len(data) != record.output_bytes:
        return ()
    if len(record.outputs) == 1:
        return (replace(record.outputs[0], sha256=str(record.output_sha256)),)
    if data is None:
        return record.outputs
    parts, start = [], 0
    for output in record.outputs:
        end = start + 4 * math.prod(output.shape)
        parts.append(replace(output, sha256=sha256_hex(data[start:end])))
        start = end
    return tuple(parts)


def _summary_faults(manifest: Manifest, contents: Contents) -> Iterator[str]:
    controls, claimed = classify_controls(manifest.records), contents.claimed_controls
    for kernel in sorted(controls.keys() | claimed.keys()):
        said, found = claimed.get(kernel, "not a control"), controls.get(kernel, "not a control")
        if said != found:
            yield f"{kernel} is classified as {said}, but its records make it {found}"
    for oracle, outcome in zip(manifest.oracles, contents.claimed_oracle_outcomes, strict=True):
        if outcome != oracle.outcome:
            where = f"{oracle.kernel} on {oracle.host}"
            yield f"{where} claims {outcome}, but its digests make it {oracle.outcome}"
    for key, host in sorted(
        manifest.probes.keys() - {(s.adapter.key, s.host) for s in manifest.sites}
    ):
        yield f"there is a probe of {key} on {host}, which has no records"
