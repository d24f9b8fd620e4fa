"""Distinct values and membership, against NumPy."""

import numpy as np
import pytest

import samebits as sb
from samebits.dtypes import COMPUTED
from samebits.reference.samples import scalars


@pytest.mark.parametrize("shape", [(0, 2), (), (9, 11)])
@pytest.mark.parametrize("dtype", COMPUTED, ids=str)
def test_sets_are_numpys(dtype, shape):
    rng = np.random.default_rng(0)
    x = np.asarray(rng.choice(scalars(dtype), shape))
    held = sb.asarray(x, device="cpu")
    for name in ("unique_all", "unique_counts", "unique_inverse"):
        got, wanted = getattr(sb, name)(held), getattr(np, name)(x)
        assert got._fields == wanted._fields
        for ours, theirs in zip(got, wanted, strict=True):
            np.testing.assert_array_equal(np.asarray(ours), theirs, strict=True)
    np.testing.assert_array_equal(np.asarray(sb.unique_values(held)), np.unique_all(x).values)
    for count in (0, 1, 9):
        table = rng.choice(scalars(dtype), count)
        got = sb.isin(held, table, invert=count == 1)
        np.testing.assert_array_equal(np.asarray(got), np.isin(x, table, invert=count == 1))


def test_the_standards_constants_and_shapes():
    x = sb.asarray([sb.pi, sb.e, sb.inf, sb.nan], device="cpu")[sb.newaxis]
    np.testing.assert_array_equal(np.asarray(x), np.float32([[np.pi, np.e, np.inf, np.nan]]))
    assert np.asarray(sb.isin(x, [1, sb.inf])).tolist() == [[False, False, True, False]]
    assert sb.broadcast_shapes((3, 1), [4], ()) == (3, 4)
    with pytest.raises(sb.SamebitsError, match="cannot broadcast"):
        sb.broadcast_shapes((3,), (4,))
    with pytest.raises(sb.SamebitsError, match=r"use sb\.float32"):
        sb.zeros(2, dtype="float64")
