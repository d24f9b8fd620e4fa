"""Every result is row-major, whatever order NumPy would give it."""

import numpy as np

import samebits as sb


def test_a_scan_of_integers_down_the_columns():
    x = np.arange(1, 7, dtype=np.int32).reshape(2, 3)
    on_cpu = sb.asarray(x, device="cpu")
    assert np.array_equal(sb.cumulative_sum(on_cpu, 0, dtype=sb.int32), x.cumsum(0))
    assert np.array_equal(sb.cumulative_prod(on_cpu, 0, dtype=sb.int32), x.cumprod(0))
