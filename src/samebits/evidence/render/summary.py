"""A verdict as lines for a person, and as JSON data for a script."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import asdict
from typing import Any, get_args

from samebits.evidence.format.causes import Cause, Rejected
from samebits.evidence.format.inference import ALL_TENSORS
from samebits.evidence.format.manifest import Manifest
from samebits.evidence.format.records import Record, Shown, Site, hardware_first
from samebits.evidence.render.claims import inference_facts
from samebits.evidence.render.controls import UNLIKE, likenesses, remark
from samebits.evidence.verify.rules import some
from samebits.evidence.verify.verification import TIME_SOURCES, Verification, counted
from samebits.terminal import printable

MOST_CAUSES_SHOWN = 20


def summary_lines(verification: Verification) -> list[str]:
    """The headline, each cause, and what the verdict rests on. It is safe to print."""
    lines = [verification.headline, *cause_lines(verification.causes), ""]
    lines += [f"{name:<9} {fact}" for name, fact in _facts(verification)]
    return [printable(line) for line in lines]


def cause_lines(causes: Sequence[Cause]) -> list[str]:
    """Of a long list, the first of each kind is among those shown."""
    first = {cause.code: index for index, cause in reversed(list(enumerate(causes)))}
    shown = [c for i, c in enumerate(causes) if i < MOST_CAUSES_SHOWN or first[c.code] == i]
    lines = [f"  {cause.code}: {cause.message}" for cause in shown]
    more = len(causes) - len(shown)
    return [*lines, f"  and {more} more, which --json lists"] if more else lines


def summary_document(verification: Verification) -> dict[str, Any]:
    """What `verify --json` prints. docs/verifying.md gives its keys."""
    replayed = verification.replayed
    return {
        "exitCode": verification.exit_code,
        "causes": [asdict(cause) for cause in verification.causes],
        "headline": verification.headline,
        "notes": list(verification.notes),
        "signer": verification.signer,
        "time": verification.time,
        "timeSource": verification.time_source,
        "manifestSha256": verification.manifest_sha256,
        "hasHardware": verification.has_hardware,
        "adapters": _adapters(verification.manifest.records),
        "controls": verification.controls,
        "oracles": [oracle.document() for oracle in verification.manifest.oracles],
        "replay": _adapters(replayed) if replayed else None,
    } | _models(verification)


def _models(verification: Verification) -> dict[str, Any]:
    """Null for a case whose model was not checked here."""
    found: dict[str, Any] = dict.fromkeys(verification.bundle.models)
    for kernel, (description, inference) in verification.imported.items():
        about = inference.holding(ALL_TENSORS).document()
        found[kernel] = about | {"description": description, "files": dict(inference.files)}
    return {"models": found} if found else {}


def rejection_document(error: Rejected) -> dict[str, Any]:
    return {"exitCode": error.exit_code, "causes": [{"code": error.code, "message": error.message}]}


def tally(outcomes: Iterable[Shown]) -> str:
    """Such as "40 pass, 1 skip, 2 compile errors"."""
    counts = Counter(outcomes)
    return ", ".join(
        counted(counts[name], name) if name == "compile error" else f"{counts[name]} {name}"
        for name in get_args(Shown)
        if counts[name]
    )


def _facts(verification: Verification) -> Iterator[tuple[str, str]]:
    yield "signer", verification.signer
    if verification.key_name:
        yield "key", verification.key_name
    yield "time", f"{verification.time} ({TIME_SOURCES[verification.time_source]})"
    yield "manifest", verification.manifest_sha256
    sites = _by_site(verification.manifest.records)
    for site in hardware_first(sites):
        yield site.adapter.substrate, f"{site}: {tally(record.shown for record in sites[site])}"
    for oracle in verification.manifest.oracles:
        yield "oracle", f"{oracle.kernel} with {oracle.provider} on {oracle.host}: {oracle.outcome}"
    yield from (("controls", line) for line in _controls(verification.manifest))
    for site, records in _by_site(verification.replayed).items():
        yield "replayed", f"{site.adapter.name}: {tally(record.shown for record in records)}"
    for kernel, imported in verification.imported.items():
        yield "model", f"{kernel}: {imported.description}"
        yield from inference_facts(imported.inference)
    for note in verification.notes:
        yield "note", note
    yield "note", "Adapters are as the signer describes them. Nothing attests that they ran."


def _controls(manifest: Manifest) -> Iterator[str]:
    for site, own in zip(manifest.sites, likenesses(manifest.rows), strict=True):
        if own.unlike:
            yield f"{len(own.unlike)} of {own.ran} {UNLIKE}, on {site}: {some(own.unlike)}"
    remarks = {kernel: remark(row) for kernel, row in manifest.rows.items()}
    for kind in sorted(set(remarks.values()) - {"", UNLIKE}):
        kernels = [kernel for kernel in remarks if remarks[kernel] == kind]
        yield f"{len(kernels)} {kind}: {some(kernels)}"


def _by_site(records: Iterable[Record]) -> dict[Site, list[Record]]:
    sites: dict[Site, list[Record]] = {}
    for record in records:
        sites.setdefault(record.site, []).append(record)
    return sites


def _adapters(records: Iterable[Record]) -> list[dict[str, Any]]:
    return [
        {
            "name": site.adapter.name,
            "key": site.adapter.key,
            "host": site.host,
            "substrate": site.adapter.substrate,
            "outcomes": {record.kernel: record.outcome for record in own},
        }
        for site, own in _by_site(records).items()
    ]
