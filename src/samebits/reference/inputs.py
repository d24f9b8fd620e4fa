"""The seeded inputs of the built-in cases, and the FNV-1a digest that One Digest prints."""

import math

import numpy as np

from samebits.reference.words import Floats, Integers, Words

_LOW64 = 2**64 - 1

PHILOX_KEY = (0x12345678, 0x9ABCDEF0)
PHILOX_BLOCKS = 65536


def lcg(seed: int, count: int) -> Words:
    """The first `count` draws of `s <- 1664525 s + 1013904223 mod 2^32`."""
    times, plus = 1664525, 1013904223
    draws = np.array([seed], np.uint32)
    while len(draws) <= count:
        # `times` and `plus` step over as many draws as there are so far.
        draws = np.concatenate([draws, draws * np.uint32(times) + np.uint32(plus)])
        times, plus = times * times % 2**32, (times * plus + plus) % 2**32
    return draws[1 : count + 1]


def noise(seed: int, shape: int | tuple[int, ...]) -> Floats:
    """Values in [-0.5, 0.5) from a 64-bit xorshift generator."""
    s = seed * 0x9E3779B97F4A7C15 & _LOW64 | 1
    fractions = []
    for _ in range(shape if isinstance(shape, int) else math.prod(shape)):
        s ^= s << 13 & _LOW64
        s ^= s >> 7
        s ^= s << 17 & _LOW64
        fractions.append(s >> 41)
    ones = (np.array(fractions, np.uint32) | 0x3F800000).view(np.float32)
    return (ones - np.float32(1.5)).reshape(shape)


def weights(n: int, shape: int | tuple[int, ...]) -> Floats:
    """The probe transformer's tensor number `n`."""
    return noise(int(np.float32(n).view(np.uint32)), shape) * np.float32(0.2)


def sum_words(*, flagged: bool = False) -> Words:
    """K1's input, or with `flagged` K1-flag's."""
    draws = lcg(0x2545F491, 8192)
    finite = draws[draws >> 23 & 0xFF != 0xFF][:4096]
    edges = [word | sign for word in (0x7F7FFFFF, 1, 0x3F800000, 0) for sign in (0, 1 << 31)]
    beyond = [0x7F800000, 0x7FC00000] if flagged else []
    return np.concatenate([finite, np.array(edges + beyond, np.uint32)])


def q16_factors(size: int = 256) -> tuple[Integers, Integers]:
    """K3's input."""
    entries = (lcg(0x1234ABCD, 2 * size * size) % 2**21).astype(np.int32) - 2**20
    a, b = entries.reshape(2, size, size)
    return a, b


def message(length: int = 2**20) -> bytes:
    """K4's input."""
    return (lcg(0x2545F491, length) >> 24).astype(np.uint8).tobytes()


def control_factors(size: int = 256) -> tuple[Floats, Floats]:
    """K5's input."""
    entries = (lcg(0x13579BDF, 2 * size * size) / 0xFFFFFFFF * 8 - 4).astype(np.float32)
    a, b = entries.reshape(2, size, size)
    return a, b


def fnv1a(data: bytes) -> str:
    """The 64-bit FNV-1a digest, in hex."""
    state = 0xCBF29CE484222325
    for byte in data:
        state = (state ^ byte) * 0x100000001B3 & _LOW64
    return f"{state:016x}"
