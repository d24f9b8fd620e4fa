"""Compares each kernel with the reference before its first use."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeVar

import numpy as np

from samebits.cpu import machine
from samebits.cpu.modes import default_modes
from samebits.errors import DeviceError
from samebits.reference.inputs import lcg
from samebits.reference.words import Floats

K = TypeVar("K", bound=Callable[..., Any])

# Zero, the least and the greatest subnormal, the greatest float, infinity, and two NaNs.
_EDGES = np.array([0, 1, 0x007FFFFF, 0x7F7FFFFF, 0x7F800000, 0x7F800001, 0x7FFFFFFF], np.uint32)

# The exponent fields of each row in turn: ordinary ones, then those whose products underflow,
# subnormals, those past `exp`'s limits, and those whose products overflow.
_FIELDS = np.array([124, 124, 60, 124, 0, 131, 124, 189], np.uint32)


def hard(seed: int, *shape: int, edges: bool = True) -> Floats:
    """Rows in several ranges, where every third has an edge value; or else ordinary ones alone."""
    draws = lcg(seed, math.prod(shape)).reshape(-1, shape[-1])
    draws ^= draws >> 15
    fields = np.resize(_FIELDS if edges else _FIELDS[0], (len(draws), 1))
    words = draws & 0x81FFFFFF
    words += fields << 23
    if edges:
        rows = np.arange(2, len(words), 3)
        at = rows, rows * 29 % shape[-1]
        words[at] = words[at] & 0x80000000 | _EDGES[(rows + seed) % len(_EDGES)]
    return words.view(np.float32).reshape(shape)


def tested(
    name: str, kernel: K, reference: Callable[..., Any], calls: Iterable[Sequence[Any]]
) -> K:
    """The kernel, if each call gives the reference's array, or its list of arrays."""
    with default_modes():
        for arguments in calls:
            if _bytes(kernel(*arguments)) != _bytes(reference(*arguments)):
                raise DeviceError(
                    f"the compiled kernel {name} gives wrong bits on this CPU "
                    f"({machine.description()}): {machine.CURE}, and please report this"
                )
    return kernel


def _bytes(results: Any) -> list[bytes]:
    return [x.tobytes() for x in (results if isinstance(results, list) else [results])]
