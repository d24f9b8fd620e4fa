"""What docs/operations.md says that the definitions of `softmax` and `layernorm` cost."""

import numpy as np
import pytest

from samebits.reference import ops
from samebits.resources import ROOT

PAGE = (ROOT / "docs" / "operations.md").read_text(encoding="utf-8")


@pytest.mark.parametrize(
    ("row", "eps", "line"),
    [
        ([9, 9], 1e-5, "| `[9, 9]` | 10⁻⁵ | {:.2g} |"),
        ([9, 9], 1e-6, "| `[9, 9]` | 10⁻⁶ | {:.2g} |"),
        ([1e4] * 4096, 1e-5, "| 4096 copies of 10⁴ | 10⁻⁵ | {:.2g} |"),
    ],
)
def test_layernorm_of_a_constant_row(row, eps, line):
    x = np.float32(row)
    (value,) = set(ops.layernorm(x, np.ones_like(x), np.zeros_like(x), eps=eps))
    assert line.format(value) in PAGE


def test_a_mask_between_entries_moves_softmax_by_an_ulp():
    rows = [1, 2, 3], [1, 2, 3, -np.inf], [-np.inf, 1, 2, 3], [1, -np.inf, 2, 3]
    *same, other = (ops.softmax(np.float32(row)).max() for row in rows)
    (value,) = set(same)
    assert other == np.nextafter(value, np.float32(1))
    assert f"1, 2, 3]` | {value!s} |" in PAGE and f"`[1, −inf, 2, 3]` | {other!s}, one" in PAGE


@pytest.mark.parametrize(
    ("order", "harmless"),
    [("butterfly", {"end"}), ("tree", {"start", "end"}), ("chain", {"start", "middle", "end"})],
)
def test_where_masks_change_no_bit(order, harmless):
    random, changing = np.random.default_rng(0), set()
    for length, masks in [(3, 1), (63, 2), (100, 28), (300, 77)]:
        x = random.standard_normal((100, length), np.float32)
        for where, at in {"start": 0, "middle": length // 2, "end": length}.items():
            padded = ops.softmax(np.insert(x, [at] * masks, -np.inf, axis=1), order=order)
            kept = np.delete(padded, range(at, at + masks), axis=1)
            if kept.tobytes() != ops.softmax(x, order=order).tobytes():
                changing.add(where)
    assert {"start", "middle", "end"} - changing == harmless
