"""A tensor in words. It reads the bytes itself, so that showing a claim loads no NumPy."""

import math
import struct
from collections.abc import Sequence
from ctypes import c_float

from samebits.evidence.format.inference import ITEM_BYTES, Tensor

# Past this many elements, the largest is not looked for.
_MOST_SEARCHED = 2**20

_CODES = {
    **{"bool": "?", "int8": "b", "uint8": "B", "int32": "i", "uint32": "I", "int64": "q"},
    **{"float16": "e", "float32": "f"},
}


def form(x: Tensor) -> str:
    """Such as "1×7 whole numbers (int64)"."""
    noun = "truth value" if x.type == "bool" else "number" if "float" in x.type else "whole number"
    return f"{'×'.join(map(str, x.shape)) or 'one'} {noun}{'s' * (x.count != 1)} ({x.type})"


def contents(x: Tensor, most: int) -> str:
    """Its first `most` values and, if it has more, its largest."""
    if x.data is None:
        return "withheld"
    shown = ", ".join(_text(x, value) for value in _values(x, 0, most)) or "none"
    if x.count <= most:
        return shown
    shown += f" and {x.count - most:,} more"
    if "float" in x.type and x.count <= _MOST_SEARCHED:
        values = _values(x, 0, x.count)
        if not any(map(math.isnan, values)):
            at = values.index(max(values))
            shown += f"; the largest is {element(x, at)}, at {position(x, at)}"
    return shown


def element(x: Tensor, at: int) -> str:
    return _text(x, _values(x, at, 1)[0])


def position(x: Tensor, at: int) -> list[int]:
    """The index of the element `at`, in row-major order."""
    return [at // math.prod(x.shape[axis + 1 :]) % size for axis, size in enumerate(x.shape)]


def _values(x: Tensor, start: int, most: int) -> Sequence[float]:
    assert x.data is not None
    width = ITEM_BYTES[x.type]
    data = x.data[start * width : (start + most) * width]
    count = len(data) // width
    if x.type == "bfloat16":
        data = struct.pack(f"<{count}I", *(h << 16 for h in struct.unpack(f"<{count}H", data)))
    return struct.unpack(f"<{count}{_CODES.get(x.type, 'f')}", data)


def _text(x: Tensor, value: float) -> str:
    """A float has as few digits as tell it from every other float32."""
    if "float" not in x.type or not math.isfinite(value):
        return str(value).lower()
    for digits in range(1, 10):
        if c_float(near := float(f"{value:.{digits}g}")).value == value:
            break
    return repr(near)
