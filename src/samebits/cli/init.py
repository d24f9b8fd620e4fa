"""`samebits init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from samebits.cases.user.starter import WORKFLOW, write_starter
from samebits.cases.user.starter.source import requirement
from samebits.terminal import printable, progress


def command(
    folder: Annotated[
        Path, Argument(metavar="[FOLDER]", help="Your repository's root. Default: here.")
    ] = Path(),
) -> None:
    """Write a working suite, with its kernel, its pins and a CI workflow."""
    for path in write_starter(folder):
        print(printable(path))
    if not requirement():
        progress(
            f"warning: {folder / WORKFLOW} fails until you set SAMEBITS in it to a git URL or a "
            "wheel, since this copy of samebits came from no URL that CI can use"
        )
    progress(f"Next: samebits check {shlex.quote(str(folder / 'suite.yaml'))}")
