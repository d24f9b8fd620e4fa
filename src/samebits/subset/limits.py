"""The limits of size and nesting that keep the cost of any input bounded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

MAX_SOURCE_CHARACTERS = 2**21

# Statements and expressions inside one another. Each operator of `a + b + c` is one level.
MAX_NESTING = 1000

_PYTHON_FRAMES = 20 * MAX_NESTING


@contextmanager
def deep_recursion() -> Iterator[None]:
    """Gives the passes that walk a tree enough stack for the deepest one that the parser admits."""
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
    try:
        yield
    finally:
        sys.setrecursionlimit(before)
