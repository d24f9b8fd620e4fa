"""Reads a safetensors file once, from first byte to last, so that what is hashed is what runs.

Only one tensor is held at a time.
"""

import hashlib
import json
import math
from collections.abc import Iterator
from typing import Any, BinaryIO, NamedTuple

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BFLOAT16, FLOAT16, FLOAT32, UINT8, DType
from samebits.errors import InputError
from samebits.model.files import ModelFiles
from samebits.reference.shapes import Shape

DTYPES: dict[str, DType] = {"F32": FLOAT32, "F16": FLOAT16, "BF16": BFLOAT16}

_LARGEST_HEADER = 100_000_000  # The format's own limit.


class Entry(NamedTuple):
    start: int
    stop: int
    name: str
    dtype: str
    shape: Shape


class Shard:
    """`entries` are in the order of their data."""

    def __init__(self, files: ModelFiles, name: str) -> None:
        self._files, self.name, self.path = files, name, files.required(name)
        with self.path.open("rb") as file:
            self._header = self._read_header(file)
        try:
            document = json.loads(self._header[8:])
            self.entries = sorted(_entry(*item) for item in document.items() if item[0] != _ABOUT)
        except (ValueError, TypeError, KeyError, AttributeError, RecursionError) as error:
            raise self._broken("its header is not a list of tensors") from error
        edges = [0, *(entry.stop for entry in self.entries)]
        size = self.path.stat().st_size - len(self._header)
        if edges != [*(entry.start for entry in self.entries), size]:
            raise self._broken("its tensors do not fill it")

    def tensors(self) -> Iterator[tuple[Entry, NDArray[Any]]]:
        """Each, or its bytes if its type is not one of `DTYPES`. The file's hash is then noted."""
        digest = hashlib.sha256(self._header)
        with self.path.open("rb") as file:
            if self._read_header(file) != self._header:
                raise self._broken("it changed while it was read")
            for entry in self.entries:
                data = np.empty(entry.stop - entry.start, UINT8)
                if file.readinto(data.data) != len(data):
                    raise self._broken("it changed while it was read")
                digest.update(data.data)
                dtype = DTYPES.get(entry.dtype)
                yield entry, data if dtype is None else data.view(dtype).reshape(entry.shape)
        self._files.sha256[self.name] = digest.hexdigest()

    def _read_header(self, file: BinaryIO) -> bytes:
        size = int.from_bytes(prefix := file.read(8), "little")
        if len(prefix) < 8 or size > _LARGEST_HEADER or len(text := file.read(size)) < size:
            raise self._broken("it has no whole header")
        return prefix + text

    def _broken(self, cause: str) -> InputError:
        return InputError(
            f"{self.path}: not a whole safetensors file ({cause}). "
            "Download it again; a git clone needs `git lfs pull`"
        )


_ABOUT = "__metadata__"


def _entry(name: str, fields: Any) -> Entry:
    (start, stop), shape, dtype = fields["data_offsets"], tuple(fields["shape"]), fields["dtype"]
    whole = all(type(n) is int and n >= 0 for n in (start, stop, *shape)) and len(shape) <= 32
    if not whole or stop < start or not isinstance(dtype, str):
        raise ValueError(name)
    if dtype in DTYPES and stop - start != math.prod(shape) * DTYPES[dtype].itemsize:
        raise ValueError(name)
    return Entry(start, stop, name, dtype, shape)
