"""Joining, and reading and writing by index."""

from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from samebits.arrays.creation import zeros
from samebits.arrays.manipulation import concat, scatter_add, take
from samebits.bench.data import Input
from samebits.bench.work import Row, Work, part

# GPT-2's embedding.
_TOKENS, _WIDTH = 50257, 768


@dataclass(frozen=True)
class _Indices(Input):
    """Of the kind "text", a few rows are named very often, as words are."""

    rows: int = 1

    def values(self, seed: int) -> NDArray[Any]:
        draws = np.random.default_rng(seed).random(self.shape)
        skewed = self.rows**draws - 1 if self.kind == "text" else self.rows * draws
        return np.asarray(skewed).astype(np.int64)


def _concat(fraction: float) -> Work:
    n = part(8192, fraction)
    return Work(
        "concat",
        f"2 of {n}×2048",
        n,
        (Input((n, 2048)),) * 2,
        ours=lambda *parts: concat(parts, axis=1),
        torch=lambda torch, *parts: torch.cat(parts, 1),
        numpy=lambda *parts: np.concatenate(parts, 1),
    )


def _embedding(fraction: float) -> Work:
    rows, count = part(_TOKENS, fraction), part(4096, fraction)
    return Work(
        "take",
        f"{count} of {rows}×{_WIDTH}",
        count,
        (Input((rows, _WIDTH)), _Indices((count,), "uniform", rows)),
        ours=partial(take, axis=0),
        torch=lambda torch, table, index: torch.embedding(table, index),
        numpy=partial(np.take, axis=0),
    )


def _backward(kind: str, fraction: float) -> Work:
    rows, count = part(_TOKENS, fraction), part(4096, fraction)

    def in_numpy(index: Any, terms: Any) -> Any:
        np.add.at(table := np.zeros((rows, _WIDTH), np.float32), index, terms)
        return table

    return Work(
        "scatter_add",
        f"{count} into {rows}×{_WIDTH}",
        count,
        (_Indices((count,), kind, rows), Input((count, _WIDTH))),
        ours=lambda index, x: scatter_add(zeros((rows, _WIDTH), device=x.device), index, x),
        torch=lambda torch, index, x: torch.ops.aten.embedding_dense_backward(
            x, index, rows, -1, False
        ),
        numpy=in_numpy,
    )


def rows() -> Iterator[Row]:
    yield Row("concat", "others", _concat)
    yield Row("embedding", "others", _embedding)
    yield Row("embedding-backward", "others", partial(_backward, "text"))
