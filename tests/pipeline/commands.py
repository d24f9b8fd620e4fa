"""The real commands, each in a process of its own."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

from samebits.resources import ROOT

SAMEBITS = [sys.executable, "-m", "samebits"]
RUN = [*SAMEBITS, "run", "--config", "run.yaml"]
SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "1"]


def start(*command, cwd, **variables):
    return subprocess.Popen(
        list(map(str, command)),
        cwd=cwd,
        env=os.environ | {name: str(value) for name, value in variables.items()},
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        start_new_session=True,
    )


def finish(process, code=0):
    """Its stdout and stderr, once it has exited with `code`."""
    out, err = process.communicate()
    assert process.returncode == code, out + err
    return out, err


def run(*command, code=0, **options):
    return finish(start(*command, **options), code)


def last_line(out):
    return Path(out.splitlines()[-1])


def bundles(project):
    return sorted(project.glob("results/*/evidence.zip"))


def copy_checkout(folder):
    """All that a clone needs for the gate, a run or a build."""
    for name in ("config", "pins", "results/published", "schemas", "src", "wgsl", "workflow"):
        if (ROOT / name).exists():
            shutil.copytree(ROOT / name, folder / name)
    for name in (".gitignore", "LICENSE", "README.md", "Snakefile", "pyproject.toml"):
        shutil.copy(ROOT / name, folder)
    return folder
