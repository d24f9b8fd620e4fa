"""One Digest's rotary embedding. An item is a position, whose heads share their angles."""

from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np

from samebits.cpu import machine, memory, trials
from samebits.cpu.functions import apply
from samebits.cpu.kernels.elementwise import row_major
from samebits.cpu.machine import Target
from samebits.cpu.modes import default_modes
from samebits.cpu.routine import Body, Routine
from samebits.cpu.values import FLOAT, WORD
from samebits.dtypes import FLOAT32
from samebits.reference import ops as reference
from samebits.reference.layers import rope_frequencies
from samebits.reference.words import Floats, Words, to_f32
from samebits.scalar.values import Float, from_bits, horner, select

_TWO_OVER_PI, *_HALF_PI = map(from_bits, (0x3F22F983, 0x3FC90000, 0x39FDAA22, 0x2C346000))
_SIN = tuple(map(from_bits, (0x3638EF1D, 0xB9500D01, 0x3C088889, 0xBE2AAAAB)))
_COS = tuple(map(from_bits, (0x37D00D01, 0xBAB60B61, 0x3D2AAAAB)))


def rope(
    x: Floats, positions: Words | None = None, *, base: float = 10000.0, offset: int = 0
) -> Floats:
    if positions is None:
        positions = np.arange(offset, offset + len(x), dtype=np.uint32)
    return _compiled(machine.target())(x, positions, base)


def _sincos(angle: Float) -> tuple[Float, Float]:
    q, r = (angle * _TWO_OVER_PI + 0.5).floor(), angle
    for part in _HALF_PI:
        r = r - q * part
    s, c, quadrant = r * horner(r * r, *_SIN, 1), horner(r * r, *_COS, -0.5, 1), q.to_int()
    odd, opposite = quadrant & 1 != 0, quadrant & 2 != 0
    s, c = select(odd, c, s), select(odd, -s, c)
    return select(opposite, -s, s), select(opposite, -c, c)


@lru_cache(64)
def _frequencies(width: int, base: float) -> Floats:
    with default_modes(), np.errstate(all="ignore"):
        return rope_frequencies(width, to_f32(base))


@cache
def _compiled(target: Target) -> Callable[[Floats, Words, float], Floats]:
    code = Body(target)
    x, positions, frequencies, out = code.array(), code.array(WORD), code.array(), code.array()
    _, heads, width = x.shape(3)
    half = width >> 1
    for item in code.items():
        position = positions[item].cast("uitofp", FLOAT)
        for at, mask in code.across(half):
            sin, cos = apply(_sincos, position * (frequencies + at).load(mask=mask))
            for head in code.loop(0, heads):
                start = (item * heads + head) * width + at
                low, high = ((x + place).load(mask=mask) for place in (start, start + half))
                (out + start).store((low * cos - high * sin).canonical(), mask)
                (out + start + half).store((high * cos + low * sin).canonical(), mask)
    routine = Routine(code)

    def run(x: Floats, positions: Words, base: float) -> Floats:
        out, arrays = memory.empty(x.shape, FLOAT32), map(row_major, (x, positions))
        routine(len(x), 20 + x.size // len(x) // 3, *arrays, _frequencies(x.shape[2], base), out)
        return out

    def wanted(x: Floats, positions: Words, base: float) -> Floats:
        return reference.rope(x, positions, base=base)

    call = trials.hard(1, 12, 2, 38), np.arange(12, dtype=np.uint32) ** 5 % 2**17, 10000.0
    return trials.tested("rope", run, wanted, [call])
