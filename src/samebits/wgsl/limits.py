"""The limits of size and nesting that keep the cost of any input bounded."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager

from samebits.wgsl.findings import Place, rejection

MAX_SOURCE_CHARACTERS = 2**21

# Statements and expressions inside one another. Each operator of `a + b + c` is one level.
MAX_NESTING = 1000

# Of a value, and of a variable that is not a buffer. WGSL guarantees a sixteenth of this.
MAX_VALUE_BYTES = 2**18

MAX_WORKGROUP_SIZE = 1024
MAX_INVOCATIONS = 2**28

# For the workgroups that run together. machine/state.py says what a step is.
DEFAULT_MAX_STEPS = 2**27

_PYTHON_FRAMES = 20 * MAX_NESTING


@contextmanager
def deep_recursion(file: str) -> Iterator[None]:
    """Gives the passes that walk a tree enough stack for the deepest one that the parser admits.

    A long enough chain of declarations that each use the next can still exhaust it.
    """
    before = sys.getrecursionlimit()
    sys.setrecursionlimit(max(before, _PYTHON_FRAMES))
    try:
        yield
    except RecursionError:
        message = "its declarations use one another in too long a chain. Shorten it."
        raise rejection(Place(file, 1), "limit", message) from None
    finally:
        sys.setrecursionlimit(before)
