"""A run's state: its tensors, their Merkle root, and the checkpoint that holds them."""

import hashlib
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from samebits.evidence.format.causes import Rejected
from samebits.evidence.format.documents import canonical
from samebits.training.format.files import checkpoint_file, opened

# The optimiser's counts of its steps, which torch keeps on the host; and the generator's state.
STEP_COUNTS, PHILOX = "optimizer.step", "philox"

_PIECE, _CHUNK = 1024, 2**22

# Each type's name in safetensors, and its bytes.
_TYPES = {
    "bool": ("BOOL", 1),
    "int8": ("I8", 1),
    "uint8": ("U8", 1),
    "float16": ("F16", 2),
    "bfloat16": ("BF16", 2),
    "int32": ("I32", 4),
    "uint32": ("U32", 4),
    "float32": ("F32", 4),
    "int64": ("I64", 8),
}


class Form(NamedTuple):
    """A tensor without its values."""

    dtype: str
    shape: tuple[int, ...]

    @classmethod
    def of(cls, document: Any) -> "Form":
        return cls(document["dtype"], tuple(document["shape"]))

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    @property
    def nbytes(self) -> int:
        return self.size * _TYPES[self.dtype][1]

    def fits(self, other: "Form") -> bool:
        return (self.dtype, self.size) == (other.dtype, other.size)

    def document(self) -> dict[str, Any]:
        return {"dtype": self.dtype, "shape": list(self.shape)}

    def __str__(self) -> str:
        return f"{self.dtype}{list(self.shape)}"


# By name, in the order of the names.
Table = dict[str, Form]


class Root:
    """Gives a state's root from the top of the tree over its values."""

    def __init__(self, table: Table) -> None:
        listed = [[name, form.dtype, list(form.shape)] for name, form in table.items()]
        self._start = hashlib.sha256(b"samebits state 1\n" + canonical(listed))

    def __call__(self, top: bytes) -> str:
        digest = self._start.copy()
        digest.update(top)
        return digest.hexdigest()


class Checkpoint:
    """A safetensors file. The table fixes all of it but the values, so no header is parsed."""

    def __init__(self, step: int, table: Table) -> None:
        self.name, self.table = checkpoint_file(step), table
        # The widest types come first, so that each tensor is aligned.
        self.order = sorted(table, key=lambda name: -_TYPES[table[name].dtype][1])
        entries, self._starts, end = {}, {}, 0
        for name in self.order:
            form, self._starts[name] = table[name], end
            span = [end, end := end + form.nbytes]
            entries[name] = form.document() | {"dtype": _TYPES[form.dtype][0], "data_offsets": span}
        text = canonical(entries)
        text += b" " * (-len(text) % 8)
        self.header = len(text).to_bytes(8, "little") + text
        self._size = len(self.header) + end

    def chunks(self, folder: Path, names: Sequence[str], most: int) -> Iterator[bytes]:
        """The bytes of each of these tensors, at most so many at a time. An empty one has none."""
        with opened(folder, self.name) as file:
            if file.read(len(self.header)) != self.header or file.seek(0, 2) != self._size:
                raise Rejected("changed-member", f"{self.name} does not hold this step's tensors")
            for name in names:
                file.seek(len(self.header) + self._starts[name])
                for left in range(self.table[name].nbytes, 0, -most):
                    yield file.read(min(left, most))

    def unchecked(self, folder: Path, name: str) -> bytes:
        """What stands in one tensor's place, for a caller that knows its hash."""
        with opened(folder, self.name) as file:
            if file.seek(0, 2) != self._size:
                raise Rejected("changed-member", f"{self.name} does not hold this step's tensors")
            file.seek(len(self.header) + self._starts[name])
            return file.read(self.table[name].nbytes)

    def tensors(self, folder: Path) -> Iterator[tuple[str, bytes]]:
        names = [name for name, form in self.table.items() if form.size]
        return zip(names, self.chunks(folder, names, self._size), strict=True)

    def root(self, folder: Path) -> str:
        """On the host, as a check that shares no code with the devices'."""
        level = b"".join(map(_hashed, self.chunks(folder, list(self.table), _CHUNK)))
        while len(level) > 32:
            level = _hashed(level)
        return Root(self.table)(level)


def _hashed(data: bytes) -> bytes:
    data += bytes(-len(data) % _PIECE)
    pieces = (data[at : at + _PIECE] for at in range(0, len(data), _PIECE))
    return b"".join(hashlib.sha256(piece).digest() for piece in pieces)
