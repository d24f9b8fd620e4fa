"""Writes pins/. Nothing calls this but a maintainer, through tools/maintain.py."""

import json
import re
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from samebits.atomic import write_atomically
from samebits.cases.case import Case
from samebits.errors import InputError, Refused
from samebits.evidence.format.bundle import PUBLIC_KEY
from samebits.evidence.signing.keys import trusted_fingerprint
from samebits.evidence.verify.verification import Policy, Verification, verify_bundle
from samebits.gate.logs import log_pins
from samebits.pins import PINS_VERSION, CasePin, OutputPin, Pins, SuitePins
from samebits.plan import sha256_hex

REPIN = "run `make repin` if the change is meant"

# What a published bundle may show. A divergence is evidence; a bundle at odds with itself is not.
_FINDINGS = ("fail", "compile-error", "exception", "not-passed")


def source_hashes(root: Path) -> dict[str, str]:
    """The SHA-256 of each WGSL file's text, as the assembler reads it: with LF and no BOM."""
    folder = root / "wgsl"
    return {
        path.relative_to(folder).as_posix(): sha256_hex(
            path.read_text(encoding="utf-8-sig", errors="backslashreplace").encode()
        )
        for path in sorted(folder.rglob("*.wgsl"))
    }


def check_promises(pins: Pins, outputs: Mapping[str, OutputPin | None]) -> Iterator[str | None]:
    """For each output of each promised edition, how today's `outputs` betray it, or None.

    `outputs` are by case, and None for a control. Plans and rows are free to change.
    """
    for edition, holder in pins.promised.items():
        if edition not in pins.editions or pins.editions[edition].id != edition:
            yield f"pins/editions/{edition}.json: it is missing or was edited; restore it"
            continue
        for name, pin in pins.editions[edition].cases.items():
            if pin.output is None:
                continue
            if name not in outputs:
                yield f"{name}: {holder} has this case, so it cannot be dropped or renamed"
            elif outputs[name] is None:
                yield f"{name}: {holder} pins its output, so it cannot become a control"
            elif outputs[name] != pin.output:
                yield f"{name}: {holder} pins other bits. An operation's bits never change"
            else:
                yield None


def repin(root: Path, cases: Sequence[Case]) -> list[str]:
    """Pins the sources and plans as they are now, and returns what changed.

    A new row gets its output pin from the reference. An output pin that exists is never changed,
    nor is one that a release or a published bundle had.
    """
    pins = Pins(root)
    outputs, index = _read(pins, "outputs.json"), _read(pins, "index.json")
    rows = {name: row.output for name, row in pins.rows.items()}
    for case in cases:
        if case.contract == "control":
            continue
        if case.reference is None:
            raise InputError(f"{case.name}: only a control may have no reference")
        given = OutputPin.of(case.reference().result)
        if rows.setdefault(case.row, given) != given:
            raise Refused(
                f"{case.name}: its reference no longer gives the pin of the row {case.row}. "
                "An operation's bits never change: mend the reference, or name a new row"
            )
        outputs["rows"].setdefault(case.row, vars(given) | {"origin": "samebits"})
    edition = SuitePins(
        None,
        {
            c.name: CasePin(
                c.contract, c.plan.sha256, None if c.contract == "control" else rows[c.row]
            )
            for c in cases
        },
    )
    today = {name: pin.output for name, pin in edition.cases.items()}
    if broken := list(filter(None, check_promises(pins, today))):
        raise Refused("\n".join(["nothing was pinned:", *broken]))
    sources, logs = source_hashes(root), log_pins(root)
    before = pins.editions.get(index["current"], SuitePins(None, {}))
    changes = [
        *_changes("source", pins.sources, sources),
        *_changes("row", {name: row.output for name, row in pins.rows.items()}, rows),
        *_changes("plan", dict(before.cases), dict(edition.cases)),
        *_changes("log", pins.logs, logs),
    ]
    kept = {edition.id, *pins.promised}
    _write(pins, f"editions/{edition.id}.json", edition.document())
    _write(pins, "outputs.json", outputs)
    _write(pins, "sources.json", {"pinsVersion": PINS_VERSION, "sources": sources})
    if logs != pins.logs:
        _write(pins, "logs.json", {"pinsVersion": PINS_VERSION, "logs": logs})
    _write(pins, "index.json", index | {"current": edition.id})
    for name in pins.editions.keys() - kept:
        (pins.folder / "editions" / f"{name}.json").unlink()
    return changes


def release(root: Path, version: str) -> None:
    """Keeps the current edition for good, so that later versions verify this one's bundles."""
    pins = Pins(root)
    index = _read(pins, "index.json")
    if index["releases"].setdefault(version, pins.current.id) != pins.current.id:
        raise Refused(f"{version} was released with other plans; raise the version first")
    _write(pins, "index.json", index)


def publish(root: Path, name: str, bundle: Path, key: Path, *, replace: bool) -> Verification:
    """Verifies a bundle, copies it and its key to results/published/`name`, and pins both."""
    if not re.fullmatch("[a-z0-9][a-z0-9.-]*", name):
        raise InputError(f"{name}: name the hardware in lower-case letters, digits, `.` and `-`")
    pins = Pins(root)
    if name in pins.published and not replace:
        raise InputError(f"{name} is already published; choose another name, or give --replace")
    policy = Policy(frozenset({trusted_fingerprint(key)}), editions=pins.editions)
    verification = verify_bundle(bundle, policy)
    if causes := [cause.message for cause in verification.causes if cause.code not in _FINDINGS]:
        raise Refused("\n".join([f"{bundle}: it cannot be published:", *causes]))
    if not (editions := [suite.id for suite in verification.bundle.suites if suite.suite is None]):
        raise Refused(f"{bundle}: it holds none of the built-in cases")
    with zipfile.ZipFile(bundle) as archive:
        copies = {PUBLIC_KEY: archive.read(PUBLIC_KEY), "evidence.zip": bundle.read_bytes()}
    files = pins.published_files | {f"{name}/{file}": sha256_hex(copies[file]) for file in copies}
    for file, data in copies.items():
        write_atomically(root / "results" / "published" / name / file, data)
    document = {"pinsVersion": PINS_VERSION, "files": dict(sorted(files.items()))}
    _write(pins, "published.json", document)
    index = _read(pins, "index.json")
    entry = {"manifestSha256": verification.manifest_sha256, "edition": editions[0]}
    index["published"] = dict(sorted((index["published"] | {name: entry}).items()))
    _write(pins, "index.json", index)
    return verification


def _changes(kind: str, before: dict[str, Any], after: dict[str, Any]) -> list[str]:
    def verb(name: str) -> str:
        return "new" if name not in before else "changed" if name in after else "removed"

    names = sorted(before.keys() | after.keys())
    return [f"{verb(name)} {kind} {name}" for name in names if before.get(name) != after.get(name)]


def _read(pins: Pins, name: str) -> Any:
    return json.loads((pins.folder / name).read_bytes())


def _write(pins: Pins, name: str, document: object) -> None:
    write_atomically(pins.folder / name, (json.dumps(document, indent=2) + "\n").encode())
