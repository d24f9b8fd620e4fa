"""Reductions, scans and sorting, but for the exact sum. docs/reductions.md has them in words."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.dtypes import BOOL, FLOAT32, INT64, DType

Values = NDArray[Any]

FOLDS = ("sum", "max", "min", "argmax", "argmin", "all", "any", "count_nonzero")
SCANS = ("sum", "prod")

_NAN = np.uint32(0x7FC00000).view(np.float32)


def result_type(step: str, dtype: DType) -> DType:
    if step in ("max", "min") or (step in SCANS and dtype == FLOAT32):
        return dtype
    return BOOL if step in ("all", "any") else INT64


def _ranks(x: Values) -> Values:
    """Integers that rise with floats, with -0 below +0. It is its own inverse."""
    words = x.view(np.int32)
    return words ^ (words >> 31 & 0x7FFFFFFF)


@np.errstate(all="ignore")
def keys(x: Values) -> Values:
    """Integers in the order of the values. The zeros are equal, and so are NaNs, which are last."""
    if x.dtype != FLOAT32:
        return x
    words = x.view(np.int32)
    return np.where(np.isnan(x), 0x7FFFFFFF, (words & 0x7FFFFFFF) * (words >> 31 | 1))


@np.errstate(all="ignore")
def fold(x: Values, step: str) -> Values:
    """Of the second axis of (outer, length, inner)."""
    if x.dtype == FLOAT32 and step in ("max", "min"):
        extreme = _ranks(getattr(np, step)(_ranks(x), axis=1)).view(np.float32)
        return np.where(np.isnan(x).any(axis=1), _NAN, extreme)
    wide = x.sum(axis=1, dtype=INT64) if step == "sum" else getattr(np, step)(x, axis=1)
    return np.asarray(wide, result_type(step, x.dtype))


@np.errstate(all="ignore")
def scan(x: Values, step: str) -> Values:
    """Along rows. The upper half of each run of 2, 4, 8... takes in the total of the lower."""
    join = np.add if step == "sum" else np.multiply
    if x.dtype != FLOAT32:
        return join.accumulate(x, axis=1, dtype=INT64)
    rows, length = x.shape
    levels = (length - 1).bit_length()
    running = np.zeros((rows, 1 << levels), FLOAT32)
    running[:, :length] = x
    for level in range(levels):
        halves = running.reshape(rows, -1, 2, 1 << level)
        join(halves[:, :, 0, -1:], halves[:, :, 1], out=halves[:, :, 1])
    return np.where(np.isnan(running[:, :length]), _NAN, running[:, :length])


@np.errstate(all="ignore")
def product(x: Values) -> Values:
    """The last of each row's running products."""
    if x.dtype != FLOAT32:
        return np.asarray(x.prod(axis=1, dtype=INT64))
    while x.shape[1] > 1:
        paired = x.shape[1] & -2
        x = np.concatenate([x[:, 0:paired:2] * x[:, 1:paired:2], x[:, paired:]], axis=1)
    return np.where(np.isnan(x[:, 0]), _NAN, x[:, 0])


def argsort(x: Values, descending: bool, keep: int) -> Values:
    order = np.argsort(~keys(x) if descending else keys(x), axis=1, kind="stable")
    return order[:, :keep].astype(INT64)


def searchsorted(table: Values, x: Values, side: str) -> Values:
    """From its highest bit down, a place takes each bit that leaves it after a lesser entry."""
    table, x, length = keys(table), keys(x), table.shape[1]
    places = np.zeros(x.shape, INT64)
    for bit in reversed(range(length.bit_length())):
        tried = places + (1 << bit)
        entries = np.take_along_axis(table, (np.minimum(tried, length) - 1).astype(np.intp), axis=1)
        passes = entries <= x if side == "right" else entries < x
        places = np.where(passes & (tried <= length), tried, places)
    return places
