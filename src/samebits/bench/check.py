"""Holds a result to the CPU reference, which at full size is too slow to give all of it."""

import math
import time
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.bench.rows import Work
from samebits.reference import ops

_PIECE_WORDS = 1 << 16


def same_bits(a: NDArray[Any], b: NDArray[Any]) -> bool:
    return np.array_equal(a.view(np.uint32), b.view(np.uint32))


def against_cpu(
    work: Work, inputs: Sequence[NDArray[Any]], result: NDArray[Any], seconds: float
) -> tuple[bool, float]:
    """Whether the result has the reference's bits, and the fraction of it that was compared.

    It goes by pieces: the last, the first, and then a seeded shuffle until the time is up.
    """
    if not result.ndim or work.operation == "sha256":
        return same_bits(result, _whole(work, inputs)), 1.0
    # A piece of a sum is small only if its input is.
    widest = max(result.size, inputs[0].size if work.operation == "sum" else 0)
    step = math.ceil(_PIECE_WORDS * len(result) / widest)
    starts = range(0, len(result), step)
    order = [starts[-1], starts[0], *np.random.default_rng(0).permutation(starts).tolist()]
    deadline, compared = time.perf_counter() + seconds, 0
    for done, start in enumerate(dict.fromkeys(order)):
        if done >= 2 and time.perf_counter() > deadline:
            break
        piece = result[start : start + step]
        compared += len(piece)
        if not same_bits(piece, _piece(work, inputs, slice(start, start + len(piece)))):
            return False, compared / len(result)
    return True, compared / len(result)


def _whole(work: Work, inputs: Sequence[NDArray[Any]]) -> NDArray[Any]:
    if work.operation == "sha256":
        return ops.sha256_record(inputs[0].tobytes())[1:]
    return _reference(work, inputs)


def _piece(work: Work, inputs: Sequence[NDArray[Any]], rows: slice) -> NDArray[Any]:
    """These rows of the result, from only the inputs that they depend on."""
    count = rows.stop - rows.start
    match work.operation, inputs:
        case "philox", _:
            return _reference(work, [], blocks=count, counter=rows.start)
        case "uniform", _:
            return _reference(work, [], shape=(count, 4), counter=rows.start)
        case "rope", [x]:
            return _reference(work, [x[rows]], offset=rows.start)
        case "attention", [q, k, v]:
            return _reference(work, [q[rows], k[: rows.stop], v[: rows.stop]])
        case name, [x] if name == "transpose" or work.options.get("axis") == 0:
            return _reference(work, [x[:, rows]])
        case name, [a, b] if a.shape == b.shape and not name.startswith("matmul"):
            return _reference(work, [a[rows], b[rows]])
    return _reference(work, [inputs[0][rows], *inputs[1:]])


def _reference(work: Work, inputs: Sequence[NDArray[Any]], **changes: Any) -> NDArray[Any]:
    return np.asarray(getattr(ops, work.operation)(*inputs, **{**work.options, **changes}))
