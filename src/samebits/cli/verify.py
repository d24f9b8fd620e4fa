"""`samebits verify`: checks a bundle or a receipt, and can run it again here."""

import gc
import json
from pathlib import Path
from typing import Annotated, TypeVar

from typer import Argument, Exit, Option

from samebits.cli import trust
from samebits.errors import InputError
from samebits.verdicts.api import verify
from samebits.verdicts.verdict import NotVerified

_Value = TypeVar("_Value")


def command(
    path: Annotated[
        Path, Argument(metavar="BUNDLE", help="A bundle's zip or folder, a receipt, or a log.")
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
        list[str] | None,
        Option("--adapter", "--device", metavar="TEXT", help="Replay on an adapter so named."),
    ] = None,
    inputs: Annotated[
        list[Path] | None,
        Option(metavar="PATH", help="Replay with this .npz file, or a folder of withheld data."),
    ] = None,
    outputs: Annotated[
        list[Path] | None,
        Option(metavar="FILE", help="Hold these outputs of a model to its receipt."),
    ] = None,
    model: Annotated[
        list[str] | None, Option(metavar="NAME", help="Replay with this copy of its model.")
    ] = None,
    steps: Annotated[
        list[str] | None,
        Option(metavar="A:B", help="Replay a log's steps from A to B, both included."),
    ] = None,
    sample: Annotated[
        int | None, Option(metavar="N", help="Replay N of a log's stretches, picked at random.")
    ] = None,
    timeout: Annotated[
        float | None, Option(metavar="SECONDS", help="For one step of a log. Default: 600.")
    ] = None,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report.")] = None,
    grid: Annotated[bool, Option("--grid", help="Print every case on every adapter.")] = False,
    as_json: trust.AsJson = False,
) -> None:
    """Check who signed a bundle, that it is whole, and that it shows agreement.

    Exit 0: verified. 1: altered or untrusted. 2: unreadable. 3: authentic, but it does not show
    agreement, or the replay differs.
    """
    # Reading a bundle makes many objects and no cycles, so searching for them often is time lost.
    gc.set_threshold(20_000)
    paths = trust.expanded([path])
    if len(paths) > 1:
        raise InputError(f"{path} matches {len(paths)} files; `samebits compare` takes many")
    verdict = verify(
        paths[0],
        key=trust.expanded(key),
        require=require or (),
        pins=trust.expanded(pins),
        allow_exceptions=allow_exceptions,
        tsa_root=tsa_root,
        replay=replay,
        adapter=_sole("--device or --adapter", adapter),
        inputs=_sole("--inputs", inputs),
        outputs=_sole("--outputs", outputs),
        model=_sole("--model", model),
        steps=_sole("--steps", steps),
        sample=sample,
        timeout=timeout,
        report=report,
        grid=grid,
        check=False,
    )
    if as_json:
        print(json.dumps(verdict.document, indent=2))
    if verdict.signer is None:
        raise NotVerified(verdict)
    if not as_json:
        print(verdict)
    raise Exit(verdict.exit_code)


def _sole(flag: str, values: list[_Value] | None) -> _Value | None:
    """Left to itself, typer keeps the last, and a pass would seem to be of them all."""
    if values and len(set(values)) > 1:
        raise InputError(
            f"{flag} is given {len(values)} times, and takes one; verify once for each"
        )
    return values[0] if values else None
