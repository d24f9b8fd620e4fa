"""The matrix product in Q16.16. Its sums wrap at 64 bits, so their order does not matter."""

from collections.abc import Callable
from functools import cache

from samebits.cpu import machine, memory, trials
from samebits.cpu.kernels.packing import Matrix, pack
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, parts
from samebits.cpu.values import INDEX, WORD, Variable
from samebits.dtypes import INT32
from samebits.reference import integer
from samebits.reference.samples import words
from samebits.reference.words import Integers

# An item's rows and columns, the terms that are packed at once, and the rows in registers.
_SIDE, _TERMS, _ROWS = 128, 128, 4


def matmul_q16(a: Integers, b: Integers) -> Integers:
    return _kernel(machine.target())(a, b)


@cache
def _kernel(target: Target) -> Callable[[Integers, Integers], Integers]:
    routine = Routine(_write(Body(target)))

    def run(a: Integers, b: Integers) -> Integers:
        (rows, depth), columns = a.shape, b.shape[1]
        out = memory.empty((rows, columns), INT32)
        items = parts(rows, _SIDE) * parts(columns, _SIDE)
        cost = min(rows, _SIDE) * min(columns, _SIDE) * depth // target.lanes + 1
        routine(items, cost, a, b, out, scratch=8 * _SIDE * (_SIDE + _TERMS))
        return out

    a, b = (words(n, (n, _TERMS + 19)).view(INT32) for n in (21, 37))
    return trials.tested("matmul_q16", run, integer.matmul_q16, [(a, b.T), (a, b.T.copy())])


def _write(code: Body) -> Body:
    """Rows and columns past the end hold whatever scratch did, and are never stored."""
    a, b, out = (code.array(WORD) for _ in range(3))
    (rows, depth), columns, lanes = a.shape(2), b.shape(2)[1], code.lanes
    whole_a, whole_b = (Matrix(x, x.strides(2)[0], x.strides(2)[1]) for x in (a, b))
    left = code.scratch.view(WORD)
    right = left + _SIDE * _TERMS
    sums = (right + _SIDE * _TERMS).view(INDEX)
    across = (columns + (_SIDE - 1)) // _SIDE
    for item in code.items():
        top, first = item // across * _SIDE, item % across * _SIDE
        tall, wide = (rows - top).min(_SIDE), (columns - first).min(_SIDE)
        for at in code.loop(0, tall * _SIDE, lanes):
            (sums + at).store(code.constant(0, INDEX, lanes))
        for start in code.loop(0, depth, _TERMS):
            terms = (depth - start).min(_TERMS)
            pack(left, _TERMS, whole_a.at(top, start), tall, terms)
            pack(right, _SIDE, whole_b.at(start, first), terms, wide)
            for column in code.loop(0, wide, lanes):
                for row in code.loop(0, tall, _ROWS):
                    places = [sums + ((row + n) * _SIDE + column) for n in range(_ROWS)]
                    totals = [Variable(place.load()) for place in places]
                    for k in code.loop(0, terms):
                        others = (right + (k * _SIDE + column)).load().cast("sext", INDEX)
                        for n, total in enumerate(totals):
                            factor = left[(row + n) * _TERMS + k].spread(lanes)
                            total.value += factor.cast("sext", INDEX) * others
                    for place, total in zip(places, totals, strict=True):
                        place.store(total.value)
        for row in code.loop(0, tall):
            for at, mask in code.across(wide):
                result = ((sums + (row * _SIDE + at)).load() >> 16).to(WORD)
                (out + ((top + row) * columns + first + at)).store(result, mask)
    return code
