"""Reductions other than the sum, scans and sorting."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from samebits.arrays.sorting import top_k
from samebits.bench.data import Input
from samebits.bench.work import Row, Work, matrix, part

_VOCABULARY, _KEPT = 1 << 17, 50


def _along_rows(name: str, in_torch: str, in_numpy: str) -> Callable[[float], Work]:
    return lambda fraction: replace(
        matrix(name, axis=1)(fraction),
        torch=lambda torch, x, **_: getattr(torch, in_torch)(x, dim=1),
        numpy=lambda x, **_: getattr(np, in_numpy)(x, axis=1),
    )


def _top_k(fraction: float) -> Work:
    length = max(part(_VOCABULARY, fraction), _KEPT)

    def in_numpy(x: Any) -> Any:
        return np.sort(np.partition(x, -_KEPT)[-_KEPT:])[::-1]

    return Work(
        "top_k",
        f"{_KEPT} of {length}",
        length,
        (Input((length,)),),
        ours=lambda x: top_k(x, _KEPT).values,
        torch=lambda torch, x: torch.topk(x, _KEPT).values,
        numpy=in_numpy,
    )


def rows() -> Iterator[Row]:
    for names in [
        ("max", "amax", "max"),
        ("argmax", "argmax", "argmax"),
        ("cumulative_sum", "cumsum", "cumsum"),
        ("argsort", "argsort", "argsort"),
    ]:
        yield Row(f"{names[0].replace('_', '-')}-rows", "others", _along_rows(*names))
    yield Row("top-k", "others", _top_k)
