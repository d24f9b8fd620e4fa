"""`samebits verify`: checks a bundle or a receipt, and can run it again here."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option

from samebits.cli import trust
from samebits.errors import InputError, SamebitsError
from samebits.evidence.atomic import write_output
from samebits.evidence.bundle import ENVELOPE, MANIFEST, PINS
from samebits.evidence.causes import Rejected
from samebits.evidence.display import print_verification
from samebits.evidence.replayed import with_failed_replay, with_replay
from samebits.evidence.summary import rejection_document, summary_document
from samebits.evidence.verification import Verification, verify_bundle
from samebits.terminal import progress

_MEMBERS = (ENVELOPE, MANIFEST, PINS)


def command(
    path: Annotated[
        Path, Argument(metavar="BUNDLE", help="A bundle's zip, its unzipped folder, or a receipt.")
    ],
    key: trust.Keys = None,
    require: Annotated[
        list[str] | None,
        Option(metavar="TEXT", help="Demand an adapter so named that passed every case."),
    ] = None,
    pins: trust.PinsFiles = None,
    allow_exceptions: trust.AllowExceptions = False,
    tsa_root: trust.TsaRoot = None,
    replay: Annotated[bool, Option("--replay", help="Also run it again on this machine.")] = False,
    adapter: Annotated[
        str | None,
        Option("--adapter", "--device", metavar="TEXT", help="Replay on an adapter so named."),
    ] = None,
    inputs: Annotated[
        Path | None, Option(metavar="DIR", help="Replay with the withheld inputs found here.")
    ] = None,
    model: Annotated[
        str | None, Option(metavar="NAME", help="Replay a receipt with this copy of its model.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    grid: Annotated[bool, Option("--grid", help="Print every case on every adapter.")] = False,
    as_json: trust.AsJson = False,
) -> None:
    """Check who signed a bundle, that it is whole, and that it shows agreement.

    Exit 0: verified. 1: altered or untrusted. 2: unreadable. 3: authentic, but it does not show
    agreement, or the replay differs.
    """
    if not replay:
        _refuse({"--adapter": adapter, "--inputs": inputs, "--model": model}, "needs --replay")
    policy = trust.make_policy(key, pins, allow_exceptions, tsa_root, require)
    if path.name in _MEMBERS and all(path.with_name(name).is_file() for name in _MEMBERS):
        raise InputError(f"{path}: this is one member of a bundle; give the folder that it is in")
    if _is_receipt(path):
        from samebits.cli.receipt import verify_receipt

        given = {"--require": require, "--pins": pins, "--tsa-root": tsa_root, "--inputs": inputs}
        more = {"--allow-exceptions": allow_exceptions, "--report": report, "--grid": grid}
        _refuse({**given, **more}, "does not apply to a receipt")
        raise Exit(
            verify_receipt(
                path, policy.keys, replay=replay, model=model, device=adapter, as_json=as_json
            )
        )
    _refuse({"--model": model}, "does not apply to a bundle")
    if report:
        trust.check_page(report, [path, tsa_root, *(key or ()), *(pins or ())])

    for own in (name for name in key or () if Path(name).resolve().is_relative_to(path.resolve())):
        progress(f"warning: {own} came with the bundle, so it does not show who signed it")

    try:
        verification = verify_bundle(path, policy)
    except Rejected as error:
        if as_json:
            print(json.dumps(rejection_document(error), indent=2))
        if report and report.exists():
            progress(f"{report} is left as it was, and is not about this bundle")
        raise
    if replay:
        verification = _replayed(verification, inputs, adapter)
    if report:
        from samebits.evidence.report import render_report

        write_output(report, render_report(verification).encode())
        progress(f"wrote {report}")
    if as_json:
        print(json.dumps(summary_document(verification), indent=2))
    else:
        print_verification(verification, grid=grid)
    raise Exit(verification.exit_code)


def _refuse(options: Mapping[str, object], why: str) -> None:
    """An option that is ignored would leave its user believing that it was checked."""
    for name, value in options.items():
        if value is not None and value is not False:
            raise InputError(f"{name} {why}")


def _is_receipt(path: Path) -> bool:
    """A receipt is a JSON object. One that was put in a zip's place must not pass for a bundle."""
    if not path.is_file() or path.suffix.lower() == ".zip":
        return False
    with path.open("rb") as file:
        start = file.read(256)
    return start.decode(json.detect_encoding(start), "replace").lstrip().startswith("{")


def _replayed(verification: Verification, inputs: Path | None, adapter: str | None) -> Verification:
    from samebits.suite.replay import replay

    try:
        records = replay(verification.bundle, inputs=inputs, adapter=adapter)
    except SamebitsError as error:
        return with_failed_replay(verification, error)
    return with_replay(verification, records)
