"""Times the gate and the default run as whole commands, with the drivers' shader caches empty.

python benchmarks/pipeline.py
"""

import os
import subprocess
import sys
import tempfile
import time
from contextlib import suppress

import psutil

from samebits.resources import ROOT

SNAKEMAKE = [sys.executable, "-m", "snakemake", "--cores", "1"]
COMMANDS = {
    "snakemake --version": ["--version"],
    "the gate": ["gate"],
    "the run, without Chromium": ["--config", "browser=false"],
    "the run": [],
}


def measure(arguments: list[str]) -> tuple[float, float]:
    """Wall and CPU seconds. CPU time is sampled, since no parent waits for Chromium's processes."""
    used = {}
    with tempfile.TemporaryDirectory() as folder:
        start = time.perf_counter()
        process = psutil.Popen(
            [*SNAKEMAKE, "--snakefile", ROOT / "Snakefile", *arguments],
            cwd=folder,
            env=os.environ | {"XDG_CACHE_HOME": folder, "XDG_CONFIG_HOME": folder},
            stdout=subprocess.DEVNULL,
            stderr=subprocess.DEVNULL,
        )
        while process.poll() is None:
            for each in [process, *process.children(recursive=True)]:
                with suppress(psutil.NoSuchProcess):
                    used[each] = sum(each.cpu_times()[:2])
            time.sleep(0.1)
        if process.returncode:
            sys.exit(f"snakemake {' '.join(arguments)} exited with {process.returncode}")
        return time.perf_counter() - start, sum(used.values())


if __name__ == "__main__":
    print(f"{os.cpu_count()} cores, load {os.getloadavg()[0]:.1f}")
    for name, arguments in COMMANDS.items():
        wall, cpu = measure(arguments)
        print(f"{name:<28}{wall:6.1f} s{cpu:8.1f} s of CPU", flush=True)
