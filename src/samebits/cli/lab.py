"""`samebits lab`: the suite and the verifier, as pages that run in a browser."""

import webbrowser
from contextlib import suppress
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.errors import InputError
from samebits.lab.server import LabServer
from samebits.lab.site import LARGE_PAGE, build_site, export_site
from samebits.pipeline.prepare import load_suites
from samebits.pipeline.settings import BUILTIN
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
    loaded = load_suites(suites or [BUILTIN])
    for name in (name for suite in loaded for name in suite.files):
        progress(f"embedding {name}")
    site = build_site(loaded)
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
