"""`samebits init`."""

import shlex
from pathlib import Path
from typing import Annotated

from typer import Argument

from samebits.suite.user.starter import write_starter
from samebits.terminal import printable, progress


def command(
    folder: Annotated[
        Path, Argument(metavar="[FOLDER]", help="Your repository's root. Default: here.")
    ] = Path(),
) -> None:
    """Write a working suite, with its kernel, its pins and a CI workflow."""
    for path in write_starter(folder):
        print(printable(path))
    progress(f"Next: samebits check {shlex.quote(str(folder / 'suite.yaml'))}")
