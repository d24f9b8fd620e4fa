"""Text for a terminal: results go to stdout, progress and errors to stderr."""

import sys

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
    """Writes one line to stderr, in one piece, since several processes may share it."""
    sys.stderr.write(f"{printable(text)}\n")
    sys.stderr.flush()


def report_error(error: SamebitsError) -> int:
    """Writes the error to stderr, any further lines indented, and returns its exit code."""
    message = printable(error, lines=True).replace("\n", "\n  ")
    print(f"error: {message}", file=sys.stderr)
    return error.exit_code
