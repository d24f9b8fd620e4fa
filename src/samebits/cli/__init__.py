"""The `samebits` command.

Each command is a module here, imported only when it is asked for. It defines `command`: a function
that typer can call, or a `typer.Typer` if it has commands of its own. It ends in failure by raising
a `SamebitsError`, or `typer.Exit` where it has already said why. A module may also define
`rewrite`, which is given the arguments first, for a form that typer cannot parse.
"""

import codecs
import io
import sys
from collections.abc import Callable, Sequence
from importlib import import_module
from typing import Annotated, NoReturn

import typer

from samebits.errors import SamebitsError, explained
from samebits.terminal import flushed, report_error

COMMANDS = {
    "run": "Run suites on every adapter, and sign the evidence.",
    "gate": "Check the pins and the references on the CPU. Needs no GPU and no key.",
    "init": "Write a working suite for a kernel of your own, with a CI workflow.",
    "capture": "Write a suite from what a wgpu-py program dispatches.",
    "check": "Run your kernels by the WGSL specification, and compare their pins.",
    "pin": "Check your kernels, and record what they give.",
    "harden": "Rewrite a float shader so that it gives the same bits everywhere.",
    "adapters": "List what this machine can run on.",
    "verify": "Check a bundle or a receipt, and replay it here.",
    "compare": "Verify many bundles, and show them in one grid.",
    "lab": "Run the suite, and verify bundles, in a browser.",
    "bench": "Time the library beside torch or NumPy, and check the bits.",
    "generate": "Run a language model, with a receipt that anyone can replay.",
    "infer": "Run an ONNX model, with a receipt that anyone can replay.",
    "serve": "Serve a language model with OpenAI's API: one answer for one request.",
    "oracle": "Pin what an opaque accelerator gives for an ONNX model, by device family.",
}


def main(arguments: Sequence[str] | None = None) -> NoReturn:
    """Runs the command line, and exits with its code."""
    words = list(sys.argv[1:] if arguments is None else arguments)
    _print_any_text()
    try:
        with explained(), flushed():
            if words and words[0] in COMMANDS:
                module = import_module(f"{__name__}.{words[0]}")
                rest = getattr(module, "rewrite", list)(words[1:])
                _app_of(module.command)(rest, prog_name=f"samebits {words[0]}")
            else:
                _overview()(words, prog_name="samebits")
    except SamebitsError as error:
        sys.exit(report_error(error))
    sys.exit(0)


def _print_any_text() -> None:
    """Stdout is not UTF-8 in the C locale, or in a pipe on Windows."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    elif sys.stdout.errors == "surrogateescape":
        codecs.register_error(__name__, _bytes_or_escape)
        sys.stdout.reconfigure(errors=__name__)


def _bytes_or_escape(error: UnicodeError) -> tuple[str | bytes, int]:
    """A path's own bytes go out as they came, since a script may open the path that is printed."""
    assert isinstance(error, UnicodeEncodeError)
    character = error.object[error.start]
    errors = "surrogateescape" if "\udc80" <= character <= "\udcff" else "backslashreplace"
    return character.encode("ascii", errors), error.start + 1


def _new_app() -> typer.Typer:
    return typer.Typer(
        add_completion=False,
        pretty_exceptions_enable=False,
        rich_markup_mode=None,
        context_settings={"help_option_names": ["-h", "--help"]},
    )


def _app_of(command: Callable[..., object]) -> typer.Typer:
    app = _new_app()
    if isinstance(command, typer.Typer):
        app.add_typer(command)
        app.info.help, app.info.no_args_is_help = command.info.help, True
    else:
        app.command()(command)
    return app


def _overview() -> typer.Typer:
    """The top level, which lists the commands without importing them."""
    app = _new_app()

    @app.callback(no_args_is_help=True)
    def samebits(
        version: Annotated[
            bool, typer.Option("--version", callback=_print_version, help="Print the version.")
        ] = False,
    ) -> None:
        """Run a GPU computation anywhere, get the same bytes, and sign the evidence."""

    for name, summary in COMMANDS.items():
        app.command(name, short_help=summary)(lambda: None)
    return app


def _print_version(asked: bool) -> None:
    if asked:
        from samebits.version import VERSION

        print(f"samebits {VERSION}")
        raise typer.Exit
