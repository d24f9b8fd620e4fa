"""The other tests of the compiled CPU, in a Python for aarch64 under qemu, with its own LLVM."""

import subprocess
import sys
from importlib.metadata import version
from pathlib import Path

import pytest

from samebits.pipeline.emulation.guests import GUESTS, SITE, prepare
from samebits.resources import ROOT

_INSIDE = """
import os, platform, sys
sys.path += sys.argv[1].split(os.pathsep)
assert platform.machine() == "aarch64"
import pytest
sys.exit(pytest.main(sys.argv[2:]))
"""


@pytest.mark.emulated
def test_the_compiled_cpu_gives_the_references_bits_on_aarch64(tmp_path):
    folder = prepare("aarch64")
    python = (folder / "root/usr/bin/python3").resolve().name.removeprefix("python")
    wheel = [f"--python-version={python}", "--only-binary=:all:", f"--target={tmp_path}"]
    wheel += [f"--platform=manylinux{tag}_aarch64" for tag in ("2014", "_2_28")]
    pip = [sys.executable, "-m", "pip", "install", "--quiet", "--no-compile"]
    subprocess.run([*pip, *wheel, f"llvmlite=={version('llvmlite')}"], check=True)
    # The guest's own packages come first. pytest is pure Python, so the host's serves.
    imports = [folder / SITE, tmp_path, ROOT / "src", Path(pytest.__file__).parents[1]]
    tests = ["tests/cpu/test_bits.py", "tests/cpu/test_elementwise.py", "-k", "not neon"]
    options = ["-q", "-x", "--assert=plain", "--disable-plugin-autoload", "-pno:cacheprovider"]
    guest = [*GUESTS["aarch64"].command(folder), "-c", _INSIDE, ":".join(map(str, imports))]
    subprocess.run([*guest, *tests, *options], cwd=ROOT, check=True, timeout=1200)
