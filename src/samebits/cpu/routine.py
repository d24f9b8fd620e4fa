"""A kernel in machine code: how it is given its arguments, and how it is run."""

import struct
from collections.abc import Callable, Iterator
from functools import cache
from itertools import count
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import memory, threads
from samebits.cpu.code import Code
from samebits.cpu.machine import Target
from samebits.cpu.values import FLOAT, INDEX, Pointer, Value, bits_of
from samebits.dtypes import UINT8

# In nanoseconds: the least work that is worth another thread, and the most between two chances
# for Python to see Ctrl-C.
LEAST_SHARE, LONGEST_CALL = 20_000, 100_000_000

# How many times each thread comes back for more, so that a slow one holds up little.
_GRAINS = 8

_NO_ROOM = np.empty(0, UINT8)


class Array(Pointer):
    """A NumPy array's elements. Its fields are read where NumPy's C API has them."""

    def __init__(self, code: Code, kind: str, address: Value) -> None:
        self._fields = code.pointer(address + object.__basicsize__, INDEX)
        super().__init__(code, kind, code.pointer(self._fields[0], kind).name)

    def shape(self, rank: int) -> list[Value]:
        return [self.code.pointer(self._fields[2], INDEX)[axis] for axis in range(rank)]

    def strides(self, rank: int) -> list[Value]:
        """In elements."""
        strides = self.code.pointer(self._fields[3], INDEX)
        return [strides[axis].apply("sdiv", bits_of(self.kind) // 8) for axis in range(rank)]


class Body(Code):
    """A kernel being written. It takes its arguments in order, and then loops over its `items`.

    Items must not depend on each other, so their order and the thread count can change no bit.
    """

    def __init__(self, target: Target) -> None:
        super().__init__(target, 5)
        self._arguments, self._taken = self.pointer(self.parameters[0], INDEX), count()
        room, offset = self.parameters[3:]
        start = Array(self, FLOAT, room).address + (memory.ALIGNMENT - 1) & -memory.ALIGNMENT
        self.scratch = self.pointer(start + offset, FLOAT)

    def number(self) -> Value:
        return self._arguments[next(self._taken)]

    def array(self, kind: str = FLOAT) -> Array:
        return Array(self, kind, self.number())

    def items(self) -> Iterator[Value]:
        return self.loop(self.parameters[1], self.parameters[2])


class Routine:
    def __init__(self, body: Body) -> None:
        self._address, self._run = body.compiled(), threads.runner()

    def __call__(
        self, items: int, cost: int, *arguments: NDArray[Any] | int, scratch: int = 0
    ) -> None:
        """Runs every item. One takes about `cost` nanoseconds, and a thread `scratch` bytes."""
        numbers = [id(x) if isinstance(x, np.ndarray) else x for x in arguments]
        sharers = sharing(items, cost)
        team = threads.team() if sharers > 1 else 0
        scratch += -scratch % memory.ALIGNMENT
        room = memory.empty((sharers * scratch + memory.ALIGNMENT,), UINT8) if scratch else _NO_ROOM
        most, pack = sharers * (LONGEST_CALL // cost or 1), _packer(len(numbers))
        for first in range(0, items, most):
            stop = first + most if first + most < items else items
            grain = (stop - first) // (sharers * _GRAINS) or 1 if team else most
            self._run(
                pack(self._address, first, stop, grain, sharers, team, id(room), scratch, *numbers)
            )


@cache
def _packer(arguments: int) -> Callable[..., bytes]:
    return struct.Struct(f"{threads.ARGUMENTS + arguments}q").pack


def sharing(items: int, cost: int) -> int:
    """How many threads so much work is worth."""
    shares = items * cost // LEAST_SHARE
    return min(shares, items, threads.count()) if shares > 1 else 1


def parts(length: int, size: int) -> int:
    """How many parts of this size cover the length."""
    return -(-length // size)


def even_part(length: int, most: int, unit: int = 1) -> int:
    """The size of the fewest near-equal parts of at most `most`, rounded up to whole units."""
    return parts(parts(length, parts(length, most)), unit) * unit
