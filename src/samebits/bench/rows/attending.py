"""The attention and the rotary embedding of `sb.nn`."""

import math
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from samebits import nn
from samebits.arrays.compiling import compile
from samebits.bench.data import Input
from samebits.bench.work import Row, Work, part


def _by_hand(q: Any, k: Any, v: Any, mask: Any = 0, *, causal: bool) -> Any:
    k, v = (x.repeat(q.shape[1] // x.shape[1], 1) for x in (k, v))
    scores = q @ k.mT * q.shape[-1] ** -0.5 + mask
    if causal:
        scores = np.where(np.tri(q.shape[2], dtype=bool), scores, -np.inf)
    weights = np.exp(scores - scores.max(-1, keepdims=True))
    return weights @ v / weights.sum(-1, keepdims=True)


def _attention(
    batch: int,
    heads: int,
    tokens: int,
    width: int = 64,
    *,
    causal: bool = False,
    masked: bool = False,
    groups: int | None = None,
    kinds: tuple[str, str] = ("normal", "normal"),
) -> Callable[[float], Work]:
    """With `groups` it is a step of decoding, which has one query."""

    def ours(q: Any, k: Any, v: Any, mask: Any = None) -> Any:
        return nn.attention(q, k, v, mask=mask, causal=causal)

    def torch(torch: Any, *arrays: Any) -> Any:
        options = {"is_causal": causal, "enable_gqa": bool(groups)}
        return torch.nn.functional.scaled_dot_product_attention(*arrays, **options)

    def work(fraction: float) -> Work:
        n = part(tokens, fraction if groups else math.sqrt(fraction))
        queries, keys = 1 if groups else n, (batch, groups or heads, n, width)
        inputs = [Input((batch, heads, queries, width), kinds[0]), *(Input(keys, x) for x in kinds)]
        return Work(
            "nn.attention",
            f"{batch}·{heads}·{n}·{width}",
            queries * n,
            (*inputs, *[Input((batch, 1, 1, n), "lowest")] * masked),
            ours=ours,
            torch=torch,
            numpy=lambda *arrays: _by_hand(*arrays, causal=causal),
        )

    return work


def _turned(join: Any, x: Any, cos: Any, sin: Any) -> Any:
    a, b = x[..., :64], x[..., 64:]
    return join([a * cos - b * sin, b * cos + a * sin], -1)


def _rotary(fraction: float) -> Work:
    n = part(8192, fraction)
    return Work(
        "nn.rotary",
        f"{n}·32·128",
        n,
        (Input((n, 32, 128)), *[Input((n, 1, 64))] * 2),
        ours=compile(nn.rotary),
        torch=lambda torch, *arrays: _turned(torch.cat, *arrays),
        numpy=lambda *arrays: _turned(np.concatenate, *arrays),
    )


def rows() -> Iterator[Row]:
    yield Row("nn-attention", "speed", _attention(1, 32, 2048, causal=True), target=1 / 0.6)
    for name, kinds in {"peaked": ("times-3", "normal"), "padded": ("padded", "relu")}.items():
        yield Row(
            f"nn-attention-{name}", "guards", _attention(1, 32, 2048, causal=True, kinds=kinds)
        )
    yield Row("nn-attention-bert", "others", _attention(32, 12, 128, masked=True))
    yield Row("nn-attention-vit", "others", _attention(32, 12, 197))
    yield Row("nn-attention-128", "others", _attention(1, 16, 2048, 128, causal=True))
    yield Row("nn-attention-decoding", "others", _attention(1, 32, 4096, groups=8))
    yield Row("nn-rotary", "others", _rotary)
