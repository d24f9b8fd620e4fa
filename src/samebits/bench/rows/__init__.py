"""What is measured. Each module here has `rows`."""

import pkgutil
from collections.abc import Sequence
from fnmatch import fnmatchcase
from importlib import import_module

from samebits.bench.work import Row
from samebits.errors import InputError

ROWS: tuple[Row, ...] = tuple(
    row
    for module in pkgutil.iter_modules(__path__, f"{__name__}.")
    for row in import_module(module.name).rows()
)


def select(patterns: Sequence[str]) -> list[Row]:
    """The rows whose name or group fits any of the shell patterns, or all if there are none."""

    def fits(row: Row, pattern: str) -> bool:
        return fnmatchcase(row.name, pattern) or row.group == pattern

    for pattern in patterns:
        if not any(fits(row, pattern) for row in ROWS):
            raise InputError(f"no row or group matches {pattern!r}: `--list` shows them")
    return [row for row in ROWS if not patterns or any(fits(row, p) for p in patterns)]
