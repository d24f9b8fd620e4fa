"""`samebits oracle`: records and checks what an opaque accelerator gives for an ONNX model."""

import json
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated

from typer import Argument, Exit, Option, Typer

from samebits.errors import InputError
from samebits.evidence.format.oracles import OracleRecord
from samebits.oracle.checking import (
    DEFAULT_SECONDS,
    check_oracle,
    oracle_records,
    record_oracle,
)
from samebits.oracle.providers import Provider
from samebits.oracle.store import Store
from samebits.terminal import printable, progress

command = Typer(help="Pin what an opaque accelerator gives for a model, by device family.")

_PROVIDER = Option(metavar="NAME", help="An execution provider: cpu, coreml, openvino, webgpu...")
_Model = Annotated[Path, Argument(metavar="MODEL.onnx", help="Its oracles are kept beside it.")]
_Options = Annotated[
    list[str] | None, Option(metavar="KEY=VALUE", help="An option of the provider. Repeatable.")
]
_Inputs = Annotated[
    Path | None, Option(metavar="FILE.npz", help="The inputs, by name. Default: seeded values.")
]
_Timeout = Annotated[
    float, Option(metavar="SECONDS", min=0.001, max=86400, help="The time limit for a session.")
]
_Json = Annotated[bool, Option("--json", help="Print the records as JSON.")]

_VERDICTS = {"pass": "PASS", "fail": "FAIL", "skip": "NO ORACLE"}


@command.command()
def record(
    model: _Model,
    provider: Annotated[str, _PROVIDER],
    option: _Options = None,
    inputs: _Inputs = None,
    replace: Annotated[
        bool, Option("--replace", help="Overwrite an oracle that has another digest or inputs.")
    ] = False,
    timeout: _Timeout = DEFAULT_SECONDS,
    as_json: _Json = False,
) -> None:
    """Store the digest of a model's output.

    It must be stable, and the provider must have run every node.
    """
    chosen = _provider(provider, option or [])
    made = record_oracle(model, chosen, inputs, overwrite=replace, seconds=timeout)
    recorded = made.outcome == "pass"
    print(_json([made]) if as_json else _text("RECORDED" if recorded else "REFUSED", made))
    if not recorded:
        raise Exit(1)
    progress(f"wrote {Store(model).path}")


@command.command()
def check(
    model: _Model,
    provider: Annotated[str | None, _PROVIDER] = None,
    option: _Options = None,
    inputs: _Inputs = None,
    timeout: _Timeout = DEFAULT_SECONDS,
    as_json: _Json = False,
) -> None:
    """Hold a model to the oracles of this machine's family.

    It checks every stored case, or the one that --provider, --option and --inputs describe.
    Exits 0 if all pass, 1 if any fails, and else 3: some case has no oracle here, or was not run.
    """
    if provider:
        records = [check_oracle(model, _provider(provider, option or []), inputs, seconds=timeout)]
        if len(Store(model).read()) > 1:
            progress("checked one case; without --provider, every stored case is checked")
    elif option or inputs:
        raise InputError("--option and --inputs describe one case, so they need --provider")
    else:
        records = oracle_records(model, seconds=timeout)
    texts = (_text(_VERDICTS[record.outcome], record) for record in records)
    print(_json(records) if as_json else "\n\n".join(texts))
    outcomes = {record.outcome for record in records}
    raise Exit(1 if "fail" in outcomes else 3 if "skip" in outcomes else 0)


def _provider(name: str, pairs: Sequence[str]) -> Provider:
    options: dict[str, str] = {}
    for pair in pairs:
        key, equals, value = pair.partition("=")
        if not (key and equals) or key in options:
            raise InputError(f"--option {pair}: give each option once, as KEY=VALUE")
        options[key] = value
    return Provider(name, options)


def _json(records: Sequence[OracleRecord]) -> str:
    return json.dumps([record.document() for record in records], indent=2)


def _text(verdict: str, record: OracleRecord) -> str:
    lines = [f"{verdict}: {record.kernel}"]
    lines += [f"  {name:<10} {fact}" for name, fact in _facts(record) if fact]
    return "\n".join(map(printable, lines))


def _facts(record: OracleRecord) -> Iterator[tuple[str, object]]:
    details = record.details
    yield "reason", record.reason and record.reason.removeprefix("no oracle: ")
    yield from ((name, getattr(record, name)) for name in ("precision", "family", "os", "compiler"))
    if details:
        yield "engagement", f"it ran {details['nodesOnProvider']} of {details['nodes']} nodes"
        yield "output", _timed(record.output_sha256 or "unstable", details["microseconds"])
    if "cpuSha256" in details:
        timed = _timed(details["cpuSha256"], details["cpuMicroseconds"])
        yield "on the CPU", f"{timed}  {details['cpuProvider']}"
    if record.expected_sha256 != record.output_sha256:
        yield "oracle", record.expected_sha256


def _timed(digest: object, microseconds: str | int) -> str:
    return f"{digest:<64}  {int(microseconds) / 1000:.3f} ms"
