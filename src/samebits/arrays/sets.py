"""Distinct values and membership, by sorting. docs/reductions.md defines them."""

from typing import NamedTuple

from samebits.arrays.array import Array, Operand, place
from samebits.arrays.creation import full, zeros
from samebits.arrays.elementwise import equal, not_equal
from samebits.arrays.gathering import gather, nonzero, scatter
from samebits.arrays.manipulation import concat, diff
from samebits.arrays.reductions import cumulative_sum
from samebits.arrays.sorting import argsort, searchsorted, sort
from samebits.arrays.views import placed
from samebits.dtypes import BOOL, INT64

__all__ = ["isin", "unique_all", "unique_counts", "unique_inverse", "unique_values"]


class UniqueAll(NamedTuple):
    values: Array
    indices: Array
    inverse_indices: Array
    counts: Array


class UniqueCounts(NamedTuple):
    values: Array
    counts: Array


class UniqueInverse(NamedTuple):
    values: Array
    inverse_indices: Array


def unique_all(x: Operand, /) -> UniqueAll:
    """The sorted distinct values, the first index of each, each element's among them, and counts.

    Each NaN is distinct, and the zeros are one value. The number of values is read back.
    """
    x = placed(x)
    flat = x.reshape(x.size)
    order = argsort(flat)
    ordered = gather(flat, order)
    first = full(min(x.size, 1), True, device=x.device)
    is_new = concat([first, not_equal(ordered[1:], ordered[:-1])])
    (starts,) = nonzero(is_new)
    inverse = scatter(order, order, cumulative_sum(is_new) - 1)
    counts = diff(starts, append=full(1, x.size, dtype=INT64, device=x.device))
    values, indices = gather(ordered, starts), gather(order, starts)
    return UniqueAll(values, indices, inverse.reshape(x.shape), counts)


def unique_values(x: Operand, /) -> Array:
    """The `values` of `unique_all`."""
    return unique_all(x).values


def unique_counts(x: Operand, /) -> UniqueCounts:
    """The `values` and `counts` of `unique_all`."""
    found = unique_all(x)
    return UniqueCounts(found.values, found.counts)


def unique_inverse(x: Operand, /) -> UniqueInverse:
    """The `values` and `inverse_indices` of `unique_all`."""
    found = unique_all(x)
    return UniqueInverse(found.values, found.inverse_indices)


def isin(x1: Operand, x2: Operand, /, *, invert: bool = False) -> Array:
    """Whether each element of `x1` equals any of `x2`; with `invert`, whether it equals none."""
    x, table = place([x1, x2])
    found = zeros(x.shape, dtype=BOOL, device=x.device)
    if table.size:
        table = sort(table.reshape(table.size))
        found = equal(gather(table, searchsorted(table[:-1], x)), x)
    return ~found if invert else found
