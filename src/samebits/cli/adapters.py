"""`samebits adapters`."""

import json
from contextlib import closing
from typing import Annotated, Any

from typer import Option

from samebits.adapter import Adapter
from samebits.errors import DeviceError
from samebits.evidence.format.records import Probe, adapter_document
from samebits.evidence.render.display import probe_lines
from samebits.runners.isolated import NO_ADAPTER, IsolatedRunner, list_adapters
from samebits.terminal import printable


def command(
    probe: Annotated[
        bool, Option("--probe", help="Also show how each one does float arithmetic.")
    ] = False,
    browser: Annotated[bool, Option(help="Include Chromium, where it is installed.")] = True,
    as_json: Annotated[bool, Option("--json", help="Print JSON.")] = False,
) -> None:
    """List what this machine can run on, best first. `--adapter` takes any part of a name."""
    if not (adapters := list_adapters(browser=browser)):
        raise DeviceError(NO_ADAPTER)
    probed = ((adapter, _probe(adapter) if probe else None) for adapter in adapters)
    if as_json:
        print(json.dumps([_document(*pair) for pair in probed], indent=2))
        return
    for adapter, seen in probed:
        lines = [f"key: {adapter.key}", f"features: {', '.join(adapter.features) or 'none'}"]
        if seen:
            lines += probe_lines(seen) if isinstance(seen, Probe) else [f"no probe: {seen}"]
        print(printable(f"{adapter.name} ({adapter.substrate})"))
        print(*(f"  {printable(line)}" for line in lines), sep="\n", flush=True)


def _probe(adapter: Adapter) -> Probe | DeviceError:
    from samebits.pipeline.probe import probe

    with closing(IsolatedRunner(adapter)) as runner:
        try:
            return probe(runner)
        except DeviceError as error:
            return error


def _document(adapter: Adapter, seen: Probe | DeviceError | None) -> dict[str, Any]:
    document = {"name": adapter.name, "key": adapter.key, "substrate": adapter.substrate}
    document |= adapter_document(adapter)
    if isinstance(seen, Probe):
        return {**document, "probe": seen.document()}
    return {**document, "probe": None, "reason": str(seen)} if seen else document
