"""REPROGPU's kernels K1 to K5, and the other ways in which the library calls them."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.reference import inputs, ops
from samebits.suite.builtin import values
from samebits.suite.builtin.twin import Outputs, Row, Twin, Value, numbered


def exact_sum(twin: Twin, *, flagged: bool) -> Value:
    record = twin("sum_record", inputs.sum_words(flagged=flagged))
    twin.status = {"flags": (record, 10), "count": (record, 11)}
    return record


def philox(twin: Twin, blocks: int = inputs.PHILOX_BLOCKS) -> Outputs:
    words = twin("philox", blocks=blocks, key=inputs.PHILOX_KEY)
    return {"count": _counted(twin, words), "blocks": words}


def q16_product(twin: Twin, size: int = 256) -> Value:
    product = twin("matmul_q16", *inputs.q16_factors(size))
    _counted(twin, product.reshape(size * size, 1))
    return product


def sha256(twin: Twin, length: int = 2**20) -> Value:
    record = _digest(twin, inputs.message(length))
    twin.status = {"count": (record, 0)}
    return record


def _counted(twin: Twin, rows: Value) -> Value:
    count = twin("census", rows, expect=lambda x: np.array([len(x)], np.uint32))
    twin.status = {"count": (count, 0)}
    return count


def _digest(twin: Twin, message: bytes) -> Value:
    words = np.frombuffer(message + b"\xff" * (-len(message) % 4), "<u4")
    how = {"length": len(message)}
    return twin("sha256_record", words, how=how, expect=lambda _: ops.sha256_record(message))


def _sum_edges(twin: Twin) -> Outputs:
    x = twin.given(values.hard_rows())
    ordinary = values.spread(1, (9, 4100), 100, 150)
    sums = [twin("sum", x, axis=axis) for axis in (0, 1)]
    return numbered(*sums, twin("sum", ordinary), twin("sum", values.near_ties(), axis=1))


def _philox_edges(twin: Twin) -> Outputs:
    """The counter carries out of each of its words, and an array ends inside a block."""
    starts = [2**bits - 3 for bits in (32, 64, 96, 128)]
    blocks = [twin("philox", blocks=7, key=(2**32 - 1, 1), counter=start) for start in starts]
    return numbered(*blocks, twin("uniform", shape=(3, 1001), key=inputs.PHILOX_KEY, counter=5))


def _q16_edges(twin: Twin) -> Value:
    a, b = (values.words(n, shape).view(np.int32) for n, shape in ((1, (67, 37)), (2, (37, 70))))
    a[0], a[1], b[:, 0], b[:, 1] = -(2**31), 2**31 - 1, -(2**31), -1
    return twin("matmul_q16", a, b)


def _sha256_edges(twin: Twin) -> Outputs:
    """Lengths on each side of where the padding needs a block of its own."""
    return numbered(*(_digest(twin, inputs.message(n)) for n in (0, 1, 55, 56, 63, 64, 4099)))


def _moves(twin: Twin) -> Outputs:
    """Words that only move keep every bit, those of a NaN too."""
    table, order = twin.given(values.hard_rows()[:, :70].copy()), np.array([9, 0, 31, 4], "u4")
    rows = twin("take", table, order)
    copy = twin("transpose", twin("transpose", table))

    def put(into: NDArray[Any], indices: NDArray[Any], new: NDArray[Any]) -> NDArray[Any]:
        changed = into.copy()
        changed[indices] = new
        return changed

    def columns(x: NDArray[Any], start: int, stop: int) -> NDArray[Any]:
        return x[:, start:stop]

    part = twin("columns", rows, start=3, stop=40, expect=columns)
    return numbered(part, twin("put", copy, order[::-1].copy(), rows, expect=put))


def published_rows() -> Iterator[Row]:
    yield Row("K1", partial(exact_sum, flagged=False))
    yield Row("K1-flag", partial(exact_sum, flagged=True))
    yield Row("K2", philox)
    yield Row("K3", q16_product)
    yield Row("K4", sha256)


CONTROL = Row("K5", lambda twin: twin("matmul", *inputs.control_factors()))


def edge_rows() -> Iterator[Row]:
    yield Row("sum-edges", _sum_edges)
    yield Row("philox-edges", _philox_edges)
    yield Row("matmul-q16-edges", _q16_edges)
    yield Row("sha256-edges", _sha256_edges)
    yield Row("moves", _moves)
