"""`samebits pin`."""

from typing import Annotated

from typer import Option

from samebits.cases.user.checking import Checked
from samebits.cases.user.pinning import pin_suite
from samebits.cli.check import SuitePath, show
from samebits.pins import CasePin
from samebits.terminal import printable


def command(
    suite: SuitePath,
    adapter: Annotated[
        str | None,
        Option(metavar="TEXT", help="The adapter that pins a `pinned` case with no `expect`."),
    ] = None,
) -> None:
    """Check your kernels, and record what they give. The last line is the pins file's path."""
    print(printable(pin_suite(suite, adapter=adapter, report=_show)))


def _show(checked: Checked, before: CasePin | None) -> None:
    if before is None:
        show(checked, "new pin")
    elif before.output and before.output != checked.pin.output:
        show(checked, f"output changed from {before.output.sha256[:16]}")
    else:
        show(checked, "unchanged" if before == checked.pin else "plan changed")
