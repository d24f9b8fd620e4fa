"""SHA-256 of pieces of 1024 bytes. An item is a vector of pieces, one in each lane."""

import math
from collections.abc import Callable
from functools import cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu import machine, memory, trials
from samebits.cpu.machine import Target
from samebits.cpu.routine import Body, Routine, parts
from samebits.cpu.values import WORD, Value, Variable
from samebits.dtypes import UINT8, UINT32
from samebits.reference import integer, samples
from samebits.reference.integer import PIECE_BYTES
from samebits.reference.words import Words

_WORDS = PIECE_BYTES // 4

# FIPS 180-4 takes its constants from the fractions of the first primes' square and cube roots.
_PRIMES = [n for n in range(2, 312) if all(n % d for d in range(2, n))]
_START = [math.isqrt(prime << 64) % 2**32 for prime in _PRIMES[:8]]
_ROUNDS = np.array([int(math.cbrt(prime) % 1 * 2**32) for prime in _PRIMES], UINT32)


def sha256_pieces(*arrays: NDArray[Any]) -> Words:
    return _compiled(machine.target())(*arrays)


@cache
def _compiled(target: Target) -> Callable[..., Words]:
    routine, lanes = Routine(_write(Body(target))), target.lanes

    def run(*arrays: NDArray[Any]) -> Words:
        out = memory.empty((sum(parts(x.nbytes, PIECE_BYTES) for x in arrays), 8), UINT32)
        done = 0
        for x in arrays:
            data = np.ascontiguousarray(x).reshape(-1).view(UINT8)
            if items := len(data) // (lanes * PIECE_BYTES):
                routine(items, 5000, data, out, 8 * done, _ROUNDS)
            rest = integer.sha256_pieces(data[items * lanes * PIECE_BYTES :])
            done += items * lanes + len(rest)
            out[done - len(rest) : done] = rest
        return out

    calls = [(samples.words(2, (5,)), samples.words(3, (2 * lanes * _WORDS + 300,)))]
    return trials.tested("sha256_pieces", run, integer.sha256_pieces, calls)


def _write(code: Body) -> Body:
    data, out, first, rounds = code.array(WORD), code.array(WORD), code.number(), code.array(WORD)
    lanes = code.lanes
    schedule, digests = code.stack(WORD, 64 * lanes), code.stack(WORD, 8 * lanes)

    def w(at: Value, t: int) -> Value:
        return (schedule + at * lanes + t * lanes).load()

    for item in code.items():
        state = [Variable(code.constant(word, WORD, lanes)) for word in _START]
        pieces = data + item * (lanes * _WORDS)
        for block in code.loop(0, 17):
            with code.when(block < 16):
                for column in range(0, 16, lanes):
                    rows = [(pieces + (block * 16 + (at * _WORDS + column))) for at in range(lanes)]
                    for t, words in enumerate(_transposed([row.load() for row in rows]), column):
                        (schedule + t * lanes).store(words.intrinsic("bswap"))
                for line in range(lanes):  # A sixteenth of the next item, in order.
                    (pieces + ((block * lanes + line) * 16 + lanes * _WORDS)).prefetch()
            with code.when(block.equals(16)):
                for t, word in enumerate([2**31, *[0] * 14, 8 * PIECE_BYTES]):
                    (schedule + t * lanes).store(code.constant(word, WORD, lanes))
            working = [Variable(each.value) for each in state]
            for start, stop in ((0, 48), (48, 64)):
                for at in code.loop(start, stop, 8):
                    a, b, c, d, e, f, g, h = (each.value for each in working)
                    for t in range(8):
                        one = h + w(at, t) + rounds[at + t] + (g ^ e & (f ^ g))
                        one += _turned(e, 6, 11, 25)
                        two = _turned(a, 2, 13, 22) + (b ^ (a ^ b) & (b ^ c))
                        a, b, c, d, e, f, g, h = one + two, a, b, c, d + one, e, f, g
                        if not start:
                            early, late = w(at, t + 1), w(at, t + 14)
                            new = w(at, t) + w(at, t + 9) + (_turned(early, 7, 18) ^ early >> 3)
                            new += _turned(late, 17, 19) ^ late >> 10
                            (schedule + at * lanes + (t + 16) * lanes).store(new)
                    for each, value in zip(working, (a, b, c, d, e, f, g, h), strict=True):
                        each.value = value
            for each, more in zip(state, working, strict=True):
                each.value += more.value
        for t, each in enumerate(state):
            (digests + t * lanes).store(each.value.intrinsic("bswap"))
        for lane in code.loop(0, lanes):
            for t in range(8):
                out[first + (item * lanes + lane) * 8 + t] = digests[lane + t * lanes]
    return code


def _turned(x: Value, first: int, *others: int) -> Value:
    """The exclusive or of these rotations to the right."""
    turned = x.intrinsic("fshr", x, x.like(first))
    return turned ^ _turned(x, *others) if others else turned


def _transposed(rows: list[Value]) -> list[Value]:
    """Exchanges the corners of ever smaller squares."""
    lanes = side = len(rows)
    while side := side // 2:
        upper = [at - side + lanes if at & side else at for at in range(lanes)]
        lower = [at + lanes if at & side else at + side for at in range(lanes)]
        rows = [
            rows[at & ~side].shuffled(lower if at & side else upper, rows[at | side])
            for at in range(lanes)
        ]
    return rows
