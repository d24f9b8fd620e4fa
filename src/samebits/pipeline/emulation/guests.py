"""A Python with NumPy for each other CPU: how it is fetched, and how it is started."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path

from samebits.errors import InputError
from samebits.terminal import progress

# It names the folders in the cache. Raise it with any change to what is fetched.
_LAYOUT = 1

_ARM_NUMPY = "2.4.6"
_PYODIDE = "314.0.7"
_PYODIDE_NUMPY = ("2.6.0rc1", "3.14", "pyemscripten_2026_0_wasm32")

# Where `fetch` leaves the guest's NumPy, in its folder.
SITE = "site"


@dataclass(frozen=True)
class Guest:
    """`program` is the emulator's name on the PATH, and its Debian package."""

    emulator: str
    program: tuple[str, str]
    fetch: Callable[[Path], None]
    arguments: Callable[[Path], list[str | Path]]

    def command(self, folder: Path) -> list[str | Path]:
        """What starts Python in the guest, short of the script and its arguments."""
        return [self.program[0], *self.arguments(folder)]


def prepare(name: str) -> Path:
    """The folder of the guest of that name. It is fetched, whole or not at all, on first use."""
    if name not in GUESTS:
        raise InputError(f"there is no emulated CPU {name!r}: choose {' or '.join(GUESTS)}")
    guest = GUESTS[name]
    program, package = guest.program
    if not shutil.which(program):
        raise InputError(f"the emulated CPU {name} needs {program}: install Debian's {package}")
    cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache").absolute()
    folder = cache / "samebits" / f"{name}-{_LAYOUT}"
    if not folder.exists():
        progress(f"fetching Python and NumPy for {name} into {folder}")
        folder.parent.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=folder.parent) as scratch:
            (partial := Path(scratch) / name).mkdir()
            guest.fetch(partial)
            try:
                partial.rename(folder)
            except OSError:
                if not folder.exists():  # Else another run was sooner.
                    raise
    return folder


def _fetch_aarch64(folder: Path) -> None:
    """Unpacks Debian's arm64 packages. apt works on lists of its own, so it needs no root."""
    lists, cache, root = folder.parent / "lists", folder.parent / "cache", folder / "root"
    for partial in (lists / "partial", cache / "archives" / "partial"):
        partial.mkdir(parents=True)
    settings = {
        "APT::Architecture": "arm64",
        "APT::Architectures": "arm64",
        "Debug::NoLocking": "true",
        "Dir::Cache": cache,
        "Dir::State::Lists": lists,
        "Dir::State::status": os.devnull,
    }
    apt = ["apt-get", "-qq", *(f"-o{key}={value}" for key, value in settings.items())]
    _call(*apt, "update")
    _call(*apt, "install", "--download-only", "--no-install-recommends", "python3", "libstdc++6")
    for package in (cache / "archives").glob("*.deb"):
        _call("dpkg-deb", "--extract", package, root)
    if not (root / "lib").exists():
        (root / "lib").symlink_to("usr/lib")
    version = (root / "usr/bin/python3").resolve().name.removeprefix("python")
    _fetch_numpy(folder, _ARM_NUMPY, version, "manylinux_2_28_aarch64")


def _start_aarch64(folder: Path) -> list[str | Path]:
    root, unset = folder / "root", ["-U", "LD_LIBRARY_PATH", "-U", "LD_PRELOAD"]
    isolated = ["-I", "-S", f"-Xpycache_prefix={folder / 'pyc'}"]
    return ["-L", root, *unset, root / "usr/bin/python3", *isolated]


def _fetch_wasm32(folder: Path) -> None:
    options = [f"--prefix={folder}", "--ignore-scripts", "--no-audit"]
    _call("npm", "install", *options, f"pyodide@{_PYODIDE}")
    _fetch_numpy(folder, *_PYODIDE_NUMPY)


def _start_wasm32(folder: Path) -> list[str | Path]:
    return [Path(__file__).with_name("pyodide.mjs"), folder / "node_modules/pyodide/pyodide.mjs"]


def _fetch_numpy(folder: Path, numpy: str, python: str, platform: str) -> None:
    pip = [sys.executable, "-m", "pip"] if find_spec("pip") else ["pip"]
    wheel = [f"--python-version={python}", f"--platform={platform}", "--only-binary=:all:"]
    elsewhere = ["--ignore-requires-python", "--no-compile", f"--target={folder / SITE}"]
    _call(*pip, "install", *wheel, *elsewhere, f"numpy=={numpy}")


def _call(*command: str | Path) -> None:
    if not shutil.which(command[0]):
        raise InputError(f"an emulated CPU is fetched with {command[0]}, which is not installed")
    done = subprocess.run(command, capture_output=True, text=True, errors="replace")
    if done.returncode:
        said = done.stderr.strip()[-600:]
        raise InputError(f"an emulated CPU could not be fetched, as {command[0]} failed:\n{said}")


# By the name that `platform.machine()` gives in each.
GUESTS = {
    "aarch64": Guest(
        "qemu-user",
        ("qemu-aarch64", "qemu-user"),
        _fetch_aarch64,
        _start_aarch64,
    ),
    "wasm32": Guest(
        "Pyodide on Node.js",
        ("node", "nodejs"),
        _fetch_wasm32,
        _start_wasm32,
    ),
}
