"""`samebits check`."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.cases.user.checking import Checked, check_suite
from samebits.terminal import printable

SuitePath = Annotated[
    Path, Argument(metavar="SUITE", help="A suite's YAML file, or the folder of a suite.yaml.")
]


def command(
    suite: SuitePath,
    locked: Annotated[bool, Option("--locked", help="Refuse a case that has no pin.")] = False,
) -> None:
    """Run your kernels by the WGSL specification, with no GPU, and compare their pins.

    Prints each case's output SHA-256. Exits 1 for a kernel that adapters may run differently, and
    for a broken pin.
    """
    check_suite(
        suite,
        locked=locked,
        report=lambda case: show(case, "matches its pin" if case.recorded else "no pin yet"),
    )


def show(checked: Checked, state: str) -> None:
    """One line: the hash, the case, what the hash rests on, and the state of its pin."""
    pin = checked.pin
    search = "searched for races" if checked.searched else "not interpreted"
    search = "has a hazard" if checked.hazardous else search
    if checked.result:
        basis = f"{pin.contract}, {'hardened, ' * bool(checked.case.written)}interpreted"
    elif checked.case.model:
        basis = f"{pin.contract}, a model, from the CPU"
    elif pin.output:
        origin = "an adapter" if pin.pinned_by else "`expect`"
        basis = f"{pin.contract}, {search}, from {origin}"
    else:
        basis = f"{pin.contract}, {search}"
    digest = pin.output.sha256 if pin.output else "-"
    print(f"{digest:<64}  {printable(checked.name)}  ({basis}; {state})", flush=True)
