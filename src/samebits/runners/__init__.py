"""Runners turn a plan into bytes, and know no kernel."""

from collections.abc import Iterable
from typing import Protocol

from samebits.plan import Plan


class Runner(Protocol):
    def run(self, plan: Plan, read: Iterable[str]) -> dict[str, bytes]:
        """Runs the plan on fresh buffers and returns the last contents of those named in `read`.

        Raises `Unsupported`, `CompileError` or another `DeviceError`.
        """
        ...
