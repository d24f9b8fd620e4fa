"""Named arrays in NumPy's files. Reading runs no pickle, and checks each size first."""

import io
import math
import zipfile
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from samebits.atomic import write_output
from samebits.dtypes import BFLOAT16
from samebits.errors import InputError, explained

# Of all the arrays in one file.
MOST_BYTES, MOST_ARRAYS = 2**32, 10_000

_CURE = "write it with `np.savez(FILE, NAME=array, ...)`"

Arrays = dict[str, NDArray[Any]]


def read_arrays(path: Path, sole: str | None = None) -> Arrays:
    """Those of an .npz file. A .npy file's one array is named `sole`, or else as the file is."""
    with explained(), path.open("rb") as opened:
        # A zip is read from its end, which a pipe cannot do.
        file = opened if opened.seekable() else io.BytesIO(opened.read(MOST_BYTES))
        try:
            if file.read(len(npy.MAGIC_PREFIX)) == npy.MAGIC_PREFIX:
                _require_room([size := file.seek(0, io.SEEK_END)])
                file.seek(0)
                return {path.stem if sole is None else sole: _array(file, size, "it")}
            with zipfile.ZipFile(file) as archive:
                return _members(archive)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except MemoryError:
            raise
        except Exception as error:  # A damaged header is parsed as Python, and can raise anything.
            raise InputError(f"{path}: not a whole .npz file ({error}); {_CURE}") from None


def read_inputs(path: Path, names: Sequence[str]) -> Arrays:
    """For a model with inputs of these `names`. A .npy file has no name, and is the first."""
    return read_arrays(path, names[0] if names else None)


def _members(archive: zipfile.ZipFile) -> Arrays:
    _require_room([entry.file_size for entry in archive.infolist()])
    arrays: Arrays = {}
    for entry in archive.infolist():
        if (name := entry.filename.removesuffix(".npy")) in arrays:
            raise InputError(f"it holds {name!r} twice")
        with archive.open(entry) as member:
            arrays[name] = _array(member, entry.file_size, f"its array {name!r}")
    return arrays


def _require_room(sizes: list[int]) -> None:
    if len(sizes) > MOST_ARRAYS or sum(sizes) > MOST_BYTES:
        raise InputError(f"it is past the limit of {MOST_ARRAYS:,} arrays, or {MOST_BYTES:,} bytes")


def _array(file: IO[bytes], size: int, what: str) -> NDArray[Any]:
    first = npy.read_magic(file) == (1, 0)
    shape, _, dtype = (npy.read_array_header_1_0 if first else npy.read_array_header_2_0)(file)
    if dtype.hasobject:
        raise InputError(f"{what} is a pickle, which could run code; save arrays of numbers")
    if math.prod(shape) * dtype.itemsize > size - file.tell():
        raise InputError(f"{what} is cut short of its shape {list(shape)}")
    file.seek(0)
    values = npy.read_array(file, allow_pickle=False)
    if dtype.kind == "V" and dtype.itemsize == 2:  # As NumPy saves the bfloat16 of other packages.
        return values.view(BFLOAT16)
    if dtype.kind == "b":
        return np.asarray(values.view(np.uint8) != 0)
    return values.astype(dtype.newbyteorder("="), copy=False)


def write_arrays(path: Path, arrays: Mapping[str, NDArray[Any]]) -> None:
    """Under any names, which `np.savez` cannot take. The same arrays give the same file."""
    stream = io.BytesIO()
    with zipfile.ZipFile(stream, "w") as archive:
        for name, values in arrays.items():
            entry = zipfile.ZipInfo(f"{name}.npy")
            entry.create_system, entry.external_attr = 3, 0o100644 << 16
            with archive.open(entry, "w", force_zip64=True) as member:
                npy.write_array(member, values, allow_pickle=False)
    write_output(path, stream.getvalue())


def is_spare(path: Path) -> bool:
    """Whether writing there loses nothing but an earlier .npz file."""
    if not path.is_file():
        return not path.is_dir()
    if not zipfile.is_zipfile(path):
        return not path.stat().st_size
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(".npy") for name in archive.namelist())
