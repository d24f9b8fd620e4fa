"""Reads a model's file once, and keeps its large tensors out of the parser's way.

Parsing would copy each twice. So its bytes go straight to memory of their own, and the parser gets
the same message with a token in their place. Anything that is amiss is left for it to find.
"""

import hashlib
import secrets
from collections.abc import Mapping
from io import BufferedIOBase
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.cpu.memory import ALIGNMENT

Bytes = NDArray[np.uint8]

# By their numbers in onnx.proto, the fields that lead from each message to a tensor's raw data.
_LEADS: Mapping[str, Mapping[int, str]] = {
    "model": {7: "graph", 25: "function"},
    "function": {7: "node"},
    "graph": {1: "node", 5: "tensor"},
    "node": {5: "attribute"},
    "attribute": {5: "tensor", 6: "graph"},
    "tensor": {9: "data"},
}
_VARINT, _SIZED, _FIXED_BYTES = 0, 2, {1: 8, 5: 4}

# Smaller fields are not looked into, nor are any past these limits.
_LEAST_BYTES, _MOST_FIELDS, _DEEPEST = 4096, 200_000, 64


class Reader:
    """`sha256` is of all that has been read, and `large` has each token's bytes."""

    def __init__(self, stream: BufferedIOBase) -> None:
        self.sha256, self._stream, self._fields, self._at = hashlib.sha256(), stream, 0, 0
        self.large: dict[bytes, Bytes] = {}

    def model(self, size: int) -> bytes:
        return self._message("model", size, 0)

    def aligned(self, size: int) -> Bytes:
        room = np.empty(size + ALIGNMENT, np.uint8)
        data = room[-room.ctypes.data % ALIGNMENT :][:size]
        view: Any = data.data
        data = data[: self._stream.readinto(view)]
        self.sha256.update(data.data)
        self._at += size
        return data

    def _read(self, size: int) -> bytes:
        self.sha256.update(data := self._stream.read(size))
        self._at += size
        return data

    def _varint(self, end: int) -> bytes:
        data = self._read(min(1, end - self._at))
        while data and data[-1] > 127 and len(data) < 10 and self._at < end:
            data += self._read(1)
        return data

    def _message(self, kind: str, end: int, depth: int) -> bytes:
        parts = []
        while self._at < end and self._fields < _MOST_FIELDS and depth < _DEEPEST:
            self._fields += 1
            parts.append(tag := self._varint(end))
            field, form = divmod(_number(tag), 8)
            if form == _VARINT:
                parts.append(self._varint(end))
            elif form in _FIXED_BYTES:
                parts.append(self._read(min(_FIXED_BYTES[form], end - self._at)))
            elif form == _SIZED:
                parts += self._sized(_LEADS[kind].get(field), end, depth)
            else:
                break
        return b"".join([*parts, self._read(end - self._at)])

    def _sized(self, kind: str | None, end: int, depth: int) -> tuple[bytes, bytes]:
        size = _number(head := self._varint(end))
        if kind is None or not _LEAST_BYTES <= size <= end - self._at:
            return head, self._read(min(size, end - self._at))
        if kind == "data":
            self.large[content := secrets.token_bytes(16)] = self.aligned(size)
        else:
            content = self._message(kind, self._at + size, depth + 1)
        return _spelled(len(content)), content


def _number(varint: bytes) -> int:
    return sum((byte & 127) << 7 * at for at, byte in enumerate(varint))


def _spelled(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + _spelled(number >> 7)
