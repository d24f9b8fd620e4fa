"""Philox4x32-10, the Q16.16 matrix product and SHA-256."""

import hashlib
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.reference.words import Integers, Words

_LOW = 0xFFFFFFFF

# Philox blocks made in one step, few enough to stay in a core's cache.
_STEP = 1 << 13

PIECE_BYTES = 1024


def philox(blocks: int, key: tuple[int, int], counter: int) -> Words:
    out = np.empty((blocks, 4), np.uint32)
    for start in range(0, blocks, _STEP):
        out[start : start + _STEP] = _philox(min(_STEP, blocks - start), key, counter + start)
    return out


def _philox(blocks: int, key: tuple[int, int], counter: int) -> Words:
    carry: Any = np.arange(blocks, dtype=np.uint64)
    words = []
    for shift in range(0, 128, 32):
        total = carry + (counter >> shift & _LOW)
        words.append(total & _LOW)
        carry = total >> 32
    (c0, c1, c2, c3), (k0, k1) = words, key
    for _ in range(10):
        p0, p1 = c0 * 0xD2511F53, c2 * 0xCD9E8D57
        c0, c1, c2, c3 = p1 >> 32 ^ c1 ^ k0, p1 & _LOW, p0 >> 32 ^ c3 ^ k1, p0 & _LOW
        k0, k1 = (k0 + 0x9E3779B9) & _LOW, (k1 + 0xBB67AE85) & _LOW
    return np.stack([c0, c1, c2, c3], axis=1).astype(np.uint32)


def matmul_q16(a: Integers, b: Integers) -> Integers:
    """Only bits 16 to 47 of each sum survive, so sign-extended factors may wrap at 64 bits."""
    sums = a.astype(np.uint64, order="C") @ b.astype(np.uint64, order="F")
    return (sums >> 16).astype(np.uint32, order="C").view(np.int32)


def sha256_record(data: bytes) -> Words:
    """The number of 64-byte blocks that the padded message has, then the digest's bytes."""
    blocks = (len(data) + 72) // 64
    return np.array([blocks, *np.frombuffer(hashlib.sha256(data).digest(), "<u4")], np.uint32)


def sha256_pieces(*arrays: NDArray[Any]) -> Words:
    """The digest of each piece of each array's bytes. Zeros fill an array's last piece."""
    digests = bytearray()
    for data in (x.tobytes() for x in arrays):
        for at in range(0, len(data), PIECE_BYTES):
            piece = data[at : at + PIECE_BYTES].ljust(PIECE_BYTES, b"\0")
            digests += hashlib.sha256(piece).digest()
    return np.frombuffer(digests, "<u4").reshape(-1, 8)


def matmul_int8(a: NDArray[Any], b: NDArray[Any]) -> Integers:
    """Stacks of bytes. NumPy multiplies integers itself, and unsigned ones wrap."""
    return np.ascontiguousarray(a.astype(np.uint32) @ b.astype(np.uint32)).view(np.int32)
