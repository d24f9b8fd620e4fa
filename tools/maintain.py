"""The only commands that write pins/. Run them with the checkout's own Python; see docs/pins.md."""

import json
import subprocess
import sys
from pathlib import Path
from typing import Annotated

import typer

from samebits.atomic import write_atomically
from samebits.cases.builtin import builtin_cases
from samebits.errors import Refused, SamebitsError
from samebits.gate import pinning
from samebits.pins import Pins
from samebits.resources import ROOT
from samebits.terminal import printable, report_error
from samebits.version import VERSION

app = typer.Typer(help=__doc__, add_completion=False, pretty_exceptions_enable=False)


@app.command()
def repin() -> None:
    """Pin the WGSL sources and the built-in plans as they are now. Output pins never change."""
    print("\n".join(pinning.repin(ROOT, builtin_cases())) or "nothing changed")
    subprocess.run([sys.executable, "-m", "tools.declarations"], cwd=ROOT, check=True)


@app.command()
def release() -> None:
    """Keep the current plans' pins and the public names for good, under this version."""
    fixture = ROOT / "tests" / "releases" / f"{VERSION}.json"
    if fixture.exists():
        raise Refused(f"{VERSION} is already released; raise the version first")
    surface = subprocess.check_output([sys.executable, "-m", "tools.surface"], cwd=ROOT)
    pinning.release(ROOT, VERSION)
    document = {"edition": Pins().current.id, "surface": json.loads(surface)}
    write_atomically(fixture, (json.dumps(document, indent=1) + "\n").encode())
    print(f"pinned the release {VERSION}; commit {fixture.relative_to(ROOT)} with pins/")


@app.command()
def publish(
    name: Annotated[str, typer.Argument(help="The kind of hardware, such as nvidia-h100.")],
    bundle: Annotated[Path, typer.Argument(exists=True, dir_okay=False)],
    key: Annotated[Path, typer.Option(help="The signer's public key.")],
    replace: Annotated[bool, typer.Option(help="Replace the bundle of that name.")] = False,
) -> None:
    """Verify a bundle, copy it to results/published/NAME, and pin it and its key."""
    verification = pinning.publish(ROOT, name, bundle, key, replace=replace)
    print(printable(verification.headline))
    print(f"results/published/{name}/evidence.zip")


if __name__ == "__main__":
    try:
        app()
    except SamebitsError as error:
        sys.exit(report_error(error))
