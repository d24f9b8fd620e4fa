"""The type in which operands of different types meet. No array's value is ever rounded for it."""

from collections.abc import Collection, Iterable
from functools import cache
from typing import Any

from samebits.dtypes import (
    BFLOAT16,
    BOOL,
    FLOAT16,
    FLOAT32,
    HALVES,
    INT8,
    INT32,
    INT64,
    NAMES,
    UINT8,
    UINT32,
    DType,
)
from samebits.errors import InputError
from samebits.ops.scalar.declaring import Elementwise, Types

# A type, or for Python's numbers and lists `bool`, `int` or `float`.
Kind = Any

# The types that hold every value of each type, in order of preference.
HOLDERS: dict[DType, Types] = {
    BOOL: (BOOL, UINT8, INT8, INT32, UINT32, INT64, FLOAT16, BFLOAT16, FLOAT32),
    UINT8: (UINT8, INT32, UINT32, INT64, FLOAT16, BFLOAT16, FLOAT32),
    INT8: (INT8, INT32, INT64, FLOAT16, BFLOAT16, FLOAT32),
    INT32: (INT32, INT64),
    UINT32: (UINT32, INT64),
    INT64: (INT64,),
    FLOAT16: (FLOAT16, FLOAT32),
    BFLOAT16: (BFLOAT16, FLOAT32),
    FLOAT32: (FLOAT32,),
}

# Release 0.1.0 had these for floats alone, so Python's integers by themselves are floats in them.
_ON_FLOATS = ("maximum", "minimum")


def common(name: str, kinds: Iterable[Kind]) -> DType:
    """The first type that holds them all. A Python number takes an array's type of its kind."""
    kinds = list(kinds)
    dtypes = [kind for kind in kinds if not isinstance(kind, type)]
    numbers = {kind.__name__ for kind in kinds if isinstance(kind, type)}
    if "float" in numbers and all(dtype.kind in "biu" for dtype in dtypes):
        dtypes.append(FLOAT32)
    elif "int" in numbers and all(dtype == BOOL for dtype in dtypes):
        dtypes.append(INT32)
    for holder in HOLDERS[dtypes[0] if dtypes else BOOL]:
        if all(holder in HOLDERS[dtype] for dtype in dtypes):
            return holder
    raise InputError(
        f"{name} cannot mix {' and '.join(dict.fromkeys(NAMES[dtype] for dtype in dtypes))}, "
        "since one of them would be rounded: cast with sb.astype"
    )


@cache
def signature(primitive: Elementwise, kinds: tuple[Kind, ...]) -> Types:
    """The types to give these operands. Those that always have one type are promoted together."""
    columns = list(zip(*primitive.types, strict=True))
    return tuple(
        _taken(
            primitive.public or primitive.name,
            column,
            [kind for kind, other in zip(kinds, columns, strict=True) if other == column],
        )
        for column in columns
    )


def _taken(name: str, takes: Collection[DType], kinds: list[Kind]) -> DType:
    """If the function takes no type that will do, its rule says so."""
    dtypes = [kind for kind in kinds if not isinstance(kind, type)]
    only_floats = set(takes) == {FLOAT32} or (name in _ON_FLOATS and not dtypes)
    if only_floats and all(FLOAT32 in HOLDERS[dtype] for dtype in dtypes):
        return FLOAT32
    dtype = common(name, kinds)
    if dtype in HALVES and dtype not in takes:
        return FLOAT32
    if not dtypes and dtype not in takes and BOOL not in takes and dtype != FLOAT32:
        return next(iter(takes))
    return dtype
