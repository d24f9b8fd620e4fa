"""Reads and writes the rows of a table by key. A key past its end names no row."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.reference.words import Words

_UFUNCS: dict[str, np.ufunc] = {
    "add": np.add,
    "multiply": np.multiply,
    "minimum": np.minimum,
    "maximum": np.maximum,
}


def raw(x: NDArray[Any]) -> NDArray[Any]:
    """The same memory as unsigned integers."""
    return x.view(f"u{x.itemsize}")


def gather(table: NDArray[Any], keys: Words) -> NDArray[Any]:
    inside = keys < len(table)
    rows: NDArray[Any] = raw(table)[np.where(inside, keys, 0)]
    rows[~inside] = 0
    return rows.view(table.dtype)


def scatter(table: NDArray[Any], keys: Words, rows: NDArray[Any], *, combine: str) -> NDArray[Any]:
    """Overwrites the table. `ufunc.at` takes the rows one at a time, in order."""
    inside = keys < len(table)
    keys, rows = keys[inside], rows[inside]
    if combine == "replace":
        named, last = np.unique(keys[::-1], return_index=True)
        raw(table)[named] = raw(rows)[::-1][last]
        return table
    named, places = np.unique(keys, return_inverse=True)
    totals, ufunc = table[named], _UFUNCS[combine]
    if table.dtype.kind != "f":
        ufunc.at(totals, places, rows)
    elif combine in ("add", "multiply"):
        with np.errstate(all="ignore"):
            ufunc.at(totals, places, rows)
        raw(totals)[np.isnan(totals)] = 0x7FC00000
    else:
        spoiled, ranks = np.isnan(totals), _flipped(totals.view(np.int32))
        np.logical_or.at(spoiled, places, np.isnan(rows))
        ufunc.at(ranks, places, _flipped(rows.view(np.int32)))
        totals = np.where(spoiled, np.int32(0x7FC00000), _flipped(ranks))
    raw(table)[named] = raw(totals)
    return table


def _flipped(bits: NDArray[np.int32]) -> NDArray[np.int32]:
    """From a float's bits to an integer that rises with it, with -0 below +0; and back."""
    return bits ^ (bits >> 31 & 0x7FFFFFFF)
