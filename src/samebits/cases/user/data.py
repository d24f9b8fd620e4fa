"""The bytes of buffers and known answers: from a file, or from numbers in the suite."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np

from samebits.cases.user.document import Node, read_yaml
from samebits.errors import InputError
from samebits.plan import sha256_hex

# Of all the buffers of a case, which is as much as a replay takes.
MAX_BUFFER_BYTES = 2**30

_NUMBER_KEYS = ("u32", "i32", "f32")
DATA_KEYS = ("file", *_NUMBER_KEYS)

_NPY_MAGIC = b"\x93NUMPY"
_RANGES = {"u32": (0, 2**32 - 1), "i32": (-(2**31), 2**31 - 1)}


def read_data(path: Path) -> bytes:
    """A .npy file's elements, little-endian and in row-major order, or any other file's bytes."""
    if path.stat().st_size > MAX_BUFFER_BYTES:
        raise InputError(f"{path} is over {MAX_BUFFER_BYTES} bytes; split it between cases")
    data = _read_npy(path) if path.suffix.lower() == ".npy" else path.read_bytes()
    if not data or len(data) % 4:
        raise InputError(
            f"{path} holds {len(data)} bytes of data, and a buffer is one or more 4-byte words; "
            "pad it with zeros"
        )
    return data


def held_data(path: Path) -> Iterator[bytes]:
    """All that a file could give a buffer: its own data and, in a suite, each list of numbers."""
    with suppress(InputError, OSError):
        yield read_data(path)
    if path.suffix.lower() in (".yaml", ".yml"):
        with suppress(InputError, OSError):
            yield from _lists(read_yaml(path))


def _lists(node: Node) -> Iterator[bytes]:
    if isinstance(node.value, list):
        for item in node.value:
            yield from _lists(item)
    elif isinstance(node.value, dict):
        for key, (_, value) in node.value.items():
            if key in _NUMBER_KEYS and value.is_list:
                yield _numbers(key, value)
            else:
                yield from _lists(value)


def _read_npy(path: Path) -> bytes:
    try:
        with path.open("rb") as file:
            if file.read(len(_NPY_MAGIC)) != _NPY_MAGIC:
                raise ValueError("it does not begin as one")
        array = np.load(path, mmap_mode="r", allow_pickle=False)
    except Exception as error:  # A damaged header is parsed as Python, and can raise anything.
        cure = "write it with `np.save`"
        raise InputError(f"{path} is not a .npy file of numbers ({error}); {cure}") from None
    if array.dtype.kind not in "uif" or array.dtype.itemsize > 4:
        cast = "np.float32" if array.dtype.kind == "f" else "np.uint32"
        raise InputError(
            f"{path} holds {array.dtype}, which WGSL lacks; save `x.astype({cast})`, or "
            "`x.view(np.uint32)` to keep the bits"
        )
    return bytes(array.astype(array.dtype.newbyteorder("<"), copy=False).tobytes())


class Data:
    """Reads each file once. `inputs` has the SHA-256 of each that went into a buffer."""

    def __init__(self) -> None:
        self.inputs: dict[str, str] = {}
        self._files: dict[Path, bytes] = {}

    def contents(self, key: str, node: Node) -> bytes:
        """What one of `DATA_KEYS` gives a buffer."""
        data = self._read(key, node)
        if key == "file" and (name := str(node.path("`file`"))) not in self.inputs:
            self.inputs[name] = sha256_hex(data)
        return data

    def expected(self, node: Node) -> bytes:
        if node.is_list:
            raise node.fault("`expect` needs the numbers' type; write it as `{u32: [1, 2]}`")
        if not node.is_map:
            return self._read("file", node)
        fields = node.fields("`expect`", "data")
        key = only_key(node, fields, DATA_KEYS, "`expect`")
        return self._read(key, fields[key])

    def _read(self, key: str, node: Node) -> bytes:
        if key == "file":
            if (path := node.path("a file's name")) not in self._files:
                try:
                    self._files[path] = read_data(path)
                except (InputError, OSError) as error:
                    raise node.fault(str(error)) from None
            return self._files[path]
        return _numbers(key, node)


def _numbers(key: str, node: Node) -> bytes:
    items, what = node.items(f"`{key}`"), f"each item of `{key}`"
    if key == "f32":
        return np.array([_float(item, what) for item in items], "<f4").tobytes()
    words = [item.integer(what, *_RANGES[key]) % 2**32 for item in items]
    return np.array(words, "<u4").tobytes()


def only_key(node: Node, fields: Mapping[str, Node], keys: tuple[str, ...], what: str) -> str:
    if len(found := [key for key in keys if key in fields]) != 1:
        raise node.fault(f"{what} takes exactly one of {', '.join(keys)}")
    return found[0]


def _float(node: Node, what: str) -> float:
    number = float(node.number(what))
    if math.isfinite(number) and abs(number) >= 2.0**128 - 2.0**103:
        raise node.fault(f"{number} is too large for an f32; for infinity, write `.inf`")
    return number
