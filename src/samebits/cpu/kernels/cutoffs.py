"""A cutoff. An item is a row, and each pass over it settles eleven bits of the result."""

from collections.abc import Callable
from functools import cache, partial

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import machine, memory, trials
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.kernels.packing import clear
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine
from samebits.cpu.values import INDEX, WORD, Variable
from samebits.dtypes import INT64, UINT32
from samebits.reference import cutoffs as reference
from samebits.reference.samples import words
from samebits.reference.words import Words

_BITS = 11


def cutoff(weights: Words, enough: NDArray[np.int64], *, counted: bool) -> Words:
    return _compiled(machine.target(), counted)(row_major(weights), row_major(enough))


@cache
def _compiled(target: Target, counted: bool) -> Callable[[Words, NDArray[np.int64]], Words]:
    code = Body(target)
    weights, enough, out = code.array(WORD), code.array(INDEX), code.array(WORD)
    width, bins = weights.shape(2)[1], code.scratch.view(INDEX)
    for item in code.items():
        wanted, found = Variable(enough[item]), Variable(code.index(0))
        for shift in (2 * _BITS, _BITS, 0):
            clear(bins, 1 << _BITS)
            least = found.value << _BITS
            for at in code.loop(0, width):
                weight = weights[item * width + at].to(INDEX)
                place = (weight >> shift) ^ least
                with code.when(place < 1 << _BITS):
                    bins[place] = bins[place] + (weight.min(1) if counted else weight)
            # If no bin is enough, this ends at the lowest, and so the result is 0.
            last = Variable(code.index((1 << _BITS) - 1))
            going = Variable(bins[last.value] < wanted.value)
            with code.repeat(going):
                wanted.value -= bins[last.value]
                last.value -= 1
                going.value = (last.value > 0) & (bins[last.value] < wanted.value)
            found.value = least | last.value
        out[item] = (enough[item] > 0).select(found.value, 0).to(WORD)
    routine = Routine(code)

    def run(weights: Words, enough: NDArray[np.int64]) -> Words:
        out = memory.empty(enough.shape, UINT32)
        routine(len(out), 3 * weights.shape[1] + 4096, weights, enough, out, scratch=8 << _BITS)
        return out

    rows = np.tile(words(1, (90,)) >> words(2, (90,)) % 32, (7, 1))
    total = int(np.count_nonzero(rows[0]) if counted else rows[0].sum(dtype=INT64))
    shares = np.array([-1, 0, 1, total // 2, total - 1, total, total + 1], INT64)
    return trials.tested(
        "cutoff", run, partial(reference.cutoff, counted=counted), [(rows, shares)]
    )
