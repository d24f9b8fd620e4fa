"""Text for a terminal: results go to stdout, progress and errors to stderr."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TextIO

from samebits.errors import SamebitsError


def printable(text: object, *, lines: bool = False) -> str:
    """`text` with escape codes and other invisible characters spelt out, such as `\\x1b`.

    Line ends are spelt out too, so that a name cannot forge a line of output, unless `lines` is
    set. Rich reads markup in a string, so give it `rich.text.Text(printable(...))`.
    """
    return "".join(
        c if c.isprintable() or (lines and c == "\n") else c.encode("unicode_escape").decode()
        for c in str(text)
    )


def progress(text: str) -> None:
    """Writes one line to stderr."""
    _tell(printable(text))


def report_error(error: SamebitsError) -> int:
    """Writes the error to stderr, any further lines indented, and returns its exit code."""
    message = printable(error, lines=True).replace("\n", "\n  ")
    _tell(f"error: {message}")
    return error.exit_code


@contextmanager
def flushed() -> Iterator[None]:
    """For a whole command. Raises if stdout cannot take its results, as on a full disk.

    Python would find that out only as it exits, with a traceback and an exit code of its own.
    """
    try:
        yield
    finally:
        try:
            if sys.stdout:
                sys.stdout.flush()
        except OSError as error:
            _discard(sys.stdout)
            raise OSError(error.errno, error.strerror, "standard output") from error


def _tell(line: str) -> None:
    """In one piece, since several processes may share stderr. No work is lost if it is full."""
    try:
        if sys.stderr:
            sys.stderr.write(f"{line}\n")
            sys.stderr.flush()
    except OSError:
        _discard(sys.stderr)


def _discard(stream: TextIO) -> None:
    with suppress(OSError), Path(os.devnull).open("wb") as nowhere:
        os.dup2(nowhere.fileno(), stream.fileno())
