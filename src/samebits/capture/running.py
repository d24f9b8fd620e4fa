"""Runs a command with the hook in each of its Pythons, and reads the journals that they leave."""

import json
import os
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from pathlib import Path

from samebits.capture import hook
from samebits.capture.hook import Event


def run(command: Sequence[str], folder: Path, passes: int) -> int | None:
    """Its exit code, or None if Ctrl-C stopped it. `folder` is empty, and takes the journals."""
    shutil.copyfile(hook.__file__, folder / "sitecustomize.py")
    path = os.pathsep.join(filter(None, [str(folder), os.environ.get("PYTHONPATH")]))
    added = {"PYTHONPATH": path, hook.FOLDER: str(folder), hook.PASSES: str(passes)}
    with subprocess.Popen(command, env=os.environ | added) as process:
        try:
            return process.wait()
        except KeyboardInterrupt:
            # The terminal has told the program too.
            try:
                process.wait(5)
            except (subprocess.TimeoutExpired, KeyboardInterrupt):
                process.kill()
            return None


def journals(folder: Path) -> Iterator[Iterator[Event]]:
    """The events of each process, from the first that started."""
    return map(_events, sorted(folder.glob("*.journal")))


def _events(path: Path) -> Iterator[Event]:
    """A last one that was cut short is dropped."""
    with path.open("rb") as file:
        while (line := file.readline()).endswith(b"\n"):
            event = json.loads(line)
            if len(data := file.read(event["length"])) == event["length"]:
                yield event | {"data": data}
