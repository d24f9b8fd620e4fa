"""The CPU reference on other instruction sets, under an emulator. See docs/other-cpus.md."""

import json
import subprocess
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import rfc8785

from samebits.adapter import Adapter
from samebits.errors import DeviceError
from samebits.pipeline.emulation.guests import GUESTS, SITE, prepare
from samebits.plan import Result

CPUS = tuple(GUESTS)

_HERE = Path(__file__).resolve().parent
_START_SECONDS = 300


def emulated_adapter(cpu: str) -> Adapter:
    """Starts the guest, fetching it if need be, and names it by what it says of itself."""
    (about,) = _run(cpu, [], _START_SECONDS)
    return Adapter(
        vendor="samebits",
        architecture=about["machine"],
        device=f"reference on {about['machine']}",
        description=about["software"],
        backend=GUESTS[cpu].emulator,
        index=0,
        substrate="emulated",
    )


def emulated_results(adapter: Adapter, cases: Sequence[str], seconds: float) -> dict[str, Result]:
    """What the reference gives there, for those of these built-in cases that have one."""
    _, *lines = _run(adapter.architecture, cases, seconds)
    return {
        line["case"]: Result(tuple(map(bytes.fromhex, line["outputs"])), *line["status"])
        for line in lines
    }


def _run(cpu: str, cases: Sequence[str], seconds: float) -> list[dict[str, Any]]:
    folder = prepare(cpu)
    imports = [folder / SITE, _HERE.parents[2], Path(rfc8785.__file__).parents[1]]
    arguments = json.dumps(list(map(str, imports))), json.dumps(cases)
    command = [*GUESTS[cpu].command(folder), _HERE / "inside.py", *arguments]
    try:
        done = subprocess.run(command, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        raise DeviceError(f"the emulated {cpu} gave no answer within {seconds:g} s") from error
    if done.returncode:
        said = " ".join(done.stderr.decode(errors="replace").split())[-400:]
        raise DeviceError(
            f"the emulated {cpu} exited with code {done.returncode}: {said}. "
            f"If {folder} is damaged, delete it to have it fetched again"
        )
    lines = [json.loads(line) for line in done.stdout.splitlines()]
    if (machine := lines[0]["machine"]) != cpu:
        raise DeviceError(f"the Python in {folder} runs on {machine}, not on {cpu}")
    return lines
