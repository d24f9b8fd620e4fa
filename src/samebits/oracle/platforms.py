"""What an oracle is stored by: a device family, an operating system and a compiler."""

import platform
import re
import subprocess
import sys
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from samebits.plan import sha256_hex

# A virtual machine can hide vector extensions, and runtimes choose their kernels by them.
_VECTOR_EXTENSION = re.compile(r"avx|amx|fma|f16c|sse|asimd|sve|sme|bf16|i8mm")
_CPU_FIELDS = ("model name", "cpu family", "model", "CPU implementer", "CPU part")


@dataclass(frozen=True)
class Platform:
    family: str
    os: str
    compiler: str

    def __str__(self) -> str:
        return f"{self.family}; {self.os}; {self.compiler}"


def processor() -> str:
    """The CPU's model. On Apple silicon that also names the GPU and the Neural Engine."""
    if sys.platform == "darwin":
        command = ["sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(command, capture_output=True, text=True, check=True).stdout.strip()
    if sys.platform == "linux":
        return linux_processor(Path("/proc/cpuinfo").read_text())
    return platform.processor()


def linux_processor(cpuinfo: str) -> str:
    lines = (line.partition(":") for line in cpuinfo.splitlines())
    facts = sorted({(name.strip(), value.strip()) for name, _, value in lines})
    flags = {
        flag for name, value in facts if name in ("flags", "Features") for flag in value.split()
    }
    vectors = " ".join(sorted(filter(_VECTOR_EXTENSION.match, flags)))
    names = [
        value if name == "model name" else f"{name.split()[-1]} {value}"
        for wanted in _CPU_FIELDS
        for name, value in facts
        if name == wanted
    ]
    return ", ".join([*names, f"extensions {sha256_hex(vectors.encode())[:8]}"])


def operating_system() -> str:
    """On Linux, the distribution: its libraries matter, and a container's kernel is its host's."""
    with suppress(OSError):
        release = platform.freedesktop_os_release()["PRETTY_NAME"]
        return ", ".join([release, " ".join(platform.libc_ver()), platform.machine()])
    return platform.platform()
