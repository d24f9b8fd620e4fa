import platform

import pytest

from samebits.cpu import machine, routine

# By LLVM's names for a CPU and its further features.
_OLDER = {
    "x86_64": {"sse2": ("x86-64", []), "avx2": ("x86-64", ["+avx2", "+sse4.1", "+fma"])},
}.get(platform.machine(), {"neon": ("generic", [])})


@pytest.fixture(params=["host", *_OLDER])
def instruction_set(request, monkeypatch):
    """Has kernels compiled for this CPU, and then for each older one."""
    if request.param != "host":
        name, features = _OLDER[request.param]
        target = machine.target()._replace(cpu=name, features=frozenset(features))
        monkeypatch.setattr(machine, "target", lambda: target)


@pytest.fixture
def eager_threads(monkeypatch):
    """Shares even the least work among three threads."""
    monkeypatch.setattr(routine, "LEAST_SHARE", 1)
    monkeypatch.setenv("SAMEBITS_THREADS", "3")
