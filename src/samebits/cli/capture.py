"""`samebits capture`."""

import shlex
import tempfile
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

from samebits.capture import running, suite
from samebits.capture.following import Follower, Pass
from samebits.cases.user.data import MAX_BUFFER_BYTES
from samebits.cases.user.writing import require_recording
from samebits.cli.harden import Arithmetic
from samebits.errors import Refused, explained
from samebits.terminal import printable, progress


def command(
    folder: Annotated[Path, Argument(metavar="FOLDER", help="Where the suite goes.")],
    program: Annotated[
        list[str], Argument(metavar="-- COMMAND...", help="Such as: python simulate.py")
    ],
    passes: Annotated[
        int, Option(min=1, metavar="N", help="Keep only each process's first N dispatches.")
    ] = 1000,
    harden: Annotated[
        Arithmetic | None, Option(help="Harden each case that can be, in this arithmetic.")
    ] = None,
) -> None:
    """Run a wgpu-py program, and write its compute passes as a suite.

    The suite has the final WGSL, the constants, the bindings and the buffers' first contents.
    Exits 1 if the program fails, or dispatches nothing that a suite can hold.
    """
    with explained():
        require_recording(folder)
        with tempfile.TemporaryDirectory(prefix="samebits-") as journals:
            code = running.run(program, Path(journals), passes)
            followers = list(map(Follower, running.journals(Path(journals))))
        cases = [case for follower in followers for case in _cases(follower)]
        if cases:
            _write(folder, cases, harden and harden.value)
    if code:
        kept = "the suite has its passes until then" if cases else "no suite was written"
        raise Refused(f"{program[0]} ended with the code {code}, and {kept}")
    if not cases:
        hint = "" if followers else ". Python must heed PYTHONPATH, so leave out -E, -I and -S"
        raise Refused(f"wgpu-py was given no compute pass that a suite can hold{hint}")


def _cases(follower: Follower) -> list[list[Pass]]:
    kept = []
    for case in suite.cases_of(follower.passes):
        if sum(x.size for x in {x for step in case for x in step.versions}) <= MAX_BUFFER_BYTES:
            kept.append(case)
            continue
        for name in filter(None, [step.label for step in case]):
            follower.left_out[
                f"`{name}`: its case has over {MAX_BUFFER_BYTES >> 30} GiB of buffers"
            ] += 1
    for cause, count in follower.left_out.items():
        progress(f"warning: left out {_counted(count)} of {cause}")
    if follower.cut_short:
        progress(f"warning: the capture stopped at {follower.cut_short}")
    return kept


def _write(folder: Path, cases: list[list[Pass]], harden: str | None) -> None:
    path, written = suite.write(folder, cases, harden)
    for case in written:
        kind = case.get("contract", "hardened" if harden else "integer")
        progress(f"{case['name']}: {_counted(len(case['passes']))}, {kind}")
    if not harden and any("contract" in case for case in written):
        progress("For the same bits everywhere, capture with `--harden soft`")
    print(printable(path))
    progress(f"Next: samebits check {shlex.quote(str(path))}")


def _counted(passes: int) -> str:
    return f"{passes} {'pass' if passes == 1 else 'passes'}"
