"""The types, and the ways between them. docs/types.md defines each cast."""

import builtins
from typing import Any, NamedTuple

from samebits import dtypes
from samebits.arrays import exchange, host, promotion
from samebits.arrays.array import Array, Operand, Where
from samebits.arrays.functions import asarray
from samebits.dtypes import BOOL, FLOAT32, HALVES, INTEGERS, NAMES, NUMBERS, RANGES, DType
from samebits.errors import InputError

__all__ = [
    "astype",
    "bfloat16",
    "bool",
    "can_cast",
    "finfo",
    "float16",
    "float32",
    "from_dlpack",
    "iinfo",
    "int8",
    "int32",
    "int64",
    "isdtype",
    "result_type",
    "uint8",
    "uint32",
]

bool, int8, uint8 = dtypes.BOOL, dtypes.INT8, dtypes.UINT8
int32, uint32, int64 = dtypes.INT32, dtypes.UINT32, dtypes.INT64
float16, bfloat16, float32 = dtypes.FLOAT16, dtypes.BFLOAT16, dtypes.FLOAT32


def astype(x: Operand, dtype: Any, /, *, copy: builtins.bool = True, device: Where = None) -> Array:
    """`x` in another type.

    Floats round to nearest even, and integers wrap. A float goes toward zero to an integer, or to
    the nearest end of its range, and a NaN gives 0. Arrays never change, so `copy` has no effect.
    """
    return asarray(x, dtype=host.dtype_of(dtype), device=device)


def from_dlpack(x: Any, /, *, device: Where = None, copy: builtins.bool | None = None) -> Array:
    """A copy of another library's array, made through the host."""
    if isinstance(x, Array):
        return asarray(x, device=device, copy=copy)
    if copy is False:
        raise BufferError("another library's array cannot come to a device without a copy")
    return asarray(exchange.imported(x), device=device)


class FloatInfo(NamedTuple):
    bits: int
    eps: float
    max: float
    min: float
    smallest_normal: float
    dtype: DType


class IntegerInfo(NamedTuple):
    bits: int
    max: int
    min: int
    dtype: DType


# The bits of each float type's fraction, and its highest exponent.
_FLOATS = {float32: (23, 127), float16: (10, 15), bfloat16: (7, 127)}


def finfo(type: Any, /) -> FloatInfo:
    """The limits of a float type, or of an array's."""
    if (dtype := _type_of(type)) not in _FLOATS:
        raise InputError(f"finfo takes a float type, not {NAMES[dtype]}")
    fraction, top = _FLOATS[dtype]
    eps = 2.0**-fraction
    most = (2 - eps) * 2.0**top
    return FloatInfo(8 * dtype.itemsize, eps, most, -most, 2.0 ** (1 - top), dtype)


def iinfo(type: Any, /) -> IntegerInfo:
    """The limits of an integer type, or of an array's."""
    if (dtype := _type_of(type)) not in RANGES:
        raise InputError(f"iinfo takes an integer type, not {NAMES[dtype]}")
    least, most = RANGES[dtype]
    return IntegerInfo(8 * dtype.itemsize, most, least, dtype)


def can_cast(from_: Any, to: Any, /) -> builtins.bool:
    """Whether `to` holds every value of a type, or of an array's type."""
    return host.dtype_of(to) in promotion.HOLDERS[_type_of(from_)]


def result_type(*arrays_and_dtypes: Any) -> DType:
    """The type in which these arrays, types and Python numbers meet. It rounds no array."""
    if not arrays_and_dtypes:
        raise InputError("result_type needs an array or a type")
    kinds = [
        host.kind_of(x) if isinstance(x, int | float) else _type_of(x) for x in arrays_and_dtypes
    ]
    return promotion.common("result_type", kinds)


_KINDS = {
    "bool": (BOOL,),
    "signed integer": (int8, int32, int64),
    "unsigned integer": (uint8, uint32),
    "integral": INTEGERS,
    "real floating": (FLOAT32, *HALVES),
    "complex floating": (),
    "numeric": (*NUMBERS, *HALVES),
}


def isdtype(dtype: Any, kind: Any) -> builtins.bool:
    """Whether a type is of a kind, such as "integral", or is a given type, or either of a tuple."""
    dtype = host.dtype_of(dtype)
    if isinstance(kind, tuple):
        return True in [isdtype(dtype, each) for each in kind]
    if isinstance(kind, str) and kind not in _KINDS:
        raise InputError(f"there is no kind {kind!r}: choose from {', '.join(_KINDS)}")
    return dtype in (_KINDS[kind] if isinstance(kind, str) else [host.dtype_of(kind)])


def _type_of(x: Any) -> DType:
    return host.dtype_of(x if isinstance(x, type) else getattr(x, "dtype", x))
