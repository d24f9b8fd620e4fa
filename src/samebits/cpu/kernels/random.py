"""Philox4x32-10. An item is a vector of counters."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

from numpy.typing import NDArray

from samebits.cpu import machine, memory, trials
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, parts
from samebits.cpu.values import FLOAT, INDEX, WORD, Value
from samebits.dtypes import FLOAT32, UINT32
from samebits.reference import ops as reference
from samebits.reference import shapes
from samebits.reference.words import Floats, Words

Key = tuple[int, int]

_LOW = 0xFFFFFFFF


def philox(*, blocks: int, key: Key, counter: int = 0) -> Words:
    run = _compiled(machine.target(), False)
    return run(4 * int(blocks), *shapes.stream(key, counter)).reshape(-1, 4)


def uniform(*, shape: Any, key: Key, counter: int = 0) -> Floats:
    run, shape = _compiled(machine.target(), True), shapes.sizes(shape)
    return run(math.prod(shape), *shapes.stream(key, counter)).reshape(shape)


@cache
def _compiled(target: Target, floats: bool) -> Callable[[int, Key, int], NDArray[Any]]:
    routine, each = Routine(_write(Body(target), floats)), 4 * target.lanes

    def run(count: int, key: Key, counter: int) -> NDArray[Any]:
        items = parts(count, each)
        out = memory.empty((items * each,), FLOAT32 if floats else UINT32)
        routine(items, 40, out, *key, *[counter >> shift & _LOW for shift in range(0, 128, 32)])
        return out[:count]

    def wanted(count: int, key: Key, counter: int) -> NDArray[Any]:
        if floats:
            return reference.uniform(count, key=key, counter=counter)
        return reference.philox(count // 4, key=key, counter=counter)

    calls = [(140, (_LOW, 0x9ABCDEF0), 2**128 - 19)]
    return trials.tested("uniform" if floats else "philox", run, wanted, calls)


def _write(code: Body, floats: bool) -> Body:
    out, key = code.array(WORD), [code.number() for _ in range(2)]
    first = [code.number() for _ in range(4)]
    for item in code.items():
        # Each word is held in 64 bits, where a product fits. Only its low half counts.
        carry, words = item * code.lanes + code.lane_numbers.to(INDEX), []
        for word in first:
            words.append(carry + word)
            carry = words[-1] >> 32
        (c0, c1, c2, c3), (k0, k1) = words, key
        for _ in range(10):
            p0, p1 = (c0 & _LOW) * 0xD2511F53, (c2 & _LOW) * 0xCD9E8D57
            c0, c1, c2, c3 = p1 >> 32 ^ c1 ^ k0, p1, p0 >> 32 ^ c3 ^ k1, p0
            k0, k1 = k0 + 0x9E3779B9, k1 + 0xBB67AE85
        blocks = _woven(_woven(c0.to(WORD), c2.to(WORD)), _woven(c1.to(WORD), c3.to(WORD)))
        values = (blocks >> 8).cast("sitofp", FLOAT) * 2.0**-24 if floats else blocks
        (out + item * blocks.lanes).store(values)
    return code


def _woven(a: Value, b: Value) -> Value:
    """The lanes of the two in turn."""
    return a.shuffled([lane + side for lane in range(a.lanes) for side in (0, a.lanes)], b)
