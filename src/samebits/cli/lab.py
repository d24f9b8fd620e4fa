"""`samebits lab`: the suite and the verifier, as pages that run in a browser."""

import webbrowser
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.errors import InputError
from samebits.lab.server import LabServer
from samebits.lab.site import LARGE_PAGE, build_site, export_site
from samebits.suite.case import Suite
from samebits.suite.prepare import load_suites
from samebits.suite.settings import BUILTIN
from samebits.terminal import printable, progress


def command(
    suites: Annotated[
        list[str] | None,
        Argument(metavar="[SUITE]...", help="Your suites' YAML files, or `builtin` (the default)."),
    ] = None,
    export: Annotated[
        Path | None, Option(metavar="DIR", help="Write index.html and verify.html here, and stop.")
    ] = None,
    port: Annotated[
        int, Option(min=0, max=65535, metavar="N", help="Serve on this port. 0 is any free one.")
    ] = 0,
    show: Annotated[bool, Option("--open", help="Open the lab in your browser.")] = False,
) -> None:
    """Serve a page on loopback that runs the suites on a browser's GPU, and prints its address.

    Beside it is verify.html, which checks and replays a bundle with nothing installed.
    """
    if export and (port or show):
        raise InputError("--export serves nothing, so it takes neither --port nor --open")
    names = suites or [BUILTIN]
    loaded = load_suites(names)
    for name in (name for suite in loaded for name in suite.files):
        progress(f"embedding {name}")
    answers = [a for pair in zip(names, loaded, strict=True) for a in _answers(*pair)]
    site = build_site(loaded, answers)
    if (size := len(site["index.html"])) > LARGE_PAGE:
        progress(
            f"warning: with its inputs, the lab's page has {size >> 20} MiB. A browser needs "
            "several times that in memory, so a phone may not open it"
        )
    if export:
        export_site(site, export)
        print(*(printable(export / name) for name in site), sep="\n")
        return
    with LabServer(site, port) as server, suppress(KeyboardInterrupt):
        print(server.url, flush=True)
        progress(f"the verifier is at {server.url}verify.html; Ctrl-C stops")
        if show:
            webbrowser.open(server.url)
        server.serve_forever()


def _answers(name: str, suite: Suite) -> Iterator[bytes]:
    """The `expect` of each `pinned` case. A checked suite keeps only its hash."""
    from samebits.suite.user.loading import UserCase, load_suite

    pins = suite.pins.cases.values()
    if name == BUILTIN or not any(p.contract == "pinned" and not p.pinned_by for p in pins):
        return
    for case in load_suite(Path(name).expanduser()).cases.values():
        if isinstance(case, UserCase) and case.contract == "pinned" and all(case.expected):
            yield b"".join(expected.data for expected in case.expected if expected)
