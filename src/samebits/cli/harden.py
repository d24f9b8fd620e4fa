"""`samebits harden`."""

import sys
from enum import StrEnum
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.atomic import write_atomically
from samebits.errors import InputError
from samebits.kernels.assembly import assemble
from samebits.terminal import printable, progress
from samebits.wgsl import Rejected
from samebits.wgsl.hardening import harden
from samebits.wgsl.interface import entry_points


class Arithmetic(StrEnum):
    soft = "soft"
    auto = "auto"


def command(
    shader: Annotated[Path, Argument(metavar="IN.wgsl", help="A compute shader.")],
    output: Annotated[
        Path | None,
        Option("--output", "-o", metavar="OUT.wgsl", help="Where to write it, in place of stdout."),
    ] = None,
    arithmetic: Annotated[
        Arithmetic,
        Option(
            help="`soft` holds on any adapter. `auto` is quicker, and holds where it is tested."
        ),
    ] = Arithmetic.soft,
    entry: Annotated[
        list[str] | None,
        Option(metavar="NAME", help="Refuse only if this entry point cannot be hardened."),
    ] = None,
) -> None:
    """Rewrite a shader so that its floats give the same bits on every adapter.

    It keeps its entry points, bindings and layouts. Exits 1 for what cannot be hardened. Races and
    stray indices depend on the inputs: look for those with `samebits check`.
    """
    module = assemble(shader, str(shader))
    sources = {Path(file) for file, _ in module.origins}
    if output and output.exists() and any(f.exists() and f.samefile(output) for f in sources):
        raise InputError(f"{output}: this is a source of the shader; name another file with -o")
    try:
        text = harden(module, arithmetic.value, entry or None).source
    except Rejected as error:
        if not entry and error.findings[0].kind != "invalid" and len(entry_points(module)) > 1:
            progress("note: `--entry NAME` requires only that entry point to be hardened")
        raise
    if output:
        write_atomically(output, text.encode())
    elif sys.stdout.isatty():
        print(printable(text.expandtabs(2), lines=True), end="")
    else:  # WGSL is UTF-8, whatever a pipe's encoding is.
        sys.stdout.buffer.write(text.encode())
